// Package timeline draws a judged history as one HTML page.
//
// Time runs down the page, with one row for each call and one column for each
// endpoint. All geometry is worked out here, so the page needs no script and
// forbids any: text from a history can be nothing but text.
package timeline

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"strconv"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/printable"
)

// Report is what the page says above the timeline.
type Report struct {
	Name string
	// Verdict is ok, violation, misuse or unknown, and Summary says what that means here.
	Verdict, Summary string
	Findings         []Finding
	// Stopped is how many calls had been judged when the check gave up, if it did.
	Stopped int
}

// Finding is one broken rule, or else a Note, whose kind is in Rule.
type Finding struct {
	Rule, Blame        string
	Message, Statement string
	Waived, Note       bool
	// Line is the impossible call's, and Lines are all that matter.
	Line  int
	Lines []int

	// guilty and cited are the same as indices; guilty is -1 if its line holds several calls.
	guilty int
	cited  []int
}

const (
	maxFindings = 20
	maxCited    = 40
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":     func() template.CSS { return template.CSS(style) },
		"printable": printable.Text,
		"count":     count[int],
	}).Parse(pageSource))
)

type page struct {
	Report
	// Provider and Version are those that the history names, if any.
	Provider, Version string

	Calls, Shown int
	Timed        bool
	Explained    []explained
	Unlisted     int
	Chart        *chart
}

// explained is a finding with its cited calls spelled out.
type explained struct {
	Finding
	Evidence []evidence
}

type evidence struct {
	Label    int
	Anchor   string
	Endpoint string
	Text     string
	Guilty   bool
}

// Write writes the page.
func Write(w io.Writer, h *history.History, report Report) error {
	p := page{Report: report, Provider: h.Provider, Version: h.Version, Calls: len(h.Calls), Timed: h.Timed}
	findings := listed(report.Findings)
	locate(h, findings)
	p.Unlisted = len(report.Findings) - len(findings)
	for _, f := range findings {
		e := explained{Finding: f}
		for _, i := range f.cited {
			c := &h.Calls[i]
			e.Evidence = append(e.Evidence, evidence{label(h, i), anchor(i), clip(owner(c)), summary(c), i == f.guilty})
		}
		p.Explained = append(p.Explained, e)
	}
	p.Chart = draw(h, excerpt(h, findings, report.Stopped), findings)
	p.Shown = len(p.Chart.Rows)
	return pageTemplate.Execute(w, p)
}

// listed picks the findings that fit on the page, those that decide the verdict first.
func listed(all []Finding) (findings []Finding) {
	for _, aside := range []bool{false, true} {
		for _, f := range all {
			// A note with no lines is about the whole run.
			if (f.Waived || f.Note) == aside && (len(findings) < maxFindings || f.Note && len(f.Lines) == 0) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// locate finds the calls of each finding. A line that holds several calls, as
// in an array on one line, points at none.
func locate(h *history.History, findings []Finding) {
	onLine := map[int][]int{}
	for _, f := range findings {
		for _, line := range f.Lines {
			onLine[line] = nil
		}
	}
	for i := range h.Calls {
		if calls, ok := onLine[label(h, i)]; ok && len(calls) < 2 {
			onLine[label(h, i)] = append(calls, i)
		}
	}
	for i := range findings {
		f := &findings[i]
		f.guilty = -1
		for n, line := range f.Lines {
			calls := onLine[line]
			if len(calls) != 1 || n >= maxCited && line != f.Line {
				continue
			}
			if f.cited = append(f.cited, calls[0]); line == f.Line {
				f.guilty = calls[0]
			}
		}
	}
}

// label is a call's line, or the one that history.Write would give it.
func label(h *history.History, i int) int { return cmp.Or(h.Calls[i].Line, i+2) }

// anchor goes by index, since an array of calls may lie on one line.
func anchor(i int) string { return "call-" + strconv.Itoa(i+1) }
