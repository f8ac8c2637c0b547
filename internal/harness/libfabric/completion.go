//go:build libfabric

package libfabric

// #include "shim.h"
import "C"

import (
	"context"
	"fmt"
	"time"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// maxBatch bounds one read, whose entries lie on the C stack.
const maxBatch = 64

func (e *endpoint) Poll(entries []ofi.Entry) (int, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	return e.read(entries, false)
}

// Read sleeps in fi_cq_sread with no timeout, since waking it now and then
// would hide a lost wake-up.
func (e *endpoint) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if err := e.active(); err != nil {
		return 0, err
	}
	if !e.provider.threads {
		return 0, ofi.ErrUnsupported
	}
	defer e.interruptOn(ctx)()
	defer e.interruptOn(e.closing)()
	for {
		n, err := e.read(entries, ctx.Err() == nil)
		switch {
		case n > 0 || err != nil:
			return n, err
		case ctx.Err() != nil:
			return 0, gaveUp(ctx)
		case e.closing.Err() != nil:
			return 0, ofi.ErrClosed
		}
	}
}

// interruptOn signals the queue from the end of ctx until stop is called. One
// signal would not do: it could come just before the reader sleeps.
func (e *endpoint) interruptOn(ctx context.Context) (stop func()) {
	returned, quiet := make(chan struct{}), make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		defer close(quiet)
		for {
			C.fi_cq_signal(e.cq)
			select {
			case <-returned:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return func() {
		close(returned)
		if !disarm() {
			<-quiet
		}
	}
}

func (e *endpoint) read(entries []ofi.Entry, block bool) (_ int, err error) {
	if e.closed {
		return 0, ofi.ErrClosed
	}
	if e.ep == nil || len(entries) == 0 {
		return 0, nil
	}
	var batch []C.struct_shim_entry
	if n := min(len(entries), len(e.backlog)); n > 0 {
		batch, e.backlog = e.backlog[:n], e.backlog[n:]
	} else {
		batch, err = e.readQueue(len(entries), block)
	}
	for i, raw := range batch {
		entries[i] = e.translate(raw)
	}
	return len(batch), err
}

// readQueue takes up to count completions from the provider.
func (e *endpoint) readQueue(count int, block bool) ([]C.struct_shim_entry, error) {
	batch := make([]C.struct_shim_entry, min(count, maxBatch))
	n := C.shim_read(e.cq, &batch[0], C.size_t(len(batch)), C.bool(block))
	// A signaled wait ends with any of the three, by provider.
	if n == -C.FI_EAGAIN || block && (n == -C.FI_ECANCELED || n == -C.FI_EINTR) {
		return nil, nil
	}
	return batch[:max(n, 0)], check("fi_cq_read", n)
}

func (e *endpoint) translate(raw C.struct_shim_entry) ofi.Entry {
	p := e.posts.find(raw.context)
	if p == nil {
		// A failed fi_inject has no context. Any other stranger shows as its address.
		p = &post{context: ofi.Context(raw.context), kind: ofi.EntrySend}
	}
	entry := ofi.Entry{Kind: p.kind, Context: p.context}
	if raw.failed != 0 {
		entry.Err = failure(raw.err)
	}
	release := raw.flags&C.FI_MULTI_RECV != 0
	if release || !p.multi {
		p.ended.Store(true)
	}

	switch {
	case raw.flags&C.FI_SEND != 0:
		entry.Kind = ofi.EntrySend
	case raw.flags&C.FI_RECV != 0:
		entry.Kind = ofi.EntryRecv
	case release && raw.failed == 0:
		entry.Kind = ofi.EntryRelease
	}
	// The other fields have no meaning unless a message was received.
	if entry.Kind != ofi.EntryRecv {
		return entry
	}
	entry.Release = release
	entry.Len, entry.Overflow = int(raw.len), int(raw.olen)
	entry.Source = e.source(raw.source)
	if p.multi && raw.buf != 0 {
		entry.Offset = ofi.Some(int(uintptr(raw.buf) - p.buffer))
	}
	// An error entry holds zero for whatever the provider does not know.
	if raw.flags&C.FI_TAGGED != 0 && (raw.failed == 0 || raw.tag != 0) {
		entry.Tag = ofi.Some(uint64(raw.tag))
	}
	return entry
}

// Peek posts FI_PEEK and reads on until its answer comes.
func (e *endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	args, err := e.describeRecv(nil, filter)
	if err != nil {
		return ofi.Envelope{}, err
	}
	if !filter.Tag.Present || e.provider.threads {
		return ofi.Envelope{}, fmt.Errorf("a peek with no tag, or with threads: %w", ofi.ErrUnsupported)
	}
	args.flags = C.FI_PEEK
	if err := e.posts.submit(&post{kind: ofi.EntryRecv}, func(handle unsafe.Pointer) error {
		args.context = handle
		return check("fi_trecvmsg", C.shim_recv(e.ep, args))
	}); err != nil {
		return ofi.Envelope{}, err
	}
	for {
		batch, err := e.readQueue(1, false)
		if err != nil {
			return ofi.Envelope{}, err
		}
		if len(batch) == 1 && uintptr(batch[0].context) == uintptr(args.context) {
			return e.envelope(batch[0])
		}
		e.backlog = append(e.backlog, batch...)
	}
}

func (e *endpoint) envelope(answer C.struct_shim_entry) (ofi.Envelope, error) {
	switch code := max(answer.err, -answer.err); {
	case answer.failed == 0:
		return ofi.Envelope{Source: e.source(answer.source), Len: int(answer.len), Tag: ofi.Some(uint64(answer.tag))}, nil
	case code == C.FI_ENOMSG:
		return ofi.Envelope{}, ofi.ErrAgain
	default:
		return ofi.Envelope{}, fmt.Errorf("FI_PEEK: %s: %w", C.GoString(C.fi_strerror(code)), failure(code))
	}
}
