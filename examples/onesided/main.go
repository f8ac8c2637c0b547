// Onesided answers "When can the target see my write?"
//
// By default a put's success says only that its buffer is free. The target needs
// a signal that cannot overtake the bytes. Here are four, which work on any
// provider that keeps the contract.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/ofi"
)

var config = ofi.Config{Caps: ofi.CapRMA | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters}

// way is a put, and how its target learns that it has landed.
type way struct {
	name string
	put  ofi.Put
	// send, if set, follows the put: at once, or only after the put's entry.
	send       *ofi.Send
	afterEntry bool
}

var ways = []way{
	{name: "the put's own notice", put: ofi.Put{Data: ofi.Some[uint64](1)}},
	{name: "a count of all the puts"},
	{name: "a message that waited for delivery", put: ofi.Put{Level: ofi.LevelDelivery}, send: &ofi.Send{}, afterEntry: true},
	{name: "a message fenced at delivery", send: &ofi.Send{Fence: true, Level: ofi.LevelDelivery}},
}

const text = "every byte of it"

func main() { twin.Program{Config: config, Server: server, Client: client}.Main() }

func client(ctx context.Context, side twin.Side) (err error) {
	for i := 0; i < len(ways) && err == nil; i++ {
		err = write(ctx, side, ways[i])
	}
	return err
}

func server(ctx context.Context, side twin.Side) error {
	for _, w := range ways {
		seen, err := watch(ctx, side, w)
		if err != nil {
			return err
		}
		fmt.Printf("after %s: %s\n", w.name, seen)
	}
	return nil
}

// write learns of a region, puts the text there, and signals.
func write(ctx context.Context, side twin.Side, w way) error {
	name := make([]byte, binary.Size(w.put.At))
	if err := post(side, func() error { return side.Recv(name, ofi.Recv{}) }); err != nil {
		return err
	}
	if err := await(ctx, side, 1); err != nil {
		return err
	}
	if _, err := binary.Decode(name, binary.NativeEndian, &w.put.At); err != nil {
		return err
	}
	rma, _ := ofi.As[ofi.RMA](side.Endpoint)
	w.put.To = "server"
	err, owed := post(side, func() error { return rma.Put([]byte(text), w.put) }), 1
	if err == nil && w.afterEntry {
		err, owed = await(ctx, side, 1), 0
	}
	if err == nil && w.send != nil {
		send := *w.send
		send.To = "server"
		err, owed = post(side, func() error { return side.Send(nil, send) }), owed+1
	}
	if err != nil {
		return err
	}
	return await(ctx, side, owed)
}

// watch lends a region, waits for the signal, and returns what it can see then.
func watch(ctx context.Context, side twin.Side, w way) ([]byte, error) {
	// On impl, a peer writes to this memory itself. Any other would do, but takes two copies.
	memory, _ := ofi.As[ofi.Allocator](side.Endpoint)
	buf, err := memory.Alloc(len(text), ofi.SharedMemory)
	if err != nil {
		return nil, err
	}
	rma, _ := ofi.As[ofi.RMA](side.Endpoint)
	region, err := rma.Register(buf, ofi.Register{Access: ofi.RemoteRead | ofi.RemoteWrite, Counted: true})
	if err != nil {
		return nil, err
	}
	name, _ := binary.Append(nil, binary.NativeEndian, region.Remote())
	err = post(side, func() error { return side.Send(name, ofi.Send{To: "client", Inject: true, Quiet: true}) })
	if err == nil && w.send != nil {
		err = post(side, func() error { return side.Recv(nil, ofi.Recv{}) })
	}
	switch {
	case err != nil:
	case w.send != nil || w.put.Data.Present:
		err = await(ctx, side, 1)
	default:
		err = region.Counter().Wait(ctx, 1)
	}
	seen := make([]byte, len(text))
	return seen, errors.Join(err, region.Look(seen, 0), region.Close(), memory.Free(buf))
}

// post repeats a post that is refused for now.
func post(side twin.Side, try func() error) error {
	for {
		if err := try(); !errors.Is(err, ofi.ErrAgain) {
			return err
		}
		if _, err := side.Poll(nil); err != nil {
			return err
		}
	}
}

func await(ctx context.Context, side twin.Side, entries int) (err error) {
	for ; entries > 0 && err == nil; entries-- {
		_, err = side.NextOK(ctx)
	}
	return err
}
