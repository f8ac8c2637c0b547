package explore

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
)

// state is a state of the contract, with the log of how it was reached.
type state struct {
	model *contract.State
	// outer is the one-sided model around it, if there is one. Calls go to rules, which is the outermost.
	outer *onesided.State
	rules rules
	log

	// past holds the moment before each of the depth actions that stand. After an
	// undo it holds the present too, which the next action need not note again.
	past      []moment
	outerPast []onesided.Mark
	depth     int
	// The contract's handles for the messages and receives, by their numbers.
	// A path posts each number once, so these need no undoing.
	messageHandles, receiveHandles [maxPosts + 1]contract.Handle

	steps      []contract.Step // scratch
	outerSteps []onesided.Step // scratch
	meanings   []meaning       // scratch
}

// rules is what the two models have in common.
type rules interface {
	Judge(*calls.Action, contract.Subject) contract.RuleSet
	Apply(*calls.Action, contract.Subject, contract.RuleSet) (contract.RuleSet, contract.Handle)
	Misuse() contract.RuleSet
	AppendKey([]byte, *contract.Lens) []byte
}

func outermost(core *contract.State, outer *onesided.State) rules {
	if outer != nil {
		return outer
	}
	return core
}

type moment struct {
	mark contract.Mark
	log  log
}

// hiddenStep is a step of the contract, with the spec's numbers in place of
// handles, which differ between two paths to one state.
type hiddenStep struct {
	kind                     contract.StepKind
	message, receive, offset uint8
}

func (d *driver) Initial() *state {
	s := &state{log: d.startLog}
	if d.outer != nil {
		s.outer = d.outer.Clone(true)
		s.model = s.outer.Core
	} else {
		s.model = d.start.Clone(true)
	}
	s.rules = outermost(s.model, s.outer)
	return s
}

func (d *driver) AppendActions(buf []action, s *state) []action {
	if d.shortlist != nil {
		buf = d.shortlist.appendMoves(buf, s)
	} else {
		for _, m := range d.moves {
			if m.when == nil || m.when(s) {
				buf = append(buf, action{move: m})
			}
		}
	}
	if s.outer != nil {
		return d.appendRemote(buf, s)
	}
	s.steps = s.model.Steps(s.steps[:0])
	for _, step := range s.steps {
		hidden := hiddenStep{kind: step.Kind, offset: uint8(step.Offsets.Lo)}
		if step.Message != 0 {
			hidden.message = uint8(s.model.Post(step.Message).Call.Msg)
		}
		if step.Receive != 0 {
			hidden.receive = uint8(s.model.Post(step.Receive).Call.Context)
		}
		buf = append(buf, action{step: hidden})
	}
	return buf
}

func (d *driver) Do(s *state, a action) bool {
	s.remember()
	m := a.move
	if a.remote.verb != 0 {
		d.takeRemote(s, func(_ onesided.Step, r remoteStep) bool { return r == a.remote })
		d.hurry(s)
		return true
	}
	if m == nil {
		s.take(a.step)
		return true
	}
	if m.action != nil && !s.apply(m) {
		d.Undo(s)
		return false
	}
	if m.note != nil {
		m.note(&s.log)
	}
	if m.then != nil {
		m.then(s)
	}
	return true
}

// remember notes the moment before an action, where it lies: to append it would copy it three times.
func (s *state) remember() {
	if s.depth == len(s.past) {
		s.past = slices.Grow(s.past, 1)[:s.depth+1]
		now := &s.past[s.depth]
		if now.log = s.log; s.outer != nil {
			s.outerPast = append(s.outerPast[:s.depth], s.outer.Mark())
		} else {
			now.mark = s.model.Mark()
		}
	}
	s.depth++
}

func (d *driver) Undo(s *state) {
	s.past = s.past[:s.depth]
	s.depth--
	before := &s.past[s.depth]
	if s.log = before.log; s.outer != nil {
		s.outer.Undo(&s.outerPast[s.depth])
	} else {
		s.model.Undo(&before.mark)
	}
}

var wholeState contract.Lens

func (d *driver) AppendKey(buf []byte, s *state) []byte {
	return s.rules.AppendKey(s.appendKey(buf), &wholeState)
}

func (s *state) take(step hiddenStep) {
	s.model.Take(contract.Step{
		Kind: step.kind, Message: s.messageHandles[step.message], Receive: s.receiveHandles[step.receive],
		Offsets: contract.Span{Lo: int(step.offset), Hi: int(step.offset)},
	})
	s.observe(step)
}

// ambiguous, in log.broken, marks a call that could be about more than one post.
const ambiguous = 1 << 63

// apply puts a move's call to the contract, and reports whether the move happens.
func (s *state) apply(m *move) bool {
	meant, sure := s.meaningOf(m.action)
	if !sure {
		s.broken |= ambiguous
		return true
	}
	broken, made := s.rules.Apply(meant.call, meant.about, contract.Misuses)
	switch broken &^= contract.Misuses; {
	case broken != 0:
		s.broken |= broken
		return m.decided
	case s.outer != nil: // its steps are found by their numbers
	case made != 0 && m.action.Op == calls.Send:
		s.messageHandles[m.action.Msg] = made
	case made != 0:
		s.receiveHandles[m.action.Context] = made
	}
	return !m.careful || s.rules.Misuse() == 0
}

// meaning is a call with its endpoint filled in, and the post that it is about.
type meaning struct {
	call  *calls.Action
	about contract.Subject
}

// meaningOf returns what a call means, or false if it is legal in several
// meanings. If it is legal in none, any will do for the contract to refuse it.
func (s *state) meaningOf(a *calls.Action) (meant meaning, sure bool) {
	s.meanings = s.meanings[:0]
	if !a.Is(calls.AnyEndpoint) {
		s.addMeanings(a)
	} else {
		for _, call := range slices.Collect(s.model.Readings(a)) {
			s.addMeanings(call)
		}
	}
	if meant = s.meanings[0]; len(s.meanings) == 1 {
		return meant, true
	}
	legal := 0
	for _, m := range s.meanings {
		if s.rules.Judge(m.call, m.about)&^contract.Misuses == 0 {
			meant, legal = m, legal+1
		}
	}
	return meant, legal <= 1
}

func (s *state) addMeanings(call *calls.Action) {
	before := len(s.meanings)
	for about := range s.model.Subjects(call) {
		s.meanings = append(s.meanings, meaning{call, about})
	}
	if len(s.meanings) == before {
		s.meanings = append(s.meanings, meaning{call: call})
	}
}

// allows reports whether the contract would accept a move's call.
func (s *state) allows(m *move) bool {
	meant, sure := s.meaningOf(m.action)
	return sure && s.rules.Judge(meant.call, meant.about)&^contract.Misuses == 0
}

var idleAction = &calls.Action{Op: calls.Idle}

// isIdle reports whether the contract would accept an idle, which is when nothing is owed.
func (s *state) isIdle() bool {
	return s.rules.Judge(idleAction, contract.Subject{})&^contract.Misuses == 0
}
