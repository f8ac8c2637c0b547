package apptest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

var toB = ofi.Send{To: "b", Context: 1}

func TestFailuresAreTold(t *testing.T) {
	for name, test := range map[string]struct {
		cfg    ofi.Config
		strict bool
		app    func(a, b ofi.Endpoint) error
		says   []string
	}{
		"error": {
			app:  func(a, _ ofi.Endpoint) error { return a.Send([]byte("x"), toB) },
			says: []string{`error: again`, `1 hostile choice, and no fewer`, `! a refuses a post`, `main +failure_test.go:\d+ +a.Send\(1 byte, to b, context 1, level inject\) fails: again`},
		},
		"text that would steer a terminal": {
			app:  func(_, _ ofi.Endpoint) error { return errors.New("\x1b[2J") },
			says: []string{`error: \\x1b\[2J`, `no hostile choice`},
		},
		"panic": {
			app:  func(_, _ ofi.Endpoint) error { panic("oh") },
			says: []string{`panic: oh\n  at failure_test.go:\d+`},
		},
		"goexit": {
			app:  func(_, _ ofi.Endpoint) error { runtime.Goexit(); return nil },
			says: []string{`as t.Fatal does`},
		},
		"waiting for a send before its receive is posted": {
			app: func(a, b ofi.Endpoint) error {
				var sides sync.WaitGroup
				sides.Go(func() { _ = send(a, []byte("x"), toB); next(a) })
				sides.Wait()
				return recv(b, make([]byte, 1), ofi.Recv{})
			},
			says: []string{
				`^hang`, `main waits for a WaitGroup \(failure_test.go`, `g1 waits in a.Read for an entry \(helpers_test.go:\d+ < failure_test.go`,
				`a's send #1 is still at its sender, waiting for a receive at b`,
			},
		},
		"polling for ever": {
			app: func(a, _ ofi.Endpoint) error {
				for must(a.Poll(make([]ofi.Entry, 1))) == 0 {
					time.Sleep(time.Millisecond)
				}
				return nil
			},
			says: []string{`hang: nothing has happened for 10m`, `a.Poll\(\) gives nothing, \d+ times`},
		},
		"waiting with the lock that the sender needs": {
			app: func(a, b ofi.Endpoint) error {
				var mu sync.Mutex
				mu.Lock()
				defer mu.Unlock()
				go func() { mu.Lock(); defer mu.Unlock(); _ = send(a, nil, toB) }()
				next(b)
				return nil
			},
			says: []string{`^hang: nothing has happened`, `main waits in b.Read`, `g1 waits for a mutex \(failure_test.go`},
		},
		"send buffer written": {
			app: func(a, _ ofi.Endpoint) error {
				buf := []byte("x")
				defer clear(buf)
				return send(a, buf, toB)
			},
			says: []string{`buffer of a's send #1 \(helpers_test.go:\d+\) was written while it was lent`},
		},
		"receive buffer written": {
			app: func(a, _ ofi.Endpoint) error {
				buf := []byte("x")
				defer clear(buf)
				return recv(a, buf, ofi.Recv{})
			},
			says: []string{`a's receive #1 .* was written`},
		},
		"quiet send's buffer written": {
			app: func(a, _ ofi.Endpoint) error {
				buf := []byte("x")
				defer clear(buf)
				return send(a, buf, ofi.Send{To: "b", Quiet: true})
			},
			says: []string{`was written`},
		},
		"send buffer posted to receive": {
			app: func(a, _ ofi.Endpoint) error {
				buf := []byte("x")
				return errors.Join(send(a, buf, toB), recv(a, buf, ofi.Recv{}))
			},
			says: []string{`was posted again as a's receive #2`},
		},
		"receives overlap": {
			app: func(a, b ofi.Endpoint) error {
				buf := make([]byte, 9)
				return errors.Join(recv(a, buf[:5], ofi.Recv{}), recv(b, buf[4:], ofi.Recv{}))
			},
			says: []string{`a's receive #1 .* and b's receive #1 .* overlap`, `b's receive #1 was posted at (helpers_test.go:\d+ < )+failure_test.go`},
		},
		"canceled buffer freed": {
			app: func(a, _ ofi.Endpoint) error {
				memory, _ := ofi.As[ofi.Allocator](a)
				buf := must(memory.Alloc(8, ofi.SharedMemory))
				return errors.Join(recv(a, buf, ofi.Recv{Context: 1}), insist(func() error { return a.Cancel(1) }), memory.Free(buf))
			},
			says: []string{`was freed \(failure_test.go`},
		},
		"store into a put's buffer": {
			cfg: ofi.Config{Caps: ofi.CapRMA},
			app: func(a, _ ofi.Endpoint) error {
				rma, _ := ofi.As[ofi.RMA](a)
				buf := make([]byte, 8)
				region := must(rma.Register(buf, ofi.Register{}))
				return errors.Join(insist(func() error { return rma.Put(buf, ofi.Put{To: "b"}) }), region.Store([]byte{1}, 0))
			},
			says: []string{`a's put #1 .* was written`},
		},
		"flag behind data in one put": {
			cfg: ofi.Config{Caps: ofi.CapRMA},
			app: func(a, b ofi.Endpoint) error {
				from, _ := ofi.As[ofi.RMA](a)
				to, _ := ofi.As[ofi.RMA](b)
				region, seen := must(to.Register(make([]byte, 16), ofi.Register{Access: ofi.RemoteWrite})), make([]byte, 16)
				err := insist(func() error { return from.Put([]byte("the data, a flag"), ofi.Put{To: "b", At: region.Remote()}) })
				for err == nil && seen[15] == 0 {
					err = region.Look(seen, 0)
				}
				if seen[0] == 0 {
					return errors.New("no data")
				}
				return err
			},
			says: []string{`error: no data`, `moves in pieces`, `writes its bytes \d+ to 15`},
		},
		"release taken for the last entry of its buffer": {
			cfg: ofi.Config{MinMultiRecv: 1},
			app: func(a, b ofi.Endpoint) error {
				_ = errors.Join(recv(b, make([]byte, 4), ofi.Recv{Multi: true}), send(a, []byte("x"), toB), send(a, []byte("too long"), toB))
				if first := next(b); first.Releases() && first.Overflow > 0 {
					return errors.New("released early")
				}
				return nil
			},
			says: []string{`an error may overtake`},
		},
		"context in use": {
			strict: true,
			app:    func(a, _ ofi.Endpoint) error { return errors.Join(send(a, nil, toB), send(a, nil, toB)) },
			says:   []string{`rule context-in-use`},
		},
		"pending sends": {
			strict: true, cfg: ofi.Config{Type: ofi.Connected},
			app:  func(a, _ ofi.Endpoint) error { defer a.Close(); return send(a, nil, toB) },
			says: []string{`rule pending-sends`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var options []Option
			if test.strict {
				options = append(options, Profile(history.Strict))
			}
			err := Check(t, pair(test.cfg, test.app), options...)
			require.Error(t, err)
			t.Log(err)
			for _, pattern := range test.says {
				assert.Regexp(t, pattern, err.Error())
			}
			assert.NotContains(t, err.Error(), "race of its own")
		})
	}
}

