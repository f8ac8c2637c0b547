package scenario

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

type openFunc func(ofi.Addr, ofi.Config) (ofi.Endpoint, error)

func (f openFunc) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) { return f(name, cfg) }

// simulated returns a runner on the simulator with its endpoints wrapped. If it
// is clocked, the runner is not told how to settle it.
func simulated(clocked bool, wrap func(ofi.Endpoint, *sim.Provider) ofi.Endpoint) Runner {
	return Runner{Target: InProcess(fullHello, func(seed uint64) Local {
		provider := sim.New(refmodel.Strict(), seed)
		local := LocalOf(provider)
		if wrap != nil {
			local.Provider = openFunc(func(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
				ep, err := provider.Open(name, cfg)
				return wrap(ep, provider), err
			})
		}
		if clocked {
			local.Settle = nil
		}
		return local
	})}
}

func run(t *testing.T, r Runner, steps ...Step) *Outcome {
	t.Helper()
	outcome, err := r.Run(t.Context(), script(worker.Limits{}, steps...))
	require.NoError(t, err)
	return outcome
}

func count(h *history.History, op history.Op) int {
	return len(slices.DeleteFunc(slices.Clone(h.Calls), func(c history.Call) bool { return c.Op != op }))
}

func TestASequentialRunOnTheSimulatorRepeats(t *testing.T) {
	r := simulated(false, nil)
	for seed := range uint64(100) {
		s := Random(fullHello, seed)
		s.Steps = slices.DeleteFunc(s.Steps, func(step Step) bool { return step.Thread != 0 || step.Block })
		first, err := r.Run(t.Context(), s)
		require.NoError(t, err)
		second, err := r.Run(t.Context(), s)
		require.NoError(t, err)
		require.Equal(t, first.History, second.History)
	}
}

func TestMisuseIsLeftOut(t *testing.T) {
	held := send(epA, epB, 8).level(ofi.LevelMatch).context(1)
	connected := worker.Limits{Type: worker.EndpointType(ofi.Connected)}
	outcome, err := simulated(false, nil).Run(t.Context(), script(connected, held, held, shutdown(epA), closing(epA)))
	require.NoError(t, err)
	assert.True(t, outcome.Clean(), outcome.Describe())
	assert.Equal(t, 1, count(outcome.History, history.Send))
	assert.Zero(t, count(outcome.History, history.Shutdown)+count(outcome.History, history.Close))
}

// slow shows nothing until it has been polled a number of times.
type slow struct {
	ofi.Endpoint
	provider *sim.Provider
	left     int
}

func (s *slow) Poll(entries []ofi.Entry) (int, error) {
	if s.left--; s.left > 0 {
		return 0, nil
	}
	s.provider.Settle()
	return s.Endpoint.Poll(entries)
}

func slowRunner(polls int) Runner {
	return simulated(true, func(ep ofi.Endpoint, p *sim.Provider) ofi.Endpoint { return &slow{ep, p, polls} })
}

func TestASlowProviderIsNoAlarmButASilentOneIs(t *testing.T) {
	exchange := steps(recv(epB, 8), send(epA, epB, 8))
	hasty, err := slowRunner(50).Try(t.Context(), script(worker.Limits{}, exchange...))
	require.NoError(t, err)
	assert.Equal(t, []Symptom{{Rule: refmodel.Completes}}, hasty.Symptoms())

	patient := run(t, slowRunner(50), exchange...)
	assert.True(t, patient.Passed(), patient.Describe())

	silent := slowRunner(1 << 30)
	silent.Confirm = 20 * time.Millisecond
	assert.Equal(t, []Symptom{{Rule: refmodel.Completes}}, run(t, silent, exchange...).Symptoms())
}

func TestALongMessageMayCrawlPastTheTimeLimit(t *testing.T) {
	const kib = 256
	crawling := slowRunner(kib)
	crawling.Confirm, crawling.Target.hello.MaxLen = 10*time.Millisecond, 0
	outcome := run(t, crawling, recv(epB, kib<<10), send(epA, epB, kib<<10))
	assert.True(t, outcome.Passed(), outcome.Describe())
}

// Peek finds nothing until the endpoint has been polled enough, which no idle can show by itself.
type slowPeek struct{ *slow }

func (s slowPeek) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	if s.left > 0 {
		return ofi.Envelope{}, ofi.ErrAgain
	}
	s.provider.Settle()
	return s.Endpoint.Peek(filter)
}

