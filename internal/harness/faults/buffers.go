package faults

import "github.com/ofispec/ofispec/ofi"

// readsInjectSourceLate keeps a pointer to an inject send's bytes instead of a copy.
func readsInjectSourceLate(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	if !opts.Quiet && len(buf) <= inner.Config().InjectSize {
		opts.Inject = false
	}
	return inner.Send(buf, opts)
}

// reportsTheWantedTag fills in an entry's tag from the receive, not from the message.
func reportsTheWantedTag(e *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntryRecv && entry.Err == ofi.OK && entry.Tag.Present && entry.Context != 0 {
		entry.Tag = e.receives[entry.Context].Filter.Tag
	}
	return []ofi.Entry{entry}
}

// scrubsReturnedBuffer tidies a receive's descriptor one poll after its entry,
// and writes through the stale pointer as it does.
func scrubsReturnedBuffer(e *endpoint) ofi.Endpoint {
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		post := e.receives[entry.Context]
		if entry.Kind == ofi.EntryRecv && entry.Context != 0 && !post.Multi && !post.Persistent && len(post.buf) > 0 {
			e.deferred = append(e.deferred, func() { post.buf[0] ^= 0xff })
		}
		return []ofi.Entry{entry}
	})
	return e
}

// ignoresPersistent keeps no record by which a successor could find a message.
func ignoresPersistent(opts *ofi.Recv) { opts.Persistent = false }

// omitsTag fills in its entries for a smaller format than the queue's.
func omitsTag(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	entry.Tag = ofi.Optional[uint64]{}
	return []ofi.Entry{entry}
}

// omitsSource grants FI_SOURCE and never looks a sender up.
func omitsSource(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	entry.Source = ""
	return []ofi.Entry{entry}
}
