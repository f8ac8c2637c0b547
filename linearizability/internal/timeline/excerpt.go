package timeline

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

const (
	wholeHistory = 300 // calls; a longer history is shown in parts
	nearGuilty   = 12
	nearCited    = 1
	nearEdge     = 40
)

// shown is a call on the page.
type shown struct {
	index int
	// skipped counts the calls left out just before it.
	skipped int
}

// drawnAtEnd says that a call matters for its answer, and so stands where it
// returned. That keeps a blocking read below the send that woke it.
func drawnAtEnd(c *history.Call) bool {
	return !c.Unreturned && (calls.Op(c.Op).Class() == calls.Query || c.Op == history.Recover)
}

// instant is one end of a call. Intervals are closed, so at equal times starts come first.
type instant struct {
	time  int64
	isEnd bool
	index int
}

func (a instant) compare(b instant) int {
	switch {
	case a.time != b.time:
		return cmp.Compare(a.time, b.time)
	case a.isEnd == b.isEnd:
		return cmp.Compare(a.index, b.index)
	case a.isEnd:
		return 1
	}
	return -1
}

func rowInstant(h *history.History, i int) instant {
	switch c := &h.Calls[i]; {
	case !h.Timed:
		return instant{index: i}
	case drawnAtEnd(c):
		return instant{c.End, true, i}
	default:
		return instant{c.Start, false, i}
	}
}

// excerpt picks the calls to show, from the top of the page down.
func excerpt(h *history.History, findings []Finding, stopped int) (rows []shown) {
	order := make([]instant, len(h.Calls))
	for i := range order {
		order[i] = rowInstant(h, i)
	}
	slices.SortFunc(order, instant.compare)

	reach := map[int]int{}
	for _, f := range findings {
		for _, i := range f.cited {
			reach[i] = max(reach[i], nearCited)
		}
		reach[f.guilty] = nearGuilty
	}
	keep := make([]bool, len(order))
	keepAround := func(position, distance int) {
		for p := max(0, position-distance); p <= position+distance && p < len(keep); p++ {
			keep[p] = true
		}
	}
	for position, at := range order {
		if distance, ok := reach[at.index]; ok {
			keepAround(position, distance)
		}
	}
	switch {
	case len(order) <= wholeHistory:
		keepAround(0, wholeHistory)
	case stopped > 0:
		keepAround(min(stopped, len(order)), nearEdge)
	case !slices.Contains(keep, true):
		keepAround(0, nearEdge)
		keepAround(len(order), nearEdge)
	}

	skipped := 0
	for position, at := range order {
		if keep[position] {
			rows, skipped = append(rows, shown{at.index, skipped}), 0
		} else {
			skipped++
		}
	}
	return rows
}
