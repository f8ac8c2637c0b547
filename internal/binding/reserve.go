//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// Reserve is Peek with FI_CLAIM. It ties what it finds to the context.
func (e *Endpoint) Reserve(filter ofi.Filter, context ofi.Context) (ofi.Envelope, error) {
	p := newPeek(C.FI_PEEK | C.FI_CLAIM)
	found, err := e.peek(p, filter, e.untilClosed)
	if err == nil {
		e.reserved.Store(context, p)
	}
	return found, err
}

// PeekDiscard is Peek with FI_DISCARD.
func (e *Endpoint) PeekDiscard(filter ofi.Filter) (ofi.Envelope, error) {
	return e.peek(newPeek(C.FI_PEEK|C.FI_DISCARD), filter, e.untilClosed)
}

// RecvReserved receives the message that is tied to the context in opts.
func (e *Endpoint) RecvReserved(buf []byte, opts ofi.Recv) error {
	return e.claim(opts.Context, func(args C.struct_shim_post) error {
		return e.submit(&post{context: opts.Context, kind: ofi.EntryRecv, args: args}, buf)
	})
}

// Discard ends the message that is tied to the context, and reads on until the provider says so.
func (e *Endpoint) Discard(context ofi.Context) error {
	return e.claim(context, func(args C.struct_shim_post) error {
		args.flags |= C.FI_DISCARD
		_, err := e.ask(&post{kind: ofi.EntryRecv, quiet: true, args: args}, e.untilClosed)
		return err
	})
}

// claim hands the slot of a reserving peek to the post that takes its message, since FI_CLAIM needs the same fi_context.
func (e *Endpoint) claim(context ofi.Context, take func(C.struct_shim_post) error) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return ofi.ErrClosed
	}
	held, ok := e.reserved.LoadAndDelete(context)
	if !ok {
		return fmt.Errorf("context %d has reserved nothing: %w", context, ofi.ErrInvalid)
	}
	peek := held.(*post)
	args := peek.args
	args.flags = C.FI_CLAIM
	err := take(args)
	if err != nil {
		e.posts.add(peek, nil)
		e.reserved.Store(context, peek)
	}
	return err
}
