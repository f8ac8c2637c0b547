package record

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// endpoint records the calls to one endpoint.
type endpoint struct {
	inner    ofi.Endpoint
	name     ofi.Addr
	recorder *Recorder
	caps     ofi.Caps
	regions  atomic.Uint64 // how many it has registered
	repeats  repeats
}

// record writes down one call. do makes it; describe, if any, then adds the answer.
func (e *endpoint) record(rec *record, do func() error, describe func()) error {
	c, j := rec.Call, e.recorder.journal
	c.Endpoint = e.name
	if c.CheckSizes() != nil || c.Level > ofi.LevelCommit || len(c.Peer) > calls.MaxNameBytes {
		return do() // nonsense that the format cannot hold, and the provider will refuse
	}
	news := e.recorder.news.Load()
	j.begin(rec)
	err := do()
	rec.returned(err)
	if describe != nil {
		describe()
	}
	if rec.refusable && err != nil || e.repeats.has(c, news) {
		j.omit(rec)
	} else {
		j.end(rec)
	}
	return err
}

func (e *endpoint) plain(c calls.Call, do func() error) error {
	return e.record(&record{Call: &c}, do, nil)
}

func (e *endpoint) Config() ofi.Config { return e.inner.Config() }
func (e *endpoint) Listen() error      { return e.inner.Listen() }
func (e *endpoint) Finish() error      { return e.plain(calls.Call{Op: calls.Finish}, e.inner.Finish) }
func (e *endpoint) Shutdown() error    { return e.plain(calls.Call{Op: calls.Shutdown}, e.inner.Shutdown) }
func (e *endpoint) Close() error       { return e.close(calls.Call{Op: calls.Close}, e.inner.Close) }
func (e *endpoint) TryClose() error {
	return e.close(calls.Call{Op: calls.Close, Try: true}, e.inner.TryClose)
}

func (e *endpoint) close(c calls.Call, do func() error) error {
	return e.record(&record{Call: &c}, do, func() {
		if c.Result == ofi.ErrAgain || c.Result == ofi.ErrUnsupported {
			return
		}
		e.recorder.buffers.handBack(e.name)
		e.recorder.mu.Lock()
		defer e.recorder.mu.Unlock()
		delete(e.recorder.open, e.name)
	})
}

func (e *endpoint) Accept(ctx context.Context) (peer ofi.Addr, err error) {
	c := calls.Call{Op: calls.Connect}
	err = e.record(&record{Call: &c, Accepted: true}, func() error {
		peer, err = e.inner.Accept(ctx)
		return err
	}, func() { c.Peer = peer })
	return peer, err
}

func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	return e.plain(calls.Call{Op: calls.Connect, Peer: to}, func() error { return e.inner.Connect(ctx, to) })
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	rec := &record{Sum: checksum(buf), Call: &calls.Call{
		Op: calls.Send, Peer: opts.To, Context: opts.Context, Len: len(buf), Tag: opts.Tag,
		Level: opts.Level, Inject: opts.Inject, Quiet: opts.Quiet, Fence: opts.Fence, Data: opts.Data,
	}}
	rec.refusable = e.lacks(rec.Call, 0)
	return e.post(rec, buf, func() error { return e.inner.Send(buf, opts) })
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	rec := &record{Call: &calls.Call{
		Op: calls.Recv, Peer: opts.Filter.From, Context: opts.Context, Len: len(buf),
		Tag: opts.Filter.Tag, Ignore: opts.Filter.Ignore, Multi: opts.Multi, Persistent: opts.Persistent,
	}}
	return e.post(rec, buf, func() error { return e.inner.Recv(buf, opts) })
}

func (e *endpoint) post(rec *record, buf []byte, do func() error) error {
	buffers := e.recorder.buffers
	rec.Call.Endpoint = e.name
	buffers.reuse(rec.Call, buf)
	return e.record(rec, func() error {
		// Another goroutine may read the entry before the post returns.
		p := buffers.add(rec, buf)
		err := do()
		if err != nil {
			buffers.withdraw(p)
		}
		return err
	}, nil)
}

