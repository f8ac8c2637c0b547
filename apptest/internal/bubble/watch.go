package bubble

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"time"
)

// watcher finds holdouts, from outside their bubble.
type watcher struct {
	stacks []byte
	// away is how many goroutines of the process were in a system call at the last look.
	away uint64
}

const (
	// firstLook and mostYields bound the yields between two looks at the stacks.
	firstLook, mostYields = 2, 256
	// spinning is the yields after which a goroutine that keeps yielding too counts as stopped.
	spinning = 64
	// starvation is how long a sync.Mutex lets others overtake a waiter, by the real clock.
	starvation = time.Millisecond
	// courtesy is how long a busy goroutine outside the bubble gets to let go of a mutex, such as that of a log.
	courtesy = 100 * time.Millisecond
)

// watch returns the holdouts that keep a wait from ending, or nothing once it has ended.
func (w *watcher) watch(b *Bubble, current *wait) []Goroutine {
	var suspects []Goroutine
	var since time.Time
	for yields, look := 1, firstLook; ; yields++ {
		if runtime.Gosched(); b.waiting.Load() != current {
			return nil
		}
		if current.routine && suspects == nil && w.glance(b, len(current.known)) {
			return current.known
		}
		if yields < look {
			continue
		}
		look += min(look, mostYields)
		waited := time.Since(since)
		inside, busy := goroutines(&w.stacks, b.scheduler)
		_, w.away = census()
		switch found := holdouts(inside, yields >= spinning); {
		case found == nil:
			continue
		case among(found, current.known), among(found, suspects) && (!busy || waited > courtesy):
			return found
		case !among(found, suspects):
			suspects, since = found, time.Now()
		}
		// If every waiter has starved, who gets a mutex next does not depend on the speed of the machine.
		time.Sleep(starvation + starvation/16)
		look = yields
	}
}

func among(some, all []Goroutine) bool {
	return !slices.ContainsFunc(some, func(g Goroutine) bool { return !slices.Contains(all, g) })
}

// holdouts returns the goroutines that keep synctest from seeing that none can move, or nothing if one can.
func holdouts(all []Goroutine, patienceOver bool) (found []Goroutine) {
	for _, g := range all {
		switch {
		case g.durable():
		case g.blocked() || g.yielding() && patienceOver:
			found = append(found, g)
		default:
			return nil
		}
	}
	return found
}

// glance reports whether nothing can move, with so many holdouts. It is far quicker than a look, but cannot tell who they are.
func (w *watcher) glance(b *Bubble, holdouts int) bool {
	ready, away := census()
	return ready == 0 && away == w.away && b.clock != nil && b.clock.holding() == holdouts
}

// census counts the other goroutines of the process that are ready to run, and those in a system call.
func census() (ready, away uint64) {
	counts := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/not-in-go:goroutines"}}
	metrics.Read(counts)
	return counts[0].Value.Uint64(), counts[1].Value.Uint64()
}
