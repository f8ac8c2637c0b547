package history_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

var seeds = flag.Uint64("seeds", 100, "runs of TestNoFalseAlarm, for each profile")

// carelessApp keeps the contract, and makes life hard for a recorder: equal
// payloads, missing contexts, buffers reused the moment they come back.
type carelessApp struct {
	ofi.Endpoint
	peers    []ofi.Addr
	contexts atomic.Uint64
	// spare holds the buffers that have come back, with their contexts.
	spare chan posting
	// posted has the postings with a context, by that context.
	posted sync.Map
}

type posting struct {
	context    ofi.Context
	buf        []byte
	persistent bool
}

func (a *carelessApp) posting(random *rand.Rand) (p posting) {
	select {
	case p = <-a.spare:
	default:
		p.buf = make([]byte, 96)
		if p.persistent = random.IntN(3) == 0; p.persistent {
			p.buf, _ = a.Endpoint.(ofi.Allocator).Alloc(96, ofi.PersistentMemory)
		}
	}
	if p.context == 0 || random.IntN(2) == 0 {
		p.context = ofi.Context(a.contexts.Add(1))
	}
	if random.IntN(6) == 0 {
		p.context = 0
	} else {
		a.posted.Store(p.context, p)
	}
	return p
}

// step makes one call, and does not mind a refusal.
func (a *carelessApp) step(random *rand.Rand) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	peer := a.peers[random.IntN(len(a.peers))]
	tag := ofi.Optional[uint64]{Present: random.IntN(5) == 0}
	switch action := random.IntN(20); {
	case action < 5:
		payload, inject := bytes.Repeat([]byte{byte(random.IntN(3))}, 8*random.IntN(3)), random.IntN(3) == 0
		opts := ofi.Send{To: peer, Tag: tag, Level: ofi.Level(random.IntN(6)), Inject: inject, Quiet: inject && random.IntN(2) == 0}
		if random.IntN(4) > 0 {
			opts.Context = ofi.Context(a.contexts.Add(1))
			a.posted.Store(opts.Context, posting{buf: payload})
		}
		_ = a.Send(payload, opts)
	case action < 10:
		p, opts := a.posting(random), ofi.Recv{Multi: random.IntN(4) == 0, Filter: ofi.Filter{Tag: tag}}
		opts.Context, opts.Persistent = p.context, p.persistent
		_ = a.Recv(p.buf[:min(len(p.buf), 12+84*random.IntN(2))], opts)
	case action < 17:
		a.consume(a.Poll)
	case action < 18:
		a.consume(func(entries []ofi.Entry) (int, error) { return a.Read(ended, entries) })
	case action < 19:
		_ = a.Cancel(ofi.Context(random.Uint64N(a.contexts.Load() + 1)))
	default:
		_, _ = a.Peek(ofi.Filter{Tag: tag})
		_, _ = a.Credits(peer)
	}
}

func (a *carelessApp) consume(read func([]ofi.Entry) (int, error)) int {
	var entries [3]ofi.Entry
	n, _ := read(entries[:])
	for _, e := range entries[:n] {
		if e.Receipt != 0 {
			_ = a.Commit(e.Receipt)
		}
		found, _ := a.posted.Load(e.Context)
		switch p, known := found.(posting); {
		case !known:
		case e.Kind == ofi.EntrySend && e.Err == ofi.OK:
			copy(p.buf, "overwritten")
		case e.Releases() || e.Kind == ofi.EntryRecv && e.Err == ofi.OK && !e.Offset.Present:
			a.spare <- p
		}
	}
	events, _ := a.PollEvents(make([]ofi.Event, 4))
	return n + events
}

// A few of these histories are so vague that checking them takes very long. Those are skipped, and counted.
func TestNoFalseAlarm(t *testing.T) {
	var undecided uint64
	for _, profile := range []history.ProfileName{history.Strict, history.Libfabric} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(profile, "/", seed), func(t *testing.T) {
				h := runCarelessly(t, profile, seed)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				result, err := linearizability.Check(ctx, h, linearizability.Options{Profile: profile})
				require.NoError(t, err)
				if !assert.Empty(t, result.Findings) {
					require.NoError(t, history.Write(t.Output(), h))
				} else if result.Verdict == linearizability.Unknown {
					undecided++
					t.Skip(result.Reason)
				}
			})
		}
	}
	assert.LessOrEqual(t, undecided, *seeds/4)
}

func runCarelessly(t *testing.T, name history.ProfileName, seed uint64) *history.History {
	profile, err := refmodel.ProfileNamed(name)
	require.NoError(t, err)
	provider := sim.New(profile, seed)
	recorder, err := history.NewRecorder(provider, t.TempDir())
	require.NoError(t, err)
	defer recorder.Close()

	const steps = 12
	names := []ofi.Addr{"A", "B", "C"}[:2+seed%2]
	var apps []*carelessApp
	for _, name := range names {
		ep, err := recorder.Open(name, ofi.Config{})
		require.NoError(t, err)
		apps = append(apps, &carelessApp{Endpoint: ep, peers: names, spare: make(chan posting, 8*steps)})
	}
	for phase := range uint64(2) {
		var threads sync.WaitGroup
		for thread := range 1 + seed%3 {
			threads.Go(func() {
				random := rand.New(rand.NewPCG(seed, 4*phase+thread))
				for range steps {
					apps[random.IntN(len(apps))].step(random)
				}
			})
		}
		if phase == 1 && seed%5 < 2 {
			require.NoError(t, recorder.Crash(func() error { return provider.Crash("A") }, "A"))
			_, _ = recorder.Recover("A")
		} else if phase == 1 && seed%5 == 2 {
			apps[0].Close()
		}
		threads.Wait()
		for moved := 1; moved > 0; {
			moved = 0
			for _, app := range apps {
				provider.Settle()
				moved += app.consume(app.Poll)
			}
		}
		recorder.Idle()
	}
	h, err := recorder.History()
	require.NoError(t, err)
	return h
}
