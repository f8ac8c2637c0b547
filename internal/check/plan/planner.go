// Package plan finds the hidden steps that an action needs.
//
// Following every hidden step is hopeless beyond a few messages. A [Planner]
// takes only those that the action needs or would disable, and leaves the rest
// for a later action to ask for. Its runs are far fewer, yet between them have
// the same futures. It holds no rule: it moves the state only by the contract's
// own steps and actions.
package plan

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Planner explains ops in the state where its cursor stands.
type Planner struct {
	*Cursor
	Sight Sight
	// Excused holds rules that every op may break, beside its own.
	Excused contract.RuleSet
	// Greedy follows only the first way that it finds to each goal.
	Greedy bool
	// Budget bounds the hidden steps tried for one op. Zero is no bound.
	Budget int
	// Stop is asked before each of them whether to give up.
	Stop func() bool
	// Claims, if set, hears of each claim that a search could make, in whichever run.
	Claims func(message, receive contract.Handle)

	// Cut is set when the budget or Stop leaves something untried, and MisuseRefused when a misuse is refused.
	Cut, MisuseRefused bool

	op       *infer.Op
	entry    *calls.Action // the reading of it that is being tried, if it has several
	excused  contract.RuleSet
	found    func(*Move) bool
	outcomes int
	spent    int
	steps    []Step
	wants
}

// New returns a planner for a state, which must be undoable.
func New(s *contract.State, stop func() bool) *Planner {
	s.Lingering = true
	return &Planner{Cursor: newCursor(s), Stop: stop}
}

// Explain calls found for each move that makes the op legal, likeliest first,
// with the state as that move leaves it. If found returns true, the cursor stays
// after that move, and Explain returns true. Otherwise the cursor is where it was.
func (p *Planner) Explain(o *infer.Op, found func(*Move) bool) bool {
	p.op, p.excused, p.found, p.outcomes, p.spent, p.steps = o, o.Excused|p.Excused, found, 0, 0, p.steps[:0]
	p.before = p.State.Mark()
	if h := p.handleOf(o.Lands); h != 0 && p.Sight.Guess && p.State.MayLand(p.State.Post(h)) {
		start := p.save()
		p.raise(h, contract.Landed)
		return p.explainOrSkip() || p.restore(&start)
	}
	return p.explainOrSkip()
}

func (p *Planner) explainOrSkip() bool {
	o := p.op
	if o.Is(calls.AnyEndpoint | calls.AnyKind) {
		return p.explainEachReading()
	}
	if !o.Is(calls.Unreturned) {
		return p.explain()
	}
	// Most calls that never return are best forgotten, but a read can only excuse.
	if o.Op == calls.Read || o.Final != nil || o.Delivery() != nil || o.Post != nil {
		return p.explain() || p.skip()
	}
	return p.skip() || p.explain()
}

// explainEachReading is for an entry that does not tell its endpoint or its kind. The op takes each in turn.
func (p *Planner) explainEachReading() bool {
	o, given := p.op, p.op.Action
	defer func() { o.Endpoint, o.Kind, p.entry = given.Endpoint, given.Kind, nil }()
	for p.entry = range p.State.Readings(&given) {
		if o.Endpoint, o.Kind = p.entry.Endpoint, p.entry.Kind; p.explain() {
			return true
		}
	}
	return false
}

func (p *Planner) explain() bool {
	o := p.op
	if p.Sight.Guess && o.FirstClaim != nil && p.claimAsScheduled(p.attempt) {
		return true
	}
	if p.attemptBreaking() {
		return true
	}
	// Like a truncation, a denial is tried where its freedoms may be wanted, or will be out of reach.
	wanted := p.outcomes == 0 || p.spent > 0 || o.Err != ofi.OK ||
		o.Op == calls.Close || o.Op == calls.Crash || o.Op == calls.Shutdown || o.Op == calls.Idle
	if wanted && p.breakByDenial(p.deniable()) {
		return true
	}
	// An op that may break a rule on the provider is taken at its word, with no hidden steps.
	if p.excused&^contract.Misuses == 0 || o.Named && p.outcomes > 0 {
		return false
	}
	for about := range p.State.Subjects(&o.Action) {
		if p.apply(about) {
			return true
		}
	}
	for about := range p.State.WrongSubjects(&o.Action) {
		if p.apply(about) {
			return true
		}
	}
	return false
}

// attemptBreaking attempts the op as things stand, and after truncations.
func (p *Planner) attemptBreaking() bool {
	o := p.op
	if p.attempt() {
		return true
	}
	// A break by truncation can only add freedoms, so it is tried where one is wanted, or will be out of reach.
	wanted := p.outcomes == 0 || o.IsEntry() && (p.spent > 0 || o.Err != ofi.OK) || o.Op == calls.Close || o.Op == calls.Crash
	return wanted && !p.State.TruncationIsHarmless && p.breakByTruncation(p.concerned(), false)
}

