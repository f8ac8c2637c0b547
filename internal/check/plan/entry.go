package plan

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (p *Planner) explainSendEntry() bool {
	// One-sided transfers can succeed in any order, so it is best to agree with what the entries to come were paired with.
	if h := p.handleOf(p.op.Post); p.Sight.Guess && h != 0 && p.op.Err == ofi.OK && p.op.Post.Op.OneSided() && !doomed(p.State.Post(h)) &&
		p.endSend(contract.Subject{Message: h}) {
		return true
	}
	const few = 16 // are ranked; any more come in the order posted
	likeliest, left, oneSided := make([]contract.Subject, 0, few), few, false
	if p.op.Err != ofi.OK {
		left = 4096 // the one that has to fail may be behind all the quiet transfers that need not have landed
	}
	for about := range p.sendsToEnd {
		if len(likeliest) < few || about.Message != 0 && p.mustFail(p.State.Post(about.Message)) {
			likeliest = append(likeliest, about)
		}
		oneSided = oneSided || about.Message != 0 && p.State.Post(about.Message).OneSided()
		if left--; left == 0 || len(likeliest) > few || len(likeliest) == few && !oneSided {
			break
		}
	}
	if len(likeliest) < 2 {
		return len(likeliest) == 1 && p.endSend(likeliest[0])
	}
	slices.SortStableFunc(likeliest, func(a, b contract.Subject) int {
		classA, orderA := p.rank(a)
		classB, orderB := p.rank(b)
		return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(orderA, orderB))
	})
	first := *p.State.Post(likeliest[0].Message)
	for i, about := range likeliest {
		if (i == 0 || !p.standsIn(&first, about)) && p.endSend(about) {
			return true
		}
	}
	for about := range p.sendsToEnd {
		if !slices.Contains(likeliest, about) && !p.standsIn(&first, about) && p.spend() && p.endSend(about) {
			return true
		}
	}
	return false
}

// sendsToEnd yields what the entry of a send may be about. Any quiet send can take an error, whatever its context,
// but a guess keeps to those that have it: to try the rest hides a missing cause until much later.
func (p *Planner) sendsToEnd(yield func(contract.Subject) bool) {
	s, o := p.State, p.op
	named := false
	if p.Sight.Guess && o.Err != ofi.OK && o.Context != 0 {
		for h := range s.SendsWith(o.Endpoint, o.Context) {
			if m := s.Post(h); m.Is(contract.Outstanding) && (!o.Foreign || !m.AwaitsEntry()) {
				named = true
				break
			}
		}
	}
	for about := range s.Subjects(&o.Action) {
		if (!named || about.Message != 0 && s.Post(about.Message).Call.Context == o.Context) && !yield(about) {
			return
		}
	}
}

// rank orders the sends that an entry may end. One that holds the context comes first, by when its
// entry falls due. A quiet one may take any error, so the least likely to have succeeded comes first.
func (p *Planner) rank(about contract.Subject) (class int, order int64) {
	m := p.State.Post(about.Message)
	fails := p.op.Err != ofi.OK
	switch {
	case about.Message == 0:
		return 5, 0
	case !m.AwaitsEntry() && m.Call.Context == p.op.Context && m.Call.Context != 0:
		return 2, -1
	case !m.AwaitsEntry() && p.namedLater(m):
		return 6, 0
	case !m.AwaitsEntry() && (p.mustFail(m) && !m.Is(contract.Harmed) || p.facesRejection(about.Message)):
		return 2, 0
	case !m.AwaitsEntry() && p.State.Endpoint(m.At).Gone():
		return 3, -int64(m.Call.Level)
	case !m.AwaitsEntry():
		return 4, 0
	case p.op.Foreign:
		return 7, 0
	case m.Is(contract.Harmed):
		return 2, 1 // it is owed no entry, and others may be
	case (m.Is(contract.Canceled|contract.MustFail|contract.Lost) || doomed(m)) != fails:
		class = 1
	}
	if entry := p.Sight.entryOf(m); m.Stage >= contract.Seen {
		order = -calls.Never
	} else if order = calls.Never; entry != nil {
		order = entry.End
	}
	if fails && !p.State.ExactErrors {
		return class, -order // any cause will do, so it takes the send that is least fit for a later success
	}
	return class, order
}