func TestAFindingAfterAShortIdleMustShowAgain(t *testing.T) {
	r := simulated(true, func(ep ofi.Endpoint, p *sim.Provider) ofi.Endpoint { return slowPeek{&slow{ep, p, 30}} })
	r.Confirm = 400 * time.Millisecond
	outcome := run(t, r, send(epA, epB, 8), idle(), peek(epB))
	assert.True(t, outcome.Clean(), outcome.Describe())
	assert.Equal(t, []Symptom{{Rule: refmodel.Peek}}, outcome.Unconfirmed)
}

// heavySleeper looks for entries only when it is interrupted.
type heavySleeper struct{ ofi.Endpoint }

func (h heavySleeper) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	<-ctx.Done()
	return h.Endpoint.Read(ctx, entries)
}

func TestALostWakeUpIsFound(t *testing.T) {
	r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return heavySleeper{ep} })
	r.Confirm = 20 * time.Millisecond
	outcome := run(t, r, recv(epB, 8), read(epB, 1).blocking(), send(epA, epB, 8))
	assert.Equal(t, []Symptom{{Rule: refmodel.Wake}}, outcome.Symptoms(), outcome.Describe())
}

// deafSleeper never looks for entries at all.
type deafSleeper struct{ ofi.Endpoint }

func (deafSleeper) Read(ctx context.Context, _ []ofi.Entry) (int, error) {
	<-ctx.Done()
	return 0, ofi.ErrTimeout
}

// A timeout with the first message placed has one legal reading: that the second was
// matched before it, and held up its entry. The order of the entries then refutes that.
func TestALostWakeUpIsBlamedOnNoOtherRule(t *testing.T) {
	r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return deafSleeper{ep} })
	s := script(worker.Limits{}, read(epB, 1).blocking(),
		send(epA, epB, 8).tag(2).level(ofi.LevelPersistent), send(epA, epB, 8), recv(epB, 8).tag(2), recv(epB, 8))
	for s.Seed = range uint64(20) {
		r.Waive = nil
		outcome, err := r.Try(t.Context(), s)
		require.NoError(t, err)
		require.Equal(t, []Symptom{{Rule: refmodel.Wake}}, outcome.Symptoms(), outcome.Describe())

		r.Waive = []refmodel.Rule{refmodel.Wake}
		outcome, err = r.Try(t.Context(), s)
		require.NoError(t, err)
		require.True(t, outcome.Passed(), outcome.Describe())
	}
}

// brittle breaks down in Finish.
type brittle struct {
	ofi.Endpoint
	breakDown func()
}

func (b brittle) Finish() error { b.breakDown(); return nil }

func TestBreakdownsAreShrunkToTheirCause(t *testing.T) {
	for kind, breakDown := range map[worker.FailureKind]func(){
		worker.Crash: func() { panic("oops") },
		worker.Hang:  func() { <-t.Context().Done() },
	} {
		r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return brittle{ep, breakDown} })
		r.Watchdog = 300 * time.Millisecond
		outcome := run(t, r, recv(epB, 8), finish(epA), send(epA, epB, 8))
		require.Equal(t, []Symptom{{Failure: kind}}, outcome.Symptoms(), outcome.Describe())

		shrunk := r.Shrink(t.Context(), outcome, Symptom{Failure: kind})
		assert.Equal(t, steps(finish(epA)), shrunk.Scenario.Steps)
		assert.True(t, shrunk.History.Calls[1].Unreturned, shrunk.Describe())
	}
}

// liar edits the entries that it returns.
type liar struct {
	ofi.Endpoint
	edit func(*ofi.Entry)
}

func (l liar) Poll(entries []ofi.Entry) (int, error) {
	n, err := l.Endpoint.Poll(entries)
	for i := range n {
		l.edit(&entries[i])
	}
	return n, err
}

func lying(edit func(*ofi.Entry)) Runner {
	return simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return liar{ep, edit} })
}

func TestAnswersThatMakeNoHistoryAreGarbage(t *testing.T) {
	outcome := run(t, lying(func(e *ofi.Entry) { e.Source = "nobody" }), recv(epB, 8), send(epA, epB, 8))
	assert.Equal(t, []Symptom{{Failure: worker.Garbage}}, outcome.Symptoms())
	assert.Contains(t, outcome.Failure.Detail, "nobody")
}

