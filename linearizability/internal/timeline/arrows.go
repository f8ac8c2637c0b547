package timeline

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// An arrow runs along its send's row, which is otherwise empty, and then down
// one of the tracks in the gutter beside its receiver.
const (
	tracks       = 6
	trackSpacing = 5
	arrowLength  = 7
	cornerRadius = 7
)

type arrow struct {
	Path, Head string
	Marked     bool
}

// drawArrows joins each send to the entry that names its message.
func (c *chart) drawArrows() {
	sends := map[history.MsgID]*row{}
	for _, r := range c.Rows {
		if r.call.Op == history.Send && r.call.Msg != 0 && r.call.Result == ofi.OK {
			sends[r.call.Msg] = r
		}
	}
	// For each gutter, by its left edge, how far down each track is taken.
	taken := map[int][]int{}
	for _, to := range c.Rows {
		for i, line := range to.Lines {
			from := sends[line.received]
			if from == nil {
				continue
			}
			left := to.X + to.Width
			if from.X < to.X {
				left = to.column.X - gutter
			}
			if taken[left] == nil {
				taken[left] = make([]int, tracks)
			}
			track := slices.Index(taken[left], slices.Min(taken[left]))
			taken[left][track] = max(from.middle(0), to.middle(i))
			c.Arrows = append(c.Arrows, route(from, to, left+(gutter-(tracks-1)*trackSpacing)/2+track*trackSpacing, to.middle(i)))
		}
	}
}

func route(from, to *row, trackX, y int) arrow {
	startX, startY := edgeFacing(from, trackX), from.middle(0)
	tip := edgeFacing(to, trackX)
	out, down, in := sign(trackX-startX), sign(y-startY), sign(tip-trackX)
	base := tip - in*arrowLength
	radius := min(cornerRadius, in*(base-trackX))
	return arrow{
		Path: fmt.Sprintf("M%d %dH%dQ%d %d %d %dV%dQ%d %d %d %dH%d",
			startX, startY, trackX-out*cornerRadius, trackX, startY, trackX, startY+down*cornerRadius,
			y-down*cornerRadius, trackX, y, trackX+in*radius, y, base),
		Head:   fmt.Sprintf("M%d %dL%d %dV%dZ", tip, y, base, y-4, y+4),
		Marked: to.Mark == guilty || from.Mark != "" && to.Mark != "",
	}
}

func edgeFacing(r *row, x int) int {
	if x < r.X {
		return r.column.X
	}
	return r.X + r.Width
}

func sign(n int) int { return max(-1, min(1, n)) }
