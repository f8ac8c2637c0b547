package interleave

import "slices"

// Event is a step that was taken.
type Event struct {
	Thread int
	Access
	clock clock
}

// Events returns the steps of the last run, in order.
func (s *Search) Events() []Event {
	var events []Event
	for _, n := range s.path {
		if n.options == 0 {
			events = append(events, n.Event)
		}
	}
	return events
}

// Race returns a data race of the last run: two conflicting steps, one of them
// plain, that could as well have come in the other order.
func (s *Search) Race() (first, second Event, found bool) {
	for i := range s.path {
		if n := &s.path[i]; n.racesWith != 0 {
			return s.path[n.racesWith-1].Event, n.Event, true
		}
	}
	return Event{}, Event{}, false
}

// Now returns the moment of the latest step. Moments rise through a run, from 0.
func (s *Search) Now() int { return s.at - 1 }

// Hurried returns, for each moment of the last run, its place in the equivalent
// run where one thread takes each step as early as it can.
func (s *Search) Hurried(thread int, places []int) []int {
	places = slices.Grow(places[:0], len(s.path))[:len(s.path)]
	var placed clock
	next := 0
	placeUpTo := func(c *clock) {
		for i := slices.Min(placed[:len(s.threads)]); i < slices.Max(c[:]); i++ {
			if n := &s.path[i]; n.options == 0 && i >= placed[n.Thread] && i < c[n.Thread] {
				places[i] = next
				next++
			}
		}
		placed.join(c)
	}
	for i := range s.path {
		// Steps that wait for no other thread need no search.
		if n := &s.path[i]; n.options == 0 && n.Thread == thread {
			placed[thread] = i
			if want := n.clock; dominates(&placed, &want, thread) {
				places[i], placed[thread] = next, i+1
				next++
			} else {
				placeUpTo(&want)
			}
		}
	}
	end := len(s.path)
	placeUpTo(&clock{end, end, end, end})
	return places
}

func dominates(a, b *clock, except int) bool {
	for i := range a {
		if i != except && a[i] < b[i] {
			return false
		}
	}
	return true
}
