package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
)

// report records a proved breach, and excuses the op from that one rule. Whatever
// else is wrong with the op, or with those after it, has to be excused in its turn.
func (w *walk) report(o *infer.Op, b *contract.Breach) {
	o.Excused |= 1 << b.Rule
	w.record(w.recall(b))
}

func (w *walk) record(b *contract.Breach) {
	if w.Stop() {
		return // whatever led here may have been cut short
	}
	if w.Report.record(b, w.Options) {
		w.unwaived++
		w.note(w.Report)
	}
}

// record adds a finding, and reports whether it counts.
func (r *Report) record(b *contract.Breach, opts *Options) bool {
	line := b.Action.Line
	f := Finding{
		Rule: b.Rule, Line: line, Lines: slices.Compact(slices.Sorted(slices.Values(append(b.Lines, line)))),
		Message: fmt.Sprintf("line %d: %s", line, b.Story), Waived: opts.Waive.Has(b.Rule),
		Implied: (b.Rule.Implied() && !b.Stated || b.Implied) && !opts.Profile.ExactErrors, end: b.Action.End,
	}
	if r.Findings = append(r.Findings, f); !f.Waived {
		r.counted |= 1 << b.Rule
	}
	return !f.Waived
}

// agreeing returns the breach that best tells what a count has proved. Those of a run say more.
func agreeing(breaches []*contract.Breach, proof *contract.Breach) *contract.Breach {
	i := slices.IndexFunc(breaches, func(b *contract.Breach) bool { return b.Rule == proof.Rule })
	if i < 0 {
		i = slices.IndexFunc(breaches, func(b *contract.Breach) bool { return contract.Misuses.Has(b.Rule) == contract.Misuses.Has(proof.Rule) })
	}
	if i < 0 {
		return proof
	}
	return breaches[i]
}

// recall sharpens a breach by what came before it, in memory or else on the tape.
func (w *walk) recall(b *contract.Breach) *contract.Breach {
	const maxRescans, enough = 16, 64
	if !b.Vague() {
		return b
	}
	entry := b.Action
	var past []calls.Action
	note := func(a *calls.Action) bool {
		related := a.Endpoint == entry.Endpoint && a.Context == entry.Context || a.Msg == entry.Msg && a.Msg != 0
		earlier := a.End < entry.End || a.IsPost() || a.End == entry.End && (a.Line < entry.Line || a.Line == entry.Line && a.Part < entry.Part)
		if related && earlier && a.Start <= entry.End {
			past = append(past[max(0, len(past)-enough):], *a)
		}
		return a.Start <= entry.End
	}
	if len(w.recent) > 0 {
		near, _ := slices.BinarySearchFunc(w.recent, entry.End+1, func(o *infer.Op, t int64) int { return cmp.Compare(o.Start, t) })
		for _, o := range w.recent[max(0, near-defaultWindow):near] {
			note(&o.Action)
		}
	}
	if sharper := b.Recall(past); sharper != b || w.rescans == maxRescans {
		return sharper
	}
	w.rescans, past = w.rescans+1, nil
	for batch := range w.tape.Actions() { // the walk has read this far without an error
		for i := range batch {
			if !note(&batch[i]) || w.Stop() {
				return b.Recall(past)
			}
		}
	}
	return b.Recall(past)
}
