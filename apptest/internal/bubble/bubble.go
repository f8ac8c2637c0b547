package bubble

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// Bubble is for the one goroutine that schedules the others in it.
type Bubble struct {
	scheduler uint64
	// clock is nil if it cannot be moved, for the reason in stuck.
	clock *clock
	stuck error
	// waiting is the scheduler's current wait, if any.
	waiting atomic.Pointer[wait]
	ended   atomic.Bool

	// holdouts are those that the last wait found. They have been the same for so many ticks and waits.
	holdouts     []Goroutine
	ticks, waits int
	looks        int

	// A helper calls synctest.Wait, which cannot be called off. asked says that it is doing so.
	ask, still chan struct{}
	asked      bool

	bell    chan ring
	ringing sync.Mutex
	pull    func() (struct{}, bool)
	news    ring
}

// wait tells the watcher what to expect.
type wait struct {
	known []Goroutine
	// routine says that a glance will do to see that they are still the holdouts.
	routine bool
}

// ring says that a wait cannot end by itself, and because of whom.
type ring struct {
	wait     *wait
	holdouts []Goroutine
}

func (b *Bubble) run(f func(*Bubble)) {
	b.scheduler, b.ask, b.still, b.bell = Self(), make(chan struct{}), make(chan struct{}, 1), make(chan ring, 1)
	if b.stuck == nil {
		b.clock = ownClock()
	}
	go func() {
		for range b.ask {
			synctest.Wait()
			b.still <- struct{}{}
		}
	}()
	pull, stop := iter.Pull(func(yield func(struct{}) bool) {
		for yield(struct{}{}) {
			select {
			case b.bell <- b.news:
			default:
			}
		}
	})
	b.pull = pull
	pull()

	f(b)

	close(b.ask)
	b.ringing.Lock()
	defer b.ringing.Unlock()
	stop()
	b.ended.Store(true)
}

func (b *Bubble) ring(news ring) {
	b.ringing.Lock()
	defer b.ringing.Unlock()
	b.news = news
	b.pull()
}

// Settle waits until no other goroutine can move, and reports whether there are no holdouts.
func (b *Bubble) Settle() bool {
	b.askHelper()
	b.wait(nil, nil)
	return b.holdouts == nil
}

func (b *Bubble) askHelper() {
	select {
	case <-b.still: // it came as the last wait ended for another reason
		b.asked = false
	default:
	}
	if !b.asked {
		b.asked = true
		b.ask <- struct{}{}
	}
}

// mostLooks ends a sleep, so that the caller can give up on one that takes too much real time.
const mostLooks = 1000

// Sleep lets up to d pass, in a bubble that has settled. It ends early on wake,
// or if a goroutine begins to spin, for which d may be too long a leap.
func (b *Bubble) Sleep(d time.Duration, wake <-chan struct{}) error {
	over := make(chan struct{})
	defer time.AfterFunc(d, func() { close(over) }).Stop()
	for spun := b.Spinning(); b.looks < mostLooks && (spun || !b.Spinning()); {
		if b.holdouts != nil {
			if err := b.tick(); err != nil {
				return fmt.Errorf("the clock cannot be moved while a goroutine waits for a mutex, as %w", err)
			}
			b.askHelper()
		}
		if b.wait(wake, over) {
			break
		}
	}
	return nil
}

func (b *Bubble) tick() error {
	if b.clock == nil {
		return b.stuck
	}
	b.ticks++
	return b.clock.tick()
}

// Once the same holdouts have sat through routineTicks, as in a hang with a ticker, only one wait in routineWaits takes a look.
const routineTicks, routineWaits = 128, 1024

// wait returns true on a signal, or false once no other goroutine can move.
func (b *Bubble) wait(wake, over <-chan struct{}) (signalled bool) {
	b.waits++
	w := &wait{b.holdouts, b.ticks > routineTicks && b.waits%routineWaits != 0 && !b.Spinning()}
	b.waiting.Store(w)
	defer b.waiting.Store(nil)
	for {
		select {
		case <-wake:
			return true
		case <-over:
			return true
		case <-b.still:
			b.asked = false
			b.found(nil)
			return false
		case news := <-b.bell:
			if news.wait != w {
				continue
			}
			if b.found(news.holdouts); !w.routine {
				b.looks++
			}
			return false
		}
	}
}

func (b *Bubble) found(holdouts []Goroutine) {
	if !slices.Equal(holdouts, b.holdouts) {
		b.holdouts, b.ticks, b.waits = holdouts, 0, 0
	}
}

// Spinning reports whether a goroutine keeps yielding. It may be watching the clock, with no timer.
func (b *Bubble) Spinning() bool { return slices.ContainsFunc(b.holdouts, Goroutine.yielding) }

// Looks returns how many waits have needed a look at the stacks, which is slow, since it was last called.
func (b *Bubble) Looks() (n int) {
	n, b.looks = b.looks, 0
	return n
}

// Goroutines returns all in the bubble, oldest first.
func (b *Bubble) Goroutines() []Goroutine {
	inside, _ := goroutines(new([]byte), b.scheduler)
	return inside
}
