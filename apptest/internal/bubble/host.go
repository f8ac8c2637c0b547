package bubble

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Host runs bubbles, one after the other.
type Host struct {
	t     *testing.T
	procs int
	// errands are run in a bubble of the host's own, and done says when one or all are over.
	errands chan func()
	done    chan struct{}
	stacks  []byte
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
	b, over := &Bubble{}, make(chan struct{})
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
	h.watch(b)
	if !b.watching {
		<-over
	}
}

const (
	// firstLook and mostYields bound the yields between two looks at the stacks.
	firstLook, mostYields = 2, 256
	// spinning is the yields after which a goroutine that keeps yielding too counts as stopped.
	spinning = 64
	// starvation is how long a sync.Mutex lets others overtake a waiter, by the real clock.
	starvation = time.Millisecond
)

// watch rings the bell whenever a wait cannot end by itself.
func (h *Host) watch(b *Bubble) {
	var last ring
	for wait, yields, look := uint64(0), 0, firstLook; !b.ended.Load(); yields++ {
		runtime.Gosched()
		if now := b.waits.Load(); now != wait || wait%2 == 0 {
			wait, yields, look = now, 0, firstLook
		}
		if yields < look {
			continue
		}
		look += min(look, mostYields)
		holdouts := holdouts(goroutines(&h.stacks, b.scheduler), yields >= spinning)
		if len(holdouts) == 0 {
			continue
		}
		// If every waiter has starved, who gets a mutex next does not depend on the speed of the machine.
		if wait != last.wait+2 || slices.ContainsFunc(holdouts, func(g Goroutine) bool { return !slices.Contains(last.holdouts, g) }) {
			time.Sleep(starvation + starvation/16)
		}
		last = ring{wait, holdouts}
		h.errands <- func() { b.ring(last) }
		<-h.done
	}
}

// holdouts returns the goroutines that keep synctest from seeing that none can move, or nothing if one can.
func holdouts(all []Goroutine, patienceOver bool) (found []Goroutine) {
	for _, g := range all {
		switch {
		case g.durable():
		case g.blocked() || g.Yielding() && patienceOver:
			found = append(found, g)
		default:
			return nil
		}
	}
	return found
}
