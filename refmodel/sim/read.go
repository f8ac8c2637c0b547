package sim

import (
	"context"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// queue is an endpoint's entries or its events.
type queue[T any] struct {
	*endpoint
	op history.Op
	// willing reports whether this seed would give an answer that the model allows.
	willing func(*history.Call) bool
	// deliver turns an answer, which the model has taken, into what the application gets.
	deliver func(*history.Call) T
}

func (e *endpoint) entries() queue[ofi.Entry] {
	return queue[ofi.Entry]{e, history.Read, e.willGiveEntry, e.deliverEntry}
}

func (e *endpoint) events() queue[ofi.Event] {
	return queue[ofi.Event]{e, history.Events, e.willGiveEvent, e.deliverEvent}
}

func (e *endpoint) Poll(out []ofi.Entry) (int, error)       { return e.entries().poll(out) }
func (e *endpoint) PollEvents(out []ofi.Event) (int, error) { return e.events().poll(out) }

func (e *endpoint) Read(ctx context.Context, out []ofi.Entry) (int, error) {
	return e.entries().read(ctx, out)
}

func (e *endpoint) ReadEvents(ctx context.Context, out []ofi.Event) (int, error) {
	return e.events().read(ctx, out)
}

func (q queue[T]) poll(out []T) (n int, err error) {
	err = q.do(func() error {
		if len(out) == 0 {
			return nil
		}
		if mayBeEmpty := q.allows(q.call(q.op)); !mayBeEmpty {
			q.driveUntil(func() bool { return q.takeInto(&out[0]) })
			n = 1
		}
		if n += q.fill(out[n:]); n == 0 {
			q.emptyPolls++
		}
		if q.emptyPolls >= patience && !q.settled {
			q.settled = true
			q.runToRest()
		}
		return nil
	})
	return n, err
}

func (q queue[T]) read(ctx context.Context, out []T) (n int, err error) {
	err = q.do(func() error {
		if len(out) == 0 {
			return ofi.ErrInvalid
		}
		if err := q.await(ctx, func() bool { return q.takeInto(&out[0]) }); err != nil {
			return err
		}
		n = 1 + q.fill(out[1:])
		return nil
	})
	return n, err
}

// fill returns as many as the seed feels like.
func (q queue[T]) fill(out []T) (n int) {
	for n < len(out) && (q.settled || q.chance(q.habits.report)) && q.takeInto(&out[n]) {
		n++
	}
	return n
}

// takeInto reads any one of the things that are ready, and reports whether there was one.
func (q queue[T]) takeInto(out *T) bool {
	answers := slices.DeleteFunc(q.state.Answers(q.call(q.op)), func(c history.Call) bool {
		return len(c.Entries)+len(c.Events) == 0 || !q.willing(&c)
	})
	if len(answers) == 0 {
		return false
	}
	answer := oneOf(q.random, answers...)
	q.allows(answer)
	*out = q.deliver(&answer)
	q.emptyPolls = 0
	q.announce()
	return true
}

func (e *endpoint) willGiveEntry(c *history.Call) bool {
	entry := &c.Entries[0]
	if entry.Kind == ofi.EntrySend {
		m := e.sends[entry.Context]
		return (!m.Quiet || entry.Err != ofi.OK) && !m.awaitsReceive() && (!m.droppable || !e.broken())
	}
	r := e.receives[entry.Context]
	// A broken connection may drop a buffer's entries, but this one never releases it under them.
	overtakes := releases(r, entry) && len(r.unread) > 0 && (len(r.unread) > 1 || r.messageOf(entry) < 0)
	return !overtakes && (!r.droppable || !e.broken())
}

func releases(r *receive, entry *history.Entry) bool {
	return !r.Multi || entry.Release || entry.Kind == ofi.EntryRelease
}

// messageOf returns the index in r.unread of the entry's message, or -1.
func (r *receive) messageOf(entry *history.Entry) int {
	return slices.IndexFunc(r.unread, func(m *message) bool {
		return m.id == entry.Msg || m.lost && entry.Msg == 0 && entry.Kind == ofi.EntryRecv
	})
}

func (e *endpoint) deliverEntry(c *history.Call) ofi.Entry {
	entry := &c.Entries[0]
	if entry.Kind == ofi.EntrySend {
		return e.endSend(e.sends[entry.Context], entry.Entry)
	}
	r := e.receives[entry.Context]
	if i := r.messageOf(entry); i >= 0 {
		if m := r.unread[i]; m.Quiet && !m.ended && !m.lost {
			m.from.succeedQuietly(m)
		}
		r.unread = slices.Delete(r.unread, i, i+1)
	}
	if releases(r, entry) {
		delete(e.receives, entry.Context)
	}
	entry.Context, entry.Receipt = r.Context, ofi.Receipt(entry.Msg)
	if e.skimps() {
		entry.Source = ""
	}
	if entry.Err == ofi.ErrTruncated && e.skimps() {
		entry.Len, entry.Overflow, entry.Offset = 0, entry.Len+entry.Overflow, ofi.Optional[int]{}
	}
	return entry.Entry
}

// skimps reports whether to leave out a detail.
func (e *endpoint) skimps() bool { return !e.profile.FullDetails && e.chance(e.habits.withhold) }

func (e *endpoint) endSend(m *message, entry ofi.Entry) ofi.Entry {
	delete(e.sends, m.key)
	m.copy()
	m.ended, m.succeeded = true, entry.Err == ofi.OK
	m.update()
	entry.Context = m.Context
	if m.Quiet && e.chance(e.habits.withhold) {
		entry.Context = 0
	}
	return entry
}

func (e *endpoint) willGiveEvent(c *history.Call) bool {
	switch event := c.Events[0]; event.Kind {
	case ofi.EventError:
		return slices.Contains(e.lateErrors, event.Peer)
	case ofi.EventShutdown:
		if e.shut {
			return e.habits.echo
		}
		return e.peer.shut || !e.missesDeath
	default:
		return true
	}
}

func (e *endpoint) deliverEvent(c *history.Call) ofi.Event {
	event := c.Events[0]
	e.lateErrors = slices.DeleteFunc(e.lateErrors, func(peer ofi.Addr) bool { return peer == event.Peer })
	return event
}

func (e *endpoint) Peek(filter ofi.Filter) (found ofi.Envelope, err error) {
	err = e.do(func() error {
		call := filtered(e.call(history.Peek), filter)
		answers := slices.DeleteFunc(e.state.Answers(call), func(c history.Call) bool { return c.Found == nil })
		call.Result = ofi.ErrAgain
		if len(answers) == 0 || !e.chance(e.habits.report) && e.allows(call) {
			return ofi.ErrAgain
		}
		if found = *oneOf(e.random, answers...).Found; e.skimps() {
			found.Source = ""
		}
		return nil
	})
	return found, err
}
