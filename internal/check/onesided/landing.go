package onesided

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// proof is what showed that a transfer had landed. It is zero for a store or a register.
type proof struct {
	rule contract.Rule
	// op and line are those of the call that showed it.
	op   calls.Op
	line int
	// via is the later post, or fence, that had to wait for it.
	via *calls.Action
}

// because makes a proof of the present call.
func (m *Monitor) because(rule contract.Rule) proof {
	return proof{rule: rule, op: m.now.Op, line: m.now.Line}
}

// land notes that t has landed by the end of the present call.
func (m *Monitor) land(t *transfer, why proof) {
	if t.isSettled() {
		return
	}
	if t.landed, t.proof = true, why; t.link != nil && t.Op != calls.Send {
		m.earnRemotely(t)
	}
	m.settle(t)
}

// settle notes that t has stopped touching memory by the end of the present call.
func (m *Monitor) settle(t *transfer) {
	if t.isSettled() {
		return
	}
	if t.spoilt = t.garbled(); t.lendsQuietly() {
		if e := t.link.from; e.lent == 1 {
			e.lent, e.touched = 0, nil
		} else {
			e.lent--
		}
	}
	t.settled = m.now.End
	m.disarm(t)
	m.release(t)
	if t.rare == nil {
		return
	}
	if t.Is(calls.Quiet) && t.sink != nil {
		m.settle(t.sink)
	}
	for _, group := range t.groups {
		if group.members--; group.members == 0 {
			m.settle(group)
		}
	}
	t.groups = nil
}

// succeed draws what follows from the success of t, which an entry or a counter has shown.
func (m *Monitor) succeed(t *transfer, rule contract.Rule) {
	if t.undefined() {
		return
	}
	if t.flushes() {
		m.cover(flushed, t)
	}
	if t.successLands() {
		m.land(t, m.because(rule))
	}
}

// signalKind is a reason for which a signal vouches for earlier transfers.
type signalKind int

const (
	flushed signalKind = iota
	sendAfterWrite
	writeAfterWrite
	signalKinds
)

// signal draws what follows once the target has heard of t. If it is not exact, that may have been of a later one like it.
func (m *Monitor) signal(t *transfer, exact bool) {
	switch l := t.link; {
	case t.undefined():
		return
	case t.Op == calls.Send && l.order&ofi.OrderSAW != 0:
		m.cover(sendAfterWrite, t)
	case t.Notifies() && m.now.Op == calls.Read && l.orders(t, t):
		m.cover(writeAfterWrite, t)
	}
	if exact && t.flushes() {
		m.cover(flushed, t)
	} else if t.flush != nil {
		m.cover(flushed, t.flush)
	}
}

// cover lands the transfers that were posted before a mark, and that a signal of this kind waits for.
func (m *Monitor) cover(kind signalKind, mark *transfer) {
	l, why := mark.link, m.because(contract.SignalOrder)
	if kind == flushed {
		why.rule = contract.Fence
	}
	from, _ := slices.BinarySearchFunc(l.flying, l.covered[kind], func(t *transfer, end int64) int { return cmp.Compare(t.End, end) })
	for _, t := range l.flying[from:] {
		if t.End >= mark.Start {
			break
		}
		if !t.isSettled() && (kind == flushed || t.writes() && (kind == sendAfterWrite || l.orders(t, mark))) && !t.endangered() {
			if why.via == nil {
				why.via = new(mark.Action) // a copy, or each would keep the next in memory
			}
			m.land(t, why)
		}
	}
	l.covered[kind] = max(l.covered[kind], mark.Start)
}

// landDrained lands, at an idle, the writes that had arrived when their initiator closed.
func (m *Monitor) landDrained(l *link, idle *calls.Action) {
	drain := l.from.drain
	if drain.end >= idle.Start || l.to.ending || l.mayStall() {
		return
	}
	for _, t := range l.flying {
		if t.writes() && t.End < drain.start && !t.shaky && !t.undefined() {
			m.land(t, m.because(contract.Lands))
		}
	}
}

// idle lands what has no cause to fail, and settles what has.
func (m *Monitor) idle(a *calls.Action, earned []earnings) {
	// A denial stops harming as it settles, so all the links are judged first.
	var lost []*transfer
	before := slices.Clone(earned)
	for i, e := range before {
		before[i].earned = [2]uint64{e.value.earned.n, e.errors.earned.n}
	}
	m.busy = slices.DeleteFunc(m.busy, func(l *link) bool {
		if l.mayBeBroken() || l.mayStall() {
			m.landDrained(l, a)
			l.listed = !l.from.ending && !l.to.ending
			return !l.listed
		}
		l.flying = slices.DeleteFunc(l.flying, func(t *transfer) bool {
			switch {
			case t.isSettled() || t.undefined():
			case t.End >= a.Start || l.from.withholds(t, a):
				return false
			case t.endangered():
				lost = append(lost, t)
			default:
				m.land(t, m.because(contract.Lands))
			}
			return true
		})
		over := func(t *transfer) bool {
			if t.End < a.Start {
				lost = append(lost, t)
			}
			return t.End < a.Start
		}
		maps.DeleteFunc(l.refused, func(_ calls.Part, t *transfer) bool { return over(t) })
		l.refusedBefore = slices.DeleteFunc(l.refusedBefore, over)
		if l.rest != nil && over(l.rest) {
			l.rest, l.restIn = nil, nil
		}
		l.listed = len(l.flying)+len(l.refused)+len(l.refusedBefore) > 0 || l.rest != nil
		return !l.listed
	})
	slices.SortFunc(lost, func(a, b *transfer) int { return cmp.Compare(a.Start, b.Start) })
	for _, t := range lost {
		t.shaky = true
		m.settle(t)
	}
	m.dropUnsure(a)
	m.oweCounts(a, earned, before)
}
