package simulator

import (
	"iter"
	"math/rand/v2"
)

// pool is a set that adds, removes and draws at random in constant time.
//
// It spares the provider from listing all that may happen before each choice.
// Whatever changes a post puts it in the pools where it may now have something
// to offer. A draw asks the contract, and drops the members that have nothing.
type pool[T any] []*ticket[T]

// ticket is a value's place in one pool.
type ticket[T any] struct {
	value T
	place int // counts from 1, and is zero outside the pool
}

func (t *ticket[T]) inPool() bool { return t.place != 0 }

func (p *pool[T]) add(t *ticket[T]) {
	if !t.inPool() {
		*p = append(*p, t)
		t.place = len(*p)
	}
}

func (p *pool[T]) remove(t *ticket[T]) {
	if !t.inPool() {
		return
	}
	tickets, last := *p, len(*p)-1
	tickets[t.place-1], tickets[last].place = tickets[last], t.place
	tickets[last], t.place = nil, 0
	*p = tickets[:last]
}

func (p *pool[T]) set(t *ticket[T], in bool) {
	if in {
		p.add(t)
	} else {
		p.remove(t)
	}
}

// draw tries random members, and drops each that fails. It reports whether one passed.
func (p *pool[T]) draw(random *rand.Rand, try func(T) bool) bool {
	for len(*p) > 0 {
		t := oneOf(random, *p...)
		if try(t.value) {
			return true
		}
		p.remove(t)
	}
	return false
}

// rotated yields every member, starting at a random one.
func (p *pool[T]) rotated(random *rand.Rand) iter.Seq[T] {
	return func(yield func(T) bool) {
		tickets := *p
		start := random.IntN(max(len(tickets), 1))
		for i := range tickets {
			if !yield(tickets[(start+i)%len(tickets)].value) {
				return
			}
		}
	}
}
