package play

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/ofi"
)

// mover is what can move next: a post by a hidden step or by giving its late entry, or else a call.
type mover struct {
	post *simulator.Post
	late bool
	call *call
}

// line is the order in which things move if no choice is hostile: hidden steps, then calls, each
// oldest first, and then what has been held back. One hostile choice lets any other go first, and holds back the head.
// So every order can be had, and a bug that needs one thing to be very late needs one choice.
type line struct {
	calls []*call // that have not returned
	held  []mover
	moves int
	// lingered says that time has passed with a step due, since the last was taken.
	lingered bool
}

const (
	// amnesty is the number of calls after which nothing is held back any more, lest a busy goroutine starve it.
	amnesty = 512
	// lookMoves is what a look at the stacks counts for.
	lookMoves = 60
	// postsPerEffort is how many outstanding posts make a move take twice as long.
	postsPerEffort = 8
)

func (r *run) schedule() {
	for running := r.settle(); running && r.Kind == Passed; {
		r.Effort += 1 + len(r.lent)/postsPerEffort
		if r.moves++; r.moves > r.Steps {
			r.fail(Hang, fmt.Sprintf("hang: the function has not returned after %d calls; if it only needs longer, raise apptest.Steps", r.Calls), r.waits()...)
			return
		}
		movers, fair := r.movers()
		r.strategy.Reach(r)
		if fair == 0 {
			r.idle(movers)
		} else if !r.lingers(movers[:fair]) {
			next := r.choose(movers, fair)
			switch {
			case next.call == nil:
				r.step(next)
				continue
			case next.call.made:
				see(r, ^next.call.goroutine.number)
				r.finish(next.call)
			default:
				r.carryOut(next.call)
			}
		}
		running = r.Kind == Passed && r.settle()
	}
}

// settle lets the application run until it stops, and reports whether its function has yet to return.
func (r *run) settle() bool {
	r.bubble.Settle()
	cost := r.bubble.Looks() * lookMoves
	r.Effort, r.moves = r.Effort+cost, r.moves+cost
	arrived, end := r.admit()
	r.calls = append(r.calls, arrived...)
	r.inspectLoans()
	if end != nil && end.kind != Passed {
		r.fail(end.kind, end.headline, end.details...)
	}
	return end == nil
}

// movers returns the line. After the fair ones come the calls that would only be in vain again.
func (r *run) movers() (movers []mover, fair int) {
	var futile []mover
	for _, post := range r.provider.Due() {
		movers = append(movers, mover{post: post})
	}
	for _, c := range r.calls {
		switch {
		case c.made:
			movers = append(movers, mover{call: c})
		case c.ctx != nil && r.provider.WouldBlock(c.do) && c.ctx.Err() == nil:
		case r.inVain(c):
			futile = append(futile, mover{call: c})
		default:
			movers = append(movers, mover{call: c})
		}
	}
	for _, post := range r.provider.Tardy() {
		late := mover{post: post, late: true}
		if movers = append(movers, late); !slices.Contains(r.held, late) {
			r.held = append(r.held, late)
		}
	}
	slices.SortStableFunc(movers, func(a, b mover) int { return slices.Index(r.held, a) - slices.Index(r.held, b) })
	return append(movers, futile...), len(movers)
}

func (r *run) choose(movers []mover, fair int) mover {
	head, pick := movers[0], 0
	if c := head.call; c != nil {
		pick = r.ask(Question{Place{Topic: simulator.Stall, Who: c.goroutine.number, Item: c.number}, len(movers), fair}, c.String)
	} else {
		q := head.post.Question(simulator.Delay, len(movers))
		q.Fair = fair
		pick = r.Choose(q)
	}
	if pick != 0 {
		r.release(head)
		r.held = append(r.held, head)
	}
	return movers[pick]
}

func (r *run) release(m mover) {
	r.held = slices.DeleteFunc(r.held, func(held mover) bool { return held == m })
}

func (r *run) step(m mover) {
	if m.late {
		r.provider.Yield(m.post)
		r.release(m)
	} else {
		r.provider.Step(m.post)
	}
	r.lingered = false
	r.noteChange()
}

// carryOut makes a call, and as a rule lets its goroutine go on.
func (r *run) carryOut(c *call) {
	if r.release(mover{call: c}); r.Calls%amnesty == amnesty-1 {
		r.held = nil
		for _, post := range r.provider.Tardy() {
			r.step(mover{post: post, late: true})
		}
	}
	r.Calls++
	r.making = c
	choices, again := len(r.Choices), r.inVain(c)

	c.err, c.made = c.do(c.ctx), true

	c.vain = !r.noteChange()
	r.notePace(c)
	r.Story.made(c)
	see(r, [...]int{c.goroutine.number, int(ofi.ErrnoOf(c.err))})
	if c.seen != nil {
		c.seen()
	}
	if c.vain && len(r.Choices) == choices {
		r.noteVain(c)
	}
	if errors.Is(c.err, ofi.ErrPendingSends) && r.Profile.PendingSends {
		r.fail(Misuse, fmt.Sprintf("misuse: %v ends a connection with sends outstanding (rule pending-sends)", c))
	}
	if !again && r.returnsLate(c) {
		r.seeMemory()
		see(r, simulator.LateReturn)
		r.held = append(r.held, mover{call: c})
	} else {
		r.finish(c)
	}
}

// returnsLate reports whether other goroutines get to see what a call did before its own does.
func (r *run) returnsLate(c *call) bool {
	place := Place{Topic: simulator.LateReturn, Who: c.goroutine.number, Item: c.number}
	return r.Kind == Passed && len(r.calls) > 1 && r.ask(Question{place, 2, 2}, c.String) == 1
}

// finish lets a call that has been made return.
func (r *run) finish(c *call) {
	r.release(mover{call: c})
	if r.seeMemory(); r.proceeds() {
		r.calls = slices.DeleteFunc(r.calls, func(other *call) bool { return other == c })
		c.resume <- true
	}
}