func (e *endpoint) Peek(filter ofi.Filter) (found ofi.Envelope, err error) {
	c := calls.Call{Op: calls.Peek, Peer: filter.From, Tag: filter.Tag, Ignore: filter.Ignore}
	err = e.record(&record{Call: &c}, func() error {
		found, err = e.inner.Peek(filter)
		return err
	}, func() {
		if err == nil {
			c.Found = &found
		}
	})
	return found, err
}

func (e *endpoint) Cancel(post ofi.Context) error {
	return e.plain(calls.Call{Op: calls.Cancel, Context: post}, func() error { return e.inner.Cancel(post) })
}

func (e *endpoint) Commit(message ofi.Receipt) error {
	return e.record(&record{Call: &calls.Call{Op: calls.Commit}, Receipt: message}, func() error { return e.inner.Commit(message) }, nil)
}

func (e *endpoint) Poll(entries []ofi.Entry) (int, error) { return e.read(entries, e.inner.Poll) }

func (e *endpoint) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	return e.read(entries, func(entries []ofi.Entry) (int, error) { return e.inner.Read(ctx, entries) })
}

// mostContents keeps a read within the limit of a line.
const mostContents = 1024

func (e *endpoint) read(entries []ofi.Entry, do func([]ofi.Entry) (int, error)) (n int, err error) {
	if len(entries) == 0 {
		return do(entries) // it could not have returned what was ready
	}
	buffers := e.recorder.buffers
	rec := &record{Call: &calls.Call{Op: calls.Read}}
	began := buffers.beginRead()
	err = e.record(rec, func() error {
		n, err = do(entries)
		return err
	}, func() {
		got := entries[:max(0, min(n, len(entries)))]
		rec.Sightings = buffers.endRead(e.name, began, got)
		for i, entry := range got {
			if i >= mostContents {
				rec.Sightings[i].content = nil
			}
			if !slices.Contains(calls.EntryErrs, entry.Err) {
				entry.Err = ofi.ErrIO
			}
			rec.Call.Result, rec.Call.Entries = ofi.OK, append(rec.Call.Entries, calls.Entry{Entry: entry, Content: rec.Sightings[i].content})
		}
	})
	return n, err
}

func (e *endpoint) PollEvents(events []ofi.Event) (int, error) {
	return e.events(events, e.inner.PollEvents)
}

func (e *endpoint) ReadEvents(ctx context.Context, events []ofi.Event) (int, error) {
	return e.events(events, func(events []ofi.Event) (int, error) { return e.inner.ReadEvents(ctx, events) })
}

func (e *endpoint) events(events []ofi.Event, do func([]ofi.Event) (int, error)) (n int, err error) {
	if len(events) == 0 {
		return do(events)
	}
	c := calls.Call{Op: calls.Events}
	err = e.record(&record{Call: &c}, func() error {
		n, err = do(events)
		return err
	}, func() {
		// No rule says how soon an event comes, so a timeout is just an empty answer.
		if c.Events = events[:max(0, min(n, len(events)))]; n > 0 || c.Result == ofi.ErrTimeout {
			c.Result = ofi.OK
		}
	})
	return n, err
}

func (e *endpoint) Credits(to ofi.Addr) (credits ofi.Credits, err error) {
	c := calls.Call{Op: calls.Credits, Peer: to}
	err = e.record(&record{Call: &c}, func() error {
		credits, err = e.inner.Credits(to)
		return err
	}, func() {
		if err == nil {
			c.Credits = credits
		}
	})
	return credits, err
}

func (e *endpoint) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	return e.plain(calls.Call{Op: calls.Wait, Peer: to, Credits: want}, func() error { return e.inner.Wait(ctx, to, want) })
}

type allocatingEndpoint struct {
	*endpoint
	ofi.Allocator
}

func (e allocatingEndpoint) Free(buf []byte) error {
	e.recorder.buffers.free(buf)
	return e.Allocator.Free(buf)
}
