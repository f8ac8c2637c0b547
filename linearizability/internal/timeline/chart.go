package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Sizes in CSS pixels. Those of text must agree with page.css.
const (
	lineHeight  = 18
	charWidth   = 7.3
	cardPadding = 5
	cardInset   = 22 // border and padding, left and right together
	rowSpace    = 6
	gapHeight   = 34

	pageWidth   = 1180
	gutter      = 44
	laneWidth   = 11
	narrowCard  = 250
	wideCard    = 470
	labelWidth  = 76
	timeWidth   = 104
	arrowLength = 7
)

type chart struct {
	Width, Height int
	Columns       []*column
	Rows          []*row
	Gaps          []gap
	Arrows        []arrow
}

type column struct {
	Name string
	// X is where the lanes begin, and CardX the cards.
	X, CardX, CardWidth, Width int
	Lanes                      []*lane
}

// mark is how a call bears on the findings; its values are class names in page.css.
type mark string

const (
	cited  mark = "cited"
	guilty mark = "guilty"
)

type row struct {
	call   *history.Call
	index  int
	column *column // nil for idle
	lane   *lane

	Anchor, Op, Time, Tooltip string
	Label                     int
	Mark                      mark
	X, Y, Width, Height       int
	Lines                     []textLine
	Bar                       *bar
}

type textLine struct {
	Phrases []phrase
	Hanging bool
	// received is the message whose arrow ends on this line.
	received history.MsgID
}

type gap struct{ Y, Calls int }

type arrow struct {
	Path, Head string
	Marked     bool
}

// middle is the height of the middle of a line of the row's text.
func (r *row) middle(line int) int { return r.Y + cardPadding + line*lineHeight + lineHeight/2 }

func draw(h *history.History, calls []shown, findings []Finding) *chart {
	c := &chart{}
	for _, s := range calls {
		call := &h.Calls[s.index]
		c.Rows = append(c.Rows, &row{call: call, index: s.index, Anchor: anchor(s.index), Op: call.Op.String(), Label: label(h, s.index)})
	}
	c.assignColumns(h)
	c.placeColumns(h.Timed)

	origin, skipped := firstTime(h), 0
	c.Height = 2 * rowSpace
	for i, r := range c.Rows {
		c.skip(calls[i].skipped)
		skipped += calls[i].skipped
		r.write(findings)
		if h.Timed {
			r.Time = count(rowInstant(h, r.index).time - origin)
		}
		r.Y, r.Height = c.Height, len(r.Lines)*lineHeight+2*cardPadding
		c.Height += r.Height + rowSpace
	}
	c.skip(len(h.Calls) - len(calls) - skipped)
	c.Height += rowSpace

	c.drawBars(h)
	c.drawArrows()
	return c
}

func firstTime(h *history.History) (first int64) {
	for i := range h.Calls {
		if start := h.Calls[i].Start; i == 0 || start < first {
			first = start
		}
	}
	return first
}

func (c *chart) skip(calls int) {
	if calls > 0 {
		c.Gaps = append(c.Gaps, gap{c.Height, calls})
		c.Height += gapHeight
	}
}

func (c *chart) assignColumns(h *history.History) {
	columns := map[ofi.Addr]*column{}
	for _, r := range c.Rows {
		if name := r.call.Endpoint; name != "" {
			if columns[name] == nil {
				columns[name] = &column{Name: printable(string(name))}
				c.Columns = append(c.Columns, columns[name])
			}
			r.column = columns[name]
		}
	}
	slices.SortFunc(c.Columns, func(a, b *column) int { return cmp.Compare(a.Name, b.Name) })
	c.assignLanes(h.Timed)
}

func (c *chart) placeColumns(timed bool) {
	left := labelWidth
	if timed {
		left += timeWidth
	}
	x := left
	for _, col := range c.Columns {
		lanes := len(col.Lanes)*laneWidth + 4
		col.X, col.CardX = x, x+lanes
		col.CardWidth = min(wideCard, max(narrowCard, (pageWidth-left)/len(c.Columns)-gutter-lanes))
		col.Width = lanes + col.CardWidth
		for i, l := range col.Lanes {
			l.X, l.Colour = x+i*laneWidth+laneWidth/2, i
		}
		x += col.Width + gutter
	}
	c.Width = max(x, pageWidth)
	for _, r := range c.Rows {
		r.X, r.Width = left, max(x-gutter-left, wideCard)
		if r.column != nil {
			r.X, r.Width = r.column.CardX, r.column.CardWidth
		}
	}
}

// write fills in the row's text, wrapped to its card.
func (r *row) write(findings []Finding) {
	clauses := describe(r.call)
	clauses[0].add(r.call.Op == history.Idle, aside, "every live endpoint was polled until nothing moved")
	room := int(float64(r.Width-cardInset) / charWidth)
	var after clause
	for _, f := range findings {
		if f.guilty == r.index {
			r.Mark = guilty
			after.add(true, bad, "▲ breaks %s", f.Rule)
			after.add(f.Waived, aside, "(waived)")
		} else if r.Mark == "" && slices.Contains(f.cited, r.index) {
			r.Mark = cited
		}
	}
	after.add(r.call.Note != "", aside, "%s", clipTo(room-hangingIndent, printable(r.call.Note)))
	for i, c := range append(clauses, after) {
		r.wrap(c, room, i > 0)
	}
	line, _ := r.call.MarshalJSON() // it cannot fail
	r.Tooltip = clipTo(1000, printable(string(line)))
}

// In characters, as in page.css.
const (
	hangingIndent = 2
	phraseSpace   = 2
)

func (r *row) wrap(c clause, room int, hanging bool) {
	used := 0
	for i, p := range c.phrases {
		width := utf8.RuneCountInString(p.Text)
		if i == 0 || used+width > room {
			line := textLine{Hanging: hanging || i > 0}
			if used = 0; line.Hanging {
				used = hangingIndent
			}
			if i == 0 {
				line.received = c.received
			}
			r.Lines = append(r.Lines, line)
		}
		last := &r.Lines[len(r.Lines)-1]
		last.Phrases = append(last.Phrases, p)
		used += width + phraseSpace
	}
}

// drawArrows joins each send to the entry that names its message.
func (c *chart) drawArrows() {
	sends := map[history.MsgID]*row{}
	for _, r := range c.Rows {
		if r.call.Op == history.Send && r.call.Msg != 0 && r.call.Result == ofi.OK {
			sends[r.call.Msg] = r
		}
	}
	for _, to := range c.Rows {
		for i, line := range to.Lines {
			if from := sends[line.received]; from != nil {
				c.Arrows = append(c.Arrows, route(from, to, to.middle(i)))
			}
		}
	}
}

// route runs along the send's own row, which is empty, then down the gutter beside the receiver.
func route(from, to *row, y int) arrow {
	x0, y0 := from.X+from.Width, from.middle(0)
	tip, direction := to.column.X-1, 1
	if from.X >= to.X {
		tip, direction = to.X+to.Width+1, -1
	}
	if from.X > to.X {
		x0 = from.column.X
	}
	base, far := tip-direction*arrowLength, tip-direction*(gutter-2)
	turn, bend := far, base
	if from.X == to.X {
		turn, bend = x0, far
	}
	return arrow{
		Path:   fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %d", x0, y0, turn, bend, y0, far, y, base, y),
		Head:   fmt.Sprintf("M%d %dL%d %dV%dZ", tip, y, base, y-4, y+4),
		Marked: from.Mark != "" && to.Mark != "",
	}
}
