package explore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// move is a step that the driver can offer: nearly always a call with its result.
type move struct {
	id    uint64
	label string // as in the spec
	story string
	// call is nil for a step that the Go model is not told of, such as the start of a blocking call.
	call *history.Call
	// action is the call as the contract sees it.
	action *calls.Action
	// when bounds the application. It does not decide whether the result is legal.
	when func(*state) bool
	// note records the move in the log.
	note func(*log)
	// then records what only the model can say, once the move has happened.
	then func(*state)
	// fair puts the move in one of the spec's weakly fair sets.
	fair fairness
	// careful has the application leave out the move wherever it is a misuse.
	careful bool
	// decided marks a result that a provider of the driver's own has settled on.
	// If the Go model refuses it, it happens all the same, and the rule is logged as broken.
	decided bool
}

type fairness uint8

const (
	unfair fairness = iota
	providing
	reading
	serving
)

// action is a move, or else a hidden step of the core or of the one-sided model.
type action struct {
	move   *move
	step   hiddenStep
	remote remoteStep
}

// driver is a configuration as a model for package modelcheck.
type driver struct {
	bounds
	profile contract.Profile
	// variant is what follows "libfabric-" in the profile's name.
	variant string
	// old is for a release of libfabric before 2.1.
	strict, old bool
	// The application posts the sends 1..sends and the receives 1..receives, in order.
	sends, receives int

	// The model starts from these.
	start    *contract.State
	startLog log
	// outer is the one-sided model around start, or nil for a protocol of messages.
	outer *onesided.State
	// startsAt gives the stage that a transfer has reached once it is posted.
	startsAt func(*history.Call) stage
	// movesOnce leaves out the steps that move a cell again.
	movesOnce bool

	moves []*move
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
	d.start = contract.New(d.profile, &calls.Names{}, false)
	for _, name := range names {
		d.setUp(history.Call{Op: history.Open, Endpoint: name, Config: &cfg})
	}
}

// openBound adds a connectionless endpoint to the start.
func (d *driver) openBound(name ofi.Addr, binding history.Binding) {
	d.setUp(history.Call{Op: history.Open, Endpoint: name, Config: &ofi.Config{InjectSize: maxLength}, Binding: &binding})
}

func (d *driver) setUp(call history.Call) {
	broken, _ := outermost(d.start, d.outer).Apply(d.actionOf(&call), contract.Subject{}, 0)
	d.assume(broken == 0, "the Go model refuses %v: it breaks %v", call.Op, slices.Collect(broken.All()))
}

// actionOf converts a call that has at most one entry or event.
func (d *driver) actionOf(call *history.Call) *calls.Action {
	return &tape.Split(nil, call, d.start.Names)[0]
}

// seal converts the moves' calls, which cannot change after that.
func (d *driver) seal() {
	for _, m := range d.moves {
		if m.call != nil {
			m.action = d.actionOf(m.call)
		}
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

// logged has m recorded among the log's calls.
func (m *move) logged() *move { return m.also(func(l *log) { l.did = append(l.did, m) }) }

// label joins words as a step's name. It is the spec's tuple, without the punctuation.
func label(words ...any) string { return strings.TrimSuffix(fmt.Sprintln(words...), "\n") }

var stepNames = [...]string{
	contract.Copy: "copy", contract.Arrive: "arrive", contract.Process: "process", contract.Claim: "claim", contract.Match: "match",
	contract.Place: "place", contract.Lose: "lose", contract.Retire: "retire", contract.Withdraw: "withdraw", contract.Reject: "reject",
}

func (d *driver) label(a action) string {
	if a.move != nil {
		return a.move.label
	}
	if a.remote.verb != 0 {
		return a.remote.label()
	}
	switch step, kind := a.step, stepNames[a.step.kind]; {
	case step.kind == contract.Claim && d.offsets:
		return label(kind, step.message, step.receive, step.offset)
	case step.kind == contract.Claim:
		return label(kind, step.message, step.receive)
	case step.kind == contract.Retire, step.kind == contract.Withdraw:
		return label(kind, step.receive)
	default:
		return label(kind, step.message)
	}
}

func (a action) fairness() fairness {
	switch {
	case a.move != nil:
		return a.move.fair
	case a.remote.again, a.remote.verb == spilling:
		return unfair
	}
	return providing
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
