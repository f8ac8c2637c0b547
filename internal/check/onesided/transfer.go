package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// transfer is anything that has a window: a post, a look, a store, a register, or a group of those.
type transfer struct {
	// What a reader asks of every write comes first, next to the times of the action.
	facts
	// members is how many of a group's have yet to settle.
	members int32
	link    *link // nil but for a send, put, get or atomic that was accepted
	// settled is a time by which it had stopped touching memory, or never.
	settled int64
	calls.Action
	// proof says what showed that it had landed.
	proof proof
	// fence and flush are the latest fence, and the latest at delivery, that were posted before it.
	fence, flush *transfer
	// region is the one that serves its first range, if any does.
	region *region
	// stretch is that of an atomic, until it has left it.
	stretch *stretch
	*rare
	// old is what an atomic has fetched.
	old ofi.Optional[uint64]
}

type facts struct {
	landed bool
	// shaky says that it has a cause of its own to fail.
	shaky bool
	// astray says that not even a landing would tell where its bytes went.
	astray bool
	// barred says that it must be denied, as far as the registers so far go.
	barred bool
	// harmful says that it is among the denials of its link.
	harmful bool
	// spoilt says that its own buffer holds anyone's guess.
	spoilt bool
	// wild says that no look pins down what it wrote.
	wild bool
	// ended says that it will have no more entries, and mayHaveEnded that one which was read may have been its last.
	ended, mayHaveEnded bool
	// counted says that its own counter has earned it, and heard that its target has had its signal.
	counted, heard bool
	// tallied says that a reading has shown it among the successes of its own counter.
	tallied bool
	// abandoned says that the rest of its link stands for it.
	abandoned bool
}

// rare holds what few transfers have.
type rare struct {
	// groups are those that wait for it to settle.
	groups []*transfer
	// regions serve its ranges after the first.
	regions []*region
	// sink writes its own buffer, where that lies in a region.
	sink *transfer
	// mask has the bytes of old that a reader has seen.
	mask  uint64
	floor floor
}

func (t *transfer) edit() *rare {
	if t.rare == nil {
		t.rare = &rare{}
	}
	return t.rare
}

func newTransfer(a *calls.Action) *transfer { return &transfer{Action: *a, settled: never} }

// newGroup returns a transfer that stands for others, and settles with the last of them.
func newGroup(first *transfer) *transfer {
	return &transfer{Action: calls.Action{Op: first.Op, Line: first.Line, Start: first.Start}, settled: never, facts: facts{shaky: true}}
}

func (t *transfer) include(member *transfer) {
	t.members++
	member.edit().groups = append(member.edit().groups, t)
}

func (t *transfer) isSettled() bool { return t.settled != never }

func (t *transfer) writes() bool { return t.Op == calls.Put || t.Op == calls.Atomic && !t.Fetches() }

// endangered reports whether anything so far gives t a cause to fail.
func (t *transfer) endangered() bool {
	return t.shaky || t.link != nil && (t.link.endangers(t.Start) || t.Op == calls.Send && t.link.to.tight)
}

// doubtful reports whether t may never act where it was aimed.
func (t *transfer) doubtful() bool { return t.astray || !t.landed && t.endangered() }

// undefined reports whether t may end in any way, its address having been missing.
func (t *transfer) undefined() bool { return t.Start <= t.link.out.absentUntil }

// successLands reports whether t must land before it succeeds.
func (t *transfer) successLands() bool {
	return t.link.profile.StageToSucceed(&t.Action) >= contract.Landed
}

// flushes reports whether t is a fence at delivery.
func (t *transfer) flushes() bool {
	return t.Is(calls.Fence) && (t.link.profile.AlwaysInOrder || t.Level == ofi.LevelDelivery || t.Level >= ofi.LevelPersistent)
}

// lendsQuietly reports whether t is a put whose source may be read until it lands, with no entry to say when.
func (t *transfer) lendsQuietly() bool {
	return t.Op == calls.Put && t.link != nil && t.Is(calls.Quiet) && !t.Is(calls.Inject)
}

// garbled reports whether the application may have meddled with the buffer of t.
func (t *transfer) garbled() bool {
	if t.spoilt || t.isSettled() || t.link == nil || t.link.from.touched == nil || !t.lendsQuietly() {
		return t.spoilt
	}
	end, touched := t.link.from.touched[t.Context]
	return touched && end >= t.Start
}

// post begins a post that was accepted, or may have been.
func (m *Monitor) post(a *calls.Action) *transfer {
	t, e := newTransfer(a), m.endpoint(a.Endpoint)
	t.shaky = a.Is(calls.Unreturned) || a.Start <= e.cancelUntil
	t.spoilt = a.Start <= e.touchUntil && !a.Is(calls.Inject)
	if a.Op == calls.Recv {
		m.receive(e, t)
	} else {
		t.link = m.link(a)
		t.fence, t.flush = t.link.fence, t.link.flush
		if t.lendsQuietly() {
			e.lent++
		}
		m.countLocally(t)
		if t.link.to.domain != nil {
			m.aim(t)
		} else {
			t.shaky, t.link.to.early = true, append(t.link.to.early, t)
		}
	}
	m.await(e, t)
	m.borrow(e, t)
	return t
}

// aim tells the target of a transfer.
func (m *Monitor) aim(t *transfer) {
	if t.Op == calls.Send {
		m.expectMessage(t)
	} else {
		m.reach(t)
		m.expectNotice(t)
		t.link.retry(t)
	}
	m.countRemotely(t)
}

