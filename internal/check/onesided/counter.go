package onesided

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// counter has a lower and an upper bound for each of its numbers.
type counter struct {
	value, errors tally
	// local holds the posts that it counts at their own endpoint, and remote those at their target, until they are known to have.
	local, remote []*transfer
	// barred is how many in value.most must be denied before they could count.
	barred uint64
	// messages and buffers are how many sends and receives it has had, as a receive counter.
	messages, buffers uint64
	receives          bool
	// toMatch is how many in value.most are sends that must be matched before they count, by target.
	toMatch map[*endpoint]uint64
	// changes is the number of posts and adds so far, and calm what it was when an idle left nothing to count.
	changes, calm int
	// accounted is what it was when a reading last accounted for all.
	accounted int
	listed    bool // among the counting
	// adding is how many adds and sets are under way.
	adding int
	// restless says that a count may come at any time, so that every set races.
	restless bool
	// debtors are those on whom what it has earned depends.
	debtors map[debtor]bool
	last    debtor
}

// debtor is an endpoint that owes counts while it lives, and while the link, if any, works.
type debtor struct {
	*endpoint
	link *link
}

// tally bounds one number.
type tally struct {
	// most is what it comes to if all counts that may. That of the errors leaves out the open posts.
	most uint64
	// earned is what it must reach by the next idle, due what it has reached, and owed what an idle has shown of that.
	earned, due, owed bound
	// seen is its highest reading.
	seen bound
	// sets is how many have begun. It is unknown during one, and after one that raced with a count.
	sets    int
	unknown bool
	// lagging says that a set may not show yet.
	lagging bool
}

// bound is a lower one, with the latest call that raised it.
type bound struct {
	n    uint64
	op   calls.Op
	line int
}

func (b *bound) raise(n uint64, by *calls.Action) {
	if n > b.n {
		*b = bound{n, by.Op, by.Line}
	}
}

type outcome bool

const success, failure outcome = true, false

func (c *counter) tally(how outcome) *tally {
	if how == success {
		return &c.value
	}
	return &c.errors
}

func (d *domain) counter(name string) *counter {
	if d.counters[name] == nil {
		d.counters[name] = &counter{}
	}
	return d.counters[name]
}

func (m *Monitor) counterOf(a *calls.Action) *counter {
	return m.domainOf(a).counter(a.OneSided.Counter)
}

func (t *tally) allow(n uint64) {
	var carry uint64
	t.most, carry = bits.Add64(t.most, n, 0)
	t.unknown = t.unknown || carry != 0
}

// lose gives up on a counter for good.
func (c *counter) lose() {
	if c != nil {
		c.value.unknown, c.errors.unknown, c.restless = true, true, true
	}
}

func (m *Monitor) change(c *counter) {
	c.changes++
	m.list(c)
}

func (m *Monitor) list(c *counter) {
	if !c.listed {
		c.listed, m.counting = true, append(m.counting, c)
	}
}

// mayCount allows for one count that need not come.
func (m *Monitor) mayCount(c *counter) {
	if c != nil {
		c.value.allow(1)
		c.errors.allow(1)
		m.change(c)
	}
}

func (t *transfer) localCounter() *counter {
	switch e := t.link.from; {
	case t.Op == calls.Send:
		return e.counters[ofi.CountSend]
	case t.Fetches():
		return e.counters[ofi.CountRead]
	default:
		return e.counters[ofi.CountWrite]
	}
}

func (t *transfer) remoteCounter() *counter {
	switch e := t.link.to; {
	case t.Op == calls.Send:
		return e.counters[ofi.CountRecv]
	case t.Fetches():
		return e.counters[ofi.CountRemoteRead]
	default:
		return e.counters[ofi.CountRemoteWrite]
	}
}

// regionCounter returns the counter of a region that t must move once, if it lands.
func (t *transfer) regionCounter() *counter {
	if t.region == nil || !t.writes() || len(t.OneSided.Parts) > 1 || t.astray {
		return nil
	}
	return t.region.counter
}

