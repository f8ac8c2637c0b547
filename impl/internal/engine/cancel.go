package engine

import (
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Cancel implements [ofi.Endpoint].
func (e *Endpoint) Cancel(post ofi.Context) error {
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return ofi.ErrClosed
	}
	if post == 0 {
		return nil
	}
	if r := e.postedWith(post); r != nil {
		e.withdraw(r, ofi.ErrCanceled)
	} else if s := e.cancelableWith(post); s != nil {
		e.cancelSend(s)
	}
	return nil
}

// cancelSend asks the receiver to drop a message whose send has not yet ended.
// A post that is held is dropped when its turn comes, and a transfer that has begun goes on.
func (e *Endpoint) cancelSend(s *send) {
	out := s.out
	if s.canceled = true; s.pending != nil {
		e.attend(out.peer)
		return
	}
	e.guarded(func() {
		out.RequestCancel(s.index, s.position)
		out.wake()
	})
}

func (s *send) cancelable() bool { return s.out != nil && s.owed && !s.quiet && !s.canceled }

// noteCancelable must be called for each send that outlasts its call. Unless a
// send has been canceled lately, it does nothing.
func (e *Endpoint) noteCancelable(s *send) {
	if len(e.newSends) < cap(e.newSends) {
		e.newSends = append(e.newSends, s)
	}
}

// cancelableWith returns a send with a context that can be canceled, or nil.
func (e *Endpoint) cancelableWith(context ofi.Context) (found *send) {
	// It takes about as many sends to make a fresh start due as that looks at.
	if len(e.newSends) == cap(e.newSends) || e.sendsByContext.size() > 4*len(e.sends) {
		e.sendsByContext.reset()
		e.newSends = e.newSends[:0]
		for i := range e.sends {
			e.newSends = append(e.newSends, &e.sends[i])
		}
	}
	for _, s := range e.newSends {
		if s.cancelable() {
			e.sendsByContext.add(s.context, s)
		}
	}
	e.newSends = e.newSends[:0]
	e.sendsByContext.walk(context, func(s *send) step {
		if !s.cancelable() || s.context != context {
			return drop
		}
		found = s
		return stop
	})
	return found
}

// heedCancels acts on a sender's cancels up to some count. Their headers have all been taken.
func (e *Endpoint) heedCancels(in *inbound, count uint16) {
	for in.cancelsSeen != count {
		in.cancelsSeen++
		if descriptor, ok := in.LoggedCancel(in.cancelsSeen); !ok {
			in.cancelsSeen = count
			e.eachWaiting(in, e.dropIfCanceled)
		} else if n := e.waitingAs(sendOf{in, descriptor}); n != nil {
			e.dropIfCanceled(n)
		}
	}
}

func (e *Endpoint) dropIfCanceled(n *node[message]) {
	m := &n.value
	// One that a fence has taken in may have succeeded since it was canceled.
	if in, descriptor := m.in, m.Descriptor; m.spilled == nil && in.Canceled(descriptor, m.position) {
		e.waiting.remove(n)
		e.discard(n)
		in.finish(descriptor, shm.AckDropped)
	}
}
