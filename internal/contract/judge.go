package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Subject is what an entry or a cancel is about, or the message that is reserved or
// discarded. It is zero for other actions, for a cancel that misses, and for an entry about nothing that the state knows.
type Subject struct {
	Message, Receive Handle
	// QuietTo is the peer of a quiet send that was seen, and now reports an error.
	QuietTo calls.Name
}

// Judge returns every rule that an action would break now.
func (s *State) Judge(a *calls.Action, about Subject) RuleSet {
	j := judge{State: s, a: a, Subject: about}
	j.guard()
	return j.broken
}

// Breaches is [State.Judge] with a story for each rule.
func (s *State) Breaches(a *calls.Action, about Subject) []*Breach {
	j := judge{State: s, a: a, Subject: about, tells: true}
	j.guard()
	return j.breaches
}

// Apply judges an action, and carries it out unless it breaks a rule that is
// not excused. It returns the rules broken, and the post that it made, if any.
func (s *State) Apply(a *calls.Action, about Subject, excused RuleSet) (broken RuleSet, made Handle) {
	j := judge{State: s, a: a, Subject: about, excused: excused}
	if j.guard(); j.broken&^excused != 0 {
		return j.broken, 0
	}
	s.misuse |= j.broken & Misuses
	if j.handled && !j.void {
		j.effect()
	}
	if a.Op.Posts() {
		j.noteBatch()
		j.countRefusal()
	}
	return j.broken, j.made
}

// judge carries one action through its guard and its effect. A guard changes no state.
type judge struct {
	*State
	Subject
	a *calls.Action
	e *Endpoint // the caller

	broken   RuleSet
	excused  RuleSet
	tells    bool
	breaches []*Breach

	handled bool     // the op's own guard has run, and not only that of a refusal
	void    bool     // it has found that the action changes nothing
	debts   []Handle // the posts that an idle finds something owed to
	made    Handle
}

// breaks notes a broken rule. The first story of each is kept.
func (j *judge) breaks(rule Rule, format string, args ...any) {
	if j.tells && !j.broken.Has(rule) {
		j.breaches = append(j.breaches, j.tell(rule, format, args))
	}
	j.broken |= 1 << rule
}

// breaksStated is breaks for a case that the man pages spell out.
func (j *judge) breaksStated(rule Rule, format string, args ...any) {
	told := len(j.breaches)
	if j.breaks(rule, format, args...); len(j.breaches) > told {
		j.breaches[told].Stated = true
	}
}

// rejects is breaks for an action that the state has no place for.
func (j *judge) rejects(rule Rule, format string, args ...any) {
	j.breaks(rule, format, args...)
	j.void = true
}

func (j *judge) guard() {
	a := j.a
	switch j.e = j.Endpoint(a.Endpoint); {
	case a.Op == calls.Idle, a.Op == calls.Open, a.Op == calls.Insert, a.Op == calls.Remove:
		j.ownGuard()
	case a.Op.OnMemory():
		j.mayUseMemory()
	case a.Object != calls.Nobody && j.mayReadQueue():
	case !j.e.opened():
		j.breaks(CallResult, "%v is not open yet.", a.Endpoint)
	case a.Op.Observed():
		j.ownGuard()
	case j.e.Gone():
		j.callOnGone()
	case HasOwnGuard(a):
		j.ownGuard()
	default:
		j.refusal()
	}
}

// HasOwnGuard reports whether a call succeeded, or failed in a way that a rule other than call-result speaks of.
func HasOwnGuard(a *calls.Action) bool {
	switch a.Result {
	case ofi.OK:
		return true
	case ofi.ErrAgain:
		return a.Op == calls.Read || a.Op == calls.Events || a.Op == calls.Peek || a.Op == calls.Close
	case ofi.ErrTimeout:
		return a.Op == calls.Read || a.Op == calls.Events || a.Op == calls.Wait || a.Op == calls.Close
	case ofi.ErrPendingSends:
		return a.Op == calls.Shutdown || a.Op == calls.Close
	}
	return false
}

// A table of functions would move every judge to the heap, so these are switches.

