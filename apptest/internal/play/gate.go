package play

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/ofi"
)

// call is a call of the provider, which the scheduler makes while its goroutine waits.
type call struct {
	endpoint ofi.Addr
	method   string
	// args and answer are for the story, and may be nil.
	args, answer func() string
	ctx          context.Context // nil unless it can block
	do           func(context.Context) error
	// poll says that it looks for entries or events, and does not wait.
	poll bool
	// seen, if set, notes the answer as observed. It is apart from do, which is also called to probe.
	seen func()

	goid      uint64
	stack     stack
	goroutine *goroutine
	number    int // among the calls of its goroutine
	post      *simulator.Post
	err       error
	made      bool            // and has only to return
	vain      bool            // it changed nothing
	remarks   []func() string // for the story, if it takes effect
	// resume says whether the call was made, or the run is over.
	resume chan bool
}

func (c *call) name() string {
	if c.endpoint == "" {
		return c.method
	}
	return string(c.endpoint) + "." + c.method
}

func (c *call) String() string {
	return fmt.Sprintf("%v's call of %s (%s)", c.goroutine, c.name(), c.stack.source())
}

// goroutine is one that has called the provider. They are numbered in that order, after the function's own.
type goroutine struct {
	number, calls int
	pace
}

func (g *goroutine) String() string {
	if g.number == 0 {
		return "main"
	}
	return fmt.Sprint("g", g.number)
}

// gate is where the application's goroutines meet the scheduler.
type gate struct {
	mu      sync.Mutex
	mainID  uint64
	arrived []*call
	ended   *ending
	over    bool
	// finished says that the goroutines have been dismissed too, so that a call comes from outside, as from a cleanup.
	finished atomic.Bool
	// wake ends a sleep of the scheduler.
	wake chan struct{}

	goroutines map[uint64]*goroutine // the scheduler's own
}

// enter tells the scheduler something, and reports whether the run is still on.
func (g *gate) enter(tell func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.over {
		tell()
		g.poke()
	}
	return !g.over
}

func (g *gate) poke() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

// make has the scheduler make the call. If the run ends first, so does the goroutine:
// an error would have the application go on, and perhaps panic or fail the test for it.
func (g *gate) make(c *call) error {
	if g.finished.Load() {
		return fmt.Errorf("the run that this provider was for is over: %w", ofi.ErrClosed)
	}
	c.goid, c.stack, c.resume = bubble.Self(), callers(), make(chan bool, 1)
	if !g.enter(func() { g.arrived = append(g.arrived, c) }) || !<-c.resume {
		runtime.Goexit()
	}
	return c.err
}

// admit returns the calls that have come since it last did, and how the function ended if it has.
func (g *gate) admit() ([]*call, *ending) {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.wake:
	default:
	}
	arrived := g.arrived
	g.arrived = nil
	if g.goroutines == nil {
		g.goroutines = map[uint64]*goroutine{g.mainID: {}}
	}
	slices.SortFunc(arrived, func(a, b *call) int { return cmp.Compare(a.goid, b.goid) })
	for _, c := range arrived {
		c.goroutine = g.goroutine(c.goid)
		c.goroutine.calls++
		c.number = c.goroutine.calls
	}
	return arrived, g.ended
}

func (g *gate) goroutine(id uint64) *goroutine {
	if g.goroutines[id] == nil {
		g.goroutines[id] = &goroutine{number: len(g.goroutines)}
	}
	return g.goroutines[id]
}

const (
	// grace is how long the goroutines that are left get to end by themselves.
	grace = time.Second
	// litterEffort is for those that never will, as they slow every later look at the stacks.
	litterEffort = 4000
)

// dismiss ends the goroutines that are in a call, or come to one.
func (r *run) dismiss() {
	r.enter(func() { r.over = true })
	late, _ := r.admit()
	for _, c := range append(r.calls, late...) {
		c.resume <- false
	}
	r.bubble.Settle()
	_ = r.bubble.Sleep(grace, nil) // if it fails, more are left
	if !r.bubble.Settle() {
		r.Effort += litterEffort
	}
	r.Effort += r.bubble.Looks() * lookMoves
	if !r.looked {
		r.Litter, r.looked = r.waiters(), true
	}
}
