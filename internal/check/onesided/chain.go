package onesided

import (
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// chain judges a stretch of sums that all have one sign, however many are in flight. The word then moves
// one way, so each fetch takes a step of its own along that way, beyond all that were over when it began.
type chain struct {
	broken bool // it has had another kind of atomic
	// origin is the word's first value, or if that is not known, any that was fetched. Distances count from there.
	origin ofi.Optional[uint64]
	known  bool
	sign   int64
	// joined is the sum of the steps of all that have joined, and done that of those known to have been taken.
	joined, done int64
	// top is the fetch that has come furthest, and blind says that a step was taken unseen.
	top   *transfer
	blind bool
	// fetches holds those in flight, oldest first.
	fetches []*transfer
	// steps holds the fetches whose steps a later one may still collide with, by where they end.
	steps sorted[*transfer]
}

// floor is how far a chain had come when a fetch began.
type floor struct {
	done int64
	top  *transfer
}

// far bounds the distances, so that none wraps.
const far = 1 << 61

func (c *chain) begin(values []uint64) {
	if c.known = len(values) == 1; c.known {
		c.origin = ofi.Some(values[0])
	}
}

func (c *chain) step(t *transfer) int64 { return c.sign * int64(t.OneSided.Operand) }

func (c *chain) distance(t *transfer) int64 { return c.sign * int64(t.old.Value-c.origin.Value) }

func (c *chain) beyond(t *transfer) int64 { return c.distance(t) + c.step(t) }

func (c *chain) valueAt(distance int64) uint64 { return c.origin.Value + uint64(c.sign*distance) }

func (c *chain) join(t *transfer) {
	operand := int64(t.OneSided.Operand)
	if c.sign == 0 {
		c.sign = operand>>63 | 1
	}
	if step := c.step(t); c.broken || t.OneSided.Fn == ofi.CompareSwap || step < 0 || step >= far-c.joined {
		*c = chain{broken: true}
		return
	}
	if c.joined += c.step(t); t.Fetches() {
		t.edit().floor = floor{c.done, c.top}
		c.fetches = keep(c.fetches, t, func(t *transfer) bool { return t.stretch == nil })
	}
}

// refutes tells why t cannot have fetched its value, if it cannot.
func (c *chain) refutes(t *transfer, why *story) (rule contract.Rule, broken bool) {
	if c.broken || !c.origin.Present {
		return 0, false
	}
	at, before := c.distance(t), t.floor
	other, _ := c.steps.above(uint64(at + far))
	switch reach := c.joined - c.step(t); {
	case at > reach || at < -c.joined || c.known && at < 0: // t's own step may lie between it and an origin that was fetched
		why.add(". The word has held %d, and the sums of others since cannot have taken it there.", c.origin.Value)
	case before.top != nil && at < c.beyond(before.top):
		why.add(". But %v was over before it began, and had left %d there. The word could not go back.", &before.top.Action, c.valueAt(c.beyond(before.top)))
	case c.known && at < before.done:
		why.add(". But the sums that had landed before it began had taken the word from %d to %d. Each had to act once.", c.origin.Value, c.valueAt(before.done))
	case other != nil && c.distance(other) < c.beyond(t):
		why.add(", and %v fetched %d. Their sums overlap, so one had to see the other.", &other.Action, other.old.Value)
	case c.top != nil && ordered(c.top, t) && at < c.beyond(c.top):
		rule, _ = ordering(c.top, t)
		why.add(". But it was posted after %v", &c.top.Action)
		why.order(rule, t)
		why.add(", and that left %d there.", c.valueAt(c.beyond(c.top)))
		return rule, true
	default:
		return 0, false
	}
	return contract.Atomicity, true
}

func (c *chain) fetched(t *transfer) {
	if c.broken {
		return
	}
	if !c.origin.Present {
		c.origin = t.old
	}
	if c.top == nil || c.beyond(t) > c.beyond(c.top) {
		c.top = t
	}
	if t.floor.top = nil; c.step(t) > 0 {
		c.steps.insert(uint64(c.beyond(t)+far), t)
	}
}

func (c *chain) leave(t *transfer) {
	if c.broken {
		return
	}
	if c.blind = c.blind || !t.old.Present; !t.doubtful() {
		c.done += c.step(t)
	}
	for len(c.fetches) > 0 && c.fetches[0].stretch == nil {
		c.fetches[0], c.fetches = nil, c.fetches[1:]
	}
	passed := c.top
	if len(c.fetches) > 0 {
		passed = c.fetches[0].floor.top
	}
	for oldest, ok := c.steps.above(0); ok && passed != nil && c.beyond(oldest) <= c.beyond(passed); oldest, ok = c.steps.above(0) {
		c.steps.remove(uint64(c.beyond(oldest) + far))
	}
}

// final returns what the word holds once all have left.
func (c *chain) final() (value uint64, known bool) {
	switch {
	case c.broken || c.done != c.joined:
		return 0, false
	case c.known:
		return c.valueAt(c.done), true
	case c.top != nil && !c.blind:
		return c.valueAt(c.beyond(c.top)), true
	}
	return 0, false
}
