package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// StepKind is a kind of hidden step.
type StepKind uint8

// The hidden steps.
const (
	Inner       StepKind = iota // a step of the core
	Write                       // some bytes of a put go in
	Fetch                       // a get takes some bytes
	Act                         // an atomic takes its one step
	Count                       // a post counts at its own endpoint
	CountRemote                 // a transfer counts at its target
	CountRegion                 // it counts on the counter of its region
	CountSpare                  // a peek, a discard or the like counts
	CountAdd                    // an add begins to show
)

// Step is progress that a provider makes between calls.
type Step struct {
	Kind  StepKind
	Inner contract.Step
	// Transfer is zero in Inner, CountSpare and CountAdd, and Counter is set only in the last two.
	Transfer, Counter Handle
	// Span is the bytes of a Write, Fetch or Act, as offsets in the transfer's own buffer.
	// They lie in one of its remote ranges, and Region is where they are. That of a CountRegion is a whole range.
	Span
	Region Handle
	// Failed has a count go to the errors.
	Failed bool
	// Amount is what a CountAdd adds.
	Amount uint64
}

// Can reports whether a step is enabled.
func (s *State) Can(step Step) bool {
	switch step.Kind {
	case Inner:
		return s.Core.Can(step.Inner) && s.allows(step.Inner)
	case Write, Fetch, Act:
		at, ok := s.placeOf(step)
		return ok && s.aheadAt(s.Transfer(step.Transfer), at) == 0
	}
	return s.canCount(step)
}

// allows reports whether this layer lets the core take a step.
func (s *State) allows(step contract.Step) bool {
	switch t := s.Transfer(s.TransferOf(step.Message)); {
	case t.Call == nil:
		return true
	case step.Kind == contract.Land && t.Call.Op.OneSided():
		return s.mayLand(t)
	case step.Kind == contract.Deny:
		return s.mayDeny(t)
	case t.told == success && !t.read:
		return !s.Core.Dooms(step) // its count has said otherwise
	}
	return true
}

// Obstacle returns the transfer that must act first for a Write, Fetch or Act to be enabled, if that is all that it lacks.
func (s *State) Obstacle(step Step) Handle {
	if at, ok := s.placeOf(step); ok {
		return s.aheadAt(s.Transfer(step.Transfer), at)
	}
	return 0
}

// Address returns where the bytes of a Write, Fetch or Act begin, as an initiator names them.
func (s *State) Address(step Step) uint64 {
	t := s.Transfer(step.Transfer)
	p := &t.parts[t.partAt(step.Lo)]
	return p.Addr + uint64(step.Lo-p.Lo)
}

func (t *Transfer) moves() StepKind {
	switch t.Call.Op {
	case calls.Put:
		return Write
	case calls.Get:
		return Fetch
	}
	return Act
}

func (t *Transfer) partAt(offset int) int {
	return slices.IndexFunc(t.parts, func(p part) bool { return p.Lo <= offset && offset < p.Hi })
}

// placeOf returns the bytes that a step moves, and whether it may as far as its own transfer goes.
func (s *State) placeOf(step Step) (at place, ok bool) {
	t := s.Transfer(step.Transfer)
	if step.Len() == 0 || !t.open.holds(step.Span) || step.Kind != t.moves() || !s.Core.Endpoint(t.To).Live() || s.Core.ExactAccess && s.Unserved(t) {
		return at, false
	}
	p, r := &t.parts[t.partAt(step.Lo)], s.Region(step.Region)
	for h := range s.reach(t, p) {
		ok = ok || h == step.Region
	}
	if !ok || r.inside(p).and(step.Span) != step.Span || s.Unit(t, step.Lo).Lo != step.Lo || s.Unit(t, step.Hi-1).Hi != step.Hi {
		return at, false
	}
	return r.place(s.Address(step), step.Len()), true
}

// Unit returns the fewest bytes that a step of t can move, around one offset.
func (s *State) Unit(t *Transfer, offset int) Span {
	p := &t.parts[t.partAt(offset)]
	word := Span{0, calls.WordSize}.plus(offset - int((p.Addr+uint64(offset-p.Lo))%calls.WordSize))
	switch {
	case t.Call.Op == calls.Atomic:
		return p.Span
	case s.Core.WholeWords && p.and(word) == word:
		return word
	}
	return Span{offset, offset + 1}
}

// Take takes a step that is enabled.
func (s *State) Take(step Step) {
	switch step.Kind {
	case Inner:
		s.takeInner(step.Inner)
	case Write, Fetch, Act:
		s.move(step)
	default:
		s.count(step)
	}
}

func (s *State) takeInner(step contract.Step) {
	h := s.TransferOf(step.Message)
	if s.Core.Take(step); h == 0 {
		return
	}
	switch t := s.transfers.Edit(h); {
	case step.Kind == contract.Land && t.Call.Op.OneSided():
		s.land(t)
	case step.Kind == contract.Deny:
		s.deny(t)
		s.followAll() // it may have harmed the others
		return
	}
	s.follow(h)
}

func (s *State) move(step Step) {
	at, _ := s.placeOf(step)
	t, r := s.transfers.Edit(step.Transfer), s.Region(step.Region)
	if i := t.partAt(step.Lo); t.parts[i].region == 0 {
		t.editPart(i).region = step.Region
	}
	s.seal(t, at)
	switch step.Kind {
	case Write:
		s.write(at, t.content.cut(step.Span, -step.Lo))
	case Fetch:
		t.content = t.content.replace(step.Span, s.read(r, at, t).cut(Span{0, at.Len()}, step.Lo))
	default:
		s.act(t, r, at)
	}
	if t.todo = t.todo.without(step.Span); step.Kind == Act || s.Core.WholeWords {
		t.open = t.open.without(step.Span)
	}
}

// Steps appends the steps that are enabled. A Write or a Fetch appears once for each [State.Unit].
func (s *State) Steps(steps []Step) []Step {
	for _, inner := range s.Core.Steps(make([]contract.Step, 0, 16)) {
		if s.allows(inner) {
			steps = append(steps, Step{Inner: inner})
		}
	}
	for h := range s.Transfers() {
		for _, move := range s.Moves(h, s.Transfer(h).open) {
			steps = s.appendUnits(steps, move)
		}
		steps = s.Counts(steps, h)
	}
	return s.counterSteps(steps)
}

func (s *State) appendUnits(steps []Step, move Step) []Step {
	for rest := move.Span; rest.Len() > 0; rest.Lo = move.Hi {
		if move.Span = s.Unit(s.Transfer(move.Transfer), rest.Lo); s.Can(move) {
			steps = append(steps, move)
		}
	}
	return steps
}

// Moves returns the longest steps that a transfer has regions for, among some of its offsets. They need not be enabled.
func (s *State) Moves(h Handle, among []Span) (steps []Step) {
	t := s.Transfer(h)
	for i := range t.parts {
		for r := range s.reach(t, &t.parts[i]) {
			for _, span := range spans(among).within(s.Region(r).inside(&t.parts[i])) {
				steps = append(steps, Step{Kind: t.moves(), Transfer: h, Span: span, Region: r})
			}
		}
	}
	return steps
}
