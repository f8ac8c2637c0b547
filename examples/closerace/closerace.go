// Package closerace is a request and a reply over one connection, with a race
// that a friendly provider hides: the server closes as soon as its reply has
// completed. The tests show the simulator finding it, and the cure.
package closerace

import (
	"bytes"
	"context"
	"errors"

	"github.com/ofispec/ofispec/ofi"
)

// Serve answers one request on a listening endpoint, and closes it.
//
// A close breaks the connection, which may lose whatever is not yet matched.
// The reply is safe only if level is at least [ofi.LevelDelivery].
func Serve(ctx context.Context, ep ofi.Endpoint, level ofi.Level) error {
	defer ep.Close()
	if _, err := ep.Accept(ctx); err != nil {
		return err
	}
	request := make([]byte, 64)
	if err := ep.Recv(request, ofi.Recv{Context: 1}); err != nil {
		return err
	}
	entry, err := await(ctx, ep)
	if err != nil {
		return err
	}
	if err := ep.Send(bytes.ToUpper(request[:entry.Len]), ofi.Send{Context: 2, Level: level}); err != nil {
		return err
	}
	_, err = await(ctx, ep)
	return err
}

// Ask sends one request, and returns the reply.
func Ask(ctx context.Context, ep ofi.Endpoint, server ofi.Addr, request string) (string, error) {
	if err := ep.Connect(ctx, server); err != nil {
		return "", err
	}
	reply := make([]byte, 64)
	err := errors.Join(
		ep.Recv(reply, ofi.Recv{Context: 1}),
		ep.Send([]byte(request), ofi.Send{Inject: true, Quiet: true}))
	if err != nil {
		return "", err
	}
	entry, err := await(ctx, ep)
	return string(reply[:entry.Len]), err
}

func await(ctx context.Context, ep ofi.Endpoint) (ofi.Entry, error) {
	var entries [1]ofi.Entry
	_, err := ep.Read(ctx, entries[:])
	if err == nil && entries[0].Err != ofi.OK {
		err = entries[0].Err
	}
	return entries[0], err
}
