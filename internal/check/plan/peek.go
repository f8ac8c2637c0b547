package plan

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (p *Planner) explainPeek() bool {
	s, a := p.State, &p.op.Action
	if a.Result != ofi.OK {
		return p.pursue(0, func() bool {
			owed := s.MustBeFound(a)
			for _, h := range owed {
				if !p.enough() {
					p.wantGone(h)
				}
			}
			return owed == nil && p.act()
		})
	}
	for h := range s.Candidates(a, cmp.Or(a.Found().Source, a.Peer)) {
		if m := s.Post(h); s.AnswersPeek(m, a) && (!a.Takes() || p.mayBeTaken(m)) && p.spend() && p.find(h) {
			return true
		}
	}
	return false
}

// find has the peek find this message.
func (p *Planner) find(h contract.Handle) bool {
	s, a := p.State, &p.op.Action
	return p.pursue(0, func() bool {
		m := s.Post(h)
		if !m.Waiting() {
			return false
		}
		if earlier := s.EarlierMessage(m, a); earlier != 0 {
			p.wantGone(earlier)
			return false
		}
		if !a.Takes() {
			return p.act()
		}
		if p.apply(contract.Subject{Message: h}) {
			return true
		}
		p.wantRetiredBy(s.Post(h))
		return false
	})
}

// mayBeTaken reports whether the entries to come allow the op, a peek, to reserve or discard m.
func (p *Planner) mayBeTaken(m *contract.Post) bool {
	entry := p.Sight.entryOf(m)
	if entry == nil || entry.Imagined {
		return true
	}
	r := p.Sight.receiveOf(entry)
	return !p.op.Is(calls.Discards) && entry.Context == p.op.Context && (r == nil || r.Is(calls.Reserved))
}

func (p *Planner) useReservation() bool {
	s := p.State
	for about := range s.Subjects(&p.op.Action) {
		entry := p.Sight.entryOf(s.Post(about.Message))
		own := p.Sight.receiveOf(entry)
		if (own == nil || own == p.op || entry.Imagined) && p.apply(about) {
			return true
		}
	}
	return false
}
