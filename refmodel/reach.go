package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// raised returns s with the message at p as near to the stage as it can climb unaided.
func (s State) raised(p spot, to stage) State {
	m := s.message(p)
	if to = min(to, s.endpoints[p.at].ceiling(m)); m.stage >= to {
		return s
	}
	d := s.draft()
	d.editMessage(p).stage = to
	return d.State
}

func (s State) raiseSends(sender ofi.Addr, to stage, pick func(*message) bool) State {
	for p, m := range s.sentBy(sender) {
		if pick(m) {
			s = s.raised(p, to)
		}
	}
	return s
}

// reach calls then for each least advanced state in which the message at p is at the stage.
func (x *search) reach(s State, p spot, need stage, then func(State)) {
	climb := func(s State) {
		if s = s.raised(p, need); s.message(p).stage >= need {
			then(s)
		}
	}
	if need < matched || need > placed || !s.message(p).waiting() {
		climb(s)
		return
	}
	x.claimed(s, p, climb)
}

// claimed calls then for each least advanced state in which the waiting message at p has a receive.
func (x *search) claimed(s State, p spot, then func(State)) {
	x.pursue(s, p.at, -1, func(pl *plan) {
		if m := pl.e.inbox[p.index]; m.waiting() {
			pl.wantClaimed(p.index)
		} else if m.holder != 0 {
			then(pl.State)
		}
	})
}

// placeAll places each picked message of an inbox, then applies the action.
func (x *search) placeAll(s State, at int, pick func(*message) bool) {
	i := slices.IndexFunc(s.endpoints[at].inbox, pick)
	if i < 0 {
		x.apply(s)
		return
	}
	reached := false
	x.reach(s, spot{at, i}, placed, func(s State) {
		reached = true
		x.placeAll(s, at, pick)
	})
	if !reached {
		x.apply(s)
	}
}

// truncateAny calls then for the states in which one more of the sender's messages is truncated.
func (x *search) truncateAny(s State, sender ofi.Addr, then func(State)) {
	for p, m := range s.sentBy(sender) {
		mayCut := func(r *receive) bool {
			return r.accepts(m) && x.sight.allows(m, r) && (r.layout != nil || m.length > r.length)
		}
		if x.done() || !m.waiting() || !slices.ContainsFunc(s.endpoints[p.at].receives, mayCut) {
			continue
		}
		x.claimed(s, p, func(s State) {
			if s.message(p).is(truncated) {
				then(s)
			}
		})
	}
}

// breakByTruncation attempts the action again after truncations have broken
// connections, from endpoint index first on.
func (x *search) breakByTruncation(s State, first int, brokeAny bool) {
	c := x.Call
	for at := first; at < len(s.endpoints) && !x.done(); at++ {
		e := s.endpoints[at]
		concerned := c.Op == history.Idle || e.name == c.Endpoint || e.peer == c.Endpoint
		if concerned && e.peer != "" && !s.brokenByTruncation(e) {
			x.truncateAny(s, e.name, func(s State) { x.breakByTruncation(s, at+1, true) })
		}
	}
	if brokeAny && !x.done() {
		x.attempt(s)
	}
}
