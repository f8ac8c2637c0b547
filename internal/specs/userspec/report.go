package userspec

import (
	"fmt"
	"io"
	"strings"

	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/linearizability"
)

// Report is the result of checking a user's spec.
type Report struct {
	File    string                  `json:"file"`
	Verdict linearizability.Verdict `json:"verdict"`
	// Outcome is TLC's, such as "passed" or "deadlock", or else "incomplete".
	Outcome  string `json:"outcome"`
	Property string `json:"property,omitempty"`
	// Problem says why the check is incomplete.
	Problem string `json:"problem,omitempty"`
	States  int    `json:"states"`
	Depth   int    `json:"depth"`

	// Story is the counterexample, Moral what is wrong at its end, and End the user's variables there.
	Story []Step   `json:"story,omitempty"`
	Moral string   `json:"moral,omitempty"`
	End   []string `json:"end,omitempty"`
	// Printed holds the lines that the spec printed.
	Printed []string `json:"printed,omitempty"`
}

func (r *Report) fill(result *tlc.Result) {
	r.Verdict, r.Outcome, r.Property = linearizability.OK, result.Outcome.String(), result.Property
	r.States, r.Depth, r.Printed = result.States, result.Depth, result.Printed
	if result.Outcome == tlc.Passed {
		return
	}
	r.Verdict = linearizability.Violation
	if len(result.Trace) > 0 {
		r.Story, r.End = tell(result.Trace), changes(tlc.State{}, result.Trace[len(result.Trace)-1])
	}
	// The story joins some steps, but none in a loop: the fabric never goes back.
	switch repeated := len(result.Trace) - 1 - result.Loop; {
	case result.Outcome == tlc.Deadlock:
		r.Moral = "No step is possible."
	case result.Loop >= 0 && repeated == 0:
		r.Moral = "Nothing more has to happen."
	case result.Loop >= 0:
		r.Moral = fmt.Sprintf("One more step leads back to the state before step %d, for ever.", len(r.Story)-repeated+1)
	case len(r.Story) == 0:
		r.Moral = "It is broken from the start."
	}
}

// Write prints the verdict on one line, and then any counterexample.
func (r *Report) Write(w io.Writer) {
	for _, line := range r.Printed {
		fmt.Fprintln(w, printable.Text(line))
	}
	outcome := r.Outcome
	if detail := r.Property + r.Problem; detail != "" {
		outcome += ": " + detail
	}
	fmt.Fprintf(w, "%s: %v (%s; %d states)\n", printable.Text(r.File), r.Verdict, printable.Text(outcome), r.States)
	writeStory(w, r.Story)
	if r.Moral != "" {
		fmt.Fprintf(w, "  %s\n", r.Moral)
	}
	if len(r.End) > 0 {
		fmt.Fprintf(w, "  At the end, %s\n", printable.Text(strings.Join(r.End, ", ")))
	}
}

// writeStory puts hidden steps in parentheses, and what the user's variables become in a column of its own.
func writeStory(w io.Writer, story []Step) {
	const widest = 64
	width := 0
	for _, step := range story {
		if len(step.Changes) > 0 && len(step.Text) <= widest {
			width = max(width, len(step.Text))
		}
	}
	for i, step := range story {
		text := step.Text
		if step.Hidden {
			text = "  (" + text + ")"
		}
		line := fmt.Sprintf("  %2d. %-*s  %s", i+1, width, text, strings.Join(step.Changes, ", "))
		fmt.Fprintln(w, printable.Text(strings.TrimRight(line, " ")))
	}
}
