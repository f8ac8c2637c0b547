package sim_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

func TestSenselessCallsAreInvalid(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		p := newPair(t, name, 0, rdm)
		lonely := p.open("M", msg)
		short, err := p.Open("short", ofi.Config{MaxLen: 4})
		require.NoError(t, err)
		second := func(_ any, err error) error { return err }
		for what, err := range map[string]error{
			"no name":            second(p.Open("", ofi.Config{})),
			"a used name":        second(p.Open("A", ofi.Config{})),
			"a negative size":    second(p.Open("N", ofi.Config{TxSize: -1})),
			"no target":          p.a.Send(nil, ofi.Send{}),
			"an unknown target":  p.a.Send(nil, ofi.Send{To: "nobody"}),
			"the other type":     p.a.Send(nil, ofi.Send{To: "M"}),
			"an unknown level":   p.a.Send(nil, ofi.Send{To: "B", Level: 9}),
			"a long inject":      p.a.Send(make([]byte, 65), ofi.Send{To: "B", Inject: true}),
			"too long to send":   short.Send(make([]byte, 5), ofi.Send{To: "B"}),
			"too long to take":   p.a.Send(make([]byte, 5), ofi.Send{To: "short"}),
			"no connection":      lonely.Send(nil, ofi.Send{To: "B"}),
			"accept first":       second(lonely.Accept(t.Context())),
			"connect to rdm":     lonely.Connect(t.Context(), "A"),
			"listen on rdm":      p.a.Listen(),
			"shutdown on rdm":    p.a.Shutdown(),
			"finish on rdm":      p.a.Finish(),
			"an endless wait":    p.a.Wait(t.Context(), "", ofi.Credits{Tx: ofi.Some(queueSize + 1)}),
			"credits for nobody": second(p.a.Credits("nobody")),
			"a read of nothing":  second(p.a.Read(t.Context(), nil)),
			"a negative alloc":   second(p.a.(ofi.Allocator).Alloc(-1, ofi.SharedMemory)),
			"crash of nobody":    p.Crash("nobody"),
			"recover while live": second(p.Recover("A")),
		} {
			assert.ErrorIs(t, err, ofi.ErrInvalid, what)
		}
	})
}

func TestSleepersWake(t *testing.T) {
	read := func(ctx context.Context, p *pair) error {
		_, err := p.b.Read(ctx, make([]ofi.Entry, 1))
		return err
	}
	for name, c := range map[string]struct {
		sleep func(context.Context, *pair) error
		wake  func(*pair, context.CancelFunc)
		want  []error
	}{
		"for a message": {read, func(p *pair, _ context.CancelFunc) { p.recv(8, ofi.Recv{}) }, nil},
		"for a crash":   {read, func(p *pair, _ context.CancelFunc) { p.crash("B") }, []error{ofi.ErrClosed}},
		"for a timeout": {read, func(_ *pair, cancel context.CancelFunc) { cancel() }, []error{ofi.ErrTimeout, context.Canceled}},
		"for a credit": {
			func(ctx context.Context, p *pair) error {
				return p.a.Wait(ctx, "", ofi.Credits{Tx: ofi.Some(queueSize)})
			},
			func(p *pair, _ context.CancelFunc) { p.recv(8, ofi.Recv{}) }, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPair(t, history.Strict, 0, rdm)
				p.send(8, ofi.Send{Inject: true, Quiet: true})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				woke := make(chan error, 1)
				go func() { woke <- c.sleep(ctx, p) }()
				synctest.Wait()
				require.Empty(t, woke)
				c.wake(p, cancel)
				err := <-woke
				assert.Equal(t, c.want == nil, err == nil, "got %v", err)
				for _, want := range c.want {
					assert.ErrorIs(t, err, want)
				}
			})
		})
	}
}

func TestConnectWaitsForAListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, history.Strict, 0, rdm)
		client := p.open("client", msg)
		go func() { assert.NoError(t, client.Connect(t.Context(), "server")) }()
		synctest.Wait()
		server := p.open("server", msg)
		require.NoError(t, server.Listen())
		peer, err := server.Accept(t.Context())
		require.NoError(t, err)
		assert.Equal(t, ofi.Addr("client"), peer)
	})
}

