// Package onesided judges what a history shows of memory and counters: the bytes
// of looks and gets, fetched words, readings of counters, keys and deregisters.
// Entries and events as such are for the rest of package check.
//
// It sweeps once over the beginnings and ends of the calls, in order of time. Each
// transfer has a window, from its post to the first proof that it has landed, and
// each reading is held against those windows. Where it cannot tell, it forgets a
// constraint and never adds one. So it can miss a fault, but not invent one.
package onesided

import (
	"container/heap"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

const never = calls.Never

// Ops holds the ops without which a history gives a monitor nothing to judge.
var Ops = calls.SetOf(calls.Register, calls.Count, calls.CountWait)

// Monitor follows one history.
type Monitor struct {
	profile contract.Profile
	names   *calls.Names
	found   func(*contract.Breach)

	running    runningCalls
	spare      []*running
	sparePools []*pool
	reached    []state
	serial     int
	// now is the action whose beginning or end is being dealt with.
	now *calls.Action

	endpoints []*endpoint // by name
	domains   map[calls.Name]*domain
	addresses map[[2]calls.Name]*address
	queues    map[calls.Name]*queue
	kindless  pools
	stretches map[word]*stretch

	// These wait for an idle.
	busy     []*link
	counting []*counter
	unsure   []*transfer

	// grace is how many more transfers may be posted before the backlog is looked at.
	grace int

	// eventful says that something has happened which can make a post fail.
	eventful bool
	// tight is how many endpoints may have truncated a message.
	tight int
	// unpaired says that no entry can be tied to its post.
	unpaired bool
	// garbledIDs says that an entry may name the wrong message, and blind that any buffer may hold anything.
	garbledIDs, blind bool
	// effort is what may be spent on work that is not linear. Each call earns a little.
	effort int
	remarks
}

const (
	maxEffort = 1 << 20
	wage      = 64
)

// New returns a monitor that tells found of each breach, and then carries on.
func New(profile contract.Profile, names *calls.Names, found func(*contract.Breach)) *Monitor {
	return &Monitor{
		profile: profile, names: names, found: found, effort: maxEffort,
		domains: map[calls.Name]*domain{}, addresses: map[[2]calls.Name]*address{}, queues: map[calls.Name]*queue{},
		stretches: map[word]*stretch{},
	}
}

// running is a call that has begun and not ended, with what its beginning has left for its end.
type running struct {
	calls.Action
	serial   int
	transfer *transfer
	before   reading
	earned   []earnings
}

type runningCalls []*running

func (h runningCalls) Len() int      { return len(h) }
func (h runningCalls) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runningCalls) Push(x any)   { *h = append(*h, x.(*running)) }
func (h runningCalls) Less(i, j int) bool {
	return h[i].End < h[j].End || h[i].End == h[j].End && h[i].serial < h[j].serial
}

func (h *runningCalls) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Add takes the next action in order of Start.
func (m *Monitor) Add(a *calls.Action) {
	m.advanceTo(a.Start)
	if m.effort = min(m.effort+wage, maxEffort); a.Op == calls.Read && !a.Is(calls.Answered|calls.Unreturned) {
		return
	}
	c := reuse(&m.spare)
	m.serial++
	*c = running{Action: *a, serial: m.serial}
	m.now = &c.Action
	if m.begin(c); c.End != never {
		heap.Push(&m.running, c)
	}
}

// advanceTo ends the calls that are over before a time.
func (m *Monitor) advanceTo(to int64) {
	for len(m.running) > 0 && m.running[0].End < to {
		c := heap.Pop(&m.running).(*running)
		m.now = &c.Action
		m.end(c)
		m.spare = append(m.spare, c)
	}
}

// Finish judges what was put off, after the last action.
func (m *Monitor) Finish() {
	m.advanceTo(never)
	m.searchOpenStretches()
}

