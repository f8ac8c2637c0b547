package apptest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/ofi"
)

// A style is a way to look for an entry once, with a lock that the posts take too.
var styles = map[string]func(ofi.Endpoint, *sync.Mutex, []ofi.Entry) int{
	"blocking": func(ep ofi.Endpoint, _ *sync.Mutex, out []ofi.Entry) int {
		return must(ep.Read(context.Background(), out))
	},
	"spinning": func(ep ofi.Endpoint, _ *sync.Mutex, out []ofi.Entry) int { return must(ep.Poll(out)) },
	"spinning with the lock": func(ep ofi.Endpoint, mu *sync.Mutex, out []ofi.Entry) int {
		mu.Lock()
		defer mu.Unlock()
		return must(ep.Poll(out))
	},
	"polling with the lock, and sleeping": func(ep ofi.Endpoint, mu *sync.Mutex, out []ofi.Entry) int {
		time.Sleep(time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		return must(ep.Poll(out))
	},
	"short waits with the lock": func(ep ofi.Endpoint, mu *sync.Mutex, out []ofi.Entry) int {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Millisecond)
		defer cancel()
		mu.Lock()
		defer mu.Unlock()
		n, _ := ep.Read(ctx, out)
		return n
	},
}

func TestCorrectApplicationsPassInAnyStyle(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for name, look := range styles {
		t.Run(name, func(t *testing.T) {
			assert.NoError(t, Check(t, pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
				var mu sync.Mutex
				var group errgroup.Group
				const messages = 2
				for i := range messages {
					group.Go(func() error {
						time.Sleep(time.Duration(i) * 20 * time.Millisecond)
						return insist(func() error {
							mu.Lock()
							defer mu.Unlock()
							return a.Send([]byte("x"), toB)
						})
					})
					group.Go(func() error { return recv(b, make([]byte, 1), ofi.Recv{}) })
				}
				for ended := 0; ended < messages; {
					ended += look(a, &mu, make([]ofi.Entry, 2))
				}
				return group.Wait()
			}), Runs(20)))
		})
	}
}

func TestASleepBeforeEachPollHidesNoLoss(t *testing.T) {
	app := func(level ofi.Level) func(ofi.Provider) error {
		return pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
			await := func(ep ofi.Endpoint) error {
				entries := make([]ofi.Entry, 1)
				for range 1000 {
					if time.Sleep(time.Millisecond); must(ep.Poll(entries)) == 1 && entries[0].Err == ofi.OK {
						return nil
					}
				}
				return errors.New("lost")
			}
			return errors.Join(
				recv(b, nil, ofi.Recv{}), recv(a, nil, ofi.Recv{}), send(b, nil, ofi.Send{To: "a"}), await(a), await(b),
				send(a, nil, ofi.Send{To: "b", Level: level}), await(a), a.Close(), await(b),
			)
		})
	}
	assert.Regexp(t, "(?s)^error: lost.*to the next poll.*still at its sender when a closed", Check(t, app(ofi.LevelInject)))
	assert.NoError(t, Check(t, app(ofi.LevelTransmit), Runs(200)))
}

func TestGoroutinesMaySpinOnEachOther(t *testing.T) {
	require.NoError(t, Check(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		var sent atomic.Bool
		go func() { sent.Store(send(a, nil, toB) == nil) }()
		for !sent.Load() {
			runtime.Gosched()
		}
		return nil
	}), Runs(5)))
}

func TestGoroutinesThatAreLeftInACallAreEnded(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	require.NoError(t, Check(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		go func() { panic(next(a)) }()
		return nil
	}), Runs(5)))
}

func TestTimeMovesOnlyWhenNothingElseCan(t *testing.T) {
	require.NoError(t, Check(t, pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		start := time.Now()
		time.AfterFunc(time.Hour, func() { _ = send(a, nil, toB) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Nanosecond)
		defer cancel()
		err := recv(b, nil, ofi.Recv{})
		must(b.Read(ctx, make([]ofi.Entry, 1)))
		if took := time.Since(start); took != time.Hour {
			return fmt.Errorf("it took %v", took)
		}
		return err
	}), Patience(2*time.Hour), Exhaustive(Unbounded)))
}

func TestBuffersMayBeSharedWhereTheContractAllows(t *testing.T) {
	require.NoError(t, Check(t, pair(ofi.Config{MinMultiRecv: 1}, func(a, b ofi.Endpoint) error {
		shared, injected, multi := []byte("x"), []byte("y"), make([]byte, 512)
		err := errors.Join(
			recv(b, multi, ofi.Recv{Multi: true}),
			send(a, shared, toB), send(a, shared, toB), send(a, injected, ofi.Send{To: "b", Inject: true}),
		)
		clear(injected)
		slice := multi[next(b).Offset.Value:][:1]
		slice[0]++
		err = errors.Join(err, send(b, slice, ofi.Send{To: "a"}), a.Close())
		clear(shared)
		return err
	}), Runs(200)))
}

func TestParallelTestsTakeTurns(t *testing.T) {
	for range 3 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			Run(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error { return send(a, nil, toB) }), Runs(20))
		})
	}
}
