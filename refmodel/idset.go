package refmodel

import (
	"slices"
	"sort"

	"github.com/ofispec/ofispec/history"
)

// idSet is an immutable set of message ids. It is kept as sorted runs, because
// ids are mostly consecutive and an endpoint may see millions.
type idSet []idRun

type idRun struct{ first, last history.MsgID }

func (set idSet) search(id history.MsgID) int {
	return sort.Search(len(set), func(i int) bool { return set[i].last >= id })
}

func (set idSet) has(id history.MsgID) bool {
	i := set.search(id)
	return i < len(set) && set[i].first <= id
}

func (set idSet) with(id history.MsgID) idSet {
	if set.has(id) {
		return set
	}
	lo := set.search(id)
	hi, run := lo, idRun{id, id}
	if hi < len(set) && set[hi].first == id+1 {
		run.last = set[hi].last
		hi++
	}
	if lo > 0 && set[lo-1].last == id-1 {
		lo--
		run.first = set[lo].first
	}
	return slices.Concat(set[:lo], idSet{run}, set[hi:])
}
