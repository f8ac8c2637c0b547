package faults

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// omitsOffset does not say where in a multi-receive buffer a message lies.
func omitsOffset(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Err == ofi.OK {
		entry.Offset = ofi.Optional[int]{}
	}
	return []ofi.Entry{entry}
}

// neverReleases stops using a multi-receive buffer and tells nobody.
func neverReleases(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntryRelease {
		return nil
	}
	entry.Release = false
	return []ofi.Entry{entry}
}

// releaseOvertakes puts releases on a queue of their own, which it reads first.
func releaseOvertakes(entries []ofi.Entry) {
	if i := slices.IndexFunc(entries, releases); i > 0 {
		release := entries[i]
		copy(entries[1:], entries[:i])
		entries[0] = release
	}
}

func releases(entry ofi.Entry) bool { return entry.Release || entry.Kind == ofi.EntryRelease }

// releasesAfterOneMessage treats a multi-receive buffer as a plain one, however much room is left.
func releasesAfterOneMessage(e *endpoint) ofi.Endpoint {
	e.recv = func(buf []byte, opts ofi.Recv) error {
		opts.Multi = false
		return e.Endpoint.Recv(buf, opts)
	}
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		if entry.Kind == ofi.EntryRecv && e.receives[entry.Context].Multi {
			entry.Release, entry.Offset = true, ofi.Some(0)
		}
		return []ofi.Entry{entry}
	})
	return e
}