func (m *Monitor) countLocally(t *transfer) {
	if c := t.localCounter(); c != nil {
		c.value.allow(1)
		c.local = keep(c.local, t, func(t *transfer) bool { return t.counted })
		m.change(c)
		if t.Op == calls.Send && m.profile.StageToSucceed(&t.Action) >= contract.Matched && t.link.to.domain != nil && !t.undefined() {
			if c.toMatch == nil {
				c.toMatch = map[*endpoint]uint64{}
			}
			c.toMatch[t.link.to]++
		}
	}
}

// unmatched returns how many sends cannot have counted, for want of a receive. It gives up once any post may have failed.
func (m *Monitor) unmatched(c *counter) (n uint64) {
	if m.eventful || !m.spend(len(c.toMatch)) {
		return 0
	}
	for to, sends := range c.toMatch {
		n += sends - min(sends, to.takers)
	}
	return n
}

func (m *Monitor) countRemotely(t *transfer) {
	c := t.remoteCounter()
	if t.barred && t.successLands() && !t.counted && t.localCounter() != nil {
		t.localCounter().barred++
	}
	if c == nil {
		return
	}
	if t.Op == calls.Send {
		c.messages, c.receives = c.messages+1, true
	} else if t.barred {
		c.barred++
	}
	m.expectCount(c, t)
}

func (m *Monitor) expectCount(c *counter, t *transfer) {
	c.value.allow(1)
	c.remote = keep(c.remote, t, (*transfer).hasToldAll)
	m.change(c)
}

// hasToldAll reports whether a count of t at its target could show nothing new.
func (t *transfer) hasToldAll() bool {
	if t.Op == calls.Send {
		return t.heard
	}
	return t.abandoned || t.landed && (t.flush == nil || t.link.covered[flushed] >= t.flush.Start) && (!t.flushes() || t.link.covered[flushed] >= t.Start)
}

func (m *Monitor) countInRegion(r *region, t *transfer) {
	switch {
	case r.counter == nil || t.link == nil || t.Fetches() && m.profile.PromptCounts:
	case t.regionCounter() != nil:
		m.expectCount(r.counter, t)
	default:
		m.mayCount(r.counter)
		r.counter.remote = append(r.counter.remote, newGroupOf(t))
	}
}

// newGroupOf returns a stand-in that only tells when t has settled.
func newGroupOf(t *transfer) *transfer {
	group := newGroup(t)
	group.include(t)
	return group
}

func (m *Monitor) countReceive(e *endpoint, t *transfer) {
	if c := e.counters[ofi.CountRecv]; c != nil {
		c.buffers, c.receives = c.buffers+1, true
		if m.change(c); t.Is(calls.Multi) {
			c.buffers = max(c.buffers, far)
		}
		if t.Is(calls.Multi) && !m.profile.PromptCounts {
			m.mayCount(c)
		}
	}
}

// unbar notes that t may be served after all.
func (m *Monitor) unbar(t *transfer) {
	if t.barred && t.link != nil {
		if c := t.localCounter(); c != nil && t.successLands() && !t.counted {
			c.barred--
		}
		if c := t.remoteCounter(); c != nil {
			c.barred--
		}
	}
	t.barred = false
}

// earn notes a count that must come by the next idle, or with prompt has come.
func (m *Monitor) earn(c *counter, how outcome, from debtor, prompt bool) {
	t := c.tally(how)
	if t.earned.raise(t.earned.n+1, m.now); prompt {
		t.due.raise(t.due.n+1, m.now)
	}
	if m.list(c); from != c.last {
		if c.debtors == nil {
			c.debtors = map[debtor]bool{}
		}
		c.debtors[from], c.last = true, from
	}
}

// strike takes t from the open posts of its own counter.
func (c *counter) strike(t *transfer) {
	if t.counted = true; t.barred && t.successLands() {
		c.barred--
	}
}

// earnLocally notes how t counts at its own endpoint.
func (m *Monitor) earnLocally(t *transfer, how outcome) {
	c := t.localCounter()
	if c == nil || t.counted {
		return
	}
	if c.strike(t); how == failure {
		c.value.most--
		c.errors.allow(1)
	}
	m.earn(c, how, debtor{endpoint: t.link.from}, m.profile.PromptCounts && m.now.IsEntry())
}