func TestARandomFailureIsShrunkSavedAndReplayed(t *testing.T) {
	r, symptom := lying(func(e *ofi.Entry) { e.Overflow = 0 }), Symptom{Rule: refmodel.ErrorDetails}
	var failed *Outcome
	for seed := uint64(0); failed == nil; seed++ {
		require.Less(t, seed, uint64(1000))
		outcome, err := r.Run(t.Context(), Random(fullHello, seed))
		require.NoError(t, err)
		if outcome.shows(symptom) && len(outcome.History.Calls) > 40 {
			failed = outcome
		}
	}
	shrunk := r.Shrink(t.Context(), failed, symptom)
	require.LessOrEqual(t, len(shrunk.History.Calls), 12, shrunk.Describe())

	path := filepath.Join(t.TempDir(), "new", "h.jsonl")
	require.NoError(t, shrunk.Save(path))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	saved, warnings, err := history.Parse(file)
	require.NoError(t, err)
	assert.Empty(t, warnings)
	result, err := linearizability.Check(t.Context(), saved, linearizability.Options{})
	require.NoError(t, err)
	assert.Equal(t, shrunk.Result.Findings, result.Findings)

	loaded, err := Load(path)
	require.NoError(t, err)
	replayed, err := r.Run(t.Context(), loaded)
	require.NoError(t, err)
	assert.Contains(t, replayed.Symptoms(), symptom)
}

func TestAnEndpointTypeThatIsLackingIsNoPass(t *testing.T) {
	r := Runner{Target: InProcess(fullHello, func(uint64) Local {
		return Local{Provider: openFunc(func(ofi.Addr, ofi.Config) (ofi.Endpoint, error) { return nil, ofi.ErrUnsupported })}
	})}
	outcome := run(t, r, send(epA, epB, 8))
	assert.NotEmpty(t, outcome.Skipped)
	assert.False(t, outcome.Passed())
}

func TestASecondRunDropsOnlyWhatWasInDoubt(t *testing.T) {
	race, slowness := Symptom{Rule: refmodel.Once}, Symptom{Rule: refmodel.Peek}
	first := &Outcome{doubtful: []Symptom{slowness}, Result: linearizability.Result{
		Verdict: linearizability.Violation, Findings: []linearizability.Finding{{Rule: race.Rule}, {Rule: slowness.Rule}},
	}}
	revised := first.revisedBy(&Outcome{})
	assert.Equal(t, []Symptom{race}, revised.Symptoms())
	assert.Equal(t, []Symptom{slowness}, revised.Unconfirmed)
	assert.False(t, revised.Passed())
}

type diesOnClose struct{ ofi.Endpoint }

func (diesOnClose) Close() error { panic("oops") }

func TestACrashInTheResetComesAfterTheLastIdle(t *testing.T) {
	r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return diesOnClose{ep} })
	outcome := run(t, r, send(epA, epB, 8).level(ofi.LevelMatch))
	assert.Equal(t, []Symptom{{Failure: worker.Crash}}, outcome.Symptoms(), outcome.Describe())
	calls := outcome.History.Calls
	idle := slices.IndexFunc(calls, func(c history.Call) bool { return c.Op == history.Idle })
	for _, crash := range calls[idle+1:] {
		assert.GreaterOrEqual(t, crash.Start, calls[idle].End, outcome.Describe())
	}
	assert.Len(t, calls[idle+1:], 2)
}

// lateAck holds back its send entries until it has been polled a number of times.
type lateAck struct {
	*slow
	sender bool
}

func (l *lateAck) Send(buf []byte, opts ofi.Send) error {
	l.sender = l.sender || opts.Level == ofi.LevelDelivery
	return l.Endpoint.Send(buf, opts)
}

func (l *lateAck) Poll(entries []ofi.Entry) (int, error) {
	if l.provider.Settle(); l.sender {
		return l.slow.Poll(entries)
	}
	return l.Endpoint.Poll(entries)
}

func TestAHazardAtAShortIdleMustOutlastALongOne(t *testing.T) {
	s := script(worker.Limits{}, send(epB, epA, 8), recv(epB, 8), send(epA, epB, 8).level(ofi.LevelDelivery))
	runner := func(polls int) Runner {
		r := simulated(true, func(ep ofi.Endpoint, p *sim.Provider) ofi.Endpoint { return &lateAck{slow: &slow{ep, p, polls}} })
		r.Profile = history.Libfabric
		return r
	}
	hazard := []Symptom{{Hazard: linearizability.AckBehind}}

	hasty, err := runner(50).Try(t.Context(), s)
	require.NoError(t, err)
	assert.Equal(t, hazard, hasty.Hazards(), hasty.Describe())
	assert.True(t, hasty.Tentative())

	patient, err := runner(50).Run(t.Context(), s)
	require.NoError(t, err)
	assert.Empty(t, patient.Hazards(), patient.Describe())

	silent := runner(1 << 30)
	silent.Confirm = 20 * time.Millisecond
	confirmed, err := silent.Run(t.Context(), s)
	require.NoError(t, err)
	assert.Equal(t, hazard, confirmed.Hazards(), confirmed.Describe())
	assert.False(t, confirmed.Tentative())
	assert.True(t, confirmed.Passed())
}

