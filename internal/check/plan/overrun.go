package plan

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A message that is too long is a cause for its send to fail, and may break its connection or disable its endpoints.

// truncated has a waiting message be truncated or rejected.
func (p *Planner) truncated(h contract.Handle, then func() bool) bool {
	return p.pursue(0, func() bool {
		m := p.State.Post(h)
		if m.Waiting() {
			p.guessRejected(h)
			p.wantClaimed(h)
			p.wantRejected(h)
		}
		return m.Is(contract.Truncated) && then()
	})
}

// truncateAny has one more of a sender's messages truncated, if it is of use.
func (p *Planner) truncateAny(sender calls.Name, useful func(*contract.Post) bool, then func() bool) bool {
	for h := range p.State.Outbox(sender) {
		if m := p.State.Post(h); useful(m) && p.mayTruncate(m) && p.truncated(h, then) {
			return true
		}
	}
	return false
}

func anyPost(*contract.Post) bool { return true }

func (p *Planner) mayTruncate(m *contract.Post) bool {
	if entry := p.Sight.entryOf(m); !m.Waiting() || p.Sight.whole(m) || entry != nil && !entry.Imagined {
		return m.Waiting() && entry != nil && entry.Err == ofi.ErrTruncated
	}
	rejectable := p.mayReject(m)
	for h := p.State.OldestReceive(m, 0, 0); h != 0 && !p.Stop(); h = p.State.OldestReceive(m, h, 0) {
		if r := p.State.Post(h); r.TooShortFor(m) && rejectable || (r.Multi() || r.TooShortFor(m)) && p.allows(m, r) {
			return true
		}
	}
	return false
}

// mayReject reports whether the entries to come allow m to be rejected.
func (p *Planner) mayReject(m *contract.Post) bool {
	if !p.State.MayBeRejected(m) || p.Sight.whole(m) {
		return false
	}
	send, entry := infer.Of(m), p.Sight.entryOf(m)
	succeeds := p.Sight.sees(send.Final) && send.Final.Err == ofi.OK && (p.Sight.Guess || !send.Unsure)
	return !succeeds && (entry == nil || entry.Imagined)
}

// wantRejected wants a waiting message to come to a receive that is too short, and to fail there.
func (p *Planner) wantRejected(message contract.Handle) {
	s, m := p.State, p.State.Post(message)
	if !p.mayReject(m) || !p.ask(question{kind: askRejected, message: message}) {
		return
	}
	for h := s.OldestReceive(m, 0, 0); h != 0 && !p.enough(); h = s.OldestReceive(m, h, 0) {
		if r := s.Post(h); r.TooShortFor(m) && !p.clearWay(m, r) {
			p.want(contract.Step{Kind: contract.Reject, Message: message})
			p.wantRetiredBy(m)
		}
	}
}

// guessRejected puts a rejection before a claim. Only a guess may: it alone knows of every entry that could tell of the claim.
func (p *Planner) guessRejected(message contract.Handle) {
	s, m := p.State, p.State.Post(message)
	if r := s.OldestReceive(m, 0, 0); p.Sight.Guess && r != 0 && s.Post(r).TooShortFor(m) {
		p.wantRejected(message)
	}
}

// wantRejectedBy is for a receive that is about to accept no more. Before that, it may be too short for some messages.
func (p *Planner) wantRejectedBy(receive contract.Handle) {
	s, r := p.State, p.State.Post(receive)
	if s.TruncationIsHarmless || p.enough() {
		return
	}
	for h := range s.Candidates(r.Call, r.Call.Peer) {
		if m := s.Post(h); r.TooShortFor(m) && r.Accepts(m) {
			p.wantRejected(h)
		}
	}
}

// concerned returns the senders whose truncations could bear on the op.
func (p *Planner) concerned() (names []calls.Name) {
	s, o := p.State, p.op
	if e := s.Endpoint(o.Endpoint); e.Peer != calls.Nobody {
		return []calls.Name{e.Name, e.Peer}
	}
	// Any message may disable its receiver, and to look at them all is too slow for a first guess.
	disables := s.TruncationDisables && (!p.Greedy || !p.Sight.Guess)
	if !disables && o.Op != calls.Idle && o.Op != calls.Events {
		return nil
	}
	for e := range s.Endpoints() {
		if e.Peer != calls.Nobody && (o.Op == calls.Idle || o.Op == calls.Events) || e.Connectionless() && disables {
			names = append(names, e.Name)
		}
	}
	return names
}

// breakByTruncation attempts the op again after truncations of some of these senders' messages have each broken something more.
func (p *Planner) breakByTruncation(senders []calls.Name, brokeAny bool) bool {
	s := p.State
	breaks := func(m *contract.Post) bool {
		from, to := s.Endpoint(m.From()), s.Endpoint(m.At)
		return !s.BrokenByTruncation(to) || !s.BrokenByTruncation(from) && from.Live()
	}
	for i, name := range senders {
		if p.truncateAny(name, breaks, func() bool { return p.breakByTruncation(senders[i:], true) }) {
			return true
		}
	}
	return brokeAny && p.attempt()
}
