package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// goal is what a blocking call waits for.
type goal struct {
	kind      goalKind
	tx, rx    int
	counter   *counter
	threshold uint64
}

type goalKind uint8

const (
	anEntry goalKind = iota
	anEvent
	enoughCredits
	aCount
	anOffer
	anAnswer
	allArrived
	goalKinds
)

func (e *Endpoint) reached(g goal) bool {
	switch g.kind {
	case anEntry:
		return e.entries.len() > 0
	case anEvent:
		return e.events.len() > 0
	case enoughCredits:
		return len(e.freeSends) >= g.tx && e.rxCredits >= g.rx
	case aCount:
		return g.counter.Value >= g.threshold || g.counter.Errors > 0
	case anOffer:
		return len(e.offers) > 0 || e.partner != nil
	case anAnswer:
		return e.dialed.in != nil || e.dialed.gone
	default:
		return e.unarrived == 0
	}
}

func (e *Endpoint) interrupted(g goal) bool { return e.phase != open && g.kind != allArrived }

// nap is how long a reader of events sleeps while other goroutines are polling.
// Were it to park the peers, each of their messages would cost a system call.
const nap = 2 * time.Millisecond

// await makes progress until the goal is reached. It lets go of the lock meanwhile.
func (e *Endpoint) await(ctx context.Context, g goal) error {
	_, err := e.awaitInto(ctx, g, nil)
	return err
}

// awaitInto is await, but also returns once it has put messages straight into entries.
func (e *Endpoint) awaitInto(ctx context.Context, g goal, entries []ofi.Entry) (n int, err error) {
	e.awake++
	leads := false
	defer func() {
		if e.awake--; leads {
			e.led[g.kind] = false
		}
	}()
	polls, moves := e.polls, e.moves
	for vain := 0; ; vain += max(len(e.hot), 1) {
		if e.interrupted(g) {
			return 0, ofi.ErrClosed
		}
		busy := g.kind == anEvent && e.polls != polls
		sleepy := vain >= e.settings.Spins && !busy
		done := false
		if len(entries) > 0 && !sleepy {
			e.guarded(func() { done = e.express(entries, &n) })
		}
		if !done {
			e.progressAndPark(sleepy)
		}
		if n > 0 || e.reached(g) {
			return n, nil
		}
		if err := ctx.Err(); err != nil {
			return 0, timeout(err)
		}
		if e.moves != moves {
			vain = 0
		}
		polls, moves = e.polls, e.moves
		if !e.led[g.kind] {
			e.led[g.kind], leads = true, true
		}
		switch {
		case !leads:
			e.sleep(ctx, g, 0)
		case busy:
			e.sleep(ctx, g, nap)
		case sleepy && len(e.hot) == 0:
			e.led[g.kind], leads = false, false
			e.sleep(ctx, g, 0)
		default:
			e.unlock()
			e.lock()
		}
	}
}

var (
	errDeadline = fmt.Errorf("%w: %w", ofi.ErrTimeout, context.DeadlineExceeded)
	errCanceled = fmt.Errorf("%w: %w", ofi.ErrTimeout, context.Canceled)
)

func timeout(cause error) error {
	if errors.Is(cause, context.Canceled) {
		return errCanceled
	}
	return errDeadline
}
