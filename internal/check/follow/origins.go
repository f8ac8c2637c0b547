package follow

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// advance moves the origins up past some pending ops, unless that makes too many of them.
func (f *Follower) advance(ops int) {
	const few = 64 // more are better told apart by the calls to come
	defer f.witness.Adopt()
	var next []*origin
	index := map[string]int{}
	for _, from := range f.origins {
		s := f.search(from, f.pending[:ops], contract.Misuses, nil)
		s.Width = max(few, min(len(f.pending)/4, maxStates))
		runs := s.All([]*plan.Move{s.At()}, f.pending[:ops])
		if !s.Thorough() || len(next)+len(runs) > s.Width {
			f.patience = 2 * len(f.pending)
			return
		}
		for _, run := range runs {
			s.Goto(run)
			to := &origin{state: s.State.Clone(false), misused: from.misused || misuses(run)}
			key := string(to.state.AppendKey(nil, s.Sight.Lens()))
			if i, met := index[key]; met {
				next[i].misused = next[i].misused && to.misused
			} else {
				index[key], next = len(next), append(next, to)
			}
		}
	}
	f.origins, f.pending, f.patience = next, slices.Delete(f.pending, 0, ops), 0
}

// advancePastPosts moves the origins past the ops that need no hidden step, which saves each search from taking them.
func (f *Follower) advancePastPosts() {
	ops := 0
	for ops < len(f.pending) && (f.pending[ops].Op.Class() == calls.Post || f.pending[ops].Op == calls.Open || f.pending[ops].Op == calls.Connect) && !f.pending[ops].Is(calls.Unreturned) {
		ops++
	}
	if ops > 0 {
		f.advance(ops)
	}
}

func misuses(run *plan.Move) bool {
	for m := run; m.Parent != nil; m = m.Parent {
		if m.Broken&^m.Op.Excused != 0 {
			return true
		}
	}
	return false
}