func TestAnEntryMayBeReadBeforeItsPostReturns(t *testing.T) {
	noting := func(early bool) func(ofi.Provider) error {
		return pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
			var noted atomic.Bool
			noted.Store(early)
			known := make(chan bool, 1)
			go func() { next(a); known <- noted.Load() }()
			err := errors.Join(recv(b, nil, ofi.Recv{}), send(a, nil, toB))
			if noted.Store(true); !<-known {
				return errors.New("an entry for no known post")
			}
			return err
		})
	}
	assert.NoError(t, Check(t, noting(true), Runs(100)))

	path := filepath.Join(t.TempDir(), "saved.json")
	for _, err := range []error{test(t, noting(false), path, nil), test(t, noting(false), path, onlyFriendly), Check(t, noting(false), Exhaustive(1))} {
		require.Regexp(t, `(?s)no known post.* 1 hostile choice.*main's call of a.Send .* does not return until.*a.Read\(\) gives \[send`, err)
		assert.NotContains(t, err.Error(), "race of its own")
	}
}

func TestARaceOfTheApplicationIsNamed(t *testing.T) {
	calls := 0
	racy := pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		if calls++; calls%2 == 0 {
			return send(a, nil, toB)
		}
		return recv(b, nil, ofi.Recv{})
	})
	assert.Regexp(t, "^incomplete.*race of its own", Check(t, racy, Exhaustive(2)))

	assert.ErrorContains(t, Check(t, func(p ofi.Provider) error {
		if err := racy(p); err != nil || calls%2 == 1 {
			return err
		}
		return errors.New("even")
	}), "has a race of its own")

	refusals := 0
	once := pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		if err := a.Send(nil, toB); err != nil && refusals == 0 {
			refusals++
			return err
		}
		return nil
	})
	assert.Regexp(t, `(?s)It took \d hostile choice.*has a race of its own`, Check(t, once))
}

func TestWhatTestedNothingIsNoPass(t *testing.T) {
	app := pair(ofi.Config{}, func(a, _ ofi.Endpoint) error { return send(a, nil, toB) })
	for says, options := range map[string][]Option{
		"incomplete: 1 behaviour in 1 run passed": {Exhaustive(1), Runs(1)},
		"would test nothing":                      {Runs(0)},
		"negative":                                {Exhaustive(-1)},
		"not positive":                            {Patience(0)},
		"steps is not positive":                   {Steps(0)},
		"unknown profile":                         {Profile("lax")},
	} {
		assert.ErrorContains(t, Check(t, app, options...), says)
	}
	assert.ErrorContains(t, Check(t, func(ofi.Provider) error { return nil }, Runs(2)), "nothing was tested")
	t.Setenv(runsVariable, "many")
	assert.ErrorContains(t, Check(t, app), `OFISPEC_RUNS="many"`)
}

func TestALongRunCanBeAllowed(t *testing.T) {
	app := pair(ofi.Config{}, func(a, _ ofi.Endpoint) (err error) {
		for range 20 {
			err = errors.Join(err, recv(a, nil, ofi.Recv{}))
		}
		return err
	})
	assert.Regexp(t, "^hang: .*raise apptest.Steps", Check(t, app, Runs(1), Steps(20)))
	assert.NoError(t, Check(t, app, Runs(1), Steps(30)))
}

func TestTimeline(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "run.html")
	err := Check(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_ = send(a, []byte("x"), toB)
		if _, err := a.Read(ctx, make([]ofi.Entry, 1)); err != nil {
			return errors.New("<no entry>")
		}
		return nil
	}), Timeline(path))
	require.ErrorContains(t, err, "The timeline is in "+path)
	page := string(must(os.ReadFile(path)))
	assert.Contains(t, page, "&lt;no entry&gt;")
	assert.Contains(t, page, "A correct provider could have given these results.")
}
