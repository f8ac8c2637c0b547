package store

import (
	"cmp"
	"slices"
)

// key is a call's start, and where to find the call.
type key struct {
	start int64
	at    int
}

// sortKeys orders keys by start, keeps ties in place, and says whether any moved.
// A recording is nearly in order, so it inserts until that proves too much work.
func sortKeys(keys []key) (moved bool) {
	moves := 0
	for i, k := range keys {
		for ; i > 0 && keys[i-1].start > k.start; i-- {
			keys[i] = keys[i-1]
			moves++
		}
		if keys[i] = k; moves > 16*len(keys) {
			slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.start, b.start), a.at-b.at) })
			break
		}
	}
	return moves > 0
}
