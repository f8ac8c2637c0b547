package onesided

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Judge returns every rule that an action would break now.
func (s *State) Judge(a *calls.Action, about contract.Subject) contract.RuleSet {
	j := judge{State: s, a: a, Subject: about}
	j.guard()
	return j.broken | s.Core.Judge(a, about)
}

// Breaches is [State.Judge] with a story for each rule.
func (s *State) Breaches(a *calls.Action, about contract.Subject) []*contract.Breach {
	j := judge{State: s, a: a, Subject: about, tells: true}
	j.guard()
	return append(s.Core.Breaches(a, about), j.breaches...)
}

// Apply judges an action, and carries it out unless it breaks a rule that is
// not excused. It returns the rules broken, and the core's post that it made, if any.
func (s *State) Apply(a *calls.Action, about contract.Subject, excused contract.RuleSet) (broken contract.RuleSet, made Handle) {
	j := judge{State: s, a: a, Subject: about}
	if j.guard(); j.broken&^excused != 0 {
		return j.broken | s.Core.Judge(a, about), 0
	}
	if broken, made = s.Core.Apply(a, about, excused); broken&^excused == 0 && !j.void {
		s.misuse |= j.broken & contract.Misuses
		j.effect(made)
	}
	return j.broken | broken, made
}

// judge carries one action through its guard and its effect, between which the core takes it. A guard changes no state.
type judge struct {
	*State
	contract.Subject
	a *calls.Action

	broken   contract.RuleSet
	tells    bool
	breaches []*contract.Breach

	void bool // the action changes nothing in this layer
	// message and receive are the transfers of the subject.
	message, receive Handle
	// spoiled are the core's posts whose buffers the application has taken back too early.
	spoiled []Handle
}

// breaks notes a broken rule. The first story of each is kept.
func (j *judge) breaks(rule contract.Rule, format string, args ...any) {
	if j.tells && !j.broken.Has(rule) {
		j.breaches = append(j.breaches, contract.Tell(j.Core.Names, rule, j.a, format, args...))
	}
	j.broken |= 1 << rule
}

// rejects is breaks for an action that the state has no place for.
func (j *judge) rejects(rule contract.Rule, format string, args ...any) {
	j.breaks(rule, format, args...)
	j.void = true
}

func (j *judge) guard() {
	a := j.a
	j.message, j.receive = j.TransferOf(j.Message), j.TransferOf(j.Receive)
	switch {
	case a.Op == calls.CountWait:
		j.mayEndCountWait()
	case a.Op.Class() != calls.Post && a.Op != calls.Peek && !a.Op.TakesEffect(a.Result):
		j.void = true
	case a.Op == calls.Register:
		j.mayRegister()
	case a.Op == calls.Deregister:
		j.mayDeregister()
	case a.Op == calls.Look:
		j.mayLook()
	case a.Op == calls.Store:
		j.named()
	case a.Op == calls.Count:
		j.mayReadCount()
	case a.Op == calls.Idle:
		j.owesCounts()
	case j.transfers.Len() == 0:
	case a.Op == calls.Touch:
		for h := range j.Core.SendsWith(a.Endpoint, a.Context) {
			if j.Core.Post(h).Lends() {
				j.spoiled = append(j.spoiled, h)
			}
		}
	case a.IsEntry():
		j.mayReadEntry()
	}
}

func (j *judge) mayReadEntry() {
	switch a, t := j.a, j.Transfer(j.message); {
	case a.Kind == ofi.EntryRecv && j.Message == 0 && j.receive != 0 && !j.Core.Post(j.Receive).Multi():
		j.mayAgree(j.receive, Count, j.Transfer(j.receive).told)
	case t.Call == nil:
	case calls.Transmits(a.Kind):
		if j.mayAgree(j.message, Count, t.told); a.Err != ofi.OK {
			return
		}
		if j.mayBring(t); j.successAhead(t) != 0 {
			j.breaks(contract.Fence, "%v read success for the fenced %v while %v was still in flight. The entry had to wait for that.",
				a.Endpoint, t.Call, j.Transfer(j.successAhead(t)).Call)
		}
	default:
		if t.Call.Op == calls.Send {
			j.mayAgree(j.message, CountRemote, t.heard)
		}
		if a.Delivers() || a.Kind == ofi.EntryNotice {
			j.maySignal(t)
		}
	}
}

func (j *judge) effect(made Handle) {
	for _, post := range j.spoiled {
		if h := j.TransferOf(post); h != 0 {
			t := j.transfers.Edit(h)
			t.content, t.spoiled = nil, true
		}
	}
	switch a := j.a; a.Op {
	case calls.Send, calls.Recv, calls.Put, calls.Get, calls.Atomic:
		if made != 0 {
			j.post(made)
		} else if a.Op == calls.Put {
			j.refusePut()
		}
	case calls.Open:
		for _, name := range j.terms(a.Endpoint).Counters {
			j.includeCounter(j.Core.Domain(a.Endpoint), name)
		}
	case calls.Register:
		j.register()
	case calls.Deregister:
		j.deregister()
	case calls.Look:
		j.look()
	case calls.Store:
		j.store()
	case calls.CountAdd, calls.CountSet:
		j.changeCounter()
	case calls.Peek, calls.Discard:
		if j.message != 0 && (a.Op == calls.Discard || a.Is(calls.Discards)) {
			t := j.transfers.Edit(j.message)
			t.phase, t.seen, t.countedRemote = landed, true, true
		}
		j.spare()
		j.followSubject()
	case calls.Read:
		j.readEntry()
	case calls.Idle:
		j.idle()
	case calls.Shutdown, calls.Close, calls.Crash, calls.Recover:
		j.followAll()
	}
}

func (j *judge) readEntry() {
	a, how := j.a, outcomeOf(j.a.Err != ofi.OK)
	switch {
	case !a.IsEntry():
		return
	case j.message == 0 && a.Kind == ofi.EntryRecv && j.Message == 0 && j.receive != 0:
		r := j.transfers.Edit(j.receive)
		r.told, r.read = how, true
	case j.message == 0:
	case calls.Transmits(a.Kind):
		t := j.transfers.Edit(j.message)
		t.told, t.read = how, true
	case a.Kind == ofi.EntryRecv:
		t := j.transfers.Edit(j.message)
		t.heard, t.seen = how, t.phase == landed
	}
	if a.Kind == ofi.EntryRelease || a.Kind == ofi.EntryNotice && j.Receive != 0 {
		j.spare()
	}
	j.followSubject()
}

func (j *judge) followSubject() {
	for _, h := range [...]Handle{j.message, j.receive} {
		if h != 0 {
			j.follow(h)
		}
	}
}

// idle ends all that might have happened and has not: the stray bytes of what has failed, and the counts that nobody is owed.
func (j *judge) idle() {
	j.followAll()
	for h := range j.Transfers() {
		if t := j.Transfer(h); t.Post == 0 {
			j.forget(h)
		} else if !t.pending() {
			t = j.transfers.Edit(h)
			t.open, t.countedRemote = nil, t.countedRemote || t.phase == denied
			j.follow(h)
		}
	}
	for h := Handle(1); h < j.counters.Limit(); h++ {
		c := j.counters.Edit(h)
		c.owed, c.spare = c.value, 0
	}
}
