package contract

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// A read that names a queue is a read at the endpoints that are bound to it.

// serves reports whether a read can give e's entries of this kind.
func (e *Endpoint) serves(read *calls.Action, kind ofi.EntryKind) bool {
	return read.Object == calls.Nobody || e.bound.Queue(kind) == read.Object
}

// Readers yields the endpoints whose entries a read can give.
func (s *State) Readers(read *calls.Action) iter.Seq[*Endpoint] {
	return func(yield func(*Endpoint) bool) {
		if read.Endpoint != calls.Nobody && !read.Is(calls.AnyEndpoint) {
			yield(s.Endpoint(read.Endpoint))
			return
		}
		for e := range s.Endpoints() {
			if (e.serves(read, ofi.EntrySend) || e.serves(read, ofi.EntryRecv)) && !yield(e) {
				return
			}
		}
	}
}

// Readings yields an action once for each endpoint and kind that it can have, the one that it has first.
// There are several only for an entry that does not tell, and one even if none can be right.
func (s *State) Readings(a *calls.Action) iter.Seq[*calls.Action] {
	return func(yield func(*calls.Action) bool) {
		none := true
		if !a.Is(calls.AnyEndpoint|calls.AnyKind) || s.mayBeOwned(a) {
			if none = false; !yield(a) || !a.Is(calls.AnyEndpoint|calls.AnyKind) {
				return
			}
		}
		for e := range s.Readers(a) {
			for _, kind := range a.Kinds() {
				other := *a
				if other.Endpoint, other.Kind = e.Name, kind; other != *a && s.mayBeOwned(&other) {
					if none = false; !yield(&other) {
						return
					}
				}
			}
		}
		if none {
			yield(a)
		}
	}
}

func (s *State) mayBeOwned(entry *calls.Action) bool {
	switch e := s.Endpoint(entry.Endpoint); {
	case !e.serves(entry, entry.Kind):
		return false
	case e.life == closed:
		_, ok := s.leftover(entry)
		return ok
	default:
		return e.Live() && (s.hasOwner(entry) || calls.Transmits(entry.Kind) && entry.Err != ofi.OK && !s.QuietIsSilent)
	}
}

// mayReadQueue judges what the read of a named queue adds to one at an endpoint, and reports whether that is all.
func (j *judge) mayReadQueue() bool {
	a, e := j.a, j.e
	switch {
	case !a.IsEntry():
		j.mayPollQueue()
		return true
	case j.Unowned(a, j.Subject) && (!e.Live() || !e.serves(a, a.Kind)):
		return true
	case a.Endpoint == calls.Nobody:
		j.rejects(KnownContext, "%v gave an entry with context %d, but none of its endpoints has such a post outstanding. Every entry needs one.",
			a.Object, a.Context)
		return true
	case e.opened() && !e.serves(a, a.Kind) && (!a.Is(calls.AnyKind) || j.hasOwner(a)):
		j.breaks(SharedQueue, "%v gave a %v entry of %v, which has another queue for those. It had to come there.", a.Object, a.Kind, e)
	case a.Is(calls.AnyEndpoint) && j.FullDetails && j.sharesQueue():
		j.breaks(SharedQueue, "%v gave an entry of %v without naming it. It had to, since the queue has other endpoints.", a.Object, e)
	}
	if e.life != closed {
		return false
	}
	if _, j.handled = j.leftover(a); !j.handled {
		j.strayEntry()
	}
	return true
}

func (j *judge) sharesQueue() bool {
	for e := range j.Readers(j.a) {
		if e != j.e {
			return true
		}
	}
	return false
}

func (j *judge) mayPollQueue() {
	switch a := j.a; {
	case a.Is(calls.Unreturned):
		j.handled = true
	case !HasOwnGuard(a):
		if j.ExactRefusals || a.Result != ofi.ErrUnsupported {
			j.breaks(CallResult, "the read of %v gave %v, for which nothing in the history is a reason. It could have given ok.", a.Object, a.Result)
		}
	case a.Result == ofi.ErrTimeout || j.shut > 0:
		j.handled = j.shut > 0
		for e := range j.Readers(a) {
			if e.Live() {
				j.mayReadNothing(e)
			}
		}
	}
}

// leaveEntries notes what the named queues of an endpoint that closes may still hold.
func (s *State) leaveEntries(e *Endpoint) {
	for h := range s.Posts(e.Name) {
		switch p := s.Post(h); {
		case p.Call.Op == calls.Recv && e.bound.RxQueue != calls.Nobody && p.Multi():
			s.addTally(counter{kind: leftBuffers, of: e.Name, value: uint64(p.Call.Context)}, 1)
		case p.Call.Op == calls.Recv && e.bound.RxQueue != calls.Nobody:
			s.addTally(counter{kind: leftReceives, of: e.Name, value: uint64(p.Call.Context)}, 1)
		case e.bound.TxQueue == calls.Nobody:
		case p.AwaitsEntry():
			s.addTally(counter{kind: leftSends, of: e.Name, value: uint64(p.Call.Context)}, 1)
		case p.Is(Outstanding) && !s.QuietIsSilent:
			s.addTally(counter{kind: leftQuiet, of: e.Name}, 1)
		}
	}
	for h := range s.Inbox(e.Name) {
		if m := s.Post(h); m.AwaitsNotice() && m.Is(direct) && e.bound.RxQueue != calls.Nobody {
			s.addTally(counter{kind: leftNotices, of: e.Name}, 1)
		}
	}
	for l := range s.linksOf(e) {
		if e.bound.TxQueue != calls.Nobody && !s.QuietIsSilent {
			s.addTally(counter{kind: leftQuiet, of: e.Name}, l.quiet)
		}
	}
}

// leftover returns the tally that allows an entry of a closed endpoint. Nothing else about it is judged.
func (s *State) leftover(entry *calls.Action) (c counter, ok bool) {
	if entry.Kind == ofi.EntryNotice && !s.Endpoint(entry.Endpoint).bound.RxCQData {
		c = counter{kind: leftNotices, of: entry.Endpoint}
		return c, entry.Context == 0 && s.tally(c) > 0
	}
	for _, kind := range [...]tallyKind{leftSends, leftQuiet, leftBuffers, leftReceives} {
		c, sends := counter{kind: kind, of: entry.Endpoint, value: uint64(entry.Context)}, kind == leftSends || kind == leftQuiet
		if kind == leftQuiet {
			c.value = 0
		}
		if sends == calls.Transmits(entry.Kind) && (kind != leftQuiet || entry.Err != ofi.OK) && s.tally(c) > 0 {
			return c, true
		}
	}
	return counter{}, false
}

func (j *judge) readLeftover() {
	if c, _ := j.leftover(j.a); c.kind != leftBuffers || j.a.Releases() {
		j.addTally(c, -1)
	}
}