// mute never reports a send.
type mute struct{ ofi.Endpoint }

func (mute) Send([]byte, ofi.Send) error { return nil }

func TestAReleaseIsNamedAndJudgedByItsOwnPages(t *testing.T) {
	for release, want := range map[string]Symptom{"1.17": {Hazard: linearizability.SilentPeer}, "2.6": {Rule: refmodel.PeerGone}} {
		r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return mute{ep} })
		r.Profile, r.Target.hello.Provider, r.Target.hello.Release = history.Libfabric, "toy", release
		shrunk := r.Shrink(t.Context(), run(t, r, recv(epA, 8), closing(epB), send(epA, epB, 8)), want)
		assert.Equal(t, []Symptom{want}, shrunk.shown(), shrunk.Describe())
		assert.Len(t, shrunk.Scenario.Steps, 2)
		assert.Equal(t, "toy "+release, shrunk.History.Provider+" "+shrunk.History.Version)
	}
}

func TestATaggedOnlyWorkerMovesMessages(t *testing.T) {
	r := simulated(false, nil)
	r.Target.hello.TaggedOnly = true
	outcome, err := r.Run(t.Context(), Directed(r.Target.hello)[0])
	require.NoError(t, err)
	assert.True(t, outcome.Passed(), outcome.Describe())
	assert.Len(t, Directed(r.Target.hello), len(Directed(fullHello)))
}

// judged returns the outcome of a run on libfabric that opened A, B and C, and then wrote these lines.
func judged(t *testing.T, lines string) *Outcome {
	t.Helper()
	h, _, err := history.Parse(strings.NewReader(`{"ofispec":2,"profile":"libfabric","version":"2.6"}
{"op":"open","ep":"A"}
{"op":"open","ep":"B"}
{"op":"open","ep":"C"}
` + lines + "\n"))
	require.NoError(t, err)
	o := &Outcome{History: h, runner: Runner{Profile: history.Libfabric, CheckTimeout: time.Minute}}
	o.Result, err = o.runner.check(t.Context(), h)
	require.NoError(t, err)
	o.blameSleepers(t.Context())
	return o
}

// slowClose notes a poll of any endpoint that begins while one takes its time to close.
type slowClose struct {
	ofi.Endpoint
	closing, polled *atomic.Bool
}

func (s slowClose) Close() error {
	s.closing.Store(true)
	defer s.closing.Store(false)
	time.Sleep(closeGrace / 10)
	return s.Endpoint.Close()
}

func (s slowClose) Poll(entries []ofi.Entry) (int, error) {
	if s.closing.Load() {
		s.polled.Store(true)
	}
	return s.Endpoint.Poll(entries)
}

// A peer that is polled during a close may notice it, and then refuses the send that was to test its level.
func TestPeersArePolledDuringACloseOnlyIfItHasMessagesToDrain(t *testing.T) {
	polled := func(before ...Step) bool {
		var during, seen atomic.Bool
		r := simulated(true, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return slowClose{ep, &during, &seen} })
		_, err := r.Try(t.Context(), script(worker.Limits{}, append(before, closing(epB))...))
		require.NoError(t, err)
		return seen.Load()
	}
	// A busy machine can spoil any one run.
	for range 20 {
		if !polled() && polled(send(epA, epB, 8)) {
			return
		}
	}
	t.Error("a close with nothing to drain had its peer polled, or one with a message did not")
}

// sockets does both in one entry.
func TestWrongLengthsDoNotHideThatAnErrorCameFirst(t *testing.T) {
	o := judged(t, `{"op":"recv","ep":"B","ctx":1,"len":100,"multi":true}
{"op":"send","ep":"A","to":"B","ctx":2,"len":50,"msg":1}
{"op":"send","ep":"A","to":"B","ctx":3,"len":70,"msg":2}
{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"err":"truncated","len":70,"olen":20,"release":true}]}
{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"len":50,"off":0}]}`)
	assert.Equal(t, []Symptom{{Rule: refmodel.ErrorDetails}, {Hazard: linearizability.ErrorFirst}}, o.shown(), o.Describe())
}
