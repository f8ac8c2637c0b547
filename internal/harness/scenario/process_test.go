//go:build unix

package scenario

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/worker"
)

// shellWorker greets as a version 1 worker with no other feature, and then runs the script.
func shellWorker(ctx context.Context, t *testing.T, script string) *Target {
	const hello = `echo '{"ofispec_worker":1,"profile":"libfabric","features":["rdm"],"pid":'$$'}'; `
	target, err := Processes(ctx, worker.Command{Argv: []string{"sh", "-c", hello + script}})
	require.NoError(t, err)
	return target
}

// answering is a script that gives each request the fields that the case patterns set.
func answering(patterns string) string {
	return `n=0; while read -r line; do n=$((n+1)); fields=; case $line in ` + patterns + ` esac; echo "{\"id\":$n$fields}"; done`
}

func TestADeafWorkerDelaysNothingAndIsGone(t *testing.T) {
	for name, use := range map[string]func(context.Context, Runner){
		"spare": func(ctx context.Context, _ Runner) { <-ctx.Done() },
		"in a call": func(ctx context.Context, r Runner) {
			_, err := r.Run(ctx, script(worker.Limits{}, send(epA, epB, 8)))
			assert.ErrorIs(t, err, context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			target := shellWorker(ctx, t, "exec sleep 60")
			deadline := time.Now().Add(50 * time.Millisecond)
			time.AfterFunc(time.Until(deadline), cancel)
			use(ctx, Runner{Target: target, Watchdog: time.Minute})
			require.NoError(t, target.Close())

			assert.Less(t, time.Since(deadline), 2*time.Second, "it sat out the time that a worker has to exit")
			assert.ErrorIs(t, syscall.Kill(target.Hello().PID, 0), syscall.ESRCH)
		})
	}
}

func TestAWorkerThatRefusesEveryPostDoesNotPass(t *testing.T) {
	target := shellWorker(t.Context(), t, answering(`*'"op":"send"'*|*'"op":"recv"'*) fields=',"result":"again"';;`))
	defer target.Close()
	outcome := run(t, Runner{Target: target, Confirm: 10 * time.Millisecond}, recv(epB, 8), send(epA, epB, 8))
	assert.True(t, outcome.Clean(), outcome.Describe())
	assert.False(t, outcome.Passed())
}

func TestAnAuditOfBuffersNeverLentIsGarbage(t *testing.T) {
	target := shellWorker(t.Context(), t, answering(`*'"op":"audit"'*) fields=',"stray":[1,2]';;`))
	defer target.Close()
	outcome := run(t, Runner{Target: target}, recv(epB, 8))
	assert.Equal(t, []Symptom{{Failure: worker.Garbage}}, outcome.Symptoms(), outcome.Describe())
}

func TestAWorkerWithOneSlotSkipsASharedProcess(t *testing.T) {
	target := shellWorker(t.Context(), t, answering(""))
	defer target.Close()
	outcome, err := Runner{Target: target}.Run(t.Context(), script(worker.Limits{}, recv(epB, 8)).together())
	require.NoError(t, err)
	assert.NotEmpty(t, outcome.Skipped)
}
