package bubble

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// Host runs bubbles, one after the other.
type Host struct {
	t     *testing.T
	procs int
	// errands are run in a bubble of the host's own, and done says when one or all are over.
	errands chan func()
	done    chan struct{}
	// stuck says why clocks cannot be moved, if so.
	stuck error
	watcher
}

// turn has the hosts of parallel tests take turns.
var turn sync.Mutex

// Open has the process run on one processor until Close. Goroutines then run
// in the same order each time, and a watcher that yields comes back when they have stopped.
func Open(t *testing.T) *Host {
	turn.Lock()
	t.Context().Done() // made on first use, which in a bubble would tie it to that
	h := &Host{t: t, procs: runtime.GOMAXPROCS(1), errands: make(chan func()), done: make(chan struct{})}
	served := make(chan struct{})
	go func() {
		defer close(h.done)
		synctest.Test(t, func(*testing.T) {
			go h.serve(served)
			<-served // a channel from outside, so that this bubble never seems to be deadlocked
		})
	}()
	h.stuck = errLayout
	h.Run(func(*Bubble) { h.stuck = probe() })
	return h
}

func (h *Host) serve(served chan<- struct{}) {
	defer close(served)
	for errand := range h.errands {
		errand()
		h.done <- struct{}{}
	}
}

// Close ends the host's turn.
func (h *Host) Close() {
	close(h.errands)
	<-h.done
	runtime.GOMAXPROCS(h.procs)
	turn.Unlock()
}

// Run calls f in a new bubble. Goroutines that cannot end are left behind.
func (h *Host) Run(f func(*Bubble)) {
	b, over := &Bubble{stuck: h.stuck}, make(chan struct{})
	go func() {
		defer close(over)
		defer func() {
			// Once f has returned, this is synctest's complaint about what is left behind.
			if x := recover(); x != nil && !b.ended.Load() {
				panic(x)
			}
		}()
		synctest.Test(h.t, func(*testing.T) { b.run(f) })
	}()
	for !b.ended.Load() {
		if current := b.waiting.Load(); current == nil {
			runtime.Gosched()
		} else if holdouts := h.watch(b, current); holdouts != nil {
			h.errands <- func() { b.ring(ring{current, holdouts}) }
			<-h.done
		}
	}
	if !b.asked {
		<-over
	}
}