// earnRemotely notes that t has landed.
func (m *Monitor) earnRemotely(t *transfer) {
	for _, c := range [...]*counter{t.remoteCounter(), t.regionCounter()} {
		if c != nil && !t.barred {
			m.earn(c, success, debtor{t.link.to, t.link}, false)
		}
	}
}

func (m *Monitor) earnReceive(e *endpoint, receive *transfer, a *calls.Action) {
	if c := e.counters[ofi.CountRecv]; c != nil && (a.Delivers() || receive != nil && !receive.Is(calls.Multi)) {
		m.earn(c, a.Err == ofi.OK, debtor{endpoint: e}, m.profile.PromptCounts)
	}
}

// earnings are what a counter had earned when an idle began.
type earnings struct {
	*counter
	before reading
	earned [2]uint64
}

func (m *Monitor) earnings() (all []earnings) {
	for _, c := range m.counting {
		all = append(all, earnings{c, c.reading(), [2]uint64{c.value.earned.n, c.errors.earned.n}})
	}
	return all
}

// oweCounts deals with an idle, which has just landed what it can. Since then each counter has earned so much more.
func (m *Monitor) oweCounts(idle *calls.Action, all []earnings, before []earnings) {
	for i, e := range all {
		c := e.counter
		if !m.spend(len(c.local) + len(c.remote) + len(c.debtors)) {
			continue
		}
		m.endLocally(c, idle)
		m.endRemotely(c)
		sure := true
		for d := range c.debtors {
			sure = sure && !d.gone && (d.link == nil || !d.link.mayBeBroken() && !d.link.mayStall())
		}
		for j, t := range [...]*tally{&c.value, &c.errors} {
			t.lagging = t.lagging && t.sets != e.before.sets[j]
			if sure && t.sets == e.before.sets[j] {
				t.due.raise(e.earned[j]+t.earned.n-before[i].earned[j], idle)
				t.owed.op, t.owed.line = calls.Idle, cmp.Or(t.owed.line, idle.Line) // it owes 0 at least
				t.owed.raise(e.earned[j]+t.earned.n-before[i].earned[j], idle)
			}
		}
		if sure && len(c.local)+len(c.remote) == 0 && c.changes == e.before.changes && c.adding == 0 {
			c.calm = c.changes
		}
	}
	m.counting = slices.DeleteFunc(m.counting, func(c *counter) bool {
		c.listed = c.calm != c.changes || c.value.owed.n != c.value.earned.n || c.errors.owed.n != c.errors.earned.n
		return !c.listed
	})
}

// endLocally deals with the posts that have no entry to tell how they count.
func (m *Monitor) endLocally(c *counter, idle *calls.Action) {
	c.local = slices.DeleteFunc(c.local, func(t *transfer) bool {
		l := t.link
		switch over := t.isSettled() || t.Op == calls.Send && l.unheard() == 0 && l.to.heardBy < idle.Start; {
		case t.counted:
		case t.End >= idle.Start || !over || !t.Is(calls.Quiet) && !t.ended || l.mayStall() || l.from.withholds(t, idle):
			return false
		case t.Is(calls.Quiet) && !t.endangered() && t.Level != ofi.LevelCommit:
			m.earnLocally(t, success)
		default:
			t.uncount()
		}
		return true
	})
}

func (m *Monitor) endRemotely(c *counter) {
	c.remote = slices.DeleteFunc(c.remote, func(t *transfer) bool {
		if t.Op == calls.Send || !t.isSettled() || t.landed || t.abandoned {
			return t.heard && t.Op == calls.Send || t.landed || t.abandoned
		}
		if t.barred && t.remoteCounter() == c {
			c.barred, c.value.most = c.barred-1, c.value.most-1
		}
		if c.restless = true; !m.profile.PromptCounts {
			c.errors.allow(1)
		}
		return true
	})
}
