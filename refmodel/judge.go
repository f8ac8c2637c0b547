package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/hint"
	"github.com/ofispec/ofispec/ofi"
)

// Apply returns the states that a call, with its result, can lead to when the
// provider takes no hidden step. If there are none, the breach says why. A call
// that misuses the API is applied, and shows in [State.Misuse].
//
// There are several states only when the call is ambiguous, as when contexts repeat.
func (s State) Apply(call *history.Call) ([]State, *Breach) {
	j := judge{Action: Action{Call: call}, lenient: true, tells: true}
	j.apply(s)
	for j.Part++; j.Part < Parts(call) && len(j.next) > 0; j.Part++ {
		states := j.next
		j.next, j.keys, j.breach = nil, nil, nil
		for _, s := range states {
			j.apply(s)
		}
	}
	if len(j.next) == 0 {
		return nil, j.breach
	}
	return j.next, nil
}

// Action is the atomic part of a call: one entry of a read, one event, or else the whole call.
type Action struct {
	Call *history.Call
	// Part is the index of the entry or event.
	Part int
}

// Parts returns how many actions make up the call.
func Parts(call *history.Call) int {
	return max(1, len(call.Entries), len(call.Events))
}

// judge carries one action through the guards, collecting successors, or the
// best reason why there are none.
type judge struct {
	Action
	hint.Hints
	lenient bool // record misuse in the state instead of refusing it
	tells   bool // keep the breach
	lazy    bool // leave the last hidden steps of a gone endpoint undecided

	next    []State
	keys    map[string]bool // of next, once it is long
	breach  *Breach
	misused *Breach // the latest misuse met
}

func (j *judge) accept(s State) {
	const few = 4
	if slices.ContainsFunc(j.next[:min(few, len(j.next))], s.Equal) {
		return
	}
	if len(j.next) >= few && !firstVisit(&j.keys, s.AppendKey(nil)) {
		return
	}
	j.next = append(j.next, s)
}

// firstVisit adds k to the set, and reports whether it was new.
func firstVisit(set *map[string]bool, k []byte) bool {
	if (*set)[string(k)] {
		return false
	}
	if *set == nil {
		*set = map[string]bool{}
	}
	(*set)[string(k)] = true
	return true
}

func (j *judge) excuses(rule Rule) bool { return ruleSet(j.Excused).has(rule) }

// breaks notes a broken rule, and reports whether that stops the action.
func (j *judge) breaks(rule Rule, format string, args ...any) bool {
	if j.excuses(rule) {
		return false
	}
	if j.tells && (j.breach == nil || rule.weight() > j.breach.Rule.weight()) {
		j.breach = &Breach{Rule: rule, format: format, args: slices.Clone(args), call: j.Call}
	}
	return true
}

// breaksWith is breaks for an entry about which [Breach.Recall] may know more.
func (j *judge) breaksWith(entry *history.Entry, rule Rule, format string, args ...any) bool {
	before := j.breach
	stops := j.breaks(rule, format, args...)
	if j.breach != before {
		j.breach.entry = entry
	}
	return stops
}

// misuses notes a rule broken by the application, and reports whether that stops the action.
func (j *judge) misuses(d *draft, rule Rule, format string, args ...any) bool {
	j.misused = &Breach{Rule: rule, format: format, args: slices.Clone(args), call: j.Call}
	if j.lenient {
		d.misuse = d.misuse.with(rule)
		return false
	}
	return j.breaks(rule, format, args...)
}

func (j *judge) apply(s State) {
	c := j.Call
	at := s.indexOf(c.Endpoint)
	switch {
	case c.Op == history.Idle:
		j.idle(s)
	case c.Op == history.Open:
		j.open(s)
	case at < 0 || s.endpoints[at].life == unopened:
		j.ignoreUnless(s, j.breaks(CallResult, "%v is not open yet.", c.Endpoint))
	case c.Op >= history.Crash:
		j.observation(s, at)
	case s.endpoints[at].gone():
		j.callOnGone(s, s.endpoints[at])
	case c.Result == ofi.OK || hasOwnRefusal(c):
		j.call(s, at)
	default:
		j.refusal(s, s.endpoints[at])
	}
}

// ignoreUnless accepts an action that changes nothing, unless a breach stopped it.
func (j *judge) ignoreUnless(s State, stopped bool) {
	if !stopped {
		j.accept(s)
	}
}

func (j *judge) call(s State, at int) {
	switch j.Call.Op {
	case history.Connect:
		j.connect(s, at)
	case history.Send:
		j.send(s, at)
	case history.Recv:
		j.recv(s, at)
	case history.Read:
		j.read(s, at)
	case history.Events:
		j.event(s, at)
	case history.Peek:
		j.peek(s, at)
	case history.Credits:
		j.credits(s, at)
	case history.Wait:
		j.wait(s, at)
	case history.Cancel:
		j.cancel(s, at)
	case history.Commit:
		j.commit(s, at)
	case history.Finish:
		j.finish(s, at)
	case history.Shutdown:
		j.shutdown(s, at)
	case history.Close:
		j.close(s, at)
	}
}

func (j *judge) observation(s State, at int) {
	switch j.Call.Op {
	case history.Crash:
		j.crash(s, at)
	case history.Recover:
		j.recover(s, at)
	case history.Touch:
		j.touch(s, at)
	case history.Stray:
		j.ignoreUnless(s, j.breaks(HandsOff, "at %v, bytes changed outside buffer %d or after it was handed back. "+
			"A provider writes only inside outstanding receives.", s.endpoints[at], j.Call.Context))
	default:
		j.breaks(CallResult, "%v is no known operation.", j.Call.Op)
	}
}

func (j *judge) read(s State, at int) {
	c := j.Call
	switch {
	case c.Unreturned:
		d := s.draft()
		d.editEndpoint(at).leaky = true
		j.accept(d.State)
	case len(c.Entries) == 0:
		j.emptyRead(s, at)
	case c.Entries[j.Part].Kind == ofi.EntrySend:
		j.sendEntry(s, at, &c.Entries[j.Part])
	default:
		j.receiveEntry(s, at, &c.Entries[j.Part])
	}
}
