package apptest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// together runs f on so many goroutines.
func together(n int, f func() error) error {
	var group errgroup.Group
	for range n {
		group.Go(f)
	}
	return group.Wait()
}

// inTurn is together, with a mutex held around f.
func inTurn(n int, f func() error) error {
	var mu sync.Mutex
	return together(n, func() error {
		mu.Lock()
		defer mu.Unlock()
		return f()
	})
}

// lasts fails unless f takes so long on the clock.
func lasts(want time.Duration, f func() error) error {
	start := time.Now()
	err := f()
	if took := time.Since(start); took != want {
		return fmt.Errorf("it took %v, not %v", took, want)
	}
	return err
}

func backOff(call func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := call(); !errors.Is(err, ofi.ErrAgain) {
			return err
		}
		<-time.After(pause)
	}
}

// ticking counts the ticks of a ticker until stop is called.
func ticking(period time.Duration) (stop func() int) {
	ticker, end := time.NewTicker(period), make(chan int)
	go func() {
		for n := 0; ; n++ {
			select {
			case <-ticker.C:
			case end <- n:
				return
			}
		}
	}()
	return func() int { return <-end }
}

// Each of these is correct, and needs time to pass while a goroutine waits for a lock.
var lockers = map[string]func(a, b ofi.Endpoint) error{
	"a sleep, with several waiters": func(a, _ ofi.Endpoint) error {
		return lasts(3*time.Second, func() error {
			return inTurn(3, func() error { time.Sleep(time.Second); return recv(a, nil, ofi.Recv{}) })
		})
	},
	"a retry that backs off": func(a, b ofi.Endpoint) error {
		return inTurn(2, func() error {
			err := errors.Join(backOff(func() error { return b.Recv(nil, ofi.Recv{}) }), backOff(func() error { return a.Send(nil, toB) }))
			next(b)
			return err
		})
	},
	"a read that times out": func(a, _ ofi.Endpoint) error {
		return lasts(2*time.Minute, func() error {
			return inTurn(2, func() error {
				ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
				defer cancel()
				if _, err := a.Read(ctx, make([]ofi.Entry, 1)); !errors.Is(err, context.DeadlineExceeded) {
					return fmt.Errorf("it did not time out: %w", err)
				}
				return nil
			})
		})
	},
	"a read that is answered just in time": func(a, b ofi.Endpoint) error {
		return inTurn(2, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second+time.Nanosecond)
			defer cancel()
			time.AfterFunc(time.Second, func() { _ = send(a, nil, toB) })
			_ = recv(b, nil, ofi.Recv{})
			_, err := b.Read(ctx, make([]ofi.Entry, 1))
			return err
		})
	},
	"readers and a writer": func(a, _ ofi.Endpoint) error {
		var mu sync.RWMutex
		var group errgroup.Group
		for i, lock := range []sync.Locker{mu.RLocker(), &mu, mu.RLocker(), mu.RLocker()} {
			group.Go(func() error {
				time.Sleep(time.Duration(i) * time.Millisecond)
				lock.Lock()
				defer lock.Unlock()
				time.Sleep(time.Second)
				return recv(a, nil, ofi.Recv{})
			})
		}
		return lasts(3*time.Second, group.Wait)
	},
	"once": func(a, _ ofi.Endpoint) error {
		once := sync.OnceValue(func() error { time.Sleep(time.Second); return recv(a, nil, ofi.Recv{}) })
		return lasts(time.Second, func() error { return together(3, once) })
	},
	"a ticker": func(a, _ ofi.Endpoint) error {
		stop := ticking(300 * time.Millisecond)
		err := inTurn(2, func() error { time.Sleep(time.Second); return recv(a, nil, ofi.Recv{}) })
		if n := stop(); n != 6 {
			return fmt.Errorf("%d ticks", n)
		}
		return err
	},
	"timers that are stopped or reset": func(a, _ ofi.Endpoint) error {
		return lasts(2*time.Second, func() error {
			return inTurn(2, func() error {
				due := make(chan error)
				stopped, reset := time.AfterFunc(time.Millisecond, func() { panic("stopped") }), time.AfterFunc(time.Hour, func() { close(due) })
				err := recv(a, nil, ofi.Recv{})
				stopped.Stop()
				reset.Reset(time.Second)
				return errors.Join(err, <-due)
			})
		})
	},
	"polls until a deadline": func(a, _ ofi.Endpoint) error {
		deadline := time.Now().Add(50 * time.Microsecond)
		return inTurn(2, func() error {
			for time.Now().Before(deadline) {
				must(a.Poll(make([]ofi.Entry, 1)))
			}
			return nil
		})
	},
	"a lock that spins": func(a, _ ofi.Endpoint) error {
		var taken atomic.Bool
		return lasts(200*time.Microsecond, func() error {
			return together(2, func() error {
				for taken.Swap(true) {
					runtime.Gosched()
				}
				defer taken.Store(false)
				time.Sleep(100 * time.Microsecond)
				return recv(a, nil, ofi.Recv{})
			})
		})
	},
}

