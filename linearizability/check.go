package linearizability

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/refmodel"
)

// Options adjusts a check. The zero Options judges by the history's own profile.
type Options struct {
	// Profile overrides the one in the history's header.
	Profile history.ProfileName
	// Waive lists rules whose findings are reported but do not count towards the verdict.
	Waive []refmodel.Rule
	// MemoryLimit, if positive, ends the check once the live heap of the process
	// exceeds this many bytes.
	MemoryLimit int64
}

// maxFindings ends a check that has said enough. Waived findings do not count.
const maxFindings = 100

// Check judges a history. It returns an error only for bad input. When ctx ends
// it returns at once, with the findings so far or else [Unknown].
//
// Calls with no Line are numbered as [history.Write] would place them.
func Check(ctx context.Context, h *history.History, opts Options) (Result, error) {
	if opts.Profile == "" {
		opts.Profile = h.Profile
	}
	profile, err := refmodel.ProfileNamed(opts.Profile)
	if err != nil {
		return Result{}, err
	}
	if err := h.Validate(); err != nil {
		return Result{}, err
	}
	return newChecker(ctx, numbered(h), profile, opts).run(), nil
}

func numbered(h *history.History) *history.History {
	if len(h.Calls) == 0 || h.Calls[0].Line != 0 {
		return h
	}
	numbered := *h
	numbered.Calls = slices.Clone(h.Calls)
	for i := range numbered.Calls {
		numbered.Calls[i].Line = i + 2
	}
	return &numbered
}

// checker alternates two searches. A quick one looks for a single run of the
// model that produces the history, and whatever it finds is a proof. Where it
// is stuck, a thorough one either refutes the op or finds the way past it.
type checker struct {
	history *history.History
	profile refmodel.Profile
	waive   []refmodel.Rule
	limits  *limits
	stop    func() bool // limits.exceeded, bound once

	all     []*op
	lives   lifetimes
	stories *stories
	// future is all that the history foretells, trusted or not.
	future    []hint.Fate
	conflicts []conflict
	// trail holds the latest cuts of the run found so far.
	trail []cut
	// unsteered holds the ops at which the foretold future has proved misleading.
	unsteered map[int32]bool
	excused   map[int32][]refmodel.Rule
	overruled map[int32]bool
	eraser    *eraser

	findings []Finding
	counted  int // findings that are not waived
}

func newChecker(ctx context.Context, h *history.History, profile refmodel.Profile, opts Options) *checker {
	c := &checker{
		history: h, profile: profile, waive: opts.Waive, limits: &limits{budget: budget.Budget{Context: ctx, Memory: opts.MemoryLimit}},
		trail:     []cut{{states: []refmodel.State{refmodel.Initial(profile)}}},
		unsteered: map[int32]bool{}, overruled: map[int32]bool{}, excused: map[int32][]refmodel.Rule{}, findings: []Finding{},
	}
	c.stop = c.limits.exceeded
	c.all, c.lives = splitCalls(h)
	c.stories = readStories(c.all, c.lives, profile)
	ordered, conflicts := steer(c.all, c.stories, profile)
	c.future, c.conflicts = foretell(ordered, c.stories.numberFates()), conflicts
	return c
}

// hints returns what the model may know about o, apart from the future.
func (c *checker) hints(o *op) hint.Hints {
	h := hint.Hints{Own: o.fate, Forgettable: o.forgettable, Stop: c.stop}
	if len(c.excused) > 0 {
		h.Overruled = c.overruled[o.id]
		for _, rule := range c.excused[o.id] {
			h.Excused |= 1 << rule
		}
	}
	return h
}

func (c *checker) diagnose(stuck *impasse) *refmodel.Breach {
	return refmodel.Diagnose(stuck.states, stuck.op.action(), new(c.hints(stuck.op)))
}

func (c *checker) run() Result {
	stuck := c.witness()
	for stuck != nil && c.limits.reason == "" && c.resolve(stuck) {
		stuck = c.witness()
	}
	result := Result{Verdict: verdictOf(c.findings, stuck == nil), Findings: c.findings, Checked: len(c.history.Calls)}
	if stuck != nil {
		result.Checked = c.callsBefore(stuck.op)
		result.Reason = fmt.Sprintf("%s at line %d, after %d of %d calls",
			c.limits.reason, stuck.op.call.Line, result.Checked, len(c.history.Calls))
	}
	return result
}

func (c *checker) callsBefore(o *op) int {
	count := 0
	for i := range c.history.Calls {
		if _, end := interval(c.history, i); end < o.end {
			count++
		}
	}
	return count
}

// witness extends the trail with the quick search, and returns nil if it reaches the end.
func (c *checker) witness() *impasse {
	const size, patience = 256, 4096
	sw := &sweep{checker: c, ops: c.all, sight: c.future, steered: true, width: 1, patience: patience}
	for {
		last := c.trail[len(c.trail)-1:]
		next := min(last[0].next+size, len(c.all))
		ends, stuck := sw.advance(last, next, false)
		if stuck != nil || next == len(c.all) {
			return stuck
		}
		c.extend(ends[0])
	}
}

func (c *checker) extend(end cut) {
	const kept = 64
	c.trail = append(c.trail[max(0, len(c.trail)-kept):], end)
}
