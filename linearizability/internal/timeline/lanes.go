package timeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
)

// maxLanes is the number of colours in page.css.
const maxLanes = 8

// lane is the rail of one thread of one endpoint.
type lane struct {
	Thread    string
	X, Colour int
	busyUntil int64
}

// bar shows on its lane from when to when a call was open.
type bar struct {
	X, Top, Bottom, Dot, Colour int
	Unreturned                  bool
}

// assignLanes gives each named thread a lane, and spreads the other calls so that none overlap.
func (c *chart) assignLanes(timed bool) {
	byStart := slices.Clone(c.Rows)
	slices.SortStableFunc(byStart, func(a, b *row) int { return cmp.Compare(a.call.Start, b.call.Start) })
	for _, r := range byStart {
		col, thread := r.column, clip(r.call.Thread)
		if col == nil {
			continue
		}
		i := slices.IndexFunc(col.Lanes, func(l *lane) bool {
			return l.Thread == thread && (thread != "" || !timed || l.busyUntil < r.call.Start)
		})
		switch {
		case i >= 0:
			r.lane = col.Lanes[i]
		case len(col.Lanes) < maxLanes:
			r.lane = &lane{Thread: thread}
			col.Lanes = append(col.Lanes, r.lane)
		default:
			r.lane = col.Lanes[maxLanes-1]
			r.lane.Thread = "others"
		}
		if r.lane.busyUntil = r.call.End; r.call.Unreturned {
			r.lane.busyUntil = math.MaxInt64
		}
	}
}

// colourLanes gives a thread the same colour at every endpoint.
func (c *chart) colourLanes() {
	colours := map[string]int{}
	for _, col := range c.Columns {
		slices.SortStableFunc(col.Lanes, func(a, b *lane) int { return cmp.Compare(a.Thread, b.Thread) })
		for _, l := range col.Lanes {
			if _, ok := colours[l.Thread]; !ok {
				colours[l.Thread] = len(colours) % maxLanes
			}
			l.Colour = colours[l.Thread]
		}
	}
}

// drawBars keeps the order of all starts and ends but not their distance, so
// two bars overlap exactly if their calls do.
func (c *chart) drawBars(h *history.History) {
	heights := map[instant]int{}
	if h.Timed {
		heights = c.heights(h)
	}
	for _, r := range c.Rows {
		if r.lane == nil {
			continue
		}
		y := r.middle(0)
		r.Bar = &bar{X: r.lane.X, Top: y, Bottom: y, Dot: y, Colour: r.lane.Colour, Unreturned: r.call.Unreturned}
		if h.Timed {
			r.Bar.Top, r.Bar.Bottom = heights[instant{r.call.Start, false, r.index}], heights[instant{r.call.End, true, r.index}]
		}
		if r.call.Unreturned {
			r.Bar.Bottom = c.endOfLife(r)
		}
	}
}

// heights pins one end of each call to its row, and spaces the other ends evenly between the rows.
func (c *chart) heights(h *history.History) map[instant]int {
	heights := map[instant]int{}
	var instants []instant
	for _, r := range c.Rows {
		heights[rowInstant(h, r.index)] = r.middle(0)
		instants = append(instants, instant{r.call.Start, false, r.index})
		if !r.call.Unreturned {
			instants = append(instants, instant{r.call.End, true, r.index})
		}
	}
	slices.SortFunc(instants, instant.compare)
	above, first := 0, 0
	spread := func(loose []instant, below int) {
		for i, at := range loose {
			heights[at] = above + (below-above)*(i+1)/(len(loose)+1)
		}
	}
	for i, at := range instants {
		if y, pinned := heights[at]; pinned {
			spread(instants[first:i], y)
			above, first = y, i+1
		}
	}
	spread(instants[first:], c.Height)
	return heights
}

func (c *chart) endOfLife(call *row) int {
	for _, r := range c.Rows {
		if r.column == call.column && r.call.Op == history.Crash && r.Y > call.Y {
			return r.middle(0)
		}
	}
	return c.Height
}