// posted ends a post. It has no transfer if it was refused.
func (m *Monitor) posted(a *calls.Action, t *transfer) {
	if e := m.endpoint(a.Endpoint); a.Op != calls.Recv && (t == nil || !a.Is(calls.More)) && a.Start >= e.flush.start {
		e.flush.start, e.flush.end = a.Start, a.End
	}
	if t == nil || t.link == nil {
		return
	}
	l := t.link
	if t.Op != calls.Send {
		l.flying = keep(l.flying, t, (*transfer).isSettled)
		l.enlist()
		m.boundBacklog(t)
	}
	if t.Is(calls.Fence) && (l.fence == nil || l.fence.Start < t.Start) {
		l.fence = t
	}
	if t.flushes() && (l.flush == nil || l.flush.Start < t.Start) {
		l.flush = t
	}
	// Otherwise each fence would keep all before it in memory.
	if t.Is(calls.Fence) {
		t.fence = nil
	}
	if t.flush != nil && t.Is(calls.Fence) {
		t.flush.flush = nil
	}
}

func (l *link) enlist() {
	if !l.listed {
		l.listed, l.busy = true, append(l.busy, l)
	}
}

// refusePut lets a refused put leave bytes behind, until its retry lands.
func (m *Monitor) refusePut(a *calls.Action) {
	l := m.link(a)
	if m.profile.WholeWords || l.to.domain == nil {
		return
	}
	k := calls.Part{Remote: a.OneSided.Remote, Len: a.Len}
	if last := l.refused[k]; last != nil && repeats(a, &last.Action) && last.End < a.Start {
		last.End = a.End
		return
	} else if last != nil {
		l.refusedBefore = append(l.refusedBefore, last)
	}
	if l.refused == nil {
		l.refused = map[calls.Part]*transfer{}
	}
	t := newTransfer(a)
	t.shaky, l.refused[k] = true, t
	m.reachIn(l.to.domain, t)
	l.enlist()
}

// retry has a refused put settle with t, if t repeats it.
func (l *link) retry(t *transfer) {
	k := calls.Part{Remote: t.OneSided.Remote, Len: t.Len}
	if refused := l.refused[k]; refused != nil && refused.End < t.Start && repeats(&t.Action, &refused.Action) {
		refused.include(t)
		delete(l.refused, k)
	}
}

// repeats reports whether two calls for one range write the same bytes.
func repeats(a, b *calls.Action) bool {
	x, y := &a.OneSided.Content, &b.OneSided.Content
	sameSample := func(p, q calls.Sample) bool { return p.Offset == q.Offset && slices.Equal(p.Bytes, q.Bytes) }
	return a.Op == b.Op && slices.Equal(a.OneSided.Parts, b.OneSided.Parts) &&
		x.Word == y.Word && x.Hash == y.Hash && slices.Equal(x.Bytes, y.Bytes) && slices.EqualFunc(x.Samples, y.Samples, sameSample)
}

// mayDeny notes that t may be denied.
func (m *Monitor) mayDeny(t *transfer) {
	if t.shaky, m.eventful = true, true; t.link != nil && !t.harmful && !t.isSettled() && !m.profile.ExactAccess {
		t.harmful = true
		t.link.denials++
	}
}

// disarm ends the harm that t may do to others.
func (m *Monitor) disarm(t *transfer) {
	if l := t.link; t.harmful && (t.landed || !l.from.connected) {
		if t.harmful, l.denials = false, l.denials-1; !t.landed {
			l.harmedUntil = m.now.End
		}
	}
}

// ordering returns the rule by which b acts on each shared byte after a, if one does.
func ordering(a, b *transfer) (rule contract.Rule, ok bool) {
	switch {
	case a.link != b.link || a.link == nil || a.End >= b.Start || a.doubtful():
		return 0, false
	case a.link.orders(a, b):
		return contract.DataOrder, true
	}
	return contract.Fence, b.Is(calls.Fence) || b.fence != nil && a.End < b.fence.Start && !b.fence.Is(calls.Unreturned)
}

// precedes reports whether t has acted on each shared byte before another does.
func (t *transfer) precedes(later *transfer) bool {
	return t.settled < later.Start || ordered(t, later)
}

func ordered(a, b *transfer) bool {
	_, ok := ordering(a, b)
	return ok
}

// orders reports whether the ordering bits keep b behind a.
func (l *link) orders(a, b *transfer) bool {
	if l.order == 0 || l.profile.AlwaysInOrder {
		return l.order != 0
	}
	var plain, rma, atomic ofi.Order
	var limit int
	switch first, second := a.Fetches(), b.Fetches(); {
	case !first && second:
		plain, rma, atomic, limit = ofi.OrderRAW, ofi.OrderRMARAW, ofi.OrderAtomicRAW, l.limits.RAW
	case !first:
		plain, rma, atomic, limit = ofi.OrderWAW, ofi.OrderRMAWAW, ofi.OrderAtomicWAW, l.limits.WAW
	case !second:
		plain, rma, atomic, limit = ofi.OrderWAR, ofi.OrderRMAWAR, ofi.OrderAtomicWAR, l.limits.WAR
	}
	if a.Op == calls.Atomic && b.Op == calls.Atomic {
		plain |= atomic
	} else if a.Op != calls.Atomic && b.Op != calls.Atomic {
		plain |= rma
	}
	return l.order&plain != 0 && max(a.Len, b.Len) < limit
}
