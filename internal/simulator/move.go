package simulator

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// How the bytes of a put, get or atomic move.

func (a *access) dueSteps() (steps []onesided.Step) {
	if !a.tracked() {
		return nil
	}
	p := a.owner.Provider
	offer := func(kind contract.StepKind) { steps = p.offer(steps, contract.Step{Kind: kind, Message: a.handle}) }
	if steps = a.dueCounts(); !a.inFlight() {
		// What has failed may not have stopped, and may yet seem to succeed.
		if a.live() && a.row().Stage < contract.Arrived {
			offer(a.row().Stage.Rise())
		}
		if a.live() {
			steps = a.offerIf(steps, contract.Lose, &a.fragile, Lose) // its notice
		}
		return a.offerMove(steps, nil)
	}
	unserved, blocked := p.model.Unserved(a.record()), a.blocked()
	if unserved || blocked && a.record().Failed() {
		offer(contract.Lose) // what has failed must be over by idle
	} else {
		steps = a.offerIf(steps, contract.Lose, &a.fragile, Lose)
	}
	if blocked {
		return steps
	}
	if unserved {
		offer(contract.Deny)
	} else {
		steps = a.offerIf(steps, contract.Deny, &a.picky, Picky)
	}
	offer(a.row().Stage.Rise())
	return a.offerMove(steps, a.record().Todo())
}

// blocked reports whether a is stuck behind an earlier message of its initiator.
func (a *access) blocked() bool {
	e := a.owner
	if e.habits.headOfLine == no || a.flushed || a.row().Stage >= contract.Arrived {
		return false
	}
	h := e.state.FirstWaiting(a.to.name, e.name)
	if h == 0 || !e.state.Post(h).Before(a.row()) || !e.fated(&e.habits.headOfLine, HeadOfLine) {
		return false
	}
	a.dependOn(h)
	return true
}

// offerMove appends a step for some of the bytes that are to do, or for some that it may move again.
func (a *access) offerMove(steps []onesided.Step, todo []onesided.Span) []onesided.Step {
	p := a.owner.Provider
	if a.repeats > 0 && (len(todo) == 0 || a.owner.takes(Repeat, 0.5)) {
		if step, ok := a.drawMove(a.record().Open()); ok && p.model.Can(step) {
			return append(steps, step)
		}
		a.repeats = 0
	}
	step, ok := a.drawMove(todo)
	if ok && p.model.Can(step) {
		return append(steps, step)
	}
	if ok && p.model.Obstacle(step) != 0 {
		a.dependOn(p.model.Transfer(p.model.Obstacle(step)).Post)
	}
	return steps
}

// drawMove picks some of the offsets, and a region for them.
func (a *access) drawMove(among []onesided.Span) (step onesided.Step, ok bool) {
	p := a.owner.Provider
	moves := p.model.Moves(a.transfer, among)
	if len(moves) == 0 {
		return step, false
	}
	if step = moves[a.pick(OtherPiece, len(moves))]; a.tears > 0 {
		inside := step.Len() / 2
		if !p.steered() {
			inside = p.random.IntN(step.Len())
		}
		unit := p.model.Unit(a.record(), [...]int{step.Lo, step.Hi - 1, step.Lo + inside}[a.pick(OtherPiece, 3)])
		step.Span = [...]onesided.Span{unit, {Lo: step.Lo, Hi: unit.Hi}, {Lo: unit.Lo, Hi: step.Hi}}[a.pick(OtherPiece, 3)]
	}
	return step, true
}

// move does to the buffers what a step stands for, just before the contract takes it.
func (a *access) move(step onesided.Step) {
	p := a.owner.Provider
	r := p.model.Region(step.Region)
	memory := r.Note.(*region).buf[r.Offset(p.model.Address(step)):][:step.Len()]
	switch {
	case step.Kind == onesided.Write:
		copy(memory, a.buf[step.Lo:])
	case step.Kind == onesided.Act:
		a.owner.garble(memory, step.Lo, p.model.Contested(step))
		a.act(memory)
	case !a.ended():
		copy(a.buf[step.Lo:], memory)
		a.owner.garble(a.buf, 0, p.model.Contested(step))
	}
	if a.tears > 0 {
		a.tears--
	} else if !a.inFlight() || len(a.record().Todo()) == 0 {
		a.repeats--
	}
}

func (a *access) act(word []byte) {
	x := a.call.OneSided
	switch a.old = binary.NativeEndian.Uint64(word); {
	case x.Fn != ofi.CompareSwap:
		binary.NativeEndian.PutUint64(word, a.old+x.Operand)
	case a.old == x.Compare:
		binary.NativeEndian.PutUint64(word, x.Operand)
	}
}

// spill has a put that was just refused leave some bytes behind, if the seed likes and the contract allows.
func (e *endpoint) spill(call *calls.Action, buf []byte) {
	h := e.model.Newest()
	if call.Result != ofi.ErrAgain || !e.model.Holds(h, call) || !e.takes(Spill, e.habits.spill) {
		return
	}
	a := &access{buf: bytes.Clone(buf), copied: true, finished: true, tears: e.upTo(Tear, 1), repeats: 1}
	a.to = e.target(e.state.Names.Addr(call.Peer))
	a.fragile, a.picky, a.droppable = no, no, no
	e.adopt(a, call, h, nil)
	e.moving.add(&a.moving)
}

// deny draws the consequences of a denial.
func (a *access) deny() {
	e := a.owner
	a.denied = true
	switch a.review(); {
	case e.state.ExactAccess:
	case e.config.Type == ofi.Connected:
		e.breakConnection()
	default:
		reviewAll(e.transfers(e.state.Outbox(e.name), e.state.Inbox(e.name)))
	}
}

// tellOfDenial owes an error event for a denial that no entry will report.
func (a *access) tellOfDenial() {
	if e := a.owner; e.profile.LateErrors && !slices.Contains(e.denials, a.to.name) {
		e.denials = append(e.denials, a.to.name)
	}
}
