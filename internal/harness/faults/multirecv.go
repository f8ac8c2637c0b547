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
