package onesided

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// counter is two numbers, each of which is unknown after an overflow or a set that raced with a count.
type counter struct {
	domain        calls.Name
	name          string
	value, errors ofi.Optional[uint64]
	// owed is the value that an idle has shown it to have reached, if any has since it was set.
	owed ofi.Optional[uint64]
	// spare is how many calls that need not count still may.
	spare int
	// lagging holds the adds that no reading shows yet, smallest first. States share it, so it is never changed in place.
	lagging []addend
}

// addend is what an add gives one of the two numbers.
type addend struct {
	amount uint64
	failed bool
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

func (c *counter) add(a addend) {
	number := &c.value
	if a.failed {
		number = &c.errors
	}
	if number.Present {
		add(number, a.amount)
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
	case c.value.Present && c.owed.Present && c.owed.Value >= x.Value.Value:
		j.breaks(contract.CountWait, "a wait for %d on counter %q timed out, though an earlier idle owed it %d. It had to give ok.",
			x.Value.Value, x.Counter, c.owed.Value)
	case j.Core.PromptCounts && c.errors.Value > 0:
		j.breaks(contract.CountWait, "a wait on counter %q timed out with %d errors counted. It had to give io.", x.Counter, c.errors.Value)
	}
}

func (j *judge) changeCounter() {
	x := j.a.OneSided
	h := j.includeCounter(j.domainOf(j.a), x.Counter)
	if j.a.Op == calls.CountAdd {
		j.addTo(j.counters.Edit(h), addend{amount: x.Value.Value})
		j.addTo(j.counters.Edit(h), addend{amount: x.Errors.Value, failed: true})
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
		c.owed = ofi.Optional[uint64]{}
	}
}

// addTo lets an add lag, as fi_cntr(3) does in its NOTES.
func (s *State) addTo(c *counter, a addend) {
	if s.Core.PromptCounts || a.amount == 0 {
		c.add(a)
		return
	}
	c.lagging = append(slices.Clone(c.lagging), a)
	slices.SortFunc(c.lagging, func(a, b addend) int {
		return cmp.Or(cmp.Compare(a.amount, b.amount), cmp.Compare(outcomeOf(a.failed), outcomeOf(b.failed)))
	})
}

// show takes a step of the kind CountAdd.
func (c *counter) show(a addend) {
	i := slices.Index(c.lagging, a)
	c.lagging = slices.Concat(c.lagging[:i], c.lagging[i+1:])
	c.add(a)
}

// Adds appends the steps that would show an add to a counter.
func (s *State) Adds(steps []Step, h Handle) []Step {
	for _, a := range slices.Compact(slices.Clone(s.counters.At(h).lagging)) {
		steps = append(steps, Step{Kind: CountAdd, Counter: h, Amount: a.amount, Failed: a.failed})
	}
	return steps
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
	return s.counters.At(counter).spare > 0 || len(s.counters.At(counter).lagging) > 0
}

// spare lets the call count on the receive counter of its endpoint, or not.
func (j *judge) spare() {
	if h := j.CounterAt(j.a.Endpoint, ofi.CountRecv); h != 0 && !j.Core.PromptCounts {
		j.counters.Edit(h).spare++
	}
}

// counterSteps appends the counts that are enabled and belong to no transfer.
func (s *State) counterSteps(steps []Step) []Step {
	for h := Handle(1); h < s.counters.Limit(); h++ {
		if s.counters.At(h).spare > 0 {
			steps = append(steps, Step{Kind: CountSpare, Counter: h}, Step{Kind: CountSpare, Counter: h, Failed: true})
		}
		steps = s.Adds(steps, h)
	}
	return steps
}
