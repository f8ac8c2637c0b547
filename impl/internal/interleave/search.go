package interleave

import (
	"fmt"
	"math/bits"
)

// MaxThreads is how many threads a run may have.
const MaxThreads = 4

// Access is what one step touches: a range of some object. It must be the same
// whenever a path is run again, so it cannot hold an address.
type Access struct {
	Name             string
	Object, From, To int
	Write            bool
	// Plain marks an access that something else must order. See [Search.Race].
	Plain bool
}

func (a *Access) conflicts(b *Access) bool {
	return a.Object == b.Object && (a.Write || b.Write) && max(a.From, b.From) < min(a.To, b.To)
}

// Search is a depth-first walk over schedules. The zero Search is ready for use.
type Search struct {
	// Unreduced runs every order, to test the reduction against.
	Unreduced bool

	path []node
	// The run is at path[at], and only repeats the last one before path[fork].
	at, fork int
	begun    bool

	threads []*thread
	current *thread
	// asleep holds the threads whose next step has been tried earlier, with nothing since that conflicts.
	asleep    threadSet
	redundant bool
}

// node is one decision on the path: whose step comes next, or a choice.
type node struct {
	Event
	enabled, asleep, tried, wanted threadSet
	asleepAfter                    threadSet
	// racesWith is one more than the index of a step that races with this plain one, or the reverse.
	racesWith int

	choice, options int // options is zero for a step
}

type threadSet uint8

func (s threadSet) has(thread int) bool { return s&(1<<thread) != 0 }
func (s threadSet) first() int          { return bits.TrailingZeros8(uint8(s)) }

// clock holds, for each thread, one more than the index of its latest step that must come before.
type clock [MaxThreads]int

func (c *clock) join(other *clock) {
	for i := range c {
		c[i] = max(c[i], other[i])
	}
}

// Next moves to the next path, and reports whether there is one.
func (s *Search) Next() bool {
	if !s.begun {
		s.begun, s.fork = true, -1
		return true
	}
	for s.fork = len(s.path) - 1; s.fork >= 0; s.fork-- {
		s.path = s.path[:s.fork+1]
		n := &s.path[s.fork]
		if n.choice+1 < n.options {
			n.choice++
			return true
		}
		if left := n.wanted &^ n.tried &^ n.asleep; left != 0 {
			n.Thread = left.first()
			return true
		}
	}
	return false
}

// Choose returns each number below n, in one run or another.
func (s *Search) Choose(n int) int {
	if s.at == len(s.path) {
		s.path = append(s.path, node{options: n})
	}
	if s.path[s.at].options != n {
		panic("interleave: the threads are not deterministic: an unexpected choice")
	}
	s.at++
	return s.path[s.at-1].choice
}

// pick decides whose step is next. It returns nil if the run is over.
func (s *Search) pick() *thread {
	if s.at == len(s.path) && !s.extend() {
		return nil
	}
	n := &s.path[s.at]
	t := s.threads[n.Thread]
	if s.at >= s.fork {
		s.take(n, t)
	} else if n.options != 0 || n.Access != t.next {
		panic(fmt.Sprintf("interleave: the threads are not deterministic: %v in place of %v", t.next, n.Access))
	}
	t.clock, s.asleep = n.clock, n.asleepAfter
	s.at++
	return t
}

// extend adds a step to the path. It stays with the current thread if it can.
func (s *Search) extend() bool {
	var enabled, waiting threadSet
	for _, t := range s.threads {
		switch {
		case t.done:
		case t.awaited == nil || t.awaited.raised:
			enabled |= 1 << t.id
		default:
			waiting |= 1 << t.id
		}
	}
	n := node{enabled: enabled, asleep: s.asleep}
	switch free := enabled &^ s.asleep; {
	case s.current != nil && free.has(s.current.id):
		n.Thread = s.current.id
	case free != 0:
		n.Thread = free.first()
	case enabled == 0 && waiting != 0:
		n.Thread = waiting.first()
	default:
		s.redundant = enabled != 0
		return false
	}
	if s.Unreduced {
		n.wanted = enabled
	}
	s.path = append(s.path, n)
	return true
}

// take makes a thread's next step the one at a node.
func (s *Search) take(n *node, t *thread) {
	n.Access, n.clock, n.racesWith = t.next, t.clock, 0
	switch {
	case t.awaited == nil:
		s.reverseRaces(n)
	case t.awaited.raised:
		n.clock.join(&t.awaited.by)
	default: // it gives up, which it does only after all else
		for _, other := range s.threads {
			n.clock.join(&other.clock)
		}
	}
	n.clock[t.id] = s.at + 1

	n.asleepAfter = 0
	for _, other := range s.threads {
		if other != t && (n.asleep | n.tried).has(other.id) && !other.next.conflicts(&n.Access) && !s.Unreduced {
			n.asleepAfter |= 1 << other.id
		}
	}
	n.tried |= 1 << t.id
}

// reverseRaces finds each earlier step that conflicts with a new one and is not
// otherwise ordered before it, and asks for the other threads to be tried there.
func (s *Search) reverseRaces(n *node) {
	oldest := s.at
	for _, t := range s.threads {
		if t.id != n.Thread {
			oldest = min(oldest, n.clock[t.id])
		}
	}
	for i := s.at - 1; i >= oldest; i-- {
		earlier := &s.path[i]
		if i < n.clock[earlier.Thread] || !earlier.conflicts(&n.Access) {
			continue
		}
		earlier.wanted |= earlier.enabled
		n.clock.join(&earlier.clock)
		if earlier.Plain || n.Plain {
			n.racesWith = i + 1
		}
	}
}
