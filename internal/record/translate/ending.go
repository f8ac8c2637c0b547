package translate

import (
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// blame finds the call that killed its process, if one did.
//
// When one rank faults, the launcher kills the others, which are nearly always inside some poll. So a fault is laid on
// the earliest call that never returned, and only if each process that may have faulted elsewhere was seen alive after it.
// Nothing tells which thread faulted, so a call in which a process waits is never blamed: any fault would find it there.
func (w *world) blame(fault string) {
	var first *process
	for _, p := range w.processes {
		if p.endedInside() && (first == nil || p.entered() < first.entered()) {
			first = p
		}
	}
	if fault == "" || first == nil || len(w.Gaps) > 0 || first.endedWaiting() || first.badSource {
		return
	}
	for _, p := range w.processes {
		if p.Clock != first.Clock || !p.endedInside() && max(p.last, p.LastPoll, p.Exited) <= first.entered() {
			return
		}
	}
	first.fatal, first.fault = first.inside[0], fault
}

// endedInside reports whether a process ended with its only thread on record inside a call.
func (p *process) endedInside() bool {
	return p.Exited == 0 && len(p.threads) == 1 && len(p.inside) == 1
}

// endedWaiting reports whether that call was a poll of any kind.
func (p *process) endedWaiting() bool {
	f := p.inside[0].Function
	return f.Polls() || f.Blocks() || p.retrying
}

// noteInFlight names the calls that a process was inside when it died.
func (w *world) noteInFlight(p *process) {
	if p.Exited != 0 || p.Waiting != 0 || p.Stopped != 0 || p.fatal != nil {
		return
	}
	for _, c := range p.inside {
		text := fmt.Sprintf("%s in %v", p.name, c.Function)
		if !slices.Contains(w.InFlight, text) {
			w.InFlight = append(w.InFlight, text)
		}
	}
}

// entered returns the latest time at which that call can have begun. The hook times a read by a coarse clock.
func (p *process) entered() int64 {
	const tick = int64(10 * time.Millisecond)
	if isRead(p.inside[0].Function) {
		return p.inside[0].Start + tick
	}
	return p.inside[0].Start
}

// deaths returns a crash for each endpoint that a process left open, and for the one whose call killed it.
func (w *world) deaths(p *process) (steps []*step) {
	if p.Stopped != 0 || p.Waiting != 0 && p.fatal == nil {
		return nil
	}
	guilty := p.guilty()
	for _, e := range p.endpoints {
		s := &step{at: p.last + 2, endpoint: e, Call: calls.Call{Op: calls.Crash, Endpoint: e.name, Start: p.last + 1}}
		if e == guilty {
			s.Note, s.Function, s.Caller = p.lastWords(e), p.fatal.Function.String(), w.symbols.Caller(p.fatal.Stack)
		} else if e.close != nil {
			continue
		}
		steps = append(steps, s)
	}
	return steps
}

// lastWords returns the note that lays a crash on the provider.
func (p *process) lastWords(e *endpoint) string {
	if p.fault != "" {
		return fmt.Sprintf("crash: %s: %s in %v", e.name, p.fault, p.fatal.Function)
	}
	return fmt.Sprintf("hang: %s: %v did not return", e.name, p.fatal.Function)
}

// guilty returns the endpoint that the fatal call was nearest to, or nil.
func (p *process) guilty() *endpoint {
	if p.fatal == nil || len(p.endpoints) == 0 {
		return nil
	} else if e := p.handles[p.fatal.Object].endpoint(); e != nil {
		return e
	} else if q := p.queues[p.fatal.Object]; q.bound() {
		return slices.Concat(q.receivers, q.senders)[0]
	}
	return p.endpoints[0]
}

func (m *merge) writeEnding() error {
	w, hung := m.world, false
	m.end = max(m.end, m.now) + 1
	for _, s := range m.deaths {
		s.End = m.end
		if err := m.out.Write(&s.Call); err != nil {
			return err
		}
	}
	for _, p := range w.processes {
		if open := p.Waiting == 0 && len(w.deaths(p)) > 0; open && p.Exited == 0 {
			w.Killed = append(w.Killed, p.name)
		} else if open {
			w.Unclosed = append(w.Unclosed, p.name)
		}
		w.noteInFlight(p)
		if p.Stuck != 0 {
			w.noIdle = reason(p.name + " was stuck inside a call")
		}
		if p.Waiting != 0 {
			hung = true
			w.noteVain(m.readers[p])
		}
	}
	if !hung {
		return nil
	} else if why := w.whyNoIdle(); why != "" {
		w.omit("what had to complete before the hang", why)
		return nil
	}
	last := []*step{{Call: calls.Call{Op: calls.Idle}}}
	for _, p := range w.processes {
		last = append(last, m.readers[p].standingCounts()...)
	}
	for _, s := range last {
		m.end++
		s.Start, s.End = m.end, m.end
		if err := m.out.Write(&s.Call); err != nil {
			return err
		}
	}
	return nil
}

// whyNoIdle returns what keeps the history from saying that all there was to read has been read.
func (w *world) whyNoIdle() reason {
	if len(w.Gaps) > 0 {
		return "the recording is incomplete"
	} else if w.noIdle != "" {
		return w.noIdle
	}
	for _, e := range w.endpoints {
		if e.process.Waiting == 0 || e.close != nil {
			continue
		}
		if e.more == unseenBatch {
			return "a post that is not judged followed one with FI_MORE"
		} else if q := e.neglected(); q != nil {
			return reason(fmt.Sprintf("%s had stopped reading its queue %q", e.process.name, q.name))
		} else if e.serves && e.rx == nil && len(e.tx) == 0 {
			return reason(fmt.Sprintf("%s has no queue, by which to tell that it made progress", e.name))
		}
	}
	return ""
}

// neglected returns a queue that the endpoint had to read, and did not while it waited. Providers make progress only when read.
func (e *endpoint) neglected() *queue {
	polled := func(q *queue) bool { return q.lastPoll >= max(e.process.lastMove, 1) }
	queues := slices.DeleteFunc(append([]*queue{e.rx}, e.tx...), func(q *queue) bool { return q == nil })
	for _, q := range queues {
		// Nothing that is owed shows a notice, or the error of a quiet transfer.
		needed := q.root().owed > 0 || e.serves && q == e.rx || e.initiates && slices.Contains(e.tx, q)
		if !polled(q) && (needed || (e.firstSend != 0 || e.serves) && !slices.ContainsFunc(queues, polled)) {
			return q
		}
	}
	if e.peer != nil && e.peer.shut && e.events != nil && !polled(e.events) {
		return e.events
	}
	return nil
}

// A batch says whether an endpoint's last send in the history promised more.
type batch uint8

const (
	noBatch batch = iota
	openBatch
	unseenBatch // it did, and a post that is not in the history has followed
)

// noteAttempt keeps the refused posts and failed peeks since the last thing that the process did.
func (r *reader) noteAttempt(s *step) {
	if s.Result == ofi.ErrAgain {
		r.vain = append(r.vain, s)
	} else {
		r.vain = r.vain[:0]
	}
}

// noteVain tells of the waits that leave no post behind, which the checker therefore cannot explain.
func (w *world) noteVain(r *reader) {
	for _, s := range r.vain {
		text := fmt.Sprintf("%s calls %s", s.Endpoint, s.Function)
		if s.Caller != "" {
			text += " in " + s.Caller
		}
		if s.Peer != "" {
			text += " for " + string(s.Peer)
		}
		if s.Tag.Present {
			text += fmt.Sprintf(" with tag %#x", s.Tag.Value)
		}
		if s.Op == calls.Peek {
			text += ", to peek, and finds no message."
		} else {
			text += ", and is refused with -FI_EAGAIN, as a provider may for as long as it has no room."
		}
		if !slices.Contains(w.Refused, text) {
			w.Refused = append(w.Refused, text)
		}
	}
}
