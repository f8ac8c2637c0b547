package history_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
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

// run is two recorded endpoints on the simulator.
type run struct {
	*testing.T
	*history.Recorder
	sim  *sim.Provider
	dir  string
	a, b ofi.Endpoint
}

func newRun(t *testing.T, cfg ofi.Config, wrap ...func(ofi.Provider) ofi.Provider) *run {
	r := &run{T: t, sim: sim.New(refmodel.Strict(), 1), dir: t.TempDir()}
	var provider ofi.Provider = r.sim
	for _, w := range wrap {
		provider = w(provider)
	}
	var err error
	r.Recorder, err = history.NewRecorder(provider, r.dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	r.a, err = r.Open("A", cfg)
	require.NoError(t, err)
	r.b, err = r.Open("B", cfg)
	require.NoError(t, err)
	return r
}

func (r *run) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

// drain settles the provider, and returns all the entries of one endpoint.
func (r *run) drain(ep ofi.Endpoint) (all []ofi.Entry) {
	r.sim.Settle()
	for {
		var entries [4]ofi.Entry
		n, err := ep.Poll(entries[:])
		if r.ok(err); n == 0 {
			return all
		}
		all = append(all, entries[:n]...)
	}
}

func (r *run) drainBoth() {
	r.drain(r.b)
	r.drain(r.a)
	r.Idle()
}

func (r *run) persistentBuffer() []byte {
	buf, err := r.b.(ofi.Allocator).Alloc(16, ofi.PersistentMemory)
	r.ok(err)
	return buf
}

func (r *run) crashAndRecover() {
	r.ok(r.Crash(func() error { return r.sim.Crash("B") }, "B"))
	_, err := r.Recover("B")
	r.ok(err)
}

// judged returns the history, which must break exactly the given rules.
func judged(t *testing.T, recorder *history.Recorder, want ...refmodel.Rule) *history.History {
	t.Helper()
	h, err := recorder.History()
	require.NoError(t, err)
	judge(t, h, want...)
	return h
}

func judge(t *testing.T, h *history.History, want ...refmodel.Rule) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := linearizability.Check(ctx, h, linearizability.Options{})
	require.NoError(t, err)
	var broken []refmodel.Rule
	for _, f := range result.Findings {
		broken = append(broken, f.Rule)
	}
	if !assert.Equal(t, want, broken, "%+v", result) || !assert.NotEqual(t, linearizability.Unknown, result.Verdict) {
		require.NoError(t, history.Write(t.Output(), h))
	}
}

func (r *run) judged(want ...refmodel.Rule) *history.History {
	r.Helper()
	return judged(r.T, r.Recorder, want...)
}

func callsOf(h *history.History, op history.Op) []history.Call {
	return slices.DeleteFunc(slices.Clone(h.Calls), func(c history.Call) bool { return c.Op != op })
}

func received(h *history.History) (messages []history.MsgID) {
	for _, c := range h.Calls {
		for _, e := range c.Entries {
			if e.Kind == ofi.EntryRecv {
				messages = append(messages, e.Msg)
			}
		}
	}
	return messages
}

func TestMessagesAreNamedByTheirBytes(t *testing.T) {
	r := newRun(t, ofi.Config{})
	r.ok(r.a.Send([]byte("one"), ofi.Send{To: "B", Context: 1, Tag: ofi.Some[uint64](7)}))
	r.ok(r.a.Send([]byte("two"), ofi.Send{To: "B", Context: 2, Level: ofi.LevelCommit}))
	r.ok(r.b.Recv(make([]byte, 256), ofi.Recv{Context: 1, Multi: true}))
	r.ok(r.b.Commit(r.drain(r.b)[0].Receipt))
	r.ok(r.b.Recv(make([]byte, 8), ofi.Recv{Context: 2, Filter: ofi.Filter{Tag: ofi.Some[uint64](7)}}))
	r.drainBoth()

	h := r.judged()
	assert.Equal(t, []history.MsgID{2, 1}, received(h))
	assert.Equal(t, history.MsgID(2), callsOf(h, history.Commit)[0].Msg)
	assert.Len(t, callsOf(h, history.Idle), 1)
}

