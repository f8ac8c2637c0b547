// Package chart draws a grid of line charts as one SVG picture.
//
// Fill in a [Grid] and call [Grid.WriteSVG]. The picture has a background of its
// own, which follows the viewer's light or dark scheme, so it is legible on any page.
package chart

import (
	_ "embed"
	"io"
	"text/template"
)

// Grid is a table of panels. All share the X axis, and those of a row share their Y axis.
type Grid struct {
	Title   string
	Caption []string // its lines
	// Series names the lines of every panel. There are styles for five.
	Series  []string
	Columns []string // their headings
	X       Axis
	Rows    []Row
}

// Row has a panel for each column.
type Row struct {
	Y      Axis
	Panels []Panel
}

// Panel has a line for each series. A line may be empty.
type Panel [][]Point

// Point is a place, in the units of the axes.
type Point struct{ X, Y float64 }

//go:embed grid.svg.tmpl
var source string

var picture = template.Must(template.New("grid").Parse(source))

// WriteSVG draws the grid.
func (g Grid) WriteSVG(w io.Writer) error { return picture.Execute(w, g.layOut()) }
