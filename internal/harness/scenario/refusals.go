package scenario

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Refusals finds a one-sided call that a provider declares and then never accepts.
// That breaks no rule, and messages alone would make the run a pass. The zero value is ready for use.
type Refusals struct {
	accepted [len(refusable)]bool
	tried    [len(refusable)]int // by clean scenarios
}

var refusable = [...]history.Op{history.Register, history.Put, history.Get, history.Atomic}

// Add takes one outcome of a run. It goes by the steps, since a refused register has no line.
func (r *Refusals) Add(o *Outcome) {
	for i, op := range refusable {
		if o.Clean() && slices.ContainsFunc(o.Scenario.Steps, func(s Step) bool { return s.Is(op) }) {
			r.tried[i]++
		}
		r.accepted[i] = r.accepted[i] ||
			o.History != nil && slices.ContainsFunc(o.History.Calls, func(c history.Call) bool { return c.Op == op && c.Result == ofi.OK })
	}
}

// Total tells of a call that was refused every time, in more scenarios than chance explains, or is "".
func (r *Refusals) Total() string {
	const enough = 3
	for i, op := range refusable {
		if !r.accepted[i] && r.tried[i] >= enough {
			return fmt.Sprintf("no %s was accepted in %d scenarios, though the provider declares it", op, r.tried[i])
		}
	}
	return ""
}
