package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// The word starts with every bit set, and no atomic gives it the value junk.
const (
	firstWord = -1
	junk      = 99
)

var functions = map[string]ofi.AtomicFn{"sum": ofi.Sum, "fetch_sum": ofi.FetchSum, "cswap": ofi.CompareSwap}

// adder holds the bounds of Atomics.tla.
type adder struct {
	*driver
	values []int
	looks  []sight
}

func wordOf(value int) history.Content { return history.Content{Word: ofi.Some(uint64(value))} }

// atomics drives Atomics.tla.
func atomics(d *driver) {
	x := adder{driver: d}
	bits, limit := d.bits("Bits"), d.number("Limit", 0, maxLength)
	initiators, names := d.words("Initiators", "A", "C"), d.words("Functions", "sum", "fetch_sum", "cswap")
	levels := d.transferLevels(ofi.LevelInject, ofi.LevelDelivery)
	terms := orderTerms(bits, limit)
	d.openRemote(map[ofi.Addr]history.Terms{a: terms, b: terms, c: terms})
	d.setUp(history.Call{Op: history.Register, Endpoint: b, Len: calls.WordSize, OneSided: &history.OneSided{
		Region: lent, Remote: ofi.Remote{Key: goodKey}, Access: anyRight, Content: wordOf(firstWord),
	}})
	x.values = x.reachable(names)
	x.offerSights()
	for t := range upTo(d.sends) {
		for _, name := range names {
			if t == 1 {
				x.offer(t, a, name, levels)
				continue
			}
			for _, from := range initiators {
				x.offer(t, ofi.Addr(from), name, levels)
			}
		}
	}
	d.offerIdle().also(func(l *log) { l.edit().shown = setOf(int(l.sent)+1) - setOf(1) })

	inTime := func(s *state, u, t *sendLog) bool { return s.transfer(t.number()).after.has(u.number()) }
	byBit := func(u, t *sendLog) bool {
		name := bitName(fetches(u), fetches(t))
		has := d.strict || calls.WordSize < limit && bits&(orderBits[name]|orderBits["atomic_"+name]) != 0
		return has && u.number() < t.number() && u.call().Endpoint == t.call().Endpoint
	}
	d.invariants["Atomicity"] = func(s *state) bool {
		return x.runs(s, 0, firstWord, func(u, t *sendLog) bool { return inTime(s, u, t) })
	}
	d.invariants["DataOrder"] = func(s *state) bool {
		return x.runs(s, 0, firstWord, func(u, t *sendLog) bool { return inTime(s, u, t) || byBit(u, t) })
	}
	d.endsAtIdle()

	loose := !d.strict || slices.Contains(initiators, "C")
	d.witness(loose && d.sends > 1 && slices.Contains(names, "fetch_sum"), "ActOutOfOrder", func(s *state) bool {
		return s.sent > 1 && fetches(s.send(1)) && s.send(1).succeeded() && s.transfer(1).brought[0] != firstWord
	})
	d.witness(!d.strict, "LookSeesJunk", func(s *state) bool { return s.sees(x.looks, func(v []int) bool { return v[0] == junk }) })
}

func fetches(m *sendLog) bool { return m.call().OneSided.Fn.Fetches() }

// operand returns that of atomic t.
func operand(fn ofi.AtomicFn, t int) int {
	if fn == ofi.CompareSwap {
		return 8 << (t - 1)
	}
	return 1 << (t - 1)
}

func effect(fn ofi.AtomicFn, t, value int) int {
	switch {
	case fn != ofi.CompareSwap:
		return value + operand(fn, t)
	case value == firstWord:
		return operand(fn, t)
	}
	return value
}

// reachable returns junk, and every value that some of the atomics can give the word.
func (x adder) reachable(names []string) []int {
	values := []int{junk}
	var from func(value int, used set)
	from = func(value int, used set) {
		values = append(values, value)
		for t := range upTo(x.sends) {
			for _, name := range names {
				if !used.has(t) {
					from(effect(functions[name], t, value), used|setOf(t))
				}
			}
		}
	}
	from(firstWord, 0)
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// offerSights offers B its looks. Where libfabric lets one see anything, junk stands for it all.
func (x *adder) offerSights() {
	for _, value := range x.values {
		x.looks = append(x.looks, sight{x.add(move{
			label: label("look", value), story: fmt.Sprintf("B looks at its word, and sees %d.", value),
			call: &history.Call{Op: history.Look, Endpoint: b, Len: calls.WordSize, OneSided: &history.OneSided{Region: lent, Content: wordOf(value)}},
			when: func(s *state) bool { return value == junk || x.strict || !s.someSend((*sendLog).flying) },
		}), []int{value}})
	}
}

func (x adder) offer(t int, from ofi.Addr, name string, levels []ofi.Level) {
	fn := functions[name]
	if fn.Fetches() {
		levels = []ofi.Level{ofi.LevelInject}
	}
	for _, level := range levels {
		call := history.Call{Op: history.Atomic, Endpoint: from, Peer: b, Context: ofi.Context(t), Len: calls.WordSize, Level: level}
		call.OneSided = &history.OneSided{Remote: ofi.Remote{Key: goodKey}, Fn: fn, Operand: uint64(operand(fn, t)), Compare: wordOf(firstWord).Word.Value}
		post := x.offerTransfer(call, label(name, t, from, level), fmt.Sprintf("a %s of %d, at level %v", name, operand(fn, t), level))
		x.offerDone(post, ofi.ErrDenied)
		for _, brought := range tuples(int(bit(fn.Fetches())), x.values) {
			if success := x.offerDone(post, ofi.OK, brought...); fn.Fetches() || level == ofi.LevelDelivery {
				success.also(func(l *log) { l.edit().shown |= setOf(t) })
			}
		}
	}
}

// runs reports whether the atomics that have not run can, one by one from this value,
// in a way that explains what they fetched and, once all have landed, what a look sees.
func (x adder) runs(s *state, ran set, value int, ahead func(u, t *sendLog) bool) bool {
	left := func(m *sendLog) bool { return !ran.has(m.number()) }
	if !s.someSend(left) {
		return s.remote.shown != ran || !s.sees(x.looks, func(v []int) bool { return v[0] != value })
	}
	return s.someSend(func(t *sendLog) bool {
		return left(t) && !s.someSend(func(u *sendLog) bool { return left(u) && ahead(u, t) }) &&
			(!fetches(t) || !t.succeeded() || int(s.transfer(t.number()).brought[0]) == value) &&
			x.runs(s, ran|setOf(t.number()), effect(t.call().OneSided.Fn, t.number(), value), ahead)
	})
}
