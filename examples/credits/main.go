// Credits sends messages of several parts, and never has to unwind one.
//
// Without credits any part may be refused, which leaves half a message posted.
// Waiting for as many credits as there are parts promises that none will be.
package main

import (
	"context"
	"fmt"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/ofi"
)

const messages = 1000

func main() {
	twin.Program{Config: ofi.Config{TxSize: 8}, Server: server, Client: client}.Main()
}

func parts(message int) [][]byte {
	return [][]byte{[]byte("header"), fmt.Append(nil, "body ", message), []byte("trailer")}
}

func client(ctx context.Context, side twin.Side) error {
	for message := range messages {
		parts := parts(message)
		if err := side.Wait(ctx, "server", ofi.Credits{Tx: ofi.Some(len(parts))}); err != nil {
			return err // nothing of this message has been posted
		}
		for i, part := range parts {
			// A quiet send's credit comes back by itself. Any other needs its entry read
			// first, so a loop of those must drain the queue before it waits.
			opts := ofi.Send{To: "server", Inject: true, Quiet: true}
			if message == messages-1 && i == len(parts)-1 {
				opts.Quiet, opts.Level = false, ofi.LevelMatch // parts match in order, so this one speaks for all
			}
			if err := side.Send(part, opts); err != nil {
				return err // never ErrAgain
			}
		}
	}
	if _, err := side.NextOK(ctx); err != nil {
		return err
	}
	fmt.Printf("sent %d messages through a queue of %d, with no part refused\n", messages, side.Config().TxSize)
	return nil
}

func server(ctx context.Context, side twin.Side) error {
	buf := make([]byte, 64)
	for message := range messages {
		for _, want := range parts(message) {
			if err := side.Recv(buf, ofi.Recv{Context: 1}); err != nil {
				return err
			}
			entry, err := side.NextOK(ctx)
			if err != nil {
				return err
			}
			if got := buf[:entry.Len]; string(got) != string(want) {
				return fmt.Errorf("got %q in place of %q", got, want)
			}
		}
	}
	fmt.Printf("received %d whole messages\n", messages)
	return nil
}
