package plan

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// A goal is pursued backwards from what it wants. Only the steps that must come
// first, or that do not commute with those, are tried: a stubborn set.

type wants struct {
	wanted []contract.Step // a stack, with a part for each pursuit under way
	from   int             // where the part being collected starts
	asked  map[question]bool

	// reading is the message whose entry is being read. No other message of its
	// sender may claim before it, since that entry would have to come first.
	reading contract.Handle
	// scheduled says that the order of claims is given, so that rivals need not be tried.
	scheduled bool
}

type question struct {
	kind             uint8
	message, receive contract.Handle
}

// The kinds of question.
const (
	askGone = iota
	askVacant
	askClaimed
	askShared
	askRejected
)

// pursuit is one search for a goal.
type pursuit struct {
	reading contract.Handle
	visited map[uint64]bool // nil until it branches, which most never do
}

// pursue calls goal now, and after each step that it wants. Goal goes on with
// the op where it is met, and returns what that returns.
func (p *Planner) pursue(reading contract.Handle, goal func() bool) bool {
	return p.pursueFrom(&pursuit{reading: reading}, 0, goal)
}

func (p *Planner) pursueFrom(tour *pursuit, trace uint64, goal func() bool) bool {
	start, base := p.save(), len(p.wanted)
	outerFrom, outerReading := p.from, p.reading
	defer func() {
		p.wanted, p.from, p.reading = p.wanted[:base], outerFrom, outerReading
		p.forgetQuestions()
	}()
	for {
		p.wanted, p.from, p.reading = p.wanted[:base], base, tour.reading
		if p.forgetQuestions(); goal() {
			return true
		}
		if len(p.wanted) != base+1 {
			break
		}
		var fresh bool
		if trace, fresh = p.advance(tour, trace, p.wanted[base]); !fresh {
			return p.restore(&start)
		}
	}
	if len(p.wanted) > base && tour.visited == nil {
		tour.visited = map[uint64]bool{}
	}
	for i, here := base, p.save(); i < len(p.wanted); i++ {
		if next, fresh := p.advance(tour, trace, p.wanted[i]); fresh && p.pursueFrom(tour, next, goal) {
			return true
		}
		p.restore(&here)
	}
	return p.restore(&start)
}

// advance takes a step, unless the pursuit has been where it leads. A state is
// known by the sum of the fingerprints of the steps to it, in any order.
func (p *Planner) advance(tour *pursuit, trace uint64, step contract.Step) (next uint64, fresh bool) {
	if next = trace + p.fingerprint(step); step.Kind == contract.Claim && p.Claims != nil {
		p.Claims(step.Message, step.Receive)
	}
	if tour.visited[next] || !p.spend() {
		return next, false
	}
	if tour.visited != nil {
		tour.visited[next] = true
	}
	p.take(step)
	return next, true
}

func (p *Planner) fingerprint(step contract.Step) uint64 {
	s := p.State
	m, r := s.Post(step.Message), s.Post(step.Receive)
	message := mix(uint64(step.Kind), uint64(step.Message))
	receive := mix(mix(uint64(step.Kind)<<32, uint64(step.Receive)), uint64(s.LastHeld(step.Receive)))
	if step.Kind != contract.Claim {
		return mix(message, receive)
	}
	message = mix(mix(message, uint64(s.LatestClaim(m))), uint64(step.Offsets.Lo))
	if lens := (contract.Lens{Blind: p.Sight.Blind}); m.Call.Len <= r.Call.Len && lens.Hides(m, r) {
		return message + receive
	}
	return mix(message, receive)
}