func doomed(m *contract.Post) bool { return m.Barred() || m.Is(contract.Denied) }

// mustFail reports whether m is a one-sided transfer that is denied, or can no longer reach its level.
func (p *Planner) mustFail(m *contract.Post) bool {
	return doomed(m) || m.OneSided() && m.Is(contract.Lost) && max(m.Stage, p.State.Ceiling(m)) < p.State.Need(m)
}

// facesRejection reports whether a message has been rejected, or can be now and is never received. It then owes an error.
func (p *Planner) facesRejection(message contract.Handle) bool {
	m := p.State.Post(message)
	return m.Is(contract.Rejected) || !m.OneSided() && p.mayReject(m) && p.State.Can(contract.Step{Kind: contract.Reject, Message: message})
}

// namedLater reports whether one of the next few errors has the context of quiet send m.
func (p *Planner) namedLater(m *contract.Post) bool {
	for entry, left := p.op.NextFailure, 16; entry != nil && left > 0; entry, left = entry.NextFailure, left-1 {
		if entry.Context == m.Call.Context && entry.Context != 0 && entry.Post == nil {
			return true
		}
	}
	return false
}

// standsIn reports whether a send that is over in all but its entry makes it needless to try
// another to the same peer: whatever entry it would have got later, the other can take instead.
func (p *Planner) standsIn(first *contract.Post, about contract.Subject) bool {
	plain := func(m *contract.Post) bool {
		return m.Call != nil && m.Call.Level < ofi.LevelPersistent && !m.Is(contract.Truncated|contract.Canceled|contract.MustFail|contract.Undefined|contract.Harmed)
	}
	other := p.State.Post(about.Message)
	return p.op.Err == ofi.OK && first.Stage >= contract.Seen && plain(first) && plain(other) && other.At == first.At && !other.Lends() &&
		other.Call.Op == first.Call.Op && (!other.OneSided() || other.Stage >= contract.Seen)
}

func (p *Planner) endSend(about contract.Subject) bool {
	s, m := p.State, p.State.Post(about.Message)
	end := func() bool { return p.apply(about) }
	switch {
	case about.Message == 0:
		return end()
	case p.op.Err == ofi.OK:
		return m.Is(contract.Forgiven|contract.Undefined) && end() || p.succeed(about.Message, end)
	case m.Is(contract.Deniable) && p.denied(about.Message, end):
		return true
	case !s.MayFail(m, p.op.Err) && p.mayTruncate(m):
		return p.truncated(about.Message, end) // only a truncation is left as a cause
	}
	return end()
}

func (p *Planner) explainReceiveEntry() bool {
	s, a := p.State, &p.op.Action
	likeliest := p.handleOf(p.op.Post)
	if likeliest != 0 && s.Post(likeliest).MayOwn(a) && p.endIn(likeliest) {
		return true
	}
	if likeliest != 0 && p.Sight.Guess && p.Greedy {
		return false
	}
	for r := range s.ReceivesWith(a.Endpoint, a.Context) {
		if r != likeliest && s.Post(r).MayOwn(a) && p.spend() && p.endIn(r) {
			return true
		}
	}
	return false
}

// endIn explains the entry as one of this receive.
func (p *Planner) endIn(receive contract.Handle) bool {
	o := p.op
	if o.Kind == ofi.EntryRelease {
		return p.endEmptyHanded(receive)
	}
	errors := infer.Of(p.State.Post(receive)).EmptyErrors
	early := len(errors) > 0 && errors[len(errors)-1] != o
	return !o.Delivers() && !early && p.endEmptyHanded(receive) || p.endWithMessage(receive) ||
		!o.Delivers() && early && p.endEmptyHanded(receive)
}

