package linearizability

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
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

	all     []*op
	lives   lifetimes
	stories *stories
	// future is all that the history foretells, trusted or not.
	future refmodel.Foresight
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
	c.all, c.lives = splitCalls(h)
	c.stories = readStories(c.all, c.lives, profile)
	c.future = foretell(steer(c.all, c.stories, profile), c.stories.numberFates())
	return c
}

func (c *checker) action(o *op) refmodel.Action {
	a := o.action()
	if len(c.excused) > 0 {
		a.Excused, a.Overruled = c.excused[o.id], c.overruled[o.id]
	}
	return a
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

// resolve gets the trail past an impasse, with or without a finding, and reports whether it could.
func (c *checker) resolve(stuck *impasse) bool {
	if c.counted >= maxFindings {
		c.limits.reason = "stopped for too many findings"
		return false
	}
	breach := refmodel.Diagnose(stuck.states, c.action(stuck.op))
	if breach == nil && !c.unsteered[stuck.op.id] {
		c.unsteered[stuck.op.id] = true
		return true
	}
	if breach != nil && c.beyondExcuse(stuck.op, breach) {
		c.overruled[stuck.op.id] = true
		return true
	}
	// Once the verdict is certain, more findings are not worth a long search.
	maxEffort := 7
	if verdictOf(c.findings, true) == Violation {
		maxEffort = 1
	}
	for effort := 0; effort <= maxEffort && c.limits.reason == ""; effort++ {
		if c.detour(stuck.op, effort) || c.decide(stuck, breach, effort) {
			return true
		}
	}
	if c.limits.reason == "" {
		c.limits.reason = "gave up on too many possible orders"
	}
	return false
}

// beyondExcuse reports whether an op that has had its finding is still
// impossible, for a reason that is no news: the model has no place for it.
func (c *checker) beyondExcuse(o *op, breach *refmodel.Breach) bool {
	found := slices.ContainsFunc(c.excused[o.id], func(r refmodel.Rule) bool { return r.Blame() == refmodel.BlameProvider })
	news := breach.Rule == refmodel.ErrorDetails || breach.Rule == refmodel.Slices || breach.Rule == refmodel.ReleaseLast ||
		breach.Rule == refmodel.EntryOrder || breach.Rule.Blame() == refmodel.BlameApplication || o.call.Op == history.Idle
	return found && !c.overruled[o.id] && (!news || slices.Contains(c.excused[o.id], breach.Rule))
}

// detour looks for a way past the target from further back, following more states.
func (c *checker) detour(target *op, effort int) bool {
	from := max(0, len(c.trail)-2<<effort)
	for _, steered := range []bool{true, false} {
		sw := &sweep{checker: c, ops: c.all, sight: c.future, target: target, steered: steered, interned: true,
			width: 4 << (2 * effort), patience: 256 << (2 * effort)}
		end := max(sw.admitted(), c.trail[from].next)
		if ends, stuck := sw.advance(c.trail[from:from+1], end, false); stuck == nil {
			c.trail = append(c.trail[:from+1], ends[0])
			return true
		}
	}
	return false
}

// report records a finding, and excuses the op so that the check can go on.
func (c *checker) report(o *op, breach *refmodel.Breach) bool {
	if slices.Contains(c.excused[o.id], breach.Rule) {
		c.limits.reason = "could not go on"
		return false
	}
	c.excused[o.id] = append(c.excused[o.id], breach.Rule)
	if o.entry() != nil {
		c.unsteered[o.id] = true
	}
	breach = c.recall(o, breach)
	lines := append(breach.Lines(), o.call.Line)
	slices.Sort(lines)
	f := Finding{
		Rule: breach.Rule, Line: o.call.Line, Lines: slices.Compact(lines),
		Message: fmt.Sprintf("line %d: %s", o.call.Line, breach.Story()), Waived: slices.Contains(c.waive, breach.Rule),
	}
	if c.findings = append(c.findings, f); !f.Waived {
		c.counted++
	}
	return true
}

func (c *checker) recall(o *op, breach *refmodel.Breach) *refmodel.Breach {
	begun := c.all[:(&sweep{ops: c.all, target: o}).admitted()]
	return breach.Recall(func(yield func(*history.Call) bool) {
		for _, past := range slices.Backward(begun) {
			if past.part == 0 && (past.end <= o.end || past.accepted()) && !yield(past.call) {
				return
			}
		}
	})
}
