package simulator

import (
	"context"
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// queue is an endpoint's entries or its events.
type queue[T any] struct {
	*endpoint
	op calls.Op
	// next reads any one of the things that are ready, and reports whether there was one.
	next func(*T) bool
	// has reports whether there is one.
	has func() bool
}

func (e *endpoint) entries() queue[ofi.Entry] {
	return queue[ofi.Entry]{e, calls.Read, e.takeEntry, e.hasEntry}
}
func (e *endpoint) events() queue[ofi.Event] {
	return queue[ofi.Event]{e, calls.Events, e.takeEvent, e.hasEvent}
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
		if n = q.fill(out, EmptyPoll); n > 0 || len(out) == 0 {
			return nil
		}
		if q.allows(q.call(q.op)) {
			q.countEmptyPoll()
			return nil
		}
		if !q.driveUntil(func() bool { return q.takeInto(&out[0]) }) {
			panic(fmt.Sprintf("sim: the contract allows no answer to a %v", q.op))
		}
		n = 1 + q.fill(out[1:], ShortRead)
		return nil
	})
	return n, err
}

func (q queue[T]) read(ctx context.Context, out []T) (n int, err error) {
	err = q.do(func() error {
		if len(out) == 0 {
			return ofi.ErrInvalid
		}
		take := func() bool { return q.takeInto(&out[0]) }
		if _, probing := ctx.(*probe); probing {
			return q.await(ctx, q.has)
		}
		// A timeout shows the queue empty. If the contract says that it is not, the steps are overdue.
		if err := q.await(ctx, take); err != nil && (q.allows(q.call(q.op)) || q.gone() || !q.driveUntil(take)) {
			return err
		}
		n = 1 + q.fill(out[1:], ShortRead)
		return nil
	})
	return n, err
}

// fill returns as many as the provider feels like. To give none is a choice on that topic.
func (q queue[T]) fill(out []T, none Topic) (n int) {
	for topic := none; n < len(out) && (q.settled || !q.holdsBack(topic, q.has)) && q.takeInto(&out[n]); topic = ShortRead {
		n++
	}
	return n
}

func (q queue[T]) takeInto(out *T) bool {
	if !q.next(out) {
		return false
	}
	q.emptyPolls = 0
	q.announce()
	return true
}
