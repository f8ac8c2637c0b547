package chart

import (
	"math"
	"slices"
)

// Lengths, in pixels.
const (
	width       = 960
	top         = 100 // above the first row: title, legend and headings
	gutter      = 72  // left of each panel: its Y axis
	rightMargin = 32
	panelHeight = 300
	rowGap      = 52 // below each panel: its X axis
	lineHeight  = 17
)

// layout is a grid with a place for everything. It is what the template draws.
type layout struct {
	Title                     string
	Width, Height             float64
	Legend, Headings, Caption []label
	Frames                    []frame
}

type label struct {
	Point
	Text string
}

// frame is a panel. Its contents are placed from its own top left corner.
type frame struct {
	Point
	Width, Height  float64
	XTitle, YTitle label
	XTicks, YTicks []label
	Lines          [][]Point
}

func (g Grid) layOut() layout {
	l := layout{Title: g.Title, Width: width}
	for i, name := range g.Series {
		if g.shows(i) {
			l.Legend = append(l.Legend, label{Point{24 + float64(i*(width-24)/len(g.Series)), 56}, name})
		} else {
			l.Legend = append(l.Legend, label{})
		}
	}
	pitch := float64((width - rightMargin) / len(g.Columns))
	for i, heading := range g.Columns {
		l.Headings = append(l.Headings, label{Point{float64(i)*pitch + gutter, top - 12}, heading})
	}
	y := float64(top)
	for _, row := range g.Rows {
		for i, panel := range row.Panels {
			f := frame{Point: Point{float64(i)*pitch + gutter, y}, Width: pitch - gutter, Height: panelHeight}
			f.fill(g.X, row.Y, panel)
			l.Frames = append(l.Frames, f)
		}
		y += panelHeight + rowGap
	}
	for _, line := range g.Caption {
		y += lineHeight
		l.Caption = append(l.Caption, label{Point{24, y}, line})
	}
	l.Height = y + lineHeight
	return l
}

// shows reports whether any panel has a point of a series.
func (g Grid) shows(series int) bool {
	return slices.ContainsFunc(g.Rows, func(row Row) bool {
		return slices.ContainsFunc(row.Panels, func(p Panel) bool { return len(p[series]) > 0 })
	})
}

func (f *frame) fill(x, y Axis, panel Panel) {
	across := func(value float64) float64 { return math.Round(10*f.Width*x.share(value)) / 10 }
	down := func(value float64) float64 { return math.Round(10*f.Height*(1-y.share(value))) / 10 }
	f.XTitle, f.YTitle = label{Point{f.Width / 2, f.Height + 34}, x.Title}, label{Point{-54, f.Height / 2}, y.Title}
	for _, tick := range x.Ticks {
		f.XTicks = append(f.XTicks, label{Point{across(tick), f.Height}, x.Label(tick)})
	}
	for _, tick := range y.Ticks {
		f.YTicks = append(f.YTicks, label{Point{0, down(tick)}, y.Label(tick)})
	}
	f.Lines = make([][]Point, len(panel))
	for i, line := range panel {
		for _, p := range line {
			f.Lines[i] = append(f.Lines[i], Point{across(p.X), down(p.Y)})
		}
	}
}