func (p *Planner) endWithMessage(receive contract.Handle) bool {
	s, o, r := p.State, p.op, p.State.Post(receive)
	if send := p.Sight.sendOf(o); send != nil && (o.Named || p.excused&^contract.Misuses == 0) {
		m := p.handleOf(send)
		return m != 0 && p.endMessage(m, receive)
	}
	for m := range s.Held(receive) {
		if p.endMessage(m, receive) {
			return true
		}
	}
	for m := range s.Candidates(r.Call, max(o.Peer, r.Call.Peer)) {
		if s.Post(receive).Status != contract.Accepting || p.Stop() {
			break
		}
		if p.endMessage(m, receive) {
			return true
		}
	}
	return false
}

// endMessage explains the entry as that of this message in this receive.
func (p *Planner) endMessage(message, receive contract.Handle) bool {
	s, a := p.State, &p.op.Action
	m, r := s.Post(message), s.Post(receive)
	switch {
	case !m.MayBeNamedBy(r, a), m.Holder != receive && (!m.Waiting() || !r.Accepts(m) || !p.allows(m, r)):
		return false
	case a.Delivers() && (m.Holder != receive || p.excused != 0) && s.Misreports(a, m, r)&^p.excused != 0:
		return false
	case !a.Delivers() && !m.Is(contract.Lost) && (p.Sight.entryOf(m) != nil || !s.Can(contract.Step{Kind: contract.Lose, Message: message})):
		return false
	case m.Holder == receive:
		return p.endClaim(message, receive)
	}
	return p.pursue(message, func() bool {
		m, r := s.Post(message), s.Post(receive)
		passed := r.Multi() && a.Is(calls.HasOffset) && a.Delivers() && p.excused&^contract.Misuses == 0 &&
			min(s.Offsets(m, r, false).Lo, s.Offsets(m, r, true).Lo) > a.Offset
		if m.Waiting() && !passed {
			p.wantClaim(message, receive)
		}
		return m.Holder == receive && p.endClaim(message, receive)
	})
}

// endClaim places or loses a message that has claimed the receive, and reads its entry.
func (p *Planner) endClaim(message, receive contract.Handle) bool {
	start, lose := p.save(), contract.Step{Kind: contract.Lose, Message: message}
	if p.op.Delivers() {
		p.raise(message, contract.Placed)
	} else if p.State.Can(lose) {
		p.take(lose)
	}
	end := func() bool { return p.apply(contract.Subject{Message: message, Receive: receive}) }
	if p.op.Is(calls.Release) && p.State.Post(receive).Multi() {
		return p.stopped(receive, true, end) || p.restore(&start)
	}
	return end() || p.restore(&start)
}

func (p *Planner) endEmptyHanded(receive contract.Handle) bool {
	end := func() bool { return p.apply(contract.Subject{Receive: receive}) }
	if p.op.Kind == ofi.EntryRelease || p.State.Can(contract.Step{Kind: contract.Withdraw, Receive: receive}) {
		return p.stopped(receive, p.op.Releases() || !p.State.Post(receive).Multi(), end)
	}
	return end()
}

// stopped has a receive accept no more, or leaves it if that cannot be. Before its final entry, nothing more may claim it.
func (p *Planner) stopped(receive contract.Handle, final bool, then func() bool) bool {
	s := p.State
	last, reached := s.LastHeld(receive), false
	return p.pursue(0, func() bool {
		switch r := s.Post(receive); {
		case final && s.LastHeld(receive) != last && (!r.Multi() || s.ReleasesLast(&p.op.Action) && !p.excused.Has(contract.ReleaseLast)):
		case r.Status == contract.Accepting:
			p.wantVacant(receive)
		default:
			reached = true
			return then()
		}
		return false
	}) || !reached && then()
}

// Fill calls found in each least advanced state in which a receive holds one more message.
func (p *Planner) Fill(receive contract.Handle, found func()) {
	p.spent, p.steps = 0, p.steps[:0]
	last := p.State.LastHeld(receive)
	p.pursue(0, func() bool {
		if p.State.LastHeld(receive) != last {
			found()
		}
		if p.State.Post(receive).Status == contract.Accepting {
			p.wantFilled(receive)
		}
		return false
	})
}