// attempt takes the hidden steps that bear on the op, then applies it.
func (p *Planner) attempt() bool {
	s, a := p.State, &p.op.Action
	switch e := s.Endpoint(a.Endpoint); {
	case a.Op == calls.Idle:
		return p.quiesce()
	case a.Op == calls.Recover:
		return p.explainRecover()
	case !e.Live() || !contract.HasOwnGuard(a):
	case a.IsEntry() && calls.Transmits(a.Kind):
		return p.explainSendEntry()
	case a.IsNotice():
		return p.explainNotice()
	case a.IsEntry():
		return p.explainReceiveEntry() || s.MayBeUnowned(a) && p.act()
	case a.Op == calls.Events && a.Is(calls.Answered):
		return p.explainEvent()
	case a.Op == calls.Peek && (a.Takes() || !a.Is(calls.Unreturned)):
		return p.explainPeek()
	case a.Op == calls.Discard || a.Is(calls.Reserved):
		return p.useReservation()
	case a.Op == calls.Cancel:
		return p.explainCancel()
	case a.Op == calls.Shutdown:
		return p.explainShutdown()
	case a.Op == calls.Close && a.Result == ofi.OK && !a.Is(calls.Unreturned):
		return p.explainClose(e)
	case a.Op == calls.Touch:
		return p.explainTouch()
	}
	return p.act()
}

// act applies an op that has no subject.
func (p *Planner) act() bool { return p.apply(contract.Subject{}) }

func (p *Planner) apply(about contract.Subject) bool {
	s, o := p.State, p.op
	mark, lived := s.Mark(), s.Endpoint(o.Endpoint).Live()
	move := Move{Op: o, Reading: p.entry, Message: p.opOf(about.Message), Receive: p.opOf(about.Receive), QuietTo: about.QuietTo}
	if move.Broken = p.Cursor.apply(&move, about, p.excused); move.Broken&^p.excused != 0 {
		p.MisuseRefused = p.MisuseRefused || move.Broken&^p.excused&^contract.Misuses == 0
		return false
	}
	move.Settled, move.Departs = s.TakeSettled(false), lived && s.Endpoint(o.Endpoint).Gone()
	if p.offer(move) {
		return true
	}
	s.Undo(&mark)
	return false
}

func (p *Planner) skip() bool { return p.offer(Move{Op: p.op, Skipped: true}) }

func (p *Planner) offer(move Move) bool {
	move.Parent, move.Depth, move.Steps = p.At(), p.At().Depth+1, append([]Step(nil), p.steps...)
	if p.outcomes++; !p.found(&move) {
		return false
	}
	p.push(&move)
	return true
}

func (p *Planner) opOf(h contract.Handle) *infer.Op {
	if h == 0 {
		return nil
	}
	return infer.Of(p.State.Post(h))
}

// handleOf returns the row of an op's post, or zero if that is not in the state.
func (p *Planner) handleOf(post *infer.Op) contract.Handle {
	if post == nil || !p.State.Holds(post.Handle, &post.Action) {
		return 0
	}
	return post.Handle
}

// spend reports whether another hidden step may be tried.
func (p *Planner) spend() bool {
	p.spent++
	stop := p.Budget > 0 && p.spent > p.Budget || p.Stop()
	p.Cut = p.Cut || stop
	return !stop
}

// savepoint is a moment within one op.
type savepoint struct {
	mark  contract.Mark
	steps int
}

func (p *Planner) save() savepoint { return savepoint{p.State.Mark(), len(p.steps)} }

// restore returns false, which is what its callers have to report.
func (p *Planner) restore(to *savepoint) bool {
	p.State.Undo(&to.mark)
	p.steps = p.steps[:to.steps]
	return false
}

func (p *Planner) note(step contract.Step) {
	post := p.State.Post(max(step.Message, step.Receive))
	p.steps = append(p.steps, Step{
		Kind: step.Kind, Message: p.opOf(step.Message), Receive: p.opOf(step.Receive), Offsets: step.Offsets,
		Late: p.State.Endpoint(post.At).Gone() && !post.Is(contract.Lost), At: post.At,
	})
}

// take takes a step that is enabled.
func (p *Planner) take(step contract.Step) {
	if s, m := p.State, p.State.Post(step.Message); step.Kind == contract.Lose && (s.Flushes(s.Endpoint(m.At)) || m.Is(contract.Harmed)) {
		// A loss on a broken connection, or by harm, would disable these steps. They forbid nothing, and the send may yet report them.
		switch {
		case m.OneSided() && !m.Call.Notifies(): // to land would be its end
		case s.FlushOnBreak:
			p.raise(step.Message, contract.Processed)
		default:
			p.raise(step.Message, contract.Matched)
		}
	}
	p.note(step)
	p.State.Take(step)
}

// raise brings a message as near to a stage as it can climb unaided.
func (p *Planner) raise(h contract.Handle, to contract.Stage) {
	m := p.State.Post(h)
	if to = min(to, p.State.Ceiling(m)); m.Stage < to {
		p.note(contract.Step{Kind: (to - 1).Rise(), Message: h})
		p.State.Climb(h, to)
	}
}