func TestTimePassesWhileGoroutinesWaitForALock(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for name, app := range lockers {
		t.Run(name, func(t *testing.T) {
			assert.NoError(t, Check(t, pair(ofi.Config{}, app), Runs(10)))
			assert.NoError(t, Check(t, pair(ofi.Config{}, app), Exhaustive(1)))
		})
	}
}

func TestASpinOnTheClockDoesNotMakeItLeap(t *testing.T) {
	assert.NoError(t, Check(t, pair(ofi.Config{}, func(_, _ ofi.Endpoint) error {
		return lasts(time.Millisecond+time.Nanosecond, func() error {
			time.Sleep(time.Nanosecond)
			for start := time.Now(); time.Since(start) < time.Millisecond; {
				runtime.Gosched()
			}
			return nil
		})
	}), onlyFriendly...))
}

func TestABugBehindALockIsFoundShrunkAndReplayed(t *testing.T) {
	for says, sender := range map[string]func(ofi.Endpoint, *sync.Mutex) error{
		`^hang.*main waits for a WaitGroup.*g\d waits for a mutex \(locks_test.go`: func(a ofi.Endpoint, mu *sync.Mutex) error {
			return backOff(func() error {
				mu.Lock()
				err := a.Send(nil, toB)
				if err == nil {
					mu.Unlock()
				}
				return err
			})
		},
		`^error: it took 1ms.*the clock goes on by 1ms`: func(a ofi.Endpoint, mu *sync.Mutex) error {
			return lasts(0, func() error {
				mu.Lock()
				defer mu.Unlock()
				return backOff(func() error { return a.Send(nil, toB) })
			})
		},
	} {
		app := pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
			var mu sync.Mutex
			return together(2, func() error { return sender(a, &mu) })
		})
		path := filepath.Join(t.TempDir(), "saved.json")
		found, replayed := test(t, app, path, nil), test(t, app, path, onlyFriendly)
		assert.Regexp(t, `(?s)1 hostile choice, and no fewer.*a refuses a post.*Saved in`, found)
		assert.Regexp(t, "This is the failure saved", replayed)
		for _, err := range []error{found, replayed, Check(t, app, Exhaustive(1))} {
			require.Regexp(t, "(?s)"+says, err)
			assert.NotContains(t, err.Error(), "race of its own")
		}
	}
}

func TestADeadlockIsAHangThoughATickerGoesOn(t *testing.T) {
	err := Check(t, pair(ofi.Config{}, func(_, _ ofi.Endpoint) error {
		var first, second sync.Mutex
		take := func(one, other *sync.Mutex) {
			one.Lock()
			time.Sleep(time.Second)
			other.Lock()
		}
		ticking(5 * time.Millisecond)
		go take(&first, &second)
		take(&second, &first)
		return nil
	}), Patience(time.Minute))
	assert.Regexp(t, `^hang: nothing has happened for 1m0s\n  main waits for a mutex \(locks_test.go.*\n.*select.*\n  g2 waits for a mutex \(locks_test.go`, err)
}

func TestALockThatOutlivesARunIsNotTakenForTheBug(t *testing.T) {
	var mu sync.Mutex // as if it were a package's
	err := Check(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		mu.Lock()
		if err := a.Send(nil, toB); err != nil {
			return err
		}
		mu.Unlock()
		return nil
	}))
	assert.Regexp(t, `(?s)^error: again.*a refuses a post.*something outlives a run`, err)
}

func TestGoroutinesLeftBehindAreNamed(t *testing.T) {
	game := gameOf(t, history.Strict)
	game.App = pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		go next(a) // ends with the run
		go time.Sleep(time.Millisecond)
		ticking(time.Second)
		return nil
	})
	require.False(t, game.Play(search.Script(nil)).Failed())
	assert.Regexp(t, `pile up.*\n  g\d waits in a select \(locks_test.go.*$`, tellLitter(game.Litter))
}

func TestAClockThatCannotBeMovedIsNoPass(t *testing.T) {
	err := Check(t, pair(ofi.Config{}, func(_, _ ofi.Endpoint) error {
		runtime.GOMAXPROCS(2)
		return inTurn(2, func() error { time.Sleep(time.Second); return nil })
	}))
	assert.Regexp(t, `(?s)^undecided: the clock cannot be moved .* GOMAXPROCS.*waits for a mutex`, err)
}