func TestEqualPayloadsAreNamedOnlyOneAtATime(t *testing.T) {
	r := newRun(t, ofi.Config{})
	for _, inFlight := range []ofi.Context{1, 1, 2} {
		for i := range inFlight {
			r.ok(r.a.Send([]byte("same"), ofi.Send{To: "B", Context: i + 1}))
			r.ok(r.b.Recv(make([]byte, 8), ofi.Recv{Context: i + 1}))
		}
		r.drainBoth()
	}
	assert.Equal(t, []history.MsgID{1, 2, 0, 0}, received(r.judged()))
}

func TestUncertainBuffersRaiseNoAlarm(t *testing.T) {
	shared := make([]byte, 8)
	for name, post := range map[string]func(i ofi.Context) ([]byte, ofi.Recv){
		"no contexts":       func(ofi.Context) ([]byte, ofi.Recv) { return make([]byte, 8), ofi.Recv{} },
		"one buffer, twice": func(i ofi.Context) ([]byte, ofi.Recv) { return shared, ofi.Recv{Context: i} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, ofi.Config{})
			for i, payload := range []string{"one", "three"} {
				r.ok(r.b.Recv(post(ofi.Context(i + 1))))
				r.ok(r.a.Send([]byte(payload), ofi.Send{To: "B", Context: ofi.Context(i + 1), Level: ofi.LevelCommit}))
			}
			entries := r.drain(r.b)
			r.drainBoth() // the sends wait, rightly
			for _, e := range entries {
				r.ok(r.b.Commit(e.Receipt))
			}
			r.drainBoth()

			h := r.judged()
			assert.Equal(t, []history.MsgID{0, 0}, received(h))
			assert.Len(t, callsOf(h, history.Idle), 1)
		})
	}
}

func TestTouchedSendIsTheApplicationsFault(t *testing.T) {
	r := newRun(t, ofi.Config{})
	buf := []byte("first")
	r.ok(r.a.Send(buf, ofi.Send{To: "B", Context: 1}))
	copy(buf, "again")
	r.ok(r.a.Send(buf, ofi.Send{To: "B", Context: 2}))
	r.ok(r.b.Recv(make([]byte, 256), ofi.Recv{Context: 1, Multi: true}))
	r.drainBoth()
	r.judged(refmodel.OwnedBuffer)
}

func TestAnnouncedTouch(t *testing.T) {
	r := newRun(t, ofi.Config{})
	buf := make([]byte, 8)
	r.ok(r.b.Recv(buf, ofi.Recv{Context: 1}))
	r.ok(r.a.Send([]byte("one"), ofi.Send{To: "B", Context: 1, Level: ofi.LevelPersistent}))
	r.drain(r.a)
	r.Touch("B", 1)
	clear(buf)
	r.drainBoth()
	r.judged(refmodel.OwnedBuffer)
}

// garbler sends other bytes than it was given.
type garbler struct{ ofi.Provider }

type garblingEndpoint struct{ ofi.Endpoint }

func (g garbler) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := g.Provider.Open(name, cfg)
	return garblingEndpoint{ep}, err
}

func (g garblingEndpoint) Send(buf []byte, opts ofi.Send) error {
	return g.Endpoint.Send(make([]byte, len(buf)), opts)
}

func TestWrongBytesAreTheProvidersFault(t *testing.T) {
	r := newRun(t, ofi.Config{}, func(p ofi.Provider) ofi.Provider { return garbler{p} })
	r.ok(r.a.Send([]byte("one"), ofi.Send{To: "B", Context: 1}))
	r.ok(r.b.Recv(make([]byte, 8), ofi.Recv{Context: 1}))
	r.drain(r.b)
	r.drain(r.a)
	r.judged(refmodel.Payload)

	assert.NotImplements(t, (*ofi.Allocator)(nil), r.a)
	_, err := r.Recover("A")
	assert.ErrorIs(t, err, ofi.ErrUnsupported)
}

