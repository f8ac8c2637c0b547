package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// state is a state of refmodel, with the log of how it was reached.
type state struct {
	model refmodel.State
	log
}

// move is a step that the driver can offer: nearly always a call with its result.
type move struct {
	id    uint64
	label string // as in the spec
	story string
	// call is nil for a step that refmodel is not told of, such as the start of a blocking call.
	call *history.Call
	// when bounds the application. It does not decide whether the result is legal.
	when func(*state) bool
	// note records the move in the log.
	note func(*log)
	// fair puts the move in one of the spec's weakly fair sets.
	fair fairness
	// careful has the application leave out the move wherever it is a misuse.
	careful bool
	// decided marks a result that a provider of the driver's own has settled on.
	// If refmodel refuses it, it happens all the same, and the rule is logged as broken.
	decided bool
}

type fairness uint8

const (
	unfair fairness = iota
	providing
	reading
	serving
)

// action is a move, or else a hidden step.
type action struct {
	move *move
	step refmodel.Step
}

// driver is a configuration as a model for package modelcheck.
type driver struct {
	bounds
	profile refmodel.Profile
	strict  bool
	// The application posts the sends 1..sends and the receives 1..receives, in order.
	sends, receives int

	initial state
	moves   []*move
	// shortlist, if set, picks the moves to offer in place of their own conditions.
	shortlist *shortlist
	// offsets says that a claim's label gives its offset.
	offsets bool
	// moral says what is wrong at the end of a wrong design's story.
	moral string

	invariants map[string]func(*state) bool
	liveness   map[string]leadsTo
	sometimes  map[string]func(*state) bool
}

// leadsTo is from ~> to. A nil from holds everywhere.
type leadsTo struct{ from, to func(*state) bool }

// open starts the model with these endpoints.
func (d *driver) open(cfg ofi.Config, names ...ofi.Addr) {
	cfg.InjectSize = maxLength
	d.initial.model = refmodel.Initial(d.profile)
	for _, name := range names {
		d.setUp(history.Call{Op: history.Open, Endpoint: name, Config: &cfg})
	}
}

func (d *driver) setUp(call history.Call) {
	next, breach := d.initial.model.Apply(&call)
	if d.assume(breach == nil, "refmodel refuses %v: %v", call.Op, breach) {
		d.initial.model = next[0]
	}
}

func (d *driver) add(m move) *move {
	m.id = uint64(len(d.moves))
	d.moves = append(d.moves, &m)
	return &m
}

// and narrows the states in which m is offered.
func (m *move) and(when func(*state) bool) *move {
	if before := m.when; before != nil {
		m.when = func(s *state) bool { return before(s) && when(s) }
	} else {
		m.when = when
	}
	return m
}

// also adds to what m records.
func (m *move) also(note func(*log)) *move {
	if before := m.note; before != nil {
		m.note = func(l *log) { before(l); note(l) }
	} else {
		m.note = note
	}
	return m
}

func (d *driver) Initial() *state { return new(d.initial) }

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
	for _, step := range s.model.Steps() {
		buf = append(buf, action{step: step})
	}
	return buf
}

func (d *driver) Next(s *state, a action) (*state, bool) {
	m := a.move
	if m == nil {
		next := &state{model: s.model.Take(a.step), log: s.log}
		next.observe(&a.step)
		return next, true
	}
	model, broken := s.model, s.broken
	if m.call != nil {
		switch outcomes, breach := model.Apply(m.call); {
		case breach != nil && m.decided:
			broken |= 1 << breach.Rule
		case breach != nil, m.careful && len(outcomes[0].Misuse()) > 0:
			return nil, false
		case len(outcomes) > 1:
			broken |= ambiguous
		default:
			model = outcomes[0]
		}
	}
	next := &state{model: model, log: s.log}
	next.broken = broken
	if m.note != nil {
		m.note(&next.log)
	}
	return next, true
}

// ambiguous, in log.broken, marks a call that had more than one outcome.
const ambiguous = 1 << 63

func (d *driver) AppendKey(buf []byte, s *state) []byte {
	return s.model.AppendKey(s.appendKey(buf))
}

var idleCall = &history.Call{Op: history.Idle}

// isIdle reports whether refmodel would accept an idle, which is when nothing is owed.
func (s *state) isIdle() bool {
	_, breach := s.model.Apply(idleCall)
	return breach == nil
}

// label joins words as a step's name. It is the spec's tuple, without the punctuation.
func label(words ...any) string { return strings.TrimSuffix(fmt.Sprintln(words...), "\n") }

func (d *driver) label(a action) string {
	if a.move != nil {
		return a.move.label
	}
	switch step, kind := a.step, strings.ToLower(a.step.Kind.String()); {
	case step.Kind == refmodel.Claim && d.offsets:
		return label(kind, step.Msg, step.Context, step.Offset)
	case step.Kind == refmodel.Claim:
		return label(kind, step.Msg, step.Context)
	case step.Kind == refmodel.Retire, step.Kind == refmodel.Withdraw:
		return label(kind, step.Context)
	default:
		return label(kind, step.Msg)
	}
}

func (a action) fairness() fairness {
	if a.move == nil {
		return providing
	}
	return a.move.fair
}

// drop removes the moves whose label starts with this word.
func (d *driver) drop(word string) {
	for _, m := range d.labelled(word) {
		m.when = func(*state) bool { return false }
	}
}

// labelled returns the moves whose label starts with this word.
func (d *driver) labelled(word string) []*move {
	return slices.DeleteFunc(slices.Clone(d.moves), func(m *move) bool { return strings.Fields(m.label)[0] != word })
}