// begin deals with what a call may do from its start.
func (m *Monitor) begin(c *running) {
	switch a := &c.Action; {
	case a.Op == calls.Count || a.Op == calls.CountWait:
		c.before = m.counterOf(a).reading()
	case a.Op == calls.Peek || a.Op == calls.Discard:
		if m.endpoint(a.Endpoint).takers++; !m.profile.PromptCounts {
			m.mayCount(m.endpoint(a.Endpoint).counters[ofi.CountRecv])
		}
	case !a.Op.TakesEffect(a.Result):
		if a.Op == calls.Put {
			m.refusePut(a)
		}
	case a.Op.Class() == calls.Post:
		c.transfer = m.post(a)
	default:
		m.beginOther(c)
	}
}

func (m *Monitor) beginOther(c *running) {
	switch a := &c.Action; a.Op {
	case calls.Read:
		m.beginRead(a)
	case calls.Look:
		c.transfer = m.beginLook(a)
	case calls.Store:
		c.transfer = m.store(a)
	case calls.Register:
		c.transfer = m.register(a)
	case calls.Deregister:
		m.beginDeregister(a)
	case calls.CountAdd, calls.CountSet:
		c.before = m.beginChange(a)
	case calls.Idle:
		c.earned = m.earnings()
	case calls.Open:
		m.open(a)
	case calls.Connect:
		m.endpoint(a.Endpoint).peer, m.endpoint(a.Peer).peer = a.Peer, a.Endpoint
	case calls.Shutdown, calls.Close, calls.Crash:
		e := m.endpoint(a.Endpoint)
		e.ending, e.gone, m.eventful = true, e.gone || a.Op != calls.Shutdown, true
	case calls.Cancel:
		m.cancel(a)
	case calls.Touch:
		m.touch(a)
	case calls.Remove:
		*m.address(a.Object, a.Peer), m.eventful = address{never, never, a.End}, true
	}
}

// end deals with what a call has done, or shown, by its return.
func (m *Monitor) end(c *running) {
	a, t := &c.Action, c.transfer
	switch {
	case a.Op.Class() == calls.Post:
		m.posted(a, t)
		return
	case a.Op != calls.CountWait && a.Result != ofi.OK:
		return
	}
	switch a.Op {
	case calls.Read:
		m.entry(a)
	case calls.Look:
		m.endLook(t)
	case calls.Store:
		m.land(t, proof{})
	case calls.Register:
		m.land(t, proof{})
		m.report(m.judgeKey(a))
		m.registered(a)
	case calls.Deregister:
		m.report(m.judgeDeregister(a))
		m.deregistered(a)
	case calls.Count, calls.CountWait:
		m.readCounter(a, c.before)
	case calls.CountAdd, calls.CountSet:
		m.endChange(a, c.before)
	case calls.Idle:
		m.idle(a, c.earned)
	case calls.Peek, calls.Discard:
		if a.Op == calls.Discard || a.Is(calls.Discards) {
			m.discard(m.endpoint(a.Endpoint))
		}
	case calls.Close:
		// A cancel may have taken back what the close seems to vouch for.
		if e := m.endpoint(a.Endpoint); m.profile.DrainingClose && !e.connected && e.cancelUntil < 0 {
			e.drain.start, e.drain.end = a.Start, a.End
		}
	case calls.Insert:
		m.address(a.Object, a.Peer).insert(a)
	}
}

// spend reports whether there is so much effort left, and uses it up if so.
func (m *Monitor) spend(effort int) bool {
	if effort > m.effort {
		return false
	}
	m.effort -= effort
	return true
}

// reuse takes one of the spares, or makes a new one.
func reuse[T any](spares *[]*T) *T {
	last := len(*spares) - 1
	if last < 0 {
		return new(T)
	}
	spare := (*spares)[last]
	*spares = (*spares)[:last]
	return spare
}

// keep is append for a list that drops its spent items only when it is full, which keeps the cost linear.
func keep[T any](list []T, item T, spent func(T) bool) []T {
	if len(list) < cap(list) || len(list) < 4 {
		return append(list, item)
	}
	kept := slices.DeleteFunc(list, spent)
	if room := len(kept) + 4; cap(kept) < len(kept)+room || cap(kept) > 8*room {
		kept = append(make([]T, 0, len(kept)+room), kept...)
	}
	return append(kept, item)
}
