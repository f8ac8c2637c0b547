package explore

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
)

// Status says whether a model did what it must.
type Status string

// The statuses. Only Expected is a pass.
const (
	// Expected means that a right design passed, or that a wrong one broke its invariant.
	Expected   Status = "expected"
	Unexpected Status = "unexpected"
	Incomplete Status = "incomplete"
)

// Report is the result of checking one model, with either checker.
type Report struct {
	Model  string `json:"model"`
	Status Status `json:"status"`
	// Outcome is the checker's word, such as "passed" or "invariant broken".
	Outcome  string `json:"outcome"`
	Property string `json:"property,omitempty"`
	// Problem says why the status is not Expected.
	Problem string `json:"problem,omitempty"`
	// Agrees says that the spec and the Go model were compared, and found to agree.
	Agrees bool `json:"agrees"`

	States      int `json:"states"`
	Transitions int `json:"transitions"`
	Depth       int `json:"depth"`
	// Bytes is the size of the built-in checker's tables.
	Bytes int64 `json:"bytes,omitempty"`

	// Story is the counterexample, and Moral what is wrong at its end.
	Story []Line `json:"story,omitempty"`
	Moral string `json:"moral,omitempty"`
}

// Line is one step of a story.
type Line struct {
	// Step is its name in the spec.
	Step   string `json:"step"`
	Text   string `json:"text"`
	Hidden bool   `json:"hidden,omitempty"`
}

func (m *Model) report(result modelcheck.Result[action]) Report {
	r := Report{
		Model: m.Name, Outcome: result.Outcome.String(), Property: result.Property,
		States: result.States, Transitions: result.Transitions, Depth: result.Depth, Bytes: result.Bytes,
	}
	if result.Outcome == modelcheck.Incomplete {
		r.Status, r.Problem = Incomplete, result.Reason
		return r
	}
	m.judge(&r)
	if trace := result.Trace; trace != nil {
		r.Story = m.driver.tell(trace.Actions)
		r.noteLoop(trace.Loop)
	}
	return r
}

// judge sets the status of a finished check from its outcome.
func (m *Model) judge(r *Report) {
	passed := r.Outcome == modelcheck.Passed.String()
	switch r.Status = Unexpected; {
	case m.Breaks == "" && passed:
		r.Status = Expected
	case m.Breaks != "" && r.Property == m.Breaks:
		if r.Status = Expected; m.driver != nil {
			r.Moral = m.driver.moral
		}
	case r.Outcome == modelcheck.Vacuous.String():
		r.Problem = "no state within these bounds shows " + r.Property
	case m.Breaks != "":
		r.Problem = "this wrong design had to break " + m.Breaks
	default:
		r.Problem = "this model had to pass"
	}
}

// noteLoop explains a counterexample that goes on for ever from state loop.
func (r *Report) noteLoop(loop int) {
	switch {
	case loop == len(r.Story):
		r.Moral = "Nothing more has to happen."
	case loop >= 0:
		r.Moral = fmt.Sprintf("Steps %d to %d repeat for ever.", loop+1, len(r.Story))
	}
}

// conclude records the comparison of the spec and the Go model.
func (r *Report) conclude(difference error) {
	if r.Agrees = difference == nil; !r.Agrees {
		r.Status, r.Problem = Unexpected, difference.Error()
	}
}

var hiddenStories = map[contract.StepKind]string{
	contract.Copy:     "The provider reads the source buffer of message %d.",
	contract.Arrive:   "Message %d arrives, and needs its sender no more.",
	contract.Process:  "The receiver's provider takes message %d in.",
	contract.Claim:    "Message %d claims receive %d.",
	contract.Match:    "Message %d is matched.",
	contract.Place:    "The bytes of message %d are placed.",
	contract.Lose:     "Message %d is lost.",
	contract.Retire:   "Buffer %d takes no more messages.",
	contract.Withdraw: "Receive %d is taken off the list.",
	contract.Reject:   "Message %d is turned away as too long.",
}

func (d *driver) tell(actions []action) []Line {
	var story []Line
	for _, a := range actions {
		line := Line{Step: d.label(a), Hidden: a.move == nil}
		switch step := a.step; {
		case a.move != nil:
			line.Text = a.move.story
		case a.remote.verb != 0:
			line.Text = a.remote.story()
		case step.kind == contract.Claim && d.offsets:
			line.Text = fmt.Sprintf("Message %d claims buffer %d from offset %d.", step.message, step.receive, step.offset)
		case step.kind == contract.Claim:
			line.Text = fmt.Sprintf(hiddenStories[step.kind], step.message, step.receive)
		default:
			line.Text = fmt.Sprintf(hiddenStories[step.kind], cmp.Or(step.message, step.receive))
		}
		story = append(story, line)
	}
	return story
}

// Summary says in a few words how the check ended.
func (r Report) Summary() string {
	outcome := strings.TrimSuffix(r.Outcome+": "+r.Property, ": ")
	switch {
	case r.Status == Incomplete:
		return "INCOMPLETE: " + r.Problem
	case r.Status == Unexpected:
		return "FAILED (" + outcome + ")"
	case r.Property != "":
		return fmt.Sprintf("breaks %s in %d steps, as it must", r.Property, len(r.Story))
	case r.Agrees:
		return "passed; spec and model have the same graph"
	}
	return outcome
}

// Write prints one line for the model. It adds the story if that was asked for
// or is a surprise; hidden steps are in parentheses.
func (r Report) Write(w io.Writer, withStory bool) {
	fmt.Fprintf(w, "%-26s %9d states  %s\n", r.Model, r.States, r.Summary())
	if r.Status != Unexpected && (!withStory || len(r.Story) == 0) {
		return
	}
	fmt.Fprintln(w)
	for i, line := range r.Story {
		text := line.Text
		if line.Hidden {
			text = "  (" + text + ")"
		}
		fmt.Fprintf(w, "  %2d. %s\n", i+1, text)
	}
	for _, text := range []string{r.Moral, r.Problem} {
		if text != "" {
			fmt.Fprintf(w, "  %s\n", strings.ReplaceAll(text, "\n", "\n  "))
		}
	}
	fmt.Fprintln(w)
}

// Worst returns the status of several reports together. A failure outweighs an unfinished search.
func Worst(reports []Report) Status {
	worst := Expected
	for _, r := range reports {
		if r.Status != Expected && worst != Unexpected {
			worst = r.Status
		}
	}
	return worst
}
