package impl_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// waiters is many goroutines that block on endpoint B, and a count of how they sleep.
type waiters struct {
	host.Host
	a, b   *endpoint
	ctx    context.Context
	tuning engine.Tuning

	blocked, asleep, wakings atomic.Int64
	returned                 chan error
}

func newWaiters(t testing.TB, size int, tuning engine.Tuning) *waiters {
	w := newWorld(t, impl.Options{})
	c := &waiters{Host: must(host.Open(w.dir)), ctx: t.Context(), tuning: tuning, returned: make(chan error, size)}
	w.Provider = c
	cfg := ofi.Config{TxSize: size}
	cfg.Counters[ofi.CountRecv] = true
	c.a, c.b = w.pair(cfg)
	return c
}

func (c *waiters) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	return openOn(c, name, cfg, c.tuning)
}

func (c *waiters) Claim(name string, id host.ID, card []byte) (host.Home, error) {
	home, err := c.Host.Claim(name, id, card)
	return crowdedHome{home, c}, err
}

type crowdedHome struct {
	host.Home
	*waiters
}

func (h crowdedHome) Sleep(ctx context.Context, wake <-chan struct{}, limit time.Duration) {
	h.asleep.Add(1)
	h.Home.Sleep(ctx, wake, limit)
	h.asleep.Add(-1)
	h.wakings.Add(1)
}

func (c *waiters) block(call func() error) {
	c.blocked.Add(1)
	go func() {
		err := call()
		c.blocked.Add(-1)
		c.returned <- err
	}()
}

// settle waits until all that are blocked are asleep.
func (c *waiters) settle() {
	for start := time.Now(); c.asleep.Load() != c.blocked.Load(); runtime.Gosched() {
		if time.Since(start) > patience {
			c.b.w.t.Fatal("the crowd does not fall asleep")
		}
	}
}

func (c *waiters) expectReturns(n int, want error) {
	for range n {
		select {
		case err := <-c.returned:
			if !errors.Is(err, want) {
				c.b.w.t.Fatalf("a call gave %v, not %v", err, want)
			}
		case <-time.After(patience):
			c.b.w.t.Fatal("a wake-up was lost")
		}
	}
}

func (c *waiters) message() {
	check(c.b.Recv(nil, ofi.Recv{}))
	check(c.a.Send(nil, quiet))
}

func (c *waiters) read() error { return second(c.b.Read(c.ctx, make([]ofi.Entry, 1))) }

func (c *waiters) waitToSend(credits int) error {
	return c.b.Wait(c.ctx, "", ofi.Credits{Tx: ofi.Some(credits)})
}

func (c *waiters) spendCredits() {
	for sent := true; sent; {
		sent = c.spendCredit()
	}
}

func (c *waiters) spendCredit() bool {
	return c.b.Send(nil, ofi.Send{To: "A", Inject: true, Quiet: true}) == nil
}

func (c *waiters) returnCredit() {
	check(c.a.Recv(nil, ofi.Recv{}))
	c.a.entry()
}

// crowds each fill a crowd, and return a step that ends one of its calls by one message, and then replaces that call.
var crowds = []struct {
	name string
	fill func(c *waiters, size int) (step func())
}{
	{"read", func(c *waiters, size int) func() {
		for range size {
			c.block(c.read)
		}
		return func() {
			c.message()
			c.expectReturns(1, nil)
			c.block(c.read)
		}
	}},
	{"counter", func(c *waiters, size int) func() {
		var last uint64
		wait := func() {
			last++
			threshold := last
			c.block(func() error { return c.b.Counter(ofi.CountRecv).Wait(c.ctx, threshold) })
		}
		for range size {
			wait()
		}
		return func() {
			c.message()
			c.expectReturns(1, nil)
			must(c.b.Poll(make([]ofi.Entry, 1)))
			wait()
		}
	}},
	{"credits", func(c *waiters, size int) func() {
		c.spendCredits()
		for i := range size {
			c.block(func() error { return c.waitToSend(i + 1) })
		}
		return func() {
			c.returnCredit()
			c.expectReturns(1, nil)
			c.spendCredits()
			c.block(func() error { return c.waitToSend(1) })
		}
	}},
}