func TestPollingAloneReachesIdle(t *testing.T) {
	for seed := range uint64(50) {
		p := newPair(t, history.Strict, seed, rdm)
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1})
		got := 0
		for range 20 {
			n, err := p.b.Poll(make([]ofi.Entry, 1))
			require.NoError(t, err)
			got += n
		}
		require.Equal(t, 1, got, "seed %d", seed)
	}
}

func TestACancelHitsOneOfTwoPostsWithItsContext(t *testing.T) {
	for seed := range uint64(20) {
		p := newPair(t, history.Libfabric, seed, rdm)
		p.recv(8, ofi.Recv{Context: 7})
		p.recv(8, ofi.Recv{Context: 7})
		p.retry(func() error { return p.b.Cancel(7) })
		require.Equal(t, []ofi.Entry{{Kind: ofi.EntryRecv, Context: 7, Err: ofi.ErrCanceled}}, p.drain(p.b))
	}
}

// Without full details, a buffer that truncates cannot be released before that entry is read.
func TestAStalledBufferDelaysOnlyTheMessagesBehindIt(t *testing.T) {
	profile := refmodel.Strict()
	profile.FullDetails = false
	for seed := range uint64(200) {
		p := newPairOn(t, sim.New(profile, seed), rdm, 64, 64)
		p.recv(500, ofi.Recv{Context: 7, Multi: true})
		p.send(1000, ofi.Send{})
		p.Settle()
		c := p.open("C", rdm)
		p.retry(func() error { return c.Send(nil, ofi.Send{To: "B"}) })
		p.send(8, ofi.Send{})
		p.send(8, ofi.Send{Tag: tagged})
		p.recv(8, ofi.Recv{Context: 8})
		p.recv(8, ofi.Recv{Context: 9})
		p.recv(8, ofi.Recv{Context: 10, Filter: ofi.Filter{Tag: tagged}})
		require.NoError(t, p.Rest(), "seed %d", seed)
		messages := slices.DeleteFunc(p.rest(p.b), func(e ofi.Entry) bool { return e.Kind == ofi.EntryRelease })
		require.Len(t, messages, 4, "seed %d", seed)
	}
}

// A recorder that polls writes an idle, after which the whole queue is promised again.
func TestAnIdleFoundByPollingReturnsCredits(t *testing.T) {
	for seed := range uint64(50) {
		p := newPair(t, history.Strict, seed, rdm)
		for range queueSize {
			p.recv(8, ofi.Recv{})
		}
		p.fillQueue()
		for range 50 {
			for _, ep := range []ofi.Endpoint{p.a, p.b} {
				_, err := ep.Poll(make([]ofi.Entry, 1))
				require.NoError(t, err)
			}
		}
		for range queueSize {
			require.NoError(t, p.a.Send(nil, ofi.Send{To: "B"}), "seed %d", seed)
		}
	}
}

func TestASendThatTheEndEventPassedFails(t *testing.T) {
	passed := 0
	for seed := range uint64(200) {
		p := newPair(t, history.Strict, seed, msg)
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelInject})
		require.NoError(t, p.a.Cancel(1))
		require.NoError(t, p.a.Finish())
		if len(p.events(p.b)) == 1 {
			passed++
			require.Equal(t, ofi.ErrCanceled, p.next(p.a).Err, "seed %d", seed)
		}
	}
	assert.Positive(t, passed)
}

func TestRecoverFindsOnlyUntouchedMessages(t *testing.T) {
	p := newPair(t, history.Strict, 0, rdm)
	var buffers [][]byte
	for i, word := range []string{"kept", "reposted", "freed", "written"} {
		buffers = append(buffers, p.recv(8, ofi.Recv{Context: ofi.Context(i + 1), Persistent: true}))
		p.sendBytes([]byte(word), ofi.Send{Level: ofi.LevelPersistent})
	}
	require.Len(t, p.drain(p.b), len(buffers))
	require.NoError(t, p.b.Recv(buffers[1], ofi.Recv{Context: 9, Persistent: true}))
	require.NoError(t, p.b.(ofi.Allocator).Free(buffers[2]))
	buffers[3][0]++
	p.crash("B")

	found, err := p.Recover("B")
	require.NoError(t, err)
	assert.Equal(t, []ofi.Recovered{{Context: 1, Source: "A", Data: []byte("kept")}}, found)

	require.NoError(t, p.Discard("B"))
	found, err = p.Recover("B")
	require.NoError(t, err)
	assert.Empty(t, found)
}
