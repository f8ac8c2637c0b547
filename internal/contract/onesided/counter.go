package onesided

import (
	"math/bits"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// counter is two numbers, each of which is unknown after an overflow or a set that raced with a count.
type counter struct {
	domain        calls.Name
	name          string
	value, errors ofi.Optional[uint64]
	// owed is the value that an idle has shown it to have reached.
	owed uint64
	// spare is how many calls that need not count still may.
	spare int
}

func (s *State) counterNamed(domain calls.Name, name string) Handle {
	if name == "" {
		return 0
	}
	for h := range s.lists.All(nameKey(counterList, domain, name)) {
		if s.counters.At(h).name == name {
			return h
		}
	}
	return 0
}

func (s *State) includeCounter(domain calls.Name, name string) Handle {
	h := s.counterNamed(domain, name)
	if h == 0 && name != "" {
		h = s.counters.Add(counter{domain: domain, name: name, value: ofi.Some[uint64](0), errors: ofi.Some[uint64](0)})
		s.lists.Join(nameKey(counterList, domain, name), h, 0)
	}
	return h
}

// CounterAt returns an endpoint's counter of one kind, or zero.
func (s *State) CounterAt(endpoint calls.Name, kind ofi.CountKind) Handle {
	return s.counterNamed(s.Core.Domain(endpoint), s.terms(endpoint).Counters[kind])
}

// CounterOf returns the counter that a call names, or zero.
func (s *State) CounterOf(a *calls.Action) Handle {
	return s.counterNamed(s.domainOf(a), a.OneSided.Counter)
}

// CounterName returns the name that a counter has in its domain.
func (s *State) CounterName(h Handle) string { return s.counters.At(h).name }

// add leaves a number unknown once it passes its maximum.
func add(number *ofi.Optional[uint64], n uint64) {
	sum, carry := bits.Add64(number.Value, n, 0)
	if *number = ofi.Some(sum); carry != 0 {
		*number = ofi.Optional[uint64]{}
	}
}

func (c *counter) add(value, errors uint64) {
	if c.value.Present {
		add(&c.value, value)
	}
	if c.errors.Present {
		add(&c.errors, errors)
	}
}

// counterOfCall returns the counter that a call names. One that nothing is bound to starts at zero like any other.
func (s *State) counterOfCall(a *calls.Action) counter {
	if h := s.CounterOf(a); h != 0 {
		return *s.counters.At(h)
	}
	return counter{value: ofi.Some[uint64](0), errors: ofi.Some[uint64](0)}
}

func (j *judge) mayReadCount() {
	x, c := j.a.OneSided, j.counterOfCall(j.a)
	check := func(what string, read, held ofi.Optional[uint64]) {
		if read.Present && held.Present && read != held {
			j.breaks(contract.Count, "counter %q gave %d as its %s, but has counted %d.", x.Counter, read.Value, what, held.Value)
		}
	}
	check("value", x.Value, c.value)
	check("errors", x.Errors, c.errors)
}

func (j *judge) mayEndCountWait() {
	x, c := j.a.OneSided, j.counterOfCall(j.a)
	unmet := c.value.Present && c.value.Value < x.Value.Value
	switch result := j.a.Result; {
	case j.a.Is(calls.Unreturned):
	case result == ofi.OK && unmet:
		j.breaks(contract.CountWait, "a wait for %d on counter %q gave ok at %d. It had to go on waiting.", x.Value.Value, x.Counter, c.value.Value)
	case result == ofi.ErrIO && c.errors == ofi.Some[uint64](0):
		j.breaks(contract.CountWait, "a wait on counter %q gave io, but it has counted no error.", x.Counter)
	case result != ofi.ErrTimeout:
	case c.value.Present && c.owed >= x.Value.Value:
		j.breaks(contract.CountWait, "a wait for %d on counter %q timed out, though an earlier idle owed it %d. It had to give ok.",
			x.Value.Value, x.Counter, c.owed)
	case j.Core.PromptCounts && c.errors.Value > 0:
		j.breaks(contract.CountWait, "a wait on counter %q timed out with %d errors counted. It had to give io.", x.Counter, c.errors.Value)
	}
}

func (j *judge) changeCounter() {
	x := j.a.OneSided
	h := j.includeCounter(j.domainOf(j.a), x.Counter)
	if j.a.Op == calls.CountAdd {
		j.counters.Edit(h).add(x.Value.Value, x.Errors.Value)
		return
	}
	raced, c := j.moving(h), j.counters.Edit(h)
	set := func(number *ofi.Optional[uint64], to ofi.Optional[uint64]) {
		if to.Present && raced {
			*number = ofi.Optional[uint64]{}
		} else if to.Present {
			*number = to
		}
	}
	set(&c.errors, x.Errors)
	if set(&c.value, x.Value); x.Value.Present {
		c.owed = 0
	}
}

// moving reports whether a step can change a counter now.
func (s *State) moving(counter Handle) bool {
	for h := range s.Transfers() {
		for _, step := range s.Counts(nil, h) {
			if s.CounterIn(step) == counter {
				return true
			}
		}
	}
	return s.counters.At(counter).spare > 0
}

// spare lets the call count on the receive counter of its endpoint, or not.
func (j *judge) spare() {
	if h := j.CounterAt(j.a.Endpoint, ofi.CountRecv); h != 0 && !j.Core.PromptCounts {
		j.counters.Edit(h).spare++
	}
}

// spareCounts appends the steps of the kind CountSpare that are enabled.
func (s *State) spareCounts(steps []Step) []Step {
	for h := Handle(1); h < s.counters.Limit(); h++ {
		if s.counters.At(h).spare > 0 {
			steps = append(steps, Step{Kind: CountSpare, Counter: h}, Step{Kind: CountSpare, Counter: h, Failed: true})
		}
	}
	return steps
}
