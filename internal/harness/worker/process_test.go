//go:build unix

package worker

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

const serveVariable = "WORKER_TEST_SERVE"

var puppetHello = Hello{Profile: history.Strict, Features: []Feature{FeatureRDM, FeatureThreads}}

func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) != "" {
		if err := Serve(context.Background(), newPuppet(), puppetHello, os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

const greeting = `echo '{"ofispec_worker":1,"profile":"strict","features":["rdm"]}'; `

func shell(script string) Command {
	return Command{Argv: []string{"sh", "-c", script, os.Args[0]}, Env: []string{serveVariable + "=1"}}
}

func spawn(t *testing.T, script string) *Process {
	p, err := Spawn(t.Context(), shell(script))
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, p.Kill(t.Context()))
		assert.ErrorIs(t, syscall.Kill(p.cmd.Process.Pid, 0), syscall.ESRCH, "the child is reaped")
	})
	return p
}

func TestProcessBreakdownsAreTyped(t *testing.T) {
	for name, c := range map[string]struct {
		script, detail, stderr string
		kind                   FailureKind
	}{
		"silence":        {script: "sleep 60", kind: Hang, detail: "read did not return"},
		"exit":           {script: "echo oops >&2; exit 3", kind: Crash, detail: "ended in read: exit status 3", stderr: "oops\n"},
		"signal":         {script: "kill -KILL $$", kind: Crash, detail: "killed"},
		"closed output":  {script: "exec >&-; sleep 60", kind: Crash},
		"prose":          {script: `printf 'hi\033\n'; sleep 60`, kind: Garbage, detail: `"hi\x1b"`},
		"wrong id":       {script: `echo '{"id":7}'; sleep 60`, kind: Garbage, detail: "answers no request"},
		"unknown result": {script: `echo '{"id":1,"result":"maybe"}'; sleep 60`, kind: Garbage, detail: `"maybe"`},
		"named crash":    {script: `echo '{"calling":"fi_setopt"}'; exit 3`, kind: Crash, detail: "ended in read (fi_setopt): exit status 3"},
		"many entries":   {script: `echo '{"id":1,"entries":[{},{}]}'; sleep 60`, kind: Garbage, detail: "2 entries, where at most 1"},
		"many events":    {script: `echo '{"id":1,"events":[{},{}]}'; sleep 60`, kind: Garbage, detail: "2 events, where at most 1"},
		"long name":      {script: `printf '{"id":1,"entries":[{"src":"%0300d"}]}\n' 0; sleep 60`, kind: Garbage, detail: "name of 300 bytes"},
		"endless line":   {script: "cat /dev/zero", kind: Garbage, detail: "more than"},
	} {
		t.Run(name, func(t *testing.T) {
			watchdog := time.Minute
			if c.kind == Hang {
				watchdog = 10 * time.Millisecond
			}
			_, err := spawn(t, greeting+"read request; "+c.script).Start(Request{Op: OpOf(history.Read)}).Wait(watchdog)
			var failure *Failure
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, c.kind, failure.Kind)
			assert.Equal(t, OpOf(history.Read), failure.Op)
			assert.Contains(t, failure.Detail, c.detail)
			assert.Equal(t, c.stderr, failure.Stderr)
		})
	}
}

func TestBadHelloIsRefusedWithItsCause(t *testing.T) {
	for script, cause := range map[string]string{
		"echo no such provider >&2":                     "no such provider",
		"echo Welcome; sleep 60":                        `"Welcome", is no hello`,
		strings.Replace(greeting, ":1", ":2", 1):        "only version 1",
		strings.Replace(greeting, "strict", "lax", 1):   `"lax"`,
		strings.Replace(greeting, "rdm", "tagegd", 1):   `"tagegd"`,
		strings.Replace(greeting, `"rdm"`, `"peek"`, 1): "neither",
	} {
		_, err := Spawn(t.Context(), shell(script))
		assert.ErrorContains(t, err, cause)
	}
}

func TestCallsOverlapAndAKillEndsThem(t *testing.T) {
	p := spawn(t, `exec "$0"`)
	_, err := p.Start(Request{Op: OpOf(history.Open), Endpoint: "A"}).Wait(time.Minute)
	require.NoError(t, err)
	blocked := p.Start(Request{Op: OpOf(history.Read), Block: true})
	_, err = p.Start(Request{Op: Audit}).Wait(time.Minute)
	require.NoError(t, err)

	require.NoError(t, p.Kill(t.Context()))
	_, err = blocked.Wait(time.Minute)
	assert.ErrorIs(t, err, ErrKilled)
	assert.Equal(t, syscall.SIGKILL, p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
}

func TestWorkerBehindALauncherKillsItself(t *testing.T) {
	p := spawn(t, `"$0"; echo "status $?" >&2`)
	require.NotEqual(t, p.cmd.Process.Pid, p.Hello().PID)
	require.NoError(t, p.Kill(t.Context()))
	assert.Contains(t, string(p.stderr), "status 137")
}

func TestServeSpeaksTheDocumentedLines(t *testing.T) {
	var out strings.Builder
	hello := Hello{Profile: history.Strict, Features: []Feature{FeatureRDM}}
	err := Serve(t.Context(), newPuppet(), hello, strings.NewReader(`{"id":1,"op":"read"}
{"id":2,"op":"open","ep":"A"}
{"id":3,"op":"send","to":"B","ctx":1,"len":8,"msg":1,"level":"delivery"}
{"id":4,"op":"recv","ctx":2,"len":-1}
{"id":5,"op":"dance"}
nonsense`), &out)
	require.ErrorContains(t, err, `bad request "nonsense"`)
	host, err := os.Hostname()
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf(`{"ofispec_worker":1,"profile":"strict","host":%q,"pid":%d,"features":["rdm","unfilled"]}
{"id":1,"result":"invalid","note":"read before open: invalid"}
{"id":2,"tx_size":64,"rx_size":64,"inject_size":64}
{"id":3}
{"id":4,"result":"invalid","note":"len must be in 0..1073741824 and msg in 1..250: invalid"}
{"id":5,"result":"unsupported","note":"op \"dance\": unsupported"}
`, host, os.Getpid()), out.String())
}

// tracing names a function in each Open.
type tracing struct {
	*puppet
	calling func(string)
}

func (p *tracing) Trace(calling func(string)) { p.calling = calling }

func (p *tracing) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	p.calling("open_" + string(name))
	return p.puppet.Open(name, cfg)
}

func TestServeHoldsAnEndpointInEachSlotAndNamesItsCalls(t *testing.T) {
	var out strings.Builder
	hello := Hello{Profile: history.Strict, Features: []Feature{FeatureRDM, FeatureSlots}}
	require.NoError(t, Serve(t.Context(), &tracing{puppet: newPuppet()}, hello, strings.NewReader(`{"id":1,"op":"open","slot":1,"ep":"B"}
{"id":2,"op":"audit"}
{"id":3,"op":"open","ep":"A"}
{"id":4,"op":"open","slot":16,"ep":"C"}`), &out))
	_, replies, _ := strings.Cut(out.String(), "\n")
	assert.Equal(t, `{"calling":"open_B"}
{"id":1,"tx_size":64,"rx_size":64,"inject_size":64}
{"id":2,"result":"invalid","note":"audit before open: invalid"}
{"calling":"open_A"}
{"id":3,"tx_size":64,"rx_size":64,"inject_size":64}
{"id":4,"result":"invalid","note":"slot must be in 0..15"}
`, replies)
}
