// Multirecv is a server that takes requests into a few large buffers.
//
// Each request is handled in place, so a buffer is reposted only when the
// provider has released it and the last handler has finished. A request that
// meets the end of a buffer is truncated; its entry names the sender and the
// tag, which is all that is needed to ask for it again.
package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

const (
	requests    = 100
	requestSize = 320
	bufferSize  = 1024 // room for three requests and a bit
	buffers     = 2
)

// A request's tag is its number. The reply has the same tag, and one of these.
const (
	done  = "done"
	again = "again"
)

var anyTag = ofi.Filter{Tag: ofi.Some[uint64](0), Ignore: ^uint64(0)}

func main() {
	twin.Program{
		Options: impl.Options{MultiRecv: impl.Truncate},
		Config:  ofi.Config{MinMultiRecv: 16},
		Server:  server, Client: client,
	}.Main()
}

func request(number uint64) []byte { return bytes.Repeat([]byte{byte(number)}, requestSize) }

// buffer has one reference for the provider, and one for each request being handled.
type buffer struct {
	context    ofi.Context
	memory     []byte
	references atomic.Int32
}

func (b *buffer) post(ep ofi.Endpoint) error {
	b.references.Store(1)
	return ep.Recv(b.memory, ofi.Recv{Context: b.context, Filter: anyTag, Multi: true})
}

func (b *buffer) drop(ep ofi.Endpoint) error {
	if b.references.Add(-1) > 0 {
		return nil
	}
	return b.post(ep)
}

func server(ctx context.Context, side twin.Side) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	check := func(err error) {
		if err != nil {
			fail(err)
		}
	}
	pool := map[ofi.Context]*buffer{}
	for id := ofi.Context(1); id <= buffers; id++ {
		pool[id] = &buffer{context: id, memory: make([]byte, bufferSize)}
		check(pool[id].post(side))
	}

	var handlers sync.WaitGroup
	defer handlers.Wait()
	for {
		entry, err := side.Next(ctx)
		if err != nil {
			check(err)
			return context.Cause(ctx)
		}
		b := pool[entry.Context]
		reply := func(answer string) error {
			return side.Send([]byte(answer), ofi.Send{To: entry.Source, Tag: entry.Tag, Inject: true, Quiet: true})
		}
		switch {
		case entry.Kind == ofi.EntryRelease:
		case entry.Err == ofi.ErrTruncated:
			check(reply(again))
		case entry.Err == ofi.OK:
			b.references.Add(1)
			handlers.Go(func() {
				check(handle(entry.Tag.Value, b.memory[entry.Offset.Value:][:entry.Len]))
				check(reply(done))
				check(b.drop(side))
			})
		}
		// The release comes after every other entry of its buffer, so the count cannot reach zero early.
		if entry.Releases() {
			check(b.drop(side))
		}
	}
}

func handle(number uint64, body []byte) error {
	if !bytes.Equal(body, request(number)) {
		return fmt.Errorf("request %d is damaged", number)
	}
	return nil
}

func client(ctx context.Context, side twin.Side) error {
	answer, repeats := make([]byte, 8), 0
	for number := uint64(0); number < requests; {
		if err := side.Recv(answer, ofi.Recv{Context: 1, Filter: ofi.Filter{Tag: ofi.Some(number)}}); err != nil {
			return err
		}
		if err := side.Send(request(number), ofi.Send{To: "server", Context: 2, Tag: ofi.Some(number)}); err != nil {
			return err
		}
		for range 2 { // the send's entry and the reply's, in either order
			entry, err := side.Next(ctx)
			switch {
			case err != nil:
				return err
			case entry.Err != ofi.OK && entry.Err != ofi.ErrTruncated:
				return entry.Err
			case entry.Kind == ofi.EntrySend:
			case string(answer[:entry.Len]) == done:
				number++
			default:
				repeats++
			}
		}
	}
	fmt.Printf("%d requests done; %d were truncated and sent again\n", requests, repeats)
	return nil
}
