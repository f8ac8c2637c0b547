// Zerocopy builds a blocking send that makes no extra copy.
//
// A socket's send must copy, because it returns before the peer has the bytes.
// Here the provider reads the caller's own buffer, and the entry says when it
// has finished. From shared memory the receiver takes the bytes directly: one
// copy in all.
package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/ofi"
)

const (
	size   = 8 << 20
	rounds = 3
)

func main() { twin.Program{Server: server, Client: client}.Main() }

// send returns once buf is the caller's again. The weakest level says just that.
func send(ctx context.Context, side twin.Side, to ofi.Addr, buf []byte) error {
	if err := side.Send(buf, ofi.Send{To: to, Context: 1, Level: ofi.LevelInject}); err != nil {
		return err
	}
	_, err := side.NextOK(ctx)
	if ctx.Err() != nil {
		side.Close() // giving up on the entry does not hand the buffer back; closing does
	}
	return err
}

func client(ctx context.Context, side twin.Side) error {
	memory := side.Endpoint.(ofi.Allocator)
	buf, err := memory.Alloc(size, ofi.SharedMemory)
	if err != nil {
		return err
	}
	for round := range byte(rounds) {
		for i := range buf {
			buf[i] = 'a' + round // safe, since the last send has returned
		}
		if err := send(ctx, side, "server", buf); err != nil {
			return err
		}
	}
	return memory.Free(buf)
}

func server(ctx context.Context, side twin.Side) error {
	buf := make([]byte, size)
	for range rounds {
		if err := side.Recv(buf, ofi.Recv{Context: 1}); err != nil {
			return err
		}
		entry, err := side.NextOK(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("received %d bytes, of which %d are %q\n", entry.Len, bytes.Count(buf, buf[:1]), buf[0])
	}
	return nil
}
