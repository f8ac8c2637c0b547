package bubble

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing/synctest"
	"time"
	"unsafe"
)

// This file alone depends on how Go's runtime lays out its private data. A probe checks that before anything is written.

// clock is the runtime's record of a bubble, with names for what we need of it.
type clock struct {
	_      uintptr
	timers struct {
		_ [4]uintptr
		_ [2]uint32
		_ uintptr
		// The next timer is due at the earlier of these that is not zero. It may have been stopped since.
		queued, reset atomic.Int64
	}
	_   uint64
	now int64
	_   [3]uintptr
	_   [2]bool
	// members counts the goroutines, and awake those that are not durably blocked.
	members, awake int
	// chores is zero unless the runtime is at work on the bubble.
	chores int
}

// channel is the runtime's record of a channel, which names the bubble that it was made in.
type channel struct {
	_      [3]uintptr
	_      uint16
	_      uint32
	_      [8]uintptr
	bubble uintptr
}

//go:nocheckptr
func bubbleOf[T any](c chan T) *uintptr { return &(*(**channel)(unsafe.Pointer(&c))).bubble }

// ownClock returns that of the caller's bubble.
//
//go:nocheckptr
func ownClock() *clock { return *(**clock)(unsafe.Pointer(bubbleOf(make(chan struct{})))) }

// Between pin and unpin nothing takes the processor from the caller, who must not block.
// The runtime promises to keep these two (go.dev/issue/67401).

//go:linkname pin runtime.procPin
func pin() int

//go:linkname unpin runtime.procUnpin
func unpin()

func (c *clock) next() int64 {
	queued, reset := c.timers.queued.Load(), c.timers.reset.Load()
	if queued == 0 || reset == 0 {
		return max(queued, reset)
	}
	return min(queued, reset)
}

var errProcessors = errors.New("GOMAXPROCS was raised during the run")

// tick moves the clock to the next timer, of which there must be one, and has the runtime fire it.
// It does nothing if the runtime is still at work on the last. The others must have been seen to be stopped:
// the runtime does not bear a clock that moves while a goroutine is halfway through setting a timer.
//
// The runtime fires what is due when a change to the count of those awake leaves it at zero.
// So the count is made to pass through zero, by way of a new goroutine, and is put right before anything else can run.
func (c *clock) tick() error {
	// Were the next timer a stopped one, the runtime might go on to a later.
	next := c.next()
	time.AfterFunc(time.Duration(next-c.now), nothing)

	pin()
	defer unpin()
	if runtime.GOMAXPROCS(0) != 1 {
		return errProcessors
	}
	if c.chores == 0 && c.next() >= next {
		discount := c.awake + 1
		c.now = next
		c.awake -= discount
		go nothing()
		c.awake += discount
	}
	return nil
}

func nothing() {}

// holding returns how many goroutines keep the clock from moving. It may be called from outside the bubble.
//
//go:norace
func (c *clock) holding() int { return c.awake }

var (
	errLayout = fmt.Errorf("this release of ofispec does not know the runtime of %s", runtime.Version())
	outside   = make(chan struct{})
)

// probe reports whether the runtime is as this file has it. It needs a bubble in which nothing else goes on.
func probe() error {
	// Until this is known to be a pointer, neither we nor the collector may follow it.
	word := *bubbleOf(make(chan struct{}))
	if word != *bubbleOf(make(chan int, 1)) || *bubbleOf(outside) != 0 || !leadsToClock(word) || !ownClock().works() {
		return errLayout
	}
	return nil
}

// leastAddress is the lowest that the runtime bears in a pointer.
const leastAddress = 4096

// leadsToClock reports whether word is the address of the caller's clock. It may be no address at all, but the bubble's number.
//
//go:nocheckptr
func leadsToClock(word uintptr) bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	return word >= leastAddress && (*(**clock)(unsafe.Pointer(&word))).reads()
}

// reads reports whether each field follows what it stands for. It writes to none.
func (c *clock) reads() bool {
	synctest.Wait()
	members := c.members
	ok := c.now == time.Now().UnixNano() && c.awake == 1 && c.chores == 0

	timer := time.AfterFunc(time.Hour, nothing)
	defer timer.Stop()
	ok = ok && c.timers.queued.Load() == c.now+int64(time.Hour)
	timer.Reset(time.Minute)
	ok = ok && c.timers.reset.Load() == c.now+int64(time.Minute)

	release := make(chan struct{})
	defer close(release)
	pin()
	go func() { <-release }()
	ok = ok && c.awake == 2
	unpin()
	time.Sleep(time.Second)
	return ok && c.now == time.Now().UnixNano() && c.awake == 1 && c.members == members+1
}

// works reports whether a tick fires a timer while the caller stays awake, and leaves the count right.
func (c *clock) works() bool {
	var fired atomic.Bool
	due := time.Now().Add(time.Second)
	time.AfterFunc(time.Second, func() { fired.Store(true) })
	for tries := 0; tries < 100 && !fired.Load(); tries++ {
		if time.Now().Before(due) && c.tick() != nil {
			return false
		}
		runtime.Gosched()
	}
	ok := fired.Load() && time.Now().Equal(due)
	synctest.Wait()
	return ok && c.awake == 1
}
