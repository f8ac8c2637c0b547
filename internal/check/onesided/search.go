package onesided

import (
	"math/bits"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// search follows every order in which the atomics of a stretch can have acted. It takes
// them as they settle, and lags until the values of all that were then in flight are known.
type search struct {
	// queue holds the atomics from the oldest that it has not taken, in order of start.
	queue []*transfer
	taken uint64 // a set of those
	// states is empty once it has given up.
	states []state
	// latest is the last fetch whose value has come, on the line given.
	latest     *transfer
	latestLine int
}

// state is what the word holds once some of the queue have acted.
type state struct {
	value ofi.Optional[uint64]
	acted uint64
}

const (
	maxQueue  = 64
	maxFlying = 8
	maxStates = 1024
	// shortStretch is the number of atomics beyond which a chain is left to itself.
	shortStretch = 12
)

func (s *search) begin(values []uint64) {
	for _, value := range values {
		s.states = append(s.states, state{value: ofi.Some(value)})
	}
	if len(values) == 0 {
		s.states = []state{{}}
	}
}

// with returns a search of one more atomic or reader, or none if that is too long. It is for one that has taken nothing.
func (s *search) with(t *transfer) search {
	if len(s.states) == 0 || len(s.queue) == shortStretch {
		return search{}
	}
	i := len(s.queue)
	for i > 0 && s.queue[i-1].Start > t.Start {
		i--
	}
	return search{queue: slices.Insert(slices.Clip(s.queue), i, t), states: s.states}
}

// values returns those that the word may hold once all have been taken, or none if it may hold any.
func (s *search) values() (values []uint64) {
	for _, st := range s.states {
		if !st.value.Present || len(s.states) > maxValues {
			return nil
		}
		values = append(values, st.value.Value)
	}
	return values
}

func (m *Monitor) joinSearch(st *stretch, t *transfer) {
	s := &st.search
	if len(s.queue) == maxQueue {
		m.advance(st, true)
	}
	if len(s.states) > 0 && len(s.queue) < maxQueue && st.members <= maxFlying && (st.chain.broken || st.size <= shortStretch) {
		s.queue = append(s.queue, t)
	} else {
		m.giveUp(st, t)
	}
}

func (m *Monitor) giveUp(st *stretch, t *transfer) {
	if st.search = (search{}); st.chain.broken && !st.spoiled {
		m.skip(&t.Action, "too many atomics of different kinds were in flight on its word, which is unknown until it is next seen")
	}
}

// next returns the index of the atomic that settled first among those not taken, or -1.
func (s *search) next(taken uint64, settled func(*transfer) int64) int {
	first := -1
	for i, t := range s.queue {
		if taken>>i&1 == 0 && settled(t) != never && (first < 0 || settled(t) < settled(s.queue[first])) {
			first = i
		}
	}
	return first
}

// advance takes the atomics that no value to come can bear on. Unless it must, it waits until there are values to judge.
func (m *Monitor) advance(st *stretch, must bool) {
	s := &st.search
	if _, known := st.chain.final(); len(s.states) == 0 || s.latest == nil && (!must || known) || !must && !st.chain.broken {
		return
	}
	for {
		i := s.next(s.taken, func(t *transfer) int64 { return t.settled })
		if i < 0 || slices.ContainsFunc(s.queue, func(t *transfer) bool { return t.Start <= s.queue[i].settled && t.stretch != nil && t.Fetches() }) {
			break
		}
		states, finished := m.take(s, s.states, i, s.queue[i].settled, true)
		if !finished {
			m.giveUp(st, s.queue[i])
			return
		} else if len(states) == 0 {
			var why story
			m.refuted(st, m.explainOrder(s, &why), &why)
			return
		}
		s.states, s.taken = states, s.taken|1<<i
	}
	n := bits.TrailingZeros64(^s.taken)
	s.queue, s.taken = slices.Delete(s.queue, 0, n), s.taken>>n
	for i := range s.states {
		s.states[i].acted >>= n
	}
}

// refutes tells why the values so far fit no order, if they do not. It changes nothing.
func (m *Monitor) refutes(st *stretch, why *story) (rule contract.Rule, broken bool) {
	s := &st.whole
	if len(s.states) == 0 {
		s = &st.search
	}
	if len(s.states) > 0 && !m.possible(s, true) {
		return m.explainOrder(s, why), true
	}
	return 0, false
}

// possible reports whether some order may give the values so far.
func (m *Monitor) possible(s *search, inOrder bool) bool {
	settled := func(t *transfer) int64 {
		if t.old.Present {
			return min(t.settled, m.now.End)
		}
		return t.settled
	}
	states, finished := s.states, true
	for taken := s.taken; len(states) > 0 && finished; {
		i := s.next(taken, settled)
		if i < 0 {
			break
		}
		states, finished = m.take(s, states, i, settled(s.queue[i]), inOrder)
		taken |= 1 << i
	}
	return len(states) > 0 || !finished
}

// take returns the states in which one atomic has just acted, after any others that began by a time, and whether it found them all.
func (m *Monitor) take(s *search, from []state, target int, by int64, inOrder bool) (states []state, finished bool) {
	var needs [maxQueue]uint64
	n := 0
	for ; n < len(s.queue) && s.queue[n].Start <= by; n++ {
		for i := 0; i < n && inOrder; i++ {
			if s.taken>>i&1 == 0 && ordered(s.queue[i], s.queue[n]) {
				needs[n] |= 1 << i
			}
		}
	}
	goal, optional := uint64(1)<<target, s.queue[target].doubtful() && !s.queue[target].old.Present
	m.reached = append(m.reached[:0], from...)
	reached := m.reached
	defer func() { m.reached = reached }()
	for next := 0; next < len(reached); next++ {
		at := reached[next]
		if len(reached) > maxStates || !m.spend(1+len(reached)/16) {
			return nil, false
		}
		if done := (state{at.value, at.acted | goal}); (at == done || optional) && !slices.Contains(states, done) {
			states = append(states, done)
		}
		for i := 0; i < n && at.acted&goal == 0; i++ {
			if at.acted>>i&1 != 0 || needs[i]&^at.acted != 0 {
				continue
			}
			if value, ok := s.queue[i].act(at.value); ok && !slices.Contains(reached, state{value, at.acted | 1<<i}) {
				reached = append(reached, state{value, at.acted | 1<<i})
			}
		}
	}
	return states, true
}

// act returns what an atomic, or a reader, leaves in a word, and whether it can have found the word so.
func (t *transfer) act(word ofi.Optional[uint64]) (left ofi.Optional[uint64], ok bool) {
	switch {
	case t.Op != calls.Atomic:
		return word, !word.Present || word.Value&t.mask == t.old.Value
	case t.old.Present && word.Present && word != t.old:
		return word, false
	case t.old.Present:
		word = t.old
	}
	switch x := t.OneSided; {
	case !word.Present:
	case x.Fn != ofi.CompareSwap:
		word.Value += x.Operand
	case word.Value == x.Compare:
		word.Value = x.Operand
	}
	return word, true
}

// explainOrder tells of a queue that has no order, and returns the rule that is to blame.
func (m *Monitor) explainOrder(s *search, why *story) contract.Rule {
	const enough = 4
	why.add(". No order of the atomics in flight gives that")
	if first := s.states[0]; len(s.states) == 1 && first.value.Present && first.acted == 0 {
		why.add(", from the value %d", first.value.Value)
	}
	named := slices.Clone(s.queue)
	if len(named) > enough {
		named = slices.DeleteFunc(named, func(t *transfer) bool { return !t.old.Present })
	}
	for i, t := range named[max(0, len(named)-enough):] {
		if why.add([...]string{": %v", ", %v"}[min(i, 1)], &t.Action); t.old.Present {
			why.add(" found %d", t.old.Value)
		}
	}
	rule := contract.Atomicity
	var later *transfer
	if m.possible(s, false) {
		for i, b := range s.queue {
			for _, a := range s.queue[:i] {
				if order, ok := ordering(a, b); ok && a.settled >= b.Start && rule != contract.Fence {
					rule, later = order, b
				}
			}
		}
	}
	if later == nil {
		why.add(". Each had to act once, and alone.")
	} else {
		why.add(". Only another order would, but %v was posted after the one that it overtook", &later.Action)
		why.order(rule, later)
		why.add(".")
	}
	return rule
}
