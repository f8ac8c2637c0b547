package faults

import (
	"bytes"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// dropsMessageOnClose holds each send back in the hope of batching it with the
// next call, and close forgets the one that it still holds.
func dropsMessageOnClose(e *endpoint) ofi.Endpoint {
	cfg := e.Config()
	e.send = func(buf []byte, opts ofi.Send) error {
		e.runDeferred()
		credits, err := e.Endpoint.Credits(opts.To)
		mayBeRefused := err != nil || credits.Tx.Value == 0 ||
			opts.Inject && len(buf) > cfg.InjectSize || opts.Quiet && !opts.Inject ||
			cfg.MaxLen > 0 && len(buf) > cfg.MaxLen
		if cfg.Type == ofi.Connected || mayBeRefused {
			return e.Endpoint.Send(buf, opts)
		}
		held := bytes.Clone(buf)
		e.deferred = append(e.deferred, func() { _ = e.Endpoint.Send(held, opts) })
		return nil
	}
	return e
}

// flushesOnlySends frees the receives of a broken connection without an entry.
func flushesOnlySends(e *endpoint) ofi.Endpoint {
	if e.Config().Type != ofi.Connected {
		return e
	}
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		flushed := entry.Err == ofi.ErrCanceled || entry.Err == ofi.ErrPeerGone
		if entry.Kind == ofi.EntryRecv && flushed && !e.receives[entry.Context].Multi {
			return nil
		}
		return []ofi.Entry{entry}
	})
	return e
}

// reportsShutdownTwice gives an event for the peer's request and another for
// the socket's hang-up.
func reportsShutdownTwice(event ofi.Event) []ofi.Event {
	if event.Kind == ofi.EventShutdown {
		return []ofi.Event{event, event}
	}
	return []ofi.Event{event}
}

// takesShutdownForEnd tells the application that a broken stream is complete.
func takesShutdownForEnd(event ofi.Event) []ofi.Event {
	if event.Kind == ofi.EventShutdown {
		return []ofi.Event{{Kind: ofi.EventEnd, Peer: event.Peer}, event}
	}
	return []ofi.Event{event}
}

// drops never reports events of one kind.
func drops(kind ofi.EventKind) func(ofi.Event) []ofi.Event {
	return func(event ofi.Event) []ofi.Event {
		if event.Kind == kind {
			return nil
		}
		return []ofi.Event{event}
	}
}

// cancelsAfterShutdownReturns leaves the receives to its progress engine, which the next poll only sets going.
func cancelsAfterShutdownReturns(e *endpoint) ofi.Endpoint {
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		if entry.Kind != ofi.EntrySend {
			if _, outstanding := e.receives[entry.Context]; !outstanding {
				return nil
			}
			if entry.Releases() || !e.receives[entry.Context].Multi {
				delete(e.receives, entry.Context)
			}
		}
		return []ofi.Entry{entry}
	})
	return &lateFlush{endpoint: e}
}

type lateFlush struct {
	*endpoint
	flushing bool
}

func (e *lateFlush) Shutdown() error {
	e.mu.Lock()
	e.flushing = true
	e.mu.Unlock()
	return e.endpoint.Shutdown()
}

func (e *lateFlush) Poll(entries []ofi.Entry) (int, error) {
	e.mu.Lock()
	if !e.flushing {
		e.mu.Unlock()
		return e.endpoint.Poll(entries)
	}
	defer e.mu.Unlock()
	for _, post := range slices.Sorted(maps.Keys(e.receives)) {
		e.entries.surplus = append(e.entries.surplus, ofi.Entry{Kind: ofi.EntryRecv, Context: post, Err: ofi.ErrCanceled})
	}
	e.flushing = false
	clear(e.receives)
	return 0, nil
}