func TestPersistentBuffers(t *testing.T) {
	for name, test := range map[string]struct {
		then               func(r *run, buf []byte)
		touches, recovered int
	}{
		"kept":      {func(*run, []byte) {}, 0, 1},
		"reposted":  {func(r *run, buf []byte) { r.ok(r.b.Recv(buf, ofi.Recv{Context: 2, Persistent: true})) }, 1, 0},
		"freed":     {func(r *run, buf []byte) { r.ok(r.b.(ofi.Allocator).Free(buf)) }, 1, 0},
		"elsewhere": {func(r *run, _ []byte) { r.ok(r.b.Recv(r.persistentBuffer(), ofi.Recv{Context: 2, Persistent: true})) }, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, ofi.Config{})
			buf := r.persistentBuffer()
			r.ok(r.b.Recv(buf, ofi.Recv{Context: 1, Persistent: true}))
			r.ok(r.a.Send([]byte("record"), ofi.Send{To: "B", Context: 1, Level: ofi.LevelPersistent}))
			r.drainBoth()
			test.then(r, buf)
			r.crashAndRecover()
			r.ok(r.Discard("B"))
			_, err := r.Recover("B") // finds nothing, which is no fault
			r.ok(err)

			h := r.judged()
			assert.Len(t, callsOf(h, history.Touch), test.touches)
			require.Len(t, callsOf(h, history.Recover), 1)
			assert.Len(t, callsOf(h, history.Recover)[0].Recovered, test.recovered)
		})
	}
}

func TestConnectionIsOneLine(t *testing.T) {
	r := newRun(t, ofi.Config{Type: ofi.Connected})
	require.Error(t, r.a.Send([]byte("early"), ofi.Send{Context: 1}))
	r.ok(r.b.Listen())
	r.ok(r.a.Connect(t.Context(), "B"))
	_, err := r.b.Accept(t.Context())
	r.ok(err)
	r.ok(r.b.Send([]byte("hello"), ofi.Send{Context: 1}))
	r.ok(r.a.Recv(make([]byte, 8), ofi.Recv{Context: 1}))
	r.drain(r.a)
	r.drainBoth()

	h := r.judged()
	assert.Len(t, callsOf(h, history.Connect), 1)
	assert.Equal(t, []history.MsgID{1}, received(h))
}

func TestSpinningLeavesOneLine(t *testing.T) {
	r := newRun(t, ofi.Config{})
	for range 1000 {
		r.drain(r.a)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.a.Read(ended, make([]ofi.Entry, 1))
	require.ErrorIs(t, err, ofi.ErrTimeout)
	require.Error(t, r.a.Send(nil, ofi.Send{To: "nobody"}))

	reads := callsOf(r.judged(), history.Read)
	require.Len(t, reads, 2)
	assert.Equal(t, ofi.ErrTimeout, reads[1].Result)
}

// A refused put may leave bytes behind, and a peek that misses may count.
func TestSpinningKeepsWhatMayLeaveATrace(t *testing.T) {
	r := newRun(t, ofi.Config{TxSize: 1, Caps: ofi.CapRMA, Counters: ofi.CountKinds{ofi.CountRecv: true}})
	rma, _ := ofi.As[ofi.RMA](r.a)
	r.ok(r.a.Send(nil, ofi.Send{To: "B", Context: 1}))
	for i := range 6 {
		require.ErrorIs(t, rma.Put([]byte{byte(i % 2)}, ofi.Put{To: "B"}), ofi.ErrAgain)
		_, err := r.a.Peek(ofi.Filter{})
		require.ErrorIs(t, err, ofi.ErrAgain)
	}
	h := r.judged()
	assert.Len(t, callsOf(h, history.Put), 2)
	assert.Len(t, callsOf(h, history.Peek), 6)
}

// blindRegion sees zeros, whatever has landed.
type blindRegion struct{ ofi.Region }

func (blindRegion) Look(dst []byte, _ int) error {
	clear(dst)
	return nil
}

type blindEndpoint struct {
	ofi.Endpoint
	ofi.RMA
}

func (e blindEndpoint) Unwrap() ofi.Endpoint { return e.Endpoint }

func (e blindEndpoint) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	region, err := e.RMA.Register(buf, opts)
	return blindRegion{region}, err
}

