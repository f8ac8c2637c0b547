package conform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// Tally counts scenarios by how they ended.
type Tally struct {
	Planned int `json:"planned"`
	Passed  int `json:"passed"`
	// Failed ones gave a finding, or looked like one that had been made.
	Failed int `json:"failed"`
	// Empty ones broke no rule, and moved no message. Some are meant not to.
	Empty int `json:"empty"`
	// Skipped ones needed what the provider lacks.
	Skipped int `json:"skipped"`
	// Undecided ones were too much for the checker.
	Undecided int `json:"undecided"`
	// Aborted ones had a worker that could not be started, opened, connected or reset.
	Aborted int `json:"aborted"`
}

const interrupted = "the run was interrupted"

// count adds a scenario's last outcome. Only one that is clean throughout shows that a rule held.
func (r *run) count(outcome *scenario.Outcome, took time.Duration) {
	var rules []string
	for _, symptom := range outcome.Symptoms() {
		rules = append(rules, symptom.String())
	}
	held := scenario.Coverage{}
	if outcome.Clean() {
		held.Add(outcome.History)
	}
	r.update(func() {
		r.refusals.Add(outcome)
		for rule, times := range held {
			r.held[rule] += times
			rules = append(rules, rule.String())
		}
		for _, rule := range rules {
			r.report.spent[rule] += took / time.Duration(len(rules))
		}
		switch n := &r.report.Scenarios; {
		case len(outcome.Symptoms()) > 0:
			n.Failed++
		case outcome.Skipped != "":
			n.Skipped++
		case outcome.Passed():
			n.Passed++
		case outcome.Clean():
			n.Empty++
			r.refusal = cmp.Or(r.refusal, refusalIn(outcome.History))
		default:
			n.Undecided++
			r.undecided = cmp.Or(r.undecided, outcome)
		}
	})
}

// charge adds the time since began to the rule's.
func (r *run) charge(began time.Time, rule string) {
	r.update(func() { r.report.spent[rule] += time.Since(began) })
}

// refusalIn tells of the first post in the history, if the provider accepted none of that kind.
func refusalIn(h *history.History) string {
	for _, op := range []history.Op{history.Send, history.Recv} {
		first := slices.IndexFunc(h.Calls, func(c history.Call) bool { return c.Op == op })
		if first >= 0 && !slices.ContainsFunc(h.Calls, func(c history.Call) bool { return c.Op == op && c.Result == ofi.OK }) {
			return fmt.Sprintf("a %s gave %s", op, h.Calls[first].Result)
		}
	}
	return ""
}

// abort notes a scenario that could not be set up or ended.
func (r *run) abort(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.Log.Warn("aborted", "error", err)
		r.update(func() {
			r.report.Scenarios.Aborted++
			r.setUpErr = cmp.Or(r.setUpErr, err)
		})
	}
}

// shortfall says why the run proves less than was asked of it, or is "".
func (r *run) shortfall(ctx context.Context) (string, error) {
	switch n := r.report.Scenarios; {
	case ctx.Err() != nil:
		return interrupted, nil //nolint:nilerr // an interrupted run still has a report
	case n.Passed+n.Failed+n.Empty+n.Undecided == 0:
		return "", cmp.Or(r.setUpErr, errors.New("no scenario could run: the provider lacks what they need, or the shard has none"))
	case n.Aborted > 0:
		return fmt.Sprintf("not every scenario could run; the first was %v", r.setUpErr), nil
	case n.Undecided > 0:
		file := r.claimStem("undecided") + ".jsonl"
		return fmt.Sprintf("the checker could not decide every history; the first is %s: %s", file, r.undecided.Result.Reason),
			r.undecided.Save(file)
	case r.replaying && (n.Failed > 0 || r.refusal == "" && len(r.held) > 0):
		return "", nil // a finding's scenario need not move a message to show whether the fault is there
	case n.Passed == 0 && r.refusal != "":
		return "no scenario passed: " + r.refusal + ", and no message moved", nil
	case n.Passed == 0 && n.Failed > 0:
		return "no scenario passed", nil
	case n.Passed == 0:
		return "no scenario passed: no message moved", nil
	case len(r.held) == 0:
		return "no rule was tested", nil
	}
	return r.refusals.Total(), nil
}
