package translate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// blame finds the calls that hung or killed their process.
//
// When one rank faults, the launcher kills the others, which are nearly always inside some poll. So a fault is laid on
// a call only if its process was the first to end, as far as one clock shows, and had no other thread on record.
func (w *world) blame(fault string) {
	for _, p := range w.processes {
		if p.Stuck != 0 && len(p.inside) > 0 {
			p.fatal = p.inside[0]
		}
	}
	if fault == "" || len(w.Gaps) > 0 || len(w.processes) == 0 {
		return
	}
	p := slices.MinFunc(w.processes, func(a, b *process) int { return cmp.Compare(max(a.last, a.Exited), max(b.last, b.Exited)) })
	otherClocks := slices.ContainsFunc(w.processes, func(other *process) bool { return other.Clock != p.Clock })
	if !otherClocks && p.Exited == 0 && len(p.threads) == 1 && len(p.inside) == 1 && !p.inside[0].Function.Blocks() {
		p.fatal, p.fault = p.inside[0], fault
	}
}

// deaths returns a crash for each endpoint that a process left open, and for the one whose call killed it.
func (p *process) deaths() (steps []*step) {
	if p.Stopped != 0 || p.Waiting != 0 && p.fatal == nil {
		return nil
	}
	guilty := p.guilty()
	for _, e := range p.endpoints {
		s := &step{at: p.last + 2, endpoint: e, Call: calls.Call{Op: calls.Crash, Endpoint: e.name, Start: p.last + 1}}
		if e == guilty {
			s.Note, s.Function = p.lastWords(e), p.fatal.Function.String()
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
	} else if q := p.queues[p.fatal.Object]; q != nil && len(q.receivers)+len(q.senders) > 0 {
		return slices.Concat(q.receivers, q.senders)[0]
	}
	return p.endpoints[0]
}

func (m *merge) writeEnding() error {
	w, hung := m.world, false
	m.end = max(m.end, m.now) + 1
	for _, s := range m.deaths {
		if s.End = m.end; s.endpoint.process.Exited == 0 && s.endpoint.process.Waiting == 0 && !slices.Contains(w.Killed, s.endpoint.process.name) {
			w.Killed = append(w.Killed, s.endpoint.process.name)
		}
		if err := m.out.Write(&s.Call); err != nil {
			return err
		}
	}
	for _, p := range w.processes {
		if p.Stuck != 0 {
			return nil // the others had no time to notice its death
		} else if p.Waiting != 0 {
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
	return m.out.Write(&calls.Call{Op: calls.Idle, Start: m.end + 1, End: m.end + 1})
}

// whyNoIdle returns what keeps the history from saying that all there was to read has been read.
func (w *world) whyNoIdle() reason {
	if len(w.Gaps) > 0 {
		return "the recording is incomplete"
	}
	for _, e := range w.endpoints {
		if e.process.Waiting == 0 || e.close != nil {
			continue
		}
		if e.more == unseenBatch {
			return "a post that is not judged followed one with FI_MORE"
		} else if q := e.neglected(); q != nil {
			return reason(fmt.Sprintf("%s had stopped reading its queue %q", e.process.name, q.name))
		}
	}
	return w.noIdle
}

// neglected returns a queue that the endpoint had to read, and did not while it waited. Providers make progress only when read.
func (e *endpoint) neglected() *queue {
	polled := func(q *queue) bool { return q.lastPoll >= e.process.lastMove }
	queues := slices.DeleteFunc(append([]*queue{e.rx}, e.tx...), func(q *queue) bool { return q == nil })
	for _, q := range queues {
		if !polled(q) && (q.root().owed > 0 || e.firstSend != 0 && !slices.ContainsFunc(queues, polled)) {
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