type blindProvider struct{ ofi.Provider }

func (p blindProvider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := p.Provider.Open(name, cfg)
	rma, _ := ofi.As[ofi.RMA](ep)
	return blindEndpoint{ep, rma}, err
}

func TestAnEqualLookIsKeptAfterNews(t *testing.T) {
	for rule, learn := range map[refmodel.Rule]func(*run, ofi.Region){
		refmodel.PutLevel: func(r *run, _ ofi.Region) { r.drain(r.a) },
		refmodel.Lands:    func(r *run, _ ofi.Region) { r.drainBoth() },
		refmodel.CountLevel: func(r *run, region ofi.Region) {
			_, err := region.Counter().Read()
			r.ok(err)
		},
	} {
		t.Run(rule.String(), func(t *testing.T) {
			r := newRun(t, ofi.Config{Caps: ofi.CapRMA | ofi.CapRegionCounters}, func(p ofi.Provider) ofi.Provider { return blindProvider{p} })
			initiator, _ := ofi.As[ofi.RMA](r.a)
			target, _ := ofi.As[ofi.RMA](r.b)
			region, err := target.Register(make([]byte, 1), ofi.Register{Access: ofi.RemoteWrite, Counted: true})
			r.ok(err)
			spin := func() {
				for range 100 {
					r.ok(region.Look(make([]byte, 1), 0))
				}
			}
			r.ok(initiator.Put([]byte{1}, ofi.Put{To: "B", At: region.Remote(), Level: ofi.LevelDelivery, Inject: true, Quiet: rule != refmodel.PutLevel}))
			spin()
			r.sim.Settle()
			learn(r, region)
			spin()
			assert.Len(t, callsOf(r.judged(rule), history.Look), 2)
		})
	}
}

func TestFailedKillNotesNothing(t *testing.T) {
	r := newRun(t, ofi.Config{})
	require.ErrorIs(t, r.Crash(func() error { return os.ErrPermission }, "B"), os.ErrPermission)
	assert.Empty(t, callsOf(r.judged(), history.Crash))
}

func TestIncompleteRecordingIsRefused(t *testing.T) {
	r := newRun(t, ofi.Config{})
	r.ok(r.Close())
	assert.Len(t, callsOf(r.judged(), history.Close), 2)

	slots, err := filepath.Glob(filepath.Join(r.dir, "*.slots"))
	r.ok(err)
	r.ok(os.Remove(slots[0])) // as a recorder does when it cannot write
	_, err = r.History()
	assert.ErrorContains(t, err, "a recorder failed to write its journal")
}

func TestProfile(t *testing.T) {
	dir := t.TempDir()
	record := func(p ofi.Provider) *history.Recorder {
		r, err := history.NewRecorder(p, dir)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, r.Close()) })
		return r
	}
	silent := record(struct{ ofi.Provider }{sim.New(refmodel.Strict(), 1)})
	profile := func() history.ProfileName {
		h, err := silent.History()
		require.NoError(t, err)
		return h.Profile
	}
	assert.Empty(t, profile())

	other := record(sim.New(refmodel.Libfabric(), 1))
	assert.Equal(t, history.Libfabric, profile(), "another recorder's provider says so")

	silent.SetProfile(history.Strict)
	_, err := silent.History()
	assert.ErrorContains(t, err, "one recorder names the profile libfabric, and another strict")

	other.SetProfile(history.Strict)
	assert.Equal(t, history.Strict, profile(), "the user overrides the provider")
}
