package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// exclusion keeps an endpoint's calls apart from each other, and from the goroutine that watches its bell.
type exclusion struct {
	mu sync.Mutex
	// single says that the application makes one call at a time, so that mu is not
	// used. The watcher then touches only alerted and alarm, and the next call takes its news.
	single  bool
	alerted atomic.Bool
	alarm   chan struct{}
}

// lock begins a call.
func (e *Endpoint) lock() {
	e.enter()
	e.heedAlert()
}

// enter is lock for a call that looks at alerted itself, or needs no news.
func (x *exclusion) enter() {
	if !x.single {
		x.mu.Lock()
	}
}

func (e *Endpoint) heedAlert() {
	if e.alerted.Load() {
		e.answerAlert()
	}
}

// unlock ends a call, waking whoever it has given something to do.
func (e *Endpoint) unlock() {
	if !e.single {
		e.letOthersIn()
	}
}

func (e *Endpoint) letOthersIn() {
	if len(e.asleep) > 0 {
		e.wakeSleepers()
	}
	e.mu.Unlock()
}

// alert runs when the kernel has news. It moves no data: that is left to the application's calls.
func (e *Endpoint) alert() {
	if e.single {
		e.alerted.Store(true)
		select {
		case e.alarm <- struct{}{}:
		default:
		}
		return
	}
	e.lock()
	defer e.unlock()
	e.answerAlert()
}

func (e *Endpoint) answerAlert() {
	e.alerted.Store(false)
	select {
	case <-e.alarm:
	default:
	}
	if e.phase != closed {
		e.takeNotices()
	}
}

// sleepAlone is sleep for a single goroutine, which only an alert can wake.
func (e *Endpoint) sleepAlone(ctx context.Context, limit time.Duration) {
	e.home.Sleep(ctx, e.alarm, limit)
	e.lock()
}
