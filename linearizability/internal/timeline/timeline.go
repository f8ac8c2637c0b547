// Package timeline draws a judged history as one HTML page.
//
// Time runs down the page, with one row for each call and one column for each
// endpoint. All geometry is worked out here, so the page needs no script and
// forbids any: text from a history can be nothing but text.
package timeline

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/history"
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

// Finding is one broken rule.
type Finding struct {
	Rule, Blame        string
	Message, Statement string
	// Source says where the rule comes from, if that needs saying.
	Source string
	Waived bool
	// Cited are the calls that matter, as indices, and Guilty is the impossible one, or -1.
	Cited  []int
	Guilty int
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
		"printable": printable,
		"count":     count[int],
	}).Parse(pageSource))
)

type page struct {
	Report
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
	p := page{Report: report, Calls: len(h.Calls), Timed: h.Timed}
	findings := listed(report.Findings)
	p.Unlisted = len(report.Findings) - len(findings)
	for _, f := range findings {
		e := explained{Finding: f}
		for _, i := range f.Cited {
			c := &h.Calls[i]
			e.Evidence = append(e.Evidence, evidence{label(h, i), anchor(i), clip(string(c.Endpoint)), summary(c), i == f.Guilty})
		}
		p.Explained = append(p.Explained, e)
	}
	p.Chart = draw(h, excerpt(h, findings, report.Stopped), findings)
	p.Shown = len(p.Chart.Rows)
	return pageTemplate.Execute(w, p)
}

// listed picks the findings that fit on the page, those that decide the verdict first.
func listed(all []Finding) (findings []Finding) {
	for _, waived := range []bool{false, true} {
		for _, f := range all {
			if f.Waived != waived || len(findings) == maxFindings {
				continue
			}
			f.Cited = slices.Clone(f.Cited[max(0, len(f.Cited)-maxCited):])
			if f.Guilty >= 0 && !slices.Contains(f.Cited, f.Guilty) {
				f.Cited = append(f.Cited, f.Guilty)
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// label is the number by which findings know a call.
func label(h *history.History, i int) int {
	if line := h.Calls[i].Line; line > 0 {
		return line
	}
	return i + 1
}

// anchor goes by index, since an array of calls may lie on one line.
func anchor(i int) string { return "call-" + strconv.Itoa(i+1) }
