// Package record is a small application that knows nothing of being recorded.
// Its test wraps the provider in a history.Recorder, and checks what happened.
package record

import (
	"context"
	"errors"

	"github.com/ofispec/ofispec/ofi"
)

// Relay passes words from one endpoint to another, and returns what arrived.
// If hasty, it has a classic bug: it refills its one send buffer without
// waiting for the entry that hands the buffer back.
func Relay(ctx context.Context, p ofi.Provider, words []string, hasty bool) (arrived []string, err error) {
	sender, err := p.Open("sender", ofi.Config{})
	if err != nil {
		return nil, err
	}
	defer sender.Close()
	receiver, err := p.Open("receiver", ofi.Config{})
	if err != nil {
		return nil, err
	}
	defer receiver.Close()

	out, in, entry := make([]byte, 64), make([]byte, 64), make([]ofi.Entry, 1)
	for i, word := range words {
		err := errors.Join(
			receiver.Recv(in, ofi.Recv{Context: 1}),
			sender.Send(out[:copy(out, word)], ofi.Send{To: "receiver", Context: ofi.Context(i + 1)}))
		if err != nil {
			return nil, err
		}
		if hasty {
			clear(out)
		}
		for _, ep := range []ofi.Endpoint{sender, receiver} {
			if _, err := ep.Read(ctx, entry); err != nil {
				return nil, err
			} else if entry[0].Err != ofi.OK {
				return nil, entry[0].Err
			}
		}
		arrived = append(arrived, string(in[:entry[0].Len]))
	}
	return arrived, nil
}
