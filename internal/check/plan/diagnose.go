package plan

import (
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Diagnose returns the move that makes an op legal with the fewest and likeliest
// new breaches, and those, which may be none. The cursor stays where it is.
func (p *Planner) Diagnose(o *infer.Op) (best *Move, breaches []*contract.Breach) {
	const enough = 1024 // more moves rarely tell a better story
	saved := *p
	defer func() {
		p.Sight, p.Excused, p.Greedy, p.Budget, p.Cut = saved.Sight, saved.Excused, saved.Greedy, saved.Budget, saved.Cut
	}()
	p.Sight, p.Excused, p.Greedy, p.Budget = Sight{Until: o, Blind: p.Sight.Blind}, contract.AllRules, p.State.Size() > enough, enough+4*p.State.Size()
	here, seen := p.At(), 0
	p.Explain(o, func(m *Move) bool {
		if best == nil || likelier(m, best) {
			best = m
		}
		if seen++; seen == enough {
			p.Budget = 1
		}
		return best.Broken&^o.Excused == 0
	})
	if p.Goto(here); best == nil {
		return nil, nil
	}
	for _, b := range p.Breaches(best) {
		if !o.Excused.Has(b.Rule) {
			breaches = append(breaches, b)
		}
	}
	return best, breaches
}

// likelier reports whether a is the better account of an op. A full buffer with no bytes to name its message may have cut
// the next one in silence, or taken a later one that fits. It is the first, unless the next is received after all.
func likelier(a, b *Move) bool {
	broken := func(m *Move) contract.RuleSet { return m.Broken &^ m.Op.Excused }
	silentCut := func(m *Move) bool {
		return broken(m) == 1<<contract.Truncation && m.Op.Err == ofi.OK && (m.Message.Partner == nil || !m.Message.Partner.Named)
	}
	switch {
	case silentCut(a) && broken(b) == 1<<contract.MatchOrder:
		return true
	case silentCut(b) && broken(a) == 1<<contract.MatchOrder:
		return false
	}
	return broken(a).Likelier(broken(b))
}
