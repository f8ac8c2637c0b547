package onesided

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// reading is what was known of a counter when a call on it began. Its arrays hold the value, and then the errors.
type reading struct {
	least   [2]bound
	owed    bound
	sets    [2]int
	unknown [2]bool
	changes int
	// still says that no count could come.
	still bool
	// same says that a set gives a number the value that it already shows.
	same [2]bool
}

func (t *tally) least() bound {
	if t.seen.n > t.due.n {
		return t.seen
	}
	return t.due
}

// exact reports whether all that may count is known to have.
func (t *tally) exact() bool { return !t.unknown && t.least().n == t.most && t.earned.n == t.most }

func (c *counter) tallies() [2]*tally { return [2]*tally{&c.value, &c.errors} }

func (c *counter) reading() reading {
	r := reading{owed: c.value.owed, changes: c.changes}
	for i, t := range c.tallies() {
		r.least[i], r.sets[i], r.unknown[i] = t.least(), t.sets, t.unknown || t.lagging
	}
	return r
}

// known reports whether one of the numbers has been known since a call began.
func (c *counter) known(i int, before *reading) bool {
	t := c.tallies()[i]
	return !before.unknown[i] && !t.unknown && t.sets == before.sets[i]
}

// mostValue returns the most that the value can be.
func (m *Monitor) mostValue(c *counter) uint64 {
	return c.value.most - c.barred - (c.messages - min(c.messages, c.buffers)) - m.unmatched(c)
}

// mayHaveErrors reports whether so many errors can have counted.
func (m *Monitor) mayHaveErrors(c *counter, n uint64) bool {
	most := c.errors.most
	if n <= most || c.receives && (m.eventful || m.tight > 0) || !m.spend(len(c.local)+len(c.remote)) {
		return true
	}
	for _, t := range c.local {
		if !t.counted && t.endangered() {
			most++
		}
	}
	for _, t := range c.remote {
		if !m.profile.PromptCounts && t.Op != calls.Send && t.doubtful() {
			most++
		}
	}
	return n <= most
}

func (m *Monitor) readCounter(a *calls.Action, before reading) {
	c, x := m.counterOf(a), a.OneSided
	if b := m.judgeCounter(a, &before); b != nil {
		m.found(b)
		c.value.unknown, c.errors.unknown = true, true
		return
	}
	value, errors := x.Value, x.Errors
	switch {
	case a.Op == calls.CountWait && a.Result == ofi.ErrIO:
		value, errors = ofi.Optional[uint64]{}, ofi.Some[uint64](1)
	case a.Result != ofi.OK:
		return
	}
	if errors.Present && c.known(1, &before) {
		c.errors.seen.raise(errors.Value, a)
	}
	if !value.Present || !c.known(0, &before) {
		return
	}
	c.value.seen.raise(value.Value, a)
	switch {
	case value.Value == c.value.most-c.barred && c.accounted == c.changes:
	case value.Value == c.value.most-c.barred:
		c.accounted = c.changes
		for _, t := range c.local {
			t.tallied = t.tallied || !t.counted && t.mayCountAsSuccess()
		}
		m.accountForAll(c, (*transfer).mayCountAsSuccess, func(t *transfer) bool { return !t.barred })
		c.value.due.raise(c.value.earned.n, a)
	case errors.Value > 0 && c.known(1, &before) && !c.receives && value.Value+errors.Value == c.value.most+c.errors.most && m.spend(len(c.local)+len(c.remote)):
		safe := func(t *transfer) bool { return !t.endangered() }
		m.accountForAll(c, safe, safe)
	}
}

func (t *transfer) mayCountAsSuccess() bool { return !t.barred || !t.successLands() }

// judgeEnd judges the final entry of a post against its count, and changes nothing.
func (m *Monitor) judgeEnd(t *transfer, entry *calls.Action) *contract.Breach {
	if entry.Err == ofi.OK || !t.tallied || t.undefined() {
		return nil
	}
	return m.tell(contract.Count, entry, "the entry of %v says %v, but a reading of its counter had it among the successes. The two had to agree.", &t.Action, entry.Err)
}

// accountForAll deals with a reading which shows that the open posts have all counted, those that are picked as successes.
func (m *Monitor) accountForAll(c *counter, local, remote func(*transfer) bool) {
	c.local = slices.DeleteFunc(c.local, func(t *transfer) bool {
		if !t.counted && local(t) {
			m.succeed(t, contract.CountLevel)
			m.earnLocally(t, success)
		}
		return t.counted
	})
	c.remote = slices.DeleteFunc(c.remote, func(t *transfer) bool {
		if t.link == nil || !remote(t) {
			return false
		}
		if t.Op != calls.Send {
			m.land(t, m.because(contract.CountLevel))
		}
		m.signal(t, true)
		return true
	})
}

