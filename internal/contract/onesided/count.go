package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// When a post counts. A message counts at its receiver as a transfer does at its
// target, so a receive counts by itself only if it fails with no message.

// kindsOf returns the kinds of counter that a post moves at its own endpoint and at its target.
func kindsOf(a *calls.Action) (local, remote ofi.CountKind) {
	switch {
	case a.Op == calls.Send:
		return ofi.CountSend, ofi.CountRecv
	case a.Op == calls.Recv:
		return ofi.CountRecv, ofi.CountRecv
	case a.Fetches():
		return ofi.CountRead, ofi.CountRemoteRead
	}
	return ofi.CountWrite, ofi.CountRemoteWrite
}

// mayBeCounted reports whether a post has a counter at either end, or may get one when its target opens.
func (s *State) mayBeCounted(a *calls.Action, to calls.Name) bool {
	local, remote := kindsOf(a)
	target := s.Core.Endpoint(to)
	return s.terms(a.Endpoint).Counters[local] != "" || target.Bound().Counters[remote] != "" || !target.Live() && !target.Gone()
}

func (t *Transfer) partOf(step Step) int {
	return slices.IndexFunc(t.parts, func(p part) bool { return p.Span == step.Span && !p.counted })
}

// CounterIn returns the counter that a step would move, or zero if there is none or it has done so.
func (s *State) CounterIn(step Step) Handle {
	if step.Kind == CountSpare || step.Kind == CountAdd {
		return step.Counter
	}
	t := s.Transfer(step.Transfer)
	switch local, remote := kindsOf(t.Call); {
	case t.phase == refused:
	case step.Kind == Count && !t.counted:
		return s.CounterAt(t.Call.Endpoint, local)
	case step.Kind == CountRemote && !t.countedRemote && t.Call.Op != calls.Recv:
		return s.CounterAt(t.To, remote)
	case step.Kind == CountRegion && t.Call.Op != calls.Get && t.partOf(step) >= 0:
		return s.Region(t.parts[t.partOf(step)].region).counter
	}
	return 0
}

func (s *State) canCount(step Step) bool {
	switch step.Kind {
	case CountSpare:
		return s.counters.At(step.Counter).spare > 0
	case CountAdd:
		return slices.Contains(s.counters.At(step.Counter).lagging, addend{step.Amount, step.Failed})
	}
	t := s.Transfer(step.Transfer)
	if t.Call == nil || s.CounterIn(step) == 0 {
		return false
	}
	switch {
	case s.Core.PromptCounts && s.Optional(step):
		return false
	case step.Kind == Count:
		return s.mayEnd(t, outcomeOf(step.Failed))
	case t.Call.Op == calls.Send:
		return s.mayBeHeard(t, outcomeOf(step.Failed))
	case step.Failed:
		return t.phase == denied && step.Kind == CountRemote
	default:
		return t.phase == landed && s.flushAhead(t) == 0
	}
}

// mayEnd reports whether a post could give its endpoint an entry with this outcome now, if it were not quiet, or has.
func (s *State) mayEnd(t *Transfer, how outcome) bool {
	m := s.postOf(t)
	switch {
	case t.told != undecided:
		return t.told == how
	case t.Call.Op == calls.Recv:
		return how == failure && m.Call != nil && s.Core.MayEndInError(m)
	case m.Is(contract.Outstanding) && how == success:
		return s.Core.MaySucceed(m) && s.successAhead(t) == 0
	case m.Is(contract.Outstanding):
		return s.Core.HasCause(m)
	case how == success:
		return (t.earned || t.phase == landed) && s.successAhead(t) == 0
	}
	// It was quiet and is over, or its endpoint has gone.
	from := s.Core.Endpoint(t.Call.Endpoint)
	return t.phase != landed || t.truncated || t.harmed || from.Gone() || s.Core.Endpoint(t.To).Gone() || s.Core.Broken(from)
}

// mayBeHeard reports whether a message could give its receiver an entry with this outcome now, or has.
func (s *State) mayBeHeard(t *Transfer, how outcome) bool {
	switch {
	case t.heard != undecided:
		return t.heard == how
	case t.phase == landed:
		return how == outcomeOf(t.truncated) && s.Ahead(t) == 0
	}
	return t.phase == lost && how == failure && s.postOf(t).Holder != 0
}