func mix(a, b uint64) uint64 {
	x := a*0x9e3779b97f4a7c15 + b + 0x632be59bd9b4e019
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (p *Planner) forgetQuestions() {
	const large = 64 // clearing a map costs what it has ever held
	if len(p.asked) > large {
		p.asked = nil
	} else if len(p.asked) > 0 {
		clear(p.asked)
	}
}

// ask reports whether a question is new, and more steps are wanted.
func (p *Planner) ask(q question) bool {
	if p.enough() || p.asked[q] {
		return false
	}
	if p.asked == nil {
		p.asked = map[question]bool{}
	}
	p.asked[q] = true
	return true
}

func (p *Planner) enough() bool { return p.Greedy && len(p.wanted) > p.from || p.Stop() }

// want adds a step, if it is enabled.
func (p *Planner) want(step contract.Step) {
	if !p.enough() && p.State.Can(step) && !slices.Contains(p.wanted[p.from:], step) {
		if p.wanted = append(p.wanted, step); step.Receive != 0 {
			p.wantRejectedBy(step.Receive)
		}
	}
}

// wantClaim wants a waiting message to claim a receive.
func (p *Planner) wantClaim(message, receive contract.Handle) {
	s := p.State
	m, r := s.Post(message), s.Post(receive)
	if p.enough() || !r.Accepts(m) || !p.allows(m, r) || !s.Endpoint(m.At).TakesSteps() || p.clearWay(m, r) {
		return
	}
	ordered := s.OrderedEntries && message != p.reading && !s.Endpoint(m.At).Leaky()
	hasRivals := !p.scheduled && (ordered || r.Multi())
	if hasRivals {
		if first := p.forcedRival(m, ordered); first != 0 {
			p.wantClaimed(first)
			return
		}
	}
	for _, cut := range [...]bool{false, true} {
		p.want(contract.Step{Kind: contract.Claim, Message: message, Receive: receive, Offsets: p.narrow(s.Offsets(m, r, cut), m, r, cut)})
	}
	if hasRivals {
		p.wantRivals(message, receive, ordered)
	}
}

// clearWay wants the first thing gone that keeps m from r, and reports whether there was any.
func (p *Planner) clearWay(m, r *contract.Post) bool {
	if earlier := p.State.EarlierMessage(m, r.Call); earlier != 0 {
		p.wantGone(earlier)
		return true
	}
	if older := p.State.OlderReceive(m, r); older != 0 {
		p.wantVacant(older)
		return true
	}
	return false
}

// claimsBefore reports whether the entries to come show that a claims before b.
func (p *Planner) claimsBefore(a, b *contract.Post, ordered bool) bool {
	x, y := p.Sight.entryOf(a), p.Sight.entryOf(b)
	if x == nil || y == nil || a.Is(contract.Bypassed) || b.Is(contract.Bypassed) {
		return false
	}
	return ordered && a.From() == b.From() && !x.Unordered && x.Precedes(y) ||
		p.Sight.receiveOf(x) != nil && x.Post == y.Post && x.LiesBefore(y)
}

// forcedRival returns a waiting message that has to claim before m, or zero.
func (p *Planner) forcedRival(m *contract.Post, ordered bool) contract.Handle {
	if p.Sight.entryOf(m) == nil {
		return 0
	}
	left := 64 // any further back are left to wantRivals
	for h := range p.State.Waiting(m.At) {
		if p.claimsBefore(p.State.Post(h), m, ordered) {
			return h
		}
		if left--; left == 0 {
			break
		}
	}
	return 0
}

// wantRivals wants the claims whose order against this one shows later.
func (p *Planner) wantRivals(message, receive contract.Handle, ordered bool) {
	m, r := p.State.Post(message), p.State.Post(receive)
	for h := range p.State.Waiting(m.At) {
		switch other := p.State.Post(h); {
		case p.enough():
			return
		case h == message || p.claimsBefore(m, other, ordered):
		case other.From() == m.From():
			sameTag := other.Call.Tag == m.Call.Tag && other.Call.Is(calls.Tagged) == m.Call.Is(calls.Tagged)
			if ordered && (other.Before(m) || !sameTag || !p.State.InOrder(m)) {
				p.wantClaimed(h)
			} else if r.Multi() && !p.State.InOrder(m) && p.ask(question{askShared, h, receive}) {
				p.wantClaim(h, receive)
			}
		case r.Multi() && p.ask(question{askShared, h, receive}):
			p.wantClaim(h, receive)
		}
	}
}

// wantClaimed wants a waiting message to claim any receive.
func (p *Planner) wantClaimed(message contract.Handle) {
	s, m := p.State, p.State.Post(message)
	if !p.ask(question{kind: askClaimed, message: message}) {
		return
	}
	if own := p.Sight.receiveOf(p.Sight.entryOf(m)); own != nil {
		if r := p.handleOf(own); r != 0 {
			p.wantClaim(message, r)
		}
		return
	}
	var last contract.Handle
	for last = range s.Reachable(m) {
		p.wantClaim(message, last)
	}
	// The receives behind that one are out of reach until it is.
	for r := last; r != 0 && !p.enough(); {
		if r = s.OldestReceive(m, r, 0); r != 0 && p.allows(m, s.Post(r)) {
			p.wantVacant(last)
			return
		}
	}
}

// wantGone wants a message to wait no more.
func (p *Planner) wantGone(message contract.Handle) {
	s, m := p.State, p.State.Post(message)
	if !p.ask(question{kind: askGone, message: message}) {
		return
	}
	lose := contract.Step{Kind: contract.Lose, Message: message}
	losable := p.Sight.entryOf(m) == nil && !p.Sight.whole(m) && s.Can(lose)
	if losable && p.Sight.Guess {
		p.want(lose) // no entry tells of it
	}
	p.guessRejected(message)
	if p.wantClaimed(message); losable {
		p.want(lose)
		p.wantRetiredBy(m)
	}
	p.wantRejected(message)
	if p.Sight.entryOf(m) == nil {
		p.want(contract.Step{Kind: contract.Deny, Message: message})
	}
}

// wantRetiredBy is for a message that is about to wait no more. Before that, it may be the one that does not fit a buffer.
func (p *Planner) wantRetiredBy(m *contract.Post) {
	if r := p.State.OldestReceive(m, 0, contract.Bypassed); r != 0 && p.State.Post(r).Multi() {
		p.wantVacant(r)
	}
}

// wantFilled wants any message to claim a receive.
func (p *Planner) wantFilled(receive contract.Handle) {
	s, r := p.State, p.State.Post(receive)
	if send := p.Sight.sendOf(p.Sight.deliveryTo(r)); send != nil {
		if m := p.handleOf(send); m != 0 && s.Post(m).Waiting() {
			p.wantClaim(m, receive)
		}
		return
	}
	// A sender's later messages are out of reach until its first is.
	senders := make([]calls.Name, 0, 8)
	for h := range s.Candidates(r.Call, r.Call.Peer) {
		m := s.Post(h)
		if p.enough() {
			return
		}
		if slices.Contains(senders, m.From()) && !m.OneSided() || !r.Accepts(m) || !p.allows(m, r) {
			continue
		}
		if p.wantClaim(h, receive); !m.Is(contract.Bypassed) && s.InOrder(m) {
			senders = append(senders, m.From())
			p.wantWayPast(h, receive)
		}
	}
}

// wantWayPast wants a message gone, if it can go elsewhere and leave the receive to a later one.
func (p *Planner) wantWayPast(message, receive contract.Handle) {
	m := p.State.Post(message)
	if p.State.Can(contract.Step{Kind: contract.Lose, Message: message}) || p.State.OldestReceive(m, 0, 0) != receive ||
		p.State.Post(receive).TooShortFor(m) && p.mayReject(m) {
		p.wantGone(message)
	}
}

// wantVacant wants a receive to accept no more messages.
func (p *Planner) wantVacant(receive contract.Handle) {
	s, r := p.State, p.State.Post(receive)
	if !p.ask(question{kind: askVacant, receive: receive}) {
		return
	}
	if p.awaited(r) {
		p.wantFilled(receive)
		return
	}
	if p.lacksLosses(receive) {
		p.wantFilled(receive) // before any other way
	}
	p.want(contract.Step{Kind: contract.Withdraw, Receive: receive})
	p.want(contract.Step{Kind: contract.Retire, Receive: receive})
	if p.wantFilled(receive); !r.Multi() || s.Partial {
		return
	}
	// A message bound elsewhere can still retire the buffer, by not fitting when its turn comes.
	for h := range s.Candidates(r.Call, r.Call.Peer) {
		if p.enough() {
			return
		}
		if m := s.Post(h); r.Accepts(m) {
			p.clearWay(m, r)
		}
	}
}
