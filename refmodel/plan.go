package refmodel

import "slices"

// plan searches the hidden steps inside one endpoint for a goal. It works
// backwards from what the goal wants, and tries only the steps that must come
// first or that do not commute with those: a stubborn set. Every other step can
// as well be taken after the goal, so it is left for a later call to ask for.
type plan struct {
	*search
	State
	at   int
	e    *endpoint
	goal func(*plan)
	tour *tour

	// reading is the message whose entry is being read, or -1. No other message
	// of its sender may claim before it, since that entry would have to come first.
	reading int

	tried           []move
	goneAsked       []int
	vacantAsked     []int
	claimAsked      []int
	sharedSliceSeen []int
}

// tour holds the states that one plan has visited. Most plans never branch, and
// then no key is computed.
type tour struct {
	branched bool
	visited  map[string]bool
}

// pursue calls goal on s, and again on the result of each step that goal wants.
func (x *search) pursue(s State, at, reading int, goal func(*plan)) {
	goal(&plan{search: x, State: s, at: at, e: s.endpoints[at], goal: goal, tour: &tour{}, reading: reading})
}

func (p *plan) try(mv move) {
	if slices.Contains(p.tried, mv) || !p.spend() {
		return
	}
	p.tour.branched = p.tour.branched || len(p.tried) > 0
	p.tried = append(p.tried, mv)
	d := p.draft()
	if mv.kind == Lose {
		d.climbBeforeLoss(spot{p.at, mv.message})
	}
	d.take(p.at, mv)
	e := d.endpoints[p.at]
	if !p.tour.branched || firstVisit(&p.tour.visited, d.appendEndpoint(nil, e)) {
		p.goal(&plan{search: p.search, State: d.State, at: p.at, e: e, goal: p.goal, tour: p.tour, reading: p.reading})
	}
}

// climbBeforeLoss takes the steps that a loss on a broken connection would
// disable. They forbid nothing, and the send may yet report them.
func (d *draft) climbBeforeLoss(p spot) {
	e, m := d.endpoints[p.at], d.message(p)
	if !d.flushes(e) {
		return
	}
	top := processed
	if !d.profile.FlushOnBreak {
		top = matched
	}
	if top = min(top, e.ceiling(m)); m.stage < top {
		d.editMessage(p).stage = top
	}
}

// ask reports whether i is new to the list, and the search is still going.
func (p *plan) ask(list *[]int, i int) bool {
	if p.done() || slices.Contains(*list, i) {
		return false
	}
	*list = append(*list, i)
	return true
}

// wantClaim wants waiting message i to claim receive ri.
func (p *plan) wantClaim(i, ri int) {
	m, r := p.e.inbox[i], p.e.receives[ri]
	if p.done() || !p.sight.allows(m, r) || !r.accepts(m) || !p.e.takesSteps() || p.clearWay(i, ri) {
		return
	}
	fate := p.sight.of(&m.post)
	ordered := p.profile.OrderedEntries && i != p.reading && !p.e.leaky
	if fate.Entry != nil && (ordered || r.layout != nil) {
		for k, other := range p.e.inbox {
			if o := p.sight.of(&other.post); other.waiting() && !other.is(pardoned) &&
				(o.liesBefore(fate) || ordered && other.from == m.from && o.readBefore(fate)) {
				p.wantClaimed(k)
				return
			}
		}
	}
	for _, cut := range [...]bool{false, true} {
		if offsets := fate.narrow(p.claimOffsets(m, r, cut), r, cut); !offsets.empty() {
			p.try(move{kind: Claim, message: i, receive: ri, offsets: offsets, truncate: cut})
		}
	}
	if !p.done() && (ordered || r.layout != nil) {
		p.wantRivals(i, ri, ordered)
	}
}

// clearWay wants the first thing gone that keeps message i from receive ri,
// and reports whether there was any.
func (p *plan) clearWay(i, ri int) bool {
	if k := p.e.earlierMessage(i, &p.e.receives[ri].filter); k >= 0 {
		p.wantGone(k)
		return true
	}
	if older := p.e.olderReceive(p.e.inbox[i], ri); older >= 0 {
		p.wantVacant(older)
		return true
	}
	return false
}

// wantRivals wants the claims whose order against that of message i on receive ri shows later.
func (p *plan) wantRivals(i, ri int, ordered bool) {
	m := p.e.inbox[i]
	fate := p.sight.of(&m.post)
	for k, other := range p.e.inbox {
		switch o := p.sight.of(&other.post); {
		case k == i || !other.waiting():
		case other.from == m.from:
			if ordered && (k < i || other.tag != m.tag) && !fate.readBefore(o) {
				p.wantClaimed(k)
			}
		case p.e.receives[ri].layout != nil && !fate.liesBefore(o) && p.ask(&p.sharedSliceSeen, k*len(p.e.receives)+ri):
			p.wantClaim(k, ri)
		}
	}
}

// wantClaimed wants waiting message i to claim any receive.
func (p *plan) wantClaimed(i int) {
	if p.ask(&p.claimAsked, i) {
		for ri := range p.e.receives {
			p.wantClaim(i, ri)
		}
	}
}

// wantGone wants message i to wait no more.
func (p *plan) wantGone(i int) {
	if !p.ask(&p.goneAsked, i) {
		return
	}
	p.wantClaimed(i)
	if m := p.e.inbox[i]; !p.done() && !p.sight.received(m) && p.canLose(p.e, m) {
		p.try(move{kind: Lose, message: i})
		// Before it is lost, it may be the message that does not fit a buffer.
		if ri := p.e.nextReceive(i); ri >= 0 && p.e.receives[ri].layout != nil {
			p.wantVacant(ri)
		}
	}
}

// wantFilled wants any message to claim receive ri.
func (p *plan) wantFilled(ri int) {
	for i, m := range p.e.inbox {
		if m.waiting() {
			p.wantClaim(i, ri)
		}
	}
}

// wantVacant wants receive ri to accept no more messages.
func (p *plan) wantVacant(ri int) {
	if !p.ask(&p.vacantAsked, ri) {
		return
	}
	r := p.e.receives[ri]
	if p.sight.awaited(r) {
		p.wantFilled(ri)
		return
	}
	if p.canWithdraw(p.e, r) {
		p.try(move{kind: Withdraw, receive: ri})
	}
	if _, ok := p.retirement(p.e, ri); ok {
		p.try(move{kind: Retire, receive: ri})
	}
	p.wantFilled(ri)
	if r.layout == nil || !p.profile.ReleaseWhenFull {
		return
	}
	// A message bound elsewhere can still retire the buffer, by not fitting when its turn comes.
	for i, m := range p.e.inbox {
		if !p.done() && m.waiting() && r.accepts(m) {
			p.clearWay(i, ri)
		}
	}
}
