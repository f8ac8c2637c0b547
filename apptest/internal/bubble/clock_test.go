package bubble

import (
	"flag"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rounds = flag.Int("rounds", 20, "how many bubbles to run in the test of exact time")

func open(t *testing.T) *Host {
	h := Open(t)
	t.Cleanup(h.Close)
	return h
}

// timed runs f in a bubble, and returns how long it took by the clock of that.
func timed(h *Host, f func()) (_ time.Duration, err error) {
	var took atomic.Int64
	h.Run(func(b *Bubble) {
		start, done := time.Now(), make(chan struct{})
		go func() {
			f()
			took.Store(int64(time.Since(start)))
			close(done)
		}()
		for b.Settle(); took.Load() == 0 && err == nil && time.Since(start) < time.Hour; b.Settle() {
			err = b.Sleep(time.Hour, done)
			b.Looks()
		}
	})
	return time.Duration(took.Load()), err
}

// contend has so many goroutines each call f with a mutex held.
func contend(n int, f func()) func() {
	return func() {
		var mu sync.Mutex
		var all sync.WaitGroup
		for range n {
			all.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				f()
			})
		}
		all.Wait()
	}
}

func nap() { time.Sleep(time.Second) }

func TestThisReleaseOfGoIsKnown(t *testing.T) {
	require.NoError(t, open(t).stuck, "compare clock.go with the runtime's synctest.go, time.go and chan.go")
}

func TestAnotherLayoutIsNoticed(t *testing.T) {
	open(t).Run(func(*Bubble) {
		own, size := *bubbleOf(make(chan int)), unsafe.Sizeof(uintptr(0))
		assert.True(t, leadsToClock(own))
		for _, word := range []uintptr{own + size, own + 2*size, 0, 7, leastAddress} {
			assert.False(t, leadsToClock(word), word)
		}
	})
}

func TestAnUnknownReleaseOfGoIsNamed(t *testing.T) {
	h := open(t)
	h.stuck = errLayout
	took, err := timed(h, contend(1, nap))
	require.NoError(t, err)
	assert.Equal(t, time.Second, took)
	_, err = timed(h, contend(2, nap))
	assert.ErrorContains(t, err, runtime.Version())
}

func TestTimeIsExact(t *testing.T) {
	h := open(t)
	for round := range *rounds {
		workers, naps := 2+round%3, 1+round%5*routineTicks/3
		took, err := timed(h, contend(workers, func() {
			for range naps {
				nap()
			}
		}))
		require.NoError(t, err)
		require.Equal(t, time.Duration(workers*naps)*time.Second, took, "round %d", round)
	}
}

// The second to get the lock is preempted with no change in the number of those awake, which is all that a glance counts.
func TestTimeStandsWhileAGoroutineComputes(t *testing.T) {
	h := open(t)
	took, err := timed(h, func() {
		var mu sync.Mutex
		mu.Lock()
		time.AfterFunc(2*routineTicks*time.Second, mu.Unlock)
		go func() {
			for range 3 * routineTicks {
				nap()
			}
		}()
		mu.Lock()
		defer mu.Unlock()
		for range 10 {
			runtime.Gosched()
		}
	})
	require.NoError(t, err)
	assert.Equal(t, 2*routineTicks*time.Second, took)
}

func TestTimeStandsWhileALogIsWrittenOutside(t *testing.T) {
	h := open(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	logger := log.New(w, "", 0)
	go logger.Print(string(make([]byte, 1<<17))) // more than a pipe holds
	_, err = r.Read(make([]byte, 1))
	require.NoError(t, err)
	time.AfterFunc(courtesy/10, func() { _, _ = io.Copy(io.Discard, r) })

	took, err := timed(h, func() { logger.Print(); nap() })
	require.NoError(t, err)
	assert.Equal(t, time.Second, took)
}
