//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"context"
	"sync"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// maxBatch bounds one read, whose entries lie on the C stack.
const maxBatch = 64

// longestSleep bounds what a lost wake-up costs an application.
const longestSleep = 100 * time.Millisecond

// backlog holds the entries that have left the provider's queue before a caller asked for them.
type backlog struct {
	mu      sync.Mutex
	entries []ofi.Entry
}

func (b *backlog) put(entries ...ofi.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries = append(b.entries, entries...)
}

func (b *backlog) take(entries []ofi.Entry) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := copy(entries, b.entries)
	b.entries = b.entries[n:]
	return n
}

// Poll implements [ofi.Endpoint].
func (e *Endpoint) Poll(entries []ofi.Entry) (int, error) {
	return e.read(context.Background(), entries, false)
}

// Read sleeps in fi_cq_sread, or polls if there is nothing to sleep on.
func (e *Endpoint) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	for {
		sleep := e.provider.waits && e.ready.Load() && ctx.Err() == nil
		n, err := e.read(ctx, entries, sleep)
		switch {
		case n > 0 || err != nil || len(entries) == 0:
			return n, err
		case e.closing.Err() != nil:
			return 0, ofi.ErrClosed
		case !sleep:
			if err := pause(ctx); err != nil {
				return 0, err
			}
		}
	}
}

// read looks once. If it sleeps, ctx and Close can wake it.
func (e *Endpoint) read(ctx context.Context, entries []ofi.Entry, sleep bool) (int, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return 0, ofi.ErrClosed
	}
	e.queue.RLock()
	defer e.queue.RUnlock()
	if n := e.backlog.take(entries); n > 0 || len(entries) == 0 || !e.ready.Load() {
		return n, nil
	}
	if sleep {
		defer e.signalFrom(ctx)()
		defer e.signalFrom(e.closing)()
	}
	for {
		batch, err := e.readQueue(len(entries), sleep)
		if n := len(e.translateAll(entries[:0], batch)); n > 0 || len(batch) == 0 {
			return n, err
		}
	}
}

// signalFrom signals the queue from the end of ctx until stop is called. One
// signal would not do: it could come just before the reader sleeps.
func (e *Endpoint) signalFrom(ctx context.Context) (stop func()) {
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

// Progress lets the provider move, and keeps what completes for later reads.
// It does nothing while another call reads, since that has the same effect.
func (e *Endpoint) Progress() {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.active() != nil || !e.queue.TryLock() {
		return
	}
	defer e.queue.Unlock()
	batch, _ := e.readQueue(maxBatch, false) // a read will meet the same error, and has someone to tell
	e.backlog.put(e.translateAll(nil, batch)...)
}

// readQueue takes up to count completions from the provider.
func (e *Endpoint) readQueue(count int, block bool) ([]C.struct_shim_entry, error) {
	batch := make([]C.struct_shim_entry, min(count, maxBatch))
	var timeout C.int
	switch {
	case block && e.provider.opts.Literal:
		timeout = -1
	case block:
		timeout = C.int(longestSleep.Milliseconds())
	}
	n := C.shim_read(e.cq, &batch[0], C.size_t(len(batch)), timeout)
	// A wait that is signaled or runs out ends with any of these, by provider.
	if n == -C.FI_EAGAIN || block && (n == -C.FI_ECANCELED || n == -C.FI_EINTR || n == -C.FI_ETIMEDOUT) {
		return nil, nil
	}
	return batch[:max(n, 0)], check("fi_cq_read", n)
}

// translateAll appends an entry for each completion, except those that were asked for only to learn that a quiet send is over.
func (e *Endpoint) translateAll(entries []ofi.Entry, batch []C.struct_shim_entry) []ofi.Entry {
	for _, raw := range batch {
		p := e.posts.find(raw.context)
		if p == nil {
			// Context 0, a notice and a failed inject call have no post. Any other stranger shows as its address.
			entries = append(entries, e.translate(raw, &post{context: ofi.Context(raw.context), kind: kindOf(raw.flags)}))
			continue
		}
		if !p.multi || raw.flags&C.FI_MULTI_RECV != 0 {
			e.posts.end(p)
		}
		if !p.quiet || raw.failed != 0 || e.provider.opts.Literal {
			entries = append(entries, e.translate(raw, p))
		}
	}
	return entries
}

// kindOf tells what an entry that has no post is for.
func kindOf(flags C.uint64_t) ofi.EntryKind {
	switch {
	case flags&C.FI_REMOTE_WRITE != 0:
		return ofi.EntryNotice
	case flags&C.FI_WRITE != 0:
		return ofi.EntryPut
	}
	return ofi.EntrySend
}

// dataOf trusts the flag, since providers leave old values in the field.
func dataOf(raw C.struct_shim_entry) ofi.Optional[uint64] {
	if raw.flags&C.FI_REMOTE_CQ_DATA == 0 {
		return ofi.Optional[uint64]{}
	}
	return ofi.Some(uint64(raw.data))
}

func (e *Endpoint) translate(raw C.struct_shim_entry, p *post) ofi.Entry {
	entry := ofi.Entry{Kind: p.kind, Context: p.context}
	if raw.failed != 0 {
		entry.Err = failure(raw.err)
	}
	if p.oneSided() {
		return e.translateOneSided(entry, raw, p)
	}
	release := raw.flags&C.FI_MULTI_RECV != 0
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
	entry.Source, entry.Data = e.source(raw.source), dataOf(raw)
	// The address is where the data was placed, so it means nothing in an error that placed none.
	if p.multi && raw.buf != 0 && (raw.failed == 0 || raw.len > 0) {
		entry.Offset = ofi.Some(int(raw.buf - p.args.buf))
	}
	// An error entry holds zero for whatever the provider does not know.
	if raw.flags&C.FI_TAGGED != 0 && (raw.failed == 0 || raw.tag != 0) {
		entry.Tag = ofi.Some(uint64(raw.tag))
	}
	return entry
}
