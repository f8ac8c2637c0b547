package random

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var runs = flag.Uint64("runs", 12, "how many runs to record")

// actorVariable makes this test binary an actor.
const actorVariable = "OFISPEC_RANDOM_ACTOR"

func TestMain(m *testing.M) {
	if os.Getenv(actorVariable) == "" {
		goleak.VerifyTestMain(m)
	}
	act()
}

type process struct {
	*exec.Cmd
	order
	in  io.WriteCloser
	out *json.Decoder
}

// tell gives each process an order, and answers waits for them all and returns how much they read.
func tell(t *testing.T, processes []*process, do verb) {
	for _, p := range processes {
		p.Do = do
		require.NoError(t, json.NewEncoder(p.in).Encode(p.order))
	}
}

func answers(t *testing.T, processes []*process) (read int) {
	for _, p := range processes {
		var n int
		require.NoError(t, p.out.Decode(&n))
		read += n
	}
	return read
}

func record(t *testing.T, seed uint64) *history.History {
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-random-") //nolint:usetesting // it must be on a tmpfs
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	journal := t.TempDir()
	recorder := must(history.NewRecorder(must(impl.New(impl.Options{Dir: dir})), journal))
	defer recorder.Close()
	recorder.SetProfile(history.Strict)

	names, typ, kills := []ofi.Addr{"A", "B", "C"}, ofi.Connectionless, seed%2 == 1
	if seed/2%3 == 2 {
		names, typ = names[:2], ofi.Connected
	}
	var live []*process
	for i, name := range names {
		p := &process{Cmd: exec.CommandContext(t.Context(), "/proc/self/exe")}
		p.order = order{Dir: dir, Journal: journal, Seed: seed, Type: typ, Name: name, Peers: slices.Delete(slices.Clone(names), i, i+1)}
		p.Env, p.Stderr = append(os.Environ(), actorVariable+"=1", "GORACE=atexit_sleep_ms=0"), os.Stderr
		p.in, p.out = must(p.StdinPipe()), json.NewDecoder(must(p.StdoutPipe()))
		require.NoError(t, p.Start())
		live = append(live, p)
	}
	order := func(do verb) int {
		tell(t, live, do)
		return answers(t, live)
	}
	idle := func() {
		// A long transfer moves for some turns with no entry to show for it.
		const quietTurns = 16
		for quiet := 0; quiet < quietTurns; quiet++ {
			if order(settle) > 0 {
				quiet = -1
			}
		}
		recorder.Idle()
		order(survey)
	}
	order(open)
	order(meet)
	order(settle)
	order(play)
	idle()
	if tell(t, live, play); kills {
		victim := live[0]
		time.Sleep(time.Duration(rand.New(rand.NewPCG(seed, 0)).Int64N(int64(3 * time.Millisecond))))
		require.NoError(t, recorder.Crash(func() error {
			defer victim.Wait() //nolint:errcheck // it reports the signal
			return victim.Process.Kill()
		}, victim.Name))
		live = live[1:]
		for _, p := range live {
			p.Name = victim.Name
		}
	}
	if answers(t, live); kills {
		order(bury)
	}
	idle()
	for _, p := range live {
		require.NoError(t, p.in.Close())
		require.NoError(t, p.Wait())
	}
	return must(recorder.History())
}

func TestRandomRunsAreStrict(t *testing.T) {
	calls, outcomes := 0, map[string]int{}
	for seed := range *runs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := record(t, seed)
			result := must(linearizability.Check(t.Context(), h, linearizability.Options{}))
			// An actor closes its connection whatever is outstanding.
			findings := slices.DeleteFunc(result.Findings, func(f linearizability.Finding) bool { return f.Rule == refmodel.PendingSends })
			if result.Verdict == linearizability.Unknown || len(findings) > 0 {
				var text bytes.Buffer
				require.NoError(t, history.Write(&text, h))
				for _, f := range findings {
					t.Errorf("%v: %s", f.Rule, f.Message)
				}
				t.Fatalf("%v %s\n%s", result.Verdict, result.Reason, &text)
			}
			calls += len(h.Calls)
			for _, c := range h.Calls {
				for _, e := range c.Entries {
					outcomes[fmt.Sprint(e.Kind, " ", e.Err)]++
				}
			}
		})
	}
	t.Logf("%d calls; entries: %v", calls, outcomes)
	for _, outcome := range []string{"put ok", "put denied", "get ok", "atomic ok", "notice ok", "recv ok"} {
		require.Positive(t, outcomes[outcome], outcome)
	}
}
