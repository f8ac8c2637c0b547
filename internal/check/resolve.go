package check

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/check/search"
	"github.com/ofispec/ofispec/internal/check/search/interleave"
	"github.com/ofispec/ofispec/internal/contract"
)

// short is how many ops are searched whole before anything else is tried.
const short = 400

// resolve deals with an op that is due and that the present run cannot take.
// It finds another run, or proves that there is none and reports why, or stops the walk.
func (w *walk) resolve(target *infer.Op) {
	if w.unwaived >= maxFindings {
		w.Stopped = tooManyFindings
		return
	}
	move, breaches := w.Diagnose(target)
	if proof := target.Impossible; proof != nil && target.Excused == 0 && len(breaches) > 0 {
		w.report(target, agreeing(breaches, proof))
		return
	}
	whole := w.Checked == 0
	small := whole && w.Len() <= short
	for effort := 0; effort <= w.maxEffort() && !w.interrupted(); effort++ {
		if effort == 2 && !small && w.decidedInHalves() {
			break
		}
		switch {
		case effort == 0 && !small && w.refutedInExcerpt(target, move, breaches):
		case effort > 0 && len(breaches) > 0 && w.revise(target, effort, plan.Guess, plan.Facts):
		case (target.Excused == 0 || len(breaches) > 0) && w.detour(target, effort):
		case move != nil && len(breaches) == 0:
			w.resume(move, w.due(target))
		case whole && (small || effort > 1 || !w.tape.Timed()) && w.settle(target, breaches, effort):
		case effort == 0 && small && w.refutedInExcerpt(target, move, breaches):
		default:
			continue
		}
		return
	}
	if !w.interrupted() {
		w.Stopped, w.undecided = "gave up on too many possible orders", true
	}
}

func (w *walk) maxEffort() int {
	switch {
	case w.violated():
		return 1 // the verdict is certain, and more findings are not worth a long search
	case w.lastPass():
		return 7
	}
	return 2
}

// detour looks for a way past the target from a little further back.
func (w *walk) detour(target *infer.Op, effort int) bool {
	here, from := w.At(), w.Back(16<<(2*effort))
	w.Goto(from)
	ops := w.due(target)
	for i, sight := range [...]plan.Sight{plan.Guess, plan.Guess, plan.Facts} {
		s := search.Search{
			Planner: w.Planner, Engine: interleave.Porcupine, Target: target, Steered: i == 0,
			Width: 4 << (2 * effort), Patience: len(ops) + 256<<(2*effort),
		}
		if w.Sight = sight; s.Steered && !w.tape.Timed() {
			continue // there is only one order
		}
		if run := s.Find([]*plan.Move{from}, ops); run != nil {
			w.resume(run, ops)
			return true
		}
	}
	w.Goto(here)
	return false
}

// exhaust searches for a run from the start through the ops, up to the target.
// It goes by nothing but what they show beyond doubt. If there is none, it reports whether that is proved.
func exhaust(p *plan.Planner, ops []*infer.Op, target *infer.Op, excused contract.RuleSet, effort int) (run *plan.Move, proved bool) {
	p.Sight, p.Excused = plan.Sight{Until: target, Inclusive: true, Blind: plan.BlindBeyond(ops)}, excused
	s := search.Search{Planner: p, Engine: interleave.Porcupine, Target: target, Width: 32 << (2 * effort), Patience: 1 << (13 + 2*effort)}
	run = s.Exhaust([]*plan.Move{p.Back(p.Len())}, ops)
	p.Excused = 0
	return run, run == nil && s.Thorough()
}

// settle searches the whole history up to the target, and reports whether that ended in a run or a finding.
func (w *walk) settle(target *infer.Op, breaches []*contract.Breach, effort int) bool {
	here := w.At()
	w.Goto(w.Back(w.Len()))
	ops := w.due(target)
	run, proved := exhaust(w.Planner, ops, target, 0, effort)
	if proved && w.MisuseRefused {
		if run, proved = exhaust(w.Planner, ops, target, contract.Misuses, effort); run != nil {
			run = w.reportMisuses(run, ops, target, effort)
		}
	}
	if proved {
		run = w.blameUnfilled(ops, target, effort)
	}
	if run != nil {
		w.resume(run, ops)
		return true
	}
	if w.Goto(here); proved && len(breaches) > 0 {
		w.report(target, contract.Gravest(breaches))
	}
	return proved && len(breaches) > 0
}

