package faults

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// stacksReceives collects new receives on a stack and posts them as it pops
// them, so the newest goes first.
func stacksReceives(e *endpoint) ofi.Endpoint {
	e.recv = func(buf []byte, opts ofi.Recv) error {
		credits, err := e.Endpoint.Credits("")
		if err != nil || credits.Rx.Value <= len(e.deferred) {
			e.runDeferred()
			return e.Endpoint.Recv(buf, opts)
		}
		e.deferred = slices.Insert(e.deferred, 0, func() { _ = e.Endpoint.Recv(buf, opts) })
		return nil
	}
	return e
}

// ignoresSourceFilter lets a receive take messages from anyone.
func ignoresSourceFilter(opts *ofi.Recv) { opts.Filter.From = "" }

// readsNewestFirst hands out a batch of entries backwards. It spares batches
// with multi-receive entries, which would break release-last instead.
func readsNewestFirst(entries []ofi.Entry) {
	if !slices.ContainsFunc(entries, func(e ofi.Entry) bool { return releases(e) || e.Offset.Present }) {
		slices.Reverse(entries)
	}
}

// hidesTruncation reports the part that fitted as if it were the message.
func hidesTruncation(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if truncatedRecv(entry) {
		entry.Err, entry.Overflow = ofi.OK, 0
	}
	return []ofi.Entry{entry}
}

// zeroesTruncatedLengths fills in nothing of an error entry but its error.
func zeroesTruncatedLengths(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if truncatedRecv(entry) {
		entry.Len, entry.Overflow = 0, 0
	}
	return []ofi.Entry{entry}
}

// omitsTruncatedSource has no field for the sender in its error entries.
func omitsTruncatedSource(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if truncatedRecv(entry) {
		entry.Source = ""
	}
	return []ofi.Entry{entry}
}

func truncatedRecv(entry ofi.Entry) bool {
	return entry.Kind == ofi.EntryRecv && entry.Err == ofi.ErrTruncated
}

// peekCountsTheHeader reports a waiting message's length on the wire.
func peekCountsTheHeader(e *endpoint) ofi.Endpoint { return wirePeek{e} }

type wirePeek struct{ *endpoint }

func (e wirePeek) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	const headerSize = 24
	found, err := e.endpoint.Peek(filter)
	if err == nil {
		found.Len += headerSize
	}
	return found, err
}

// ignoresCancel looks for the post only among multi-receive buffers.
func ignoresCancel(e *endpoint) ofi.Endpoint { return partialCancel{e} }

type partialCancel struct{ *endpoint }

func (e partialCancel) Cancel(post ofi.Context) error {
	e.mu.Lock()
	found, ok := e.receives[post]
	e.mu.Unlock()
	if ok && !found.Multi {
		return nil
	}
	return e.endpoint.Cancel(post)
}

// peekNeverFinds looks in the wrong list, so that a loop of probes never ends.
func peekNeverFinds(e *endpoint) ofi.Endpoint { return blindPeek{e} }

type blindPeek struct{ *endpoint }

func (e blindPeek) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	_, err := e.endpoint.Peek(filter)
	return ofi.Envelope{}, cmp.Or[error](err, ofi.ErrAgain)
}
