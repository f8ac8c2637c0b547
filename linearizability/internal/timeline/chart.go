package timeline

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/printable"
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

	pageWidth  = 1180
	gutter     = 50
	laneWidth  = 11
	narrowCard = 250
	wideCard   = 470
	labelWidth = 80
	digitWidth = 6.2 // of a time
)

type chart struct {
	Width, Height, TimeWidth int
	Columns                  []*column
	Rows                     []*row
	Gaps                     []gap
	Arrows                   []arrow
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
	// Indent is in characters.
	Indent int
	// received is the message whose arrow ends on this line.
	received history.MsgID
}

type gap struct{ Y, Calls int }

// middle is the height of the middle of a line of the row's text.
func (r *row) middle(line int) int { return r.Y + cardPadding + line*lineHeight + lineHeight/2 }

func draw(h *history.History, calls []shown, findings []Finding) *chart {
	c := &chart{}
	for _, s := range calls {
		call := &h.Calls[s.index]
		c.Rows = append(c.Rows, &row{call: call, index: s.index, Anchor: anchor(s.index), Op: call.Op.String(), Label: label(h, s.index)})
	}
	if h.Timed {
		c.stamp(h)
	}
	c.assignColumns(h)
	c.placeColumns()

	skipped := 0
	c.Height = 2 * rowSpace
	for i, r := range c.Rows {
		c.skip(calls[i].skipped)
		skipped += calls[i].skipped
		r.write(findings)
		r.Y, r.Height = c.Height, len(r.Lines)*lineHeight+2*cardPadding
		c.Height += r.Height + rowSpace
	}
	c.skip(len(h.Calls) - len(calls) - skipped)
	c.Height += rowSpace

	c.drawBars(h)
	c.drawArrows()
	return c
}

// stamp gives each row its time since the start of the history.
func (c *chart) stamp(h *history.History) {
	origin := int64(math.MaxInt64)
	for i := range h.Calls {
		origin = min(origin, h.Calls[i].Start)
	}
	for _, r := range c.Rows {
		r.Time = count(rowInstant(h, r.index).time - origin)
		c.TimeWidth = max(c.TimeWidth, int(digitWidth*float64(len(r.Time)+2)))
	}
}

func (c *chart) skip(calls int) {
	if calls > 0 {
		c.Gaps = append(c.Gaps, gap{c.Height, calls})
		c.Height += gapHeight
	}
}

func (c *chart) assignColumns(h *history.History) {
	// A queue or an address vector that only one endpoint uses goes in that one's column.
	users := map[string]ofi.Addr{}
	for i := range h.Calls {
		if call := &h.Calls[i]; call.Binding != nil {
			for _, name := range []string{call.Binding.AV, call.Binding.TxQueue, call.Binding.RxQueue, call.Binding.Domain} {
				if user, used := users[name]; name != "" && !used {
					users[name] = call.Endpoint
				} else if user != call.Endpoint {
					users[name] = ""
				}
			}
		}
	}
	columns := map[ofi.Addr]*column{}
	for _, r := range c.Rows {
		if name := cmp.Or(r.call.Endpoint, users[owner(r.call)], ofi.Addr(owner(r.call))); name != "" {
			if columns[name] == nil {
				columns[name] = &column{Name: printable.Text(string(name))}
				c.Columns = append(c.Columns, columns[name])
			}
			r.column = columns[name]
		}
	}
	slices.SortFunc(c.Columns, func(a, b *column) int { return cmp.Compare(a.Name, b.Name) })
	c.assignLanes(h.Timed)
	c.colourLanes()
}

func (c *chart) placeColumns() {
	left := labelWidth + c.TimeWidth
	x := left
	for _, col := range c.Columns {
		lanes := len(col.Lanes)*laneWidth + 4
		col.X, col.CardX = x, x+lanes
		col.CardWidth = min(wideCard, max(narrowCard, (pageWidth-left)/len(c.Columns)-gutter-lanes))
		col.Width = lanes + col.CardWidth
		for i, l := range col.Lanes {
			l.X = x + i*laneWidth + laneWidth/2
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
	after.add(origin(r.call) != "", aside, "%s", origin(r.call))
	after.add(r.call.Note != "", aside, "%s", clipTo(room, printable.Text(r.call.Note)))
	// Answers line up after the op, and their own further lines after that.
	indent := len(r.Op) + phraseSpace
	hanging := indent
	if len(clauses) > 1 {
		hanging += phraseSpace
	}
	r.wrap(clauses[0], room, 0, hanging)
	for _, c := range clauses[1:] {
		r.wrap(c, room, indent, hanging)
	}
	r.wrap(after, room, 0, 0)
	line, _ := r.call.MarshalJSON() // it cannot fail
	r.Tooltip = clipTo(1000, printable.Text(string(line)))
}

// phraseSpace is in characters, as in page.html.
const phraseSpace = 2

// wrap adds a clause, whose further lines hang below its first.
func (r *row) wrap(c clause, room, indent, hanging int) {
	used := 0
	for i, p := range c.phrases {
		width := utf8.RuneCountInString(p.Text)
		if i == 0 {
			r.Lines, used = append(r.Lines, textLine{Indent: indent, received: c.received}), indent
		} else if used+width > room {
			r.Lines, used = append(r.Lines, textLine{Indent: hanging}), hanging
		}
		last := &r.Lines[len(r.Lines)-1]
		last.Phrases = append(last.Phrases, p)
		used += width + phraseSpace
	}
}
