package workerpython_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/conform"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
)

func conformOn(t *testing.T, script string, opts conform.Options) *conform.Report {
	python, err := exec.LookPath("python3")
	if err != nil || runtime.GOOS != "linux" {
		t.Skip("the Python worker needs python3 and Linux")
	}
	target, err := scenario.Processes(t.Context(), worker.Command{Argv: []string{python, "-B", script}})
	require.NoError(t, err)
	defer target.Close()
	opts.Jobs, opts.Out = 2, t.TempDir()
	report, err := conform.Run(t.Context(), target, opts)
	require.NoError(t, err)
	require.NoError(t, report.WriteText(t.Output()))
	return report
}

func TestWorkerConforms(t *testing.T) {
	report := conformOn(t, "worker.py", conform.Options{Seed: 1, Runs: 12, Shard: conform.Shard{Index: 1, Count: 3}})
	require.Empty(t, report.Findings)
	require.Equal(t, linearizability.OK, report.Verdict)
	status := map[string]conform.Status{}
	for _, row := range report.Rules {
		status[row.Rule] = row.Status
	}
	require.Equal(t, conform.Held, status["truncation"])
	require.Equal(t, conform.Held, status["cancel"])
	require.Equal(t, conform.NotTested, status["slices"], "it declares no multi-receive")
}

func TestWorkerShowsAFaultOfItsTransport(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"worker.py", "transport.py"} {
		source, err := os.ReadFile(name)
		require.NoError(t, err)
		// Only the first four bytes of a message are copied.
		faulty := strings.Replace(string(source), "message.data[: len(receive.buffer)]",
			"message.data[: min(len(receive.buffer), 4)]", 1)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(faulty), 0o600))
	}
	report := conformOn(t, filepath.Join(dir, "worker.py"), conform.Options{Shard: conform.Shard{Index: 1, Count: 20}})
	require.Equal(t, linearizability.Violation, report.Verdict)
	require.Equal(t, "payload", report.Findings[0].Rule)
}