// BenchmarkCrowd is one message, from all asleep to all asleep, by the number of blocked goroutines. A constant cost gives 1 x-small.
func BenchmarkCrowd(b *testing.B) {
	for _, test := range crowds {
		b.Run(test.name, func(b *testing.B) {
			bySize(b, 1, 1000, func(b *testing.B, size int) func() {
				c := newWaiters(b, size, engine.DefaultTuning())
				step := test.fill(c, size)
				return func() { step(); c.settle() }
			})
		})
	}
	// Here each call wants the one credit, and the first to return takes it.
	b.Run("one-credit", func(b *testing.B) {
		bySize(b, 1, 1000, func(b *testing.B, size int) func() {
			c := newWaiters(b, size, engine.DefaultTuning())
			c.spendCredits()
			send := func() (err error) {
				for err == nil && !c.spendCredit() {
					err = c.waitToSend(1)
				}
				return err
			}
			for range size {
				c.block(send)
			}
			return func() {
				c.returnCredit()
				c.expectReturns(1, nil)
				c.block(send)
				c.settle()
			}
		})
	})
}

func TestOneMessageWakesFewOfACrowd(t *testing.T) {
	for _, test := range crowds {
		t.Run(test.name, func(t *testing.T) {
			const size, messages = 200, 20
			c := newWaiters(t, size, engine.DefaultTuning())
			step := test.fill(c, size)
			c.settle()
			before := c.wakings.Load()
			for range messages {
				step()
				c.settle()
			}
			require.LessOrEqual(t, c.wakings.Load()-before, int64(10*messages))
			require.NoError(t, c.b.Close())
			c.expectReturns(size, ofi.ErrClosed)
		})
	}
}

func TestACreditThatNoOneTakesWakesAllWhoWantIt(t *testing.T) {
	const size = 50
	c := newWaiters(t, size, engine.DefaultTuning())
	c.spendCredits()
	for i := range size {
		c.block(func() error { return c.waitToSend(2 - i%2) })
		c.block(func() error { return c.b.Wait(c.ctx, "", ofi.Credits{Tx: ofi.Some(1), Rx: ofi.Some(1 + i%3)}) })
	}
	for _, returns := range []int{size + size/2, size / 2} {
		c.settle()
		c.returnCredit()
		c.expectReturns(returns, nil)
	}
}

func TestReadersThatGiveUpLoseNoMessageForTheOthers(t *testing.T) {
	const size = 20
	c := newWaiters(t, size, engine.DefaultTuning())
	var fickle sync.WaitGroup
	defer fickle.Wait()
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	for seed := range uint64(4) {
		fickle.Go(func() {
			// They often lead, or are first in line, when they give up. One that takes a message sends another.
			for rng := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; {
				brief, cancel := context.WithTimeout(ctx, time.Duration(rng.IntN(200))*time.Microsecond)
				if second(c.b.Read(brief, make([]ofi.Entry, 1))) == nil {
					c.message()
				}
				cancel()
			}
		})
	}
	for range 200 {
		for range size / 4 {
			c.block(c.read)
			c.message()
		}
		c.expectReturns(size/4, nil)
	}
}

// fickleContext is canceled once some goroutine sleeps, and tells when a call has begun to spin on it.
type fickleContext struct {
	context.Context
	asleep *atomic.Int64
	looks  atomic.Int64
}

func (f *fickleContext) Err() error {
	if f.looks.Add(1); f.asleep.Load() > 0 {
		return context.Canceled
	}
	return nil
}

func TestAFollowerTakesOverFromALeaderThatGivesUp(t *testing.T) {
	tuning := engine.DefaultTuning()
	tuning.Spins = math.MaxInt // so B never parks its link, and no message rings its bell
	c := newWaiters(t, 1, tuning)
	c.message()
	c.b.entry()
	leader := &fickleContext{Context: c.ctx, asleep: &c.asleep}
	leading := inBackground(func() error { return second(c.b.Read(leader, make([]ofi.Entry, 1))) })
	for leader.looks.Load() < 2 {
		runtime.Gosched()
	}
	c.block(c.read)
	require.ErrorIs(t, leading(), ofi.ErrTimeout)
	c.message()
	c.expectReturns(1, nil)
}