func (j *judge) ownGuard() {
	switch j.handled = true; j.a.Op {
	case calls.Open:
		j.mayOpen()
	case calls.Connect:
		j.mayConnect()
	case calls.Send, calls.Put, calls.Get, calls.Atomic:
		j.maySend()
	case calls.Recv:
		j.mayPost()
	case calls.Read:
		j.mayRead()
	case calls.Events:
		j.mayReadEvent()
	case calls.Peek:
		j.mayPeek()
	case calls.Credits:
		j.mayAnswerCredits()
	case calls.Wait:
		j.mayEndWait()
	case calls.Cancel:
		j.mayCancel()
	case calls.Commit:
		j.mayCommit()
	case calls.Finish:
		j.needsConnection()
	case calls.Shutdown:
		j.mayShutDown()
	case calls.Close:
		j.mayClose()
	case calls.Crash:
		j.mayCrash()
	case calls.Recover:
		j.mayRecover()
	case calls.Touch:
		j.mayTouch()
	case calls.Stray:
		j.breaks(HandsOff, "at %v, bytes changed outside buffer %d or after it was handed back. "+
			"A provider writes only inside outstanding receives.", j.e, j.a.Context)
	case calls.Unfilled:
		j.mayBeUnfilled()
	case calls.Idle:
		j.mayIdle()
	case calls.Discard:
		j.mayUseReservation()
		j.void = j.void || j.Message == 0
	case calls.Insert:
		j.mayInsert()
	case calls.Remove:
		j.mayRemove()
	default:
		j.breaks(CallResult, "%v is no known operation.", j.a.Op)
	}
}

func (j *judge) effect() {
	switch a := j.a; a.Op {
	case calls.Open:
		j.open()
	case calls.Connect:
		j.editEndpoint(a.Endpoint).Peer, j.editEndpoint(a.Peer).Peer = a.Peer, a.Endpoint
	case calls.Send, calls.Put, calls.Get, calls.Atomic:
		j.send()
	case calls.Recv:
		j.recv()
	case calls.Read:
		j.read()
	case calls.Events:
		j.readEvent()
	case calls.Peek:
		j.peek()
	case calls.Credits, calls.Wait:
		j.promise()
	case calls.Cancel:
		j.cancel()
	case calls.Commit:
		j.commit()
	case calls.Finish:
		j.editEndpoint(a.Endpoint).finished = true
	case calls.Shutdown:
		j.shutDown()
	case calls.Close:
		j.depart(closed)
	case calls.Crash:
		j.depart(killed)
	case calls.Recover:
		j.recover()
	case calls.Touch:
		j.touch()
	case calls.Idle:
		j.idle()
	case calls.Discard:
		j.discard(j.Message)
	case calls.Insert:
		j.insert()
	case calls.Remove:
		j.removePeer(a.Object, a.Peer)
	case calls.Register:
		j.register()
	case calls.Deregister:
		j.deregister()
	}
}

func (j *judge) mayRead() {
	switch a := j.a; {
	case a.Is(calls.Unreturned):
	case !a.IsEntry():
		j.void = !j.drainsQueue(j.e)
		j.mayReadNothing(j.e)
	case j.Unowned(a, j.Subject):
		j.void = true
	case calls.Transmits(a.Kind):
		j.mayEndSend()
	case a.Kind == ofi.EntryNotice:
		j.mayReadNotice()
	default:
		j.mayEndReceive()
	}
}

func (j *judge) read() {
	switch a := j.a; {
	case a.Is(calls.Unreturned):
		for e := range j.Readers(a) {
			if e.Live() {
				j.editEndpoint(e.Name).leaky = true
			}
		}
	case !a.IsEntry():
		for e := range j.Readers(a) {
			j.drain(e, a)
		}
	case j.e.Gone():
		j.readLeftover()
	case calls.Transmits(a.Kind):
		j.endSend()
	case a.Kind == ofi.EntryNotice:
		j.readNotice()
	default:
		j.endReceive()
	}
}

// mayReadNothing judges an empty read, which is nearly always legal.
func (j *judge) mayReadNothing(e *Endpoint) {
	if e.leaky {
		return
	}
	receives := e.serves(j.a, ofi.EntryRecv)
	if e.shut && j.FlushOnBreak {
		var owed Handle
		if receives {
			owed = j.first(j.Receives(e.Name), func(r *Post) bool { return !r.Is(Forgiven|Undefined) && r.Status != released })
		}
		if owed == 0 && e.awaited > 0 && e.serves(j.a, ofi.EntrySend) {
			owed = j.first(j.Outbox(e.Name), func(m *Post) bool { return m.AwaitsEntry() && !m.Is(Forgiven) })
		}
		if owed != 0 {
			j.breaks(ShutdownFlush, "%v read nothing after its shutdown%v, which must have queued the entry of %v.",
				e, e.endedAt, j.Post(owed))
		}
	}
	if j.a.Result != ofi.ErrTimeout || !receives || j.mayBeBroken(e) {
		return
	}
	for h := range j.Inbox(e.Name) {
		if m := j.Post(h); m.Stage == Placed && !m.Is(Forgiven) && j.EarlierEntry(h) == 0 {
			j.breaks(Wake, "%v's blocking read timed out, though the entry of %v was queued. It had to return it.", e, m)
		}
	}
}
