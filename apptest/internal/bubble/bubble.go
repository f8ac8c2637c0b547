package bubble

import (
	"iter"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// Bubble is for the one goroutine that schedules the others in it.
type Bubble struct {
	scheduler uint64
	// waits counts the starts and ends of the scheduler's waits, so it is odd during one.
	waits atomic.Uint64
	ended atomic.Bool

	// A helper calls synctest.Wait, which cannot be called off. watching says that it is doing so.
	ask, still chan struct{}
	watching   bool

	bell    chan ring
	ringing sync.Mutex
	pull    func() (struct{}, bool)
	news    ring
}

// ring says that a wait cannot end by itself, and because of whom.
type ring struct {
	wait     uint64
	holdouts []Goroutine
}

func (b *Bubble) run(f func(*Bubble)) {
	b.scheduler, b.ask, b.still, b.bell = Self(), make(chan struct{}), make(chan struct{}, 1), make(chan ring, 1)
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

// Settle waits until no other goroutine can move. It returns those that keep the clock from moving.
func (b *Bubble) Settle() (holdouts []Goroutine) {
	if !b.watching {
		b.watching = true
		b.ask <- struct{}{}
	}
	holdouts = b.wait(b.still, nil)
	b.watching = holdouts != nil
	return holdouts
}

// Sleep lets up to d pass. It ends early on wake, or if the clock stops. The last Settle must have found no holdouts.
func (b *Bubble) Sleep(d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	b.wait(wake, timer.C)
}

func (b *Bubble) wait(end <-chan struct{}, timeout <-chan time.Time) []Goroutine {
	wait := b.waits.Add(1)
	defer b.waits.Add(1)
	for {
		select {
		case <-end:
			return nil
		case <-timeout:
			return nil
		case news := <-b.bell:
			if news.wait == wait {
				return news.holdouts
			}
		}
	}
}

// Goroutines returns all in the bubble, oldest first.
func (b *Bubble) Goroutines() []Goroutine { return goroutines(new([]byte), b.scheduler) }