// blameUnfilled is for an entry that no run reaches. A gap or a rival message may have explained why its buffer was unfilled,
// until this entry showed that there was none. If that is all, it reports the empty buffer, and returns a run.
func (w *walk) blameUnfilled(ops []*infer.Op, entry *infer.Op, effort int) *plan.Move {
	const level = contract.RuleSet(1) << contract.Level
	looks := slices.DeleteFunc(slices.Clone(ops), func(o *infer.Op) bool {
		return o.Op != calls.Unfilled || o.Excused&level != 0 || o.Endpoint != entry.Endpoint || o.Context != entry.Context
	})
	if len(looks) == 0 || !entry.Delivers() {
		return nil
	}
	for _, o := range looks {
		o.Excused |= level
	}
	run, _ := exhaust(w.Planner, ops, entry, 0, effort)
	for _, o := range looks {
		o.Excused &^= level
	}
	for m := run; m != nil && m.Parent != nil; m = m.Parent {
		if m.Broken&level != 0 && slices.Contains(looks, m.Op) {
			b := w.Breaches(m)[0]
			b.Action, b.Lines = &entry.Action, append(b.Lines, m.Op.Line)
			w.report(m.Op, b)
		}
	}
	return run
}

// reportMisuses is for a history that has runs, but none without a misuse. It reports
// as few of those in this run as it takes, and returns a run that has no others.
func (w *walk) reportMisuses(run *plan.Move, ops []*infer.Op, target *infer.Op, effort int) *plan.Move {
	excused := map[*infer.Op]contract.RuleSet{}
	var suspects []*infer.Op
	for m := run; m.Parent != nil; m = m.Parent {
		if m.Broken&^m.Op.Excused != 0 {
			excused[m.Op], suspects = m.Op.Excused, append(suspects, m.Op)
			m.Op.Excused |= m.Broken
		}
	}
	for i := 0; i < len(suspects) && len(suspects) > 1; i++ {
		o := suspects[i]
		before := o.Excused
		o.Excused = excused[o]
		if other, _ := exhaust(w.Planner, ops, target, 0, effort); other != nil {
			run = other
		} else {
			o.Excused = before
		}
	}
	var misusing []*plan.Move
	for m := run; m.Parent != nil; m = m.Parent {
		if old, suspect := excused[m.Op]; suspect && m.Broken&^old != 0 {
			misusing = append(misusing, m)
		}
	}
	for _, m := range slices.Backward(misusing) {
		for _, b := range w.Breaches(m) {
			if !excused[m.Op].Has(b.Rule) {
				w.report(m.Op, b)
			}
		}
	}
	return run
}

// countAhead looks for a line, anywhere after the one at which the walk gave up, that counting alone refutes.
func (w *walk) countAhead() error {
	var proof *contract.Breach
	pairer := infer.NewPairer(&w.Profile, w.tape.Names())
	pairer.Paired = func(o *infer.Op) {
		if b := o.Impossible; proof == nil && b != nil && !contract.Misuses.Has(b.Rule) {
			if b = w.recall(b); !w.Waive.Has(b.Rule) && !slices.ContainsFunc(w.Findings, func(f Finding) bool { return f.Line == o.Line }) {
				proof = b
			}
		}
	}
	for ops, err := range infer.Ops(w.tape.Actions()) {
		if err != nil || w.Stop() {
			return err
		}
		for i := 0; i < len(ops) && proof == nil; i++ {
			pairer.Add(ops[i])
		}
	}
	if proof == nil {
		pairer.Advance(calls.Never)
	}
	if proof != nil {
		w.record(proof)
	}
	return nil
}