// judgeCounter judges a count or a wait, and changes nothing.
func (m *Monitor) judgeCounter(a *calls.Action, before *reading) *contract.Breach {
	c, x := m.counterOf(a), a.OneSided
	name, value, errors := calls.Quote(x.Counter), x.Value, x.Errors
	value.Present, errors.Present = value.Present && c.known(0, before), errors.Present && c.known(1, before)
	if a.Op == calls.CountWait {
		return m.judgeWait(a, c, before)
	}
	for i, number := range [...]ofi.Optional[uint64]{value, errors} {
		if least := before.least[i]; number.Present && number.Value < least.n {
			why := map[calls.Op]string{calls.Idle: "was owed", calls.Count: "had shown", calls.CountWait: "had shown"}[least.op]
			b := m.tell(contract.Count, a, "counter %s gave %d as its %s, but %s %d by %v. It had to give at least that.",
				name, number.Value, [...]string{"value", "errors"}[i], cmp.Or(why, "had reached"), least.n, mention(least.op, least.line))
			b.Implied = i == 1 && least.op == calls.Idle // fi_cntr(3) says once that a failure will count, and once that it may
			return b
		}
	}
	switch {
	case value.Present && value.Value > 0 && c.changes == 0:
		return m.tell(contract.Count, a, "counter %s gave the value %d, but nothing has been posted or added to a counter of that name in its domain. "+
			"It had to give 0, unless the name or the endpoint is wrong here.", name, value.Value)
	case value.Present && value.Value > c.value.most:
		return m.tell(contract.Count, a, "counter %s gave the value %d, but the posts and adds that can have succeeded come to %d. Each had to count once.",
			name, value.Value, c.value.most)
	case value.Present && value.Value > m.mostValue(c):
		return m.earlyCount(a, c)
	case errors.Present && !m.mayHaveErrors(c, errors.Value):
		return m.tell(contract.Count, a, "counter %s gave %d as its errors, but fewer posts have a cause to fail. Only those could count there.", name, errors.Value)
	case value.Present && errors.Present && !c.receives && errors.Value > c.errors.most && errors.Value-c.errors.most > c.value.most-value.Value:
		return m.tell(contract.Count, a, "counter %s gave the value %d and %d as its errors, which is more than all its posts and adds. Each had to count once.",
			name, value.Value, errors.Value)
	}
	return nil
}

// earlyCount tells of a value that includes a transfer which cannot have come far enough.
func (m *Monitor) earlyCount(a *calls.Action, c *counter) *contract.Breach {
	const begin = "counter %s gave the value %d, but only %d can have counted: "
	args := []any{calls.Quote(a.OneSided.Counter), a.OneSided.Value.Value, m.mostValue(c)}
	if i := slices.IndexFunc(c.remote, func(t *transfer) bool { return t.barred }); i >= 0 {
		return m.tell(contract.RegionGuard, a, begin+"no open region allowed %v. It had to give no signal.", append(args, &c.remote[i].Action)...)
	}
	if i := slices.IndexFunc(c.local, func(t *transfer) bool { return t.barred && t.successLands() && !t.counted }); i >= 0 {
		return m.tell(contract.CountLevel, a, begin+"no open region allowed %v, so it cannot have landed.", append(args, &c.local[i].Action)...)
	}
	return m.tell(contract.CountLevel, a, begin+"the other messages have no receive.", args...)
}

func (m *Monitor) judgeWait(a *calls.Action, c *counter, before *reading) *contract.Breach {
	name, threshold := calls.Quote(a.OneSided.Counter), a.OneSided.Value.Value
	switch value, errors := c.known(0, before), c.known(1, before); {
	case a.Result == ofi.OK && value && threshold > m.mostValue(c):
		return m.tell(contract.CountWait, a, "a wait for %d on counter %s gave ok, but it can have reached only %d. It had to go on waiting.",
			threshold, name, m.mostValue(c))
	case a.Result == ofi.ErrIO && errors && !m.mayHaveErrors(c, 1):
		return m.tell(contract.CountWait, a, "a wait on counter %s gave io, but none of its posts has a cause to fail. It had to give ok or timeout.", name)
	case a.Result != ofi.ErrTimeout:
	case value && threshold <= before.owed.n && before.owed.op == calls.Idle:
		return m.tell(contract.CountWait, a, "a wait for %d on counter %s timed out, though it was owed %d by %v. It had to give ok.",
			threshold, name, before.owed.n, mention(before.owed.op, before.owed.line))
	case errors && m.profile.PromptCounts && before.least[1].n > 0:
		return m.tell(contract.CountWait, a, "a wait on counter %s timed out, though it had an error by %v. It had to give io.",
			name, mention(before.least[1].op, before.least[1].line))
	}
	return nil
}

// beginChange begins an add or a set.
func (m *Monitor) beginChange(a *calls.Action) reading {
	c := m.counterOf(a)
	exact := c.value.exact() && c.errors.exact()
	still := (exact || c.calm == c.changes) && c.adding == 0 && !c.restless && (!c.receives || !m.eventful && m.tight == 0)
	var same [2]bool
	for i, number := range [...]ofi.Optional[uint64]{a.OneSided.Value, a.OneSided.Errors} {
		if t := c.tallies()[i]; a.Op == calls.CountAdd {
			t.allow(number.Value)
		} else if number.Present {
			same[i] = t.exact() && !t.lagging && t.most == number.Value
			t.sets, t.unknown = t.sets+1, true
		}
	}
	m.change(c)
	c.adding++
	before := c.reading()
	before.still, before.same = still, same
	return before
}

func (m *Monitor) endChange(a *calls.Action, before reading) {
	c := m.counterOf(a)
	c.adding--
	still := before.still && c.changes == before.changes
	if still && a.Op == calls.CountSet {
		// What is left in the lists has counted, and must not be earned again.
		for _, t := range c.local {
			t.counted = true
		}
		c.local, c.remote, c.toMatch, c.calm = nil, nil, nil, c.changes
	}
	for i, number := range [...]ofi.Optional[uint64]{a.OneSided.Value, a.OneSided.Errors} {
		switch t, n := c.tallies()[i], number.Value; {
		case a.Op == calls.CountAdd:
			if t.earned.raise(t.earned.n+n, a); m.profile.PromptCounts {
				t.due.raise(t.due.n+n, a)
			}
		case number.Present && still:
			at := bound{n, a.Op, a.Line}
			*t = tally{most: n, earned: at, due: at, sets: t.sets + 1, lagging: !m.profile.PromptCounts && !before.same[i]}
		}
	}
	m.list(c)
}
