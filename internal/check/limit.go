package check

import (
	"sync/atomic"
	"time"

	"github.com/ofispec/ofispec/internal/budget"
)

// limit says when a budget is spent, cheaply enough to be asked at every step.
type limit struct {
	reason atomic.Pointer[string]
}

func (l *limit) reached() bool { return l.reason.Load() != nil }

// within runs work, and reports whether it has returned. Work that does not notice
// the limit in time, being inside one very long step, is left to end by itself.
func (l *limit) within(b budget.Budget, work func()) bool {
	const interval, grace = 10 * time.Millisecond, 400 * time.Millisecond
	look := func() {
		if reason := b.Spent(); reason != "" {
			l.reason.Store(&reason)
		}
	}
	look()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for ; !l.reached(); look() {
		select {
		case <-done:
			return true
		case <-time.After(interval):
		}
	}
	select {
	case <-done:
		return true
	case <-time.After(grace):
		return false
	}
}