// Counts appends the steps that are enabled and count a transfer.
func (s *State) Counts(steps []Step, h Handle) []Step {
	if s.counters.Len() == 0 {
		return steps
	}
	offer := func(step Step) {
		for _, step.Failed = range [...]bool{false, true} {
			if step.Transfer = h; s.canCount(step) {
				steps = append(steps, step)
			}
		}
	}
	offer(Step{Kind: Count})
	offer(Step{Kind: CountRemote})
	for _, p := range s.Transfer(h).parts {
		offer(Step{Kind: CountRegion, Span: p.Span, Region: p.region})
	}
	return steps
}

func (s *State) count(step Step) {
	c := s.counters.Edit(s.CounterIn(step))
	if step.Kind == CountAdd {
		c.show(addend{step.Amount, step.Failed})
		return
	}
	if c.add(addend{1, step.Failed}); step.Kind == CountSpare {
		c.spare--
		return
	}
	switch t := s.transfers.Edit(step.Transfer); step.Kind {
	case Count:
		t.counted, t.told = true, outcomeOf(step.Failed)
	case CountRemote:
		t.countedRemote, t.heard = true, outcomeOf(step.Failed)
	default:
		t.editPart(t.partOf(step)).counted = true
	}
	s.follow(step.Transfer)
}

// awaitsCount reports whether a transfer that the core has forgotten can count, now or once the others let it.
func (s *State) awaitsCount(h Handle) bool {
	t := s.Transfer(h)
	return len(s.Counts(nil, h)) > 0 || s.counters.Len() > 0 && s.Ahead(t) != 0
}

// Optional reports whether a provider need never take a count of this sort.
func (s *State) Optional(step Step) bool {
	t := s.Transfer(step.Transfer)
	return step.Kind == CountSpare || step.Kind == CountRegion && t.Call.Fetches() || step.Kind == CountRemote && t.phase == denied
}

// owed reports whether an idle must wait for a count that is enabled, or for one with the other outcome.
func (s *State) owed(step Step) bool {
	t := s.Transfer(step.Transfer)
	switch from, to := s.Core.Endpoint(t.Call.Endpoint), s.Core.Endpoint(t.To); {
	case step.Kind == Count:
		return from.Live() && (t.read || t.Call.Is(calls.Quiet) && s.wouldBeOwed(t))
	case t.Call.Op == calls.Send:
		return to.Live() && t.heard != undecided
	default:
		return from.Live() && to.Live() && s.Core.OwesEntries(to) && !s.Optional(step) && !t.harmed
	}
}

// wouldBeOwed reports whether a quiet transfer would have had an entry by idle.
func (s *State) wouldBeOwed(t *Transfer) bool {
	over := t.seen || t.phase == denied || t.phase == landed && t.Call.Op != calls.Send
	if t.harmed || s.Core.AckBlocker(&contract.Post{Call: t.Call, At: t.To}) != 0 {
		return false
	}
	if s.Core.Endpoint(t.To).Gone() {
		over = !s.Core.GoneIsSilent
	}
	return over && s.Core.OwesEntries(s.Core.Endpoint(t.Call.Endpoint))
}

func (j *judge) owesCounts() {
	for h := Handle(1); h < j.counters.Limit(); h++ {
		if c := j.counters.At(h); len(c.lagging) > 0 {
			j.breaks(contract.Count, "at idle, counter %q does not include an add of %d. It had to.", c.name, c.lagging[0].amount)
		}
	}
	for h := range j.Transfers() {
		for _, step := range j.Counts(nil, h) {
			if j.owed(step) {
				j.breaks(contract.Count, "at idle, counter %q has not counted %v. It had to.", j.counters.At(j.CounterIn(step)).name, j.Transfer(h).Call)
			}
		}
	}
}

// mayAgree judges an entry against the count of the same post, which is a step of this kind.
func (j *judge) mayAgree(h Handle, kind StepKind, counted outcome) {
	switch t := j.Transfer(h); {
	case counted != undecided && counted != outcomeOf(j.a.Err != ofi.OK):
		j.breaks(contract.Count, "the entry of %v says %v, but it has counted the other way.", t.Call, j.a.Err)
	case j.Core.PromptCounts && j.CounterIn(Step{Kind: kind, Transfer: h}) != 0:
		j.breaks(contract.Count, "the entry of %v was read before it had counted. The count had to come first.", t.Call)
	}
}
