package checking

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ofispec/ofispec/linearizability"
)

// mostMiB ends a process that runs away. It is above what `ofispec check` allows itself.
const mostMiB = 5 << 10

// Result is what one process gave.
type Result struct {
	Calls   int                     `json:"calls"`
	Verdict linearizability.Verdict `json:"verdict"`
	Seconds float64                 `json:"seconds"`
	// PeakMiB is the resident set, or 0 where the system does not report it.
	PeakMiB float64 `json:"peak_mib"`
	// Failure says why the verdict is not the right one, if it is not.
	Failure string `json:"failure,omitempty"`
}

// judge runs a command that prints a verdict as `ofispec check --json` does.
func judge(ctx context.Context, limit time.Duration, want linearizability.Verdict, argv ...string) Result {
	debug.FreeOSMemory()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("stopped after %v", limit))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd, start := exec.CommandContext(ctx, argv[0], argv[1:]...), time.Now()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	peak, err := runForPeak(cmd)

	// A command that times its own work says so, and its figure replaces this one.
	printed := struct {
		Verdict linearizability.Verdict
		Reason  string
		Checked int
		Seconds float64
	}{Verdict: linearizability.Unknown, Seconds: time.Since(start).Seconds()}
	silent := json.Unmarshal(stdout.Bytes(), &printed) != nil
	result := Result{Calls: printed.Checked, Verdict: printed.Verdict, Seconds: printed.Seconds, PeakMiB: peak}
	switch {
	case silent && ctx.Err() != nil:
		result.Failure = context.Cause(ctx).Error()
	case silent && peak > mostMiB:
		result.Failure = fmt.Sprintf("stopped above %d MiB", mostMiB)
	case silent:
		complaint, _, _ := strings.Cut(stderr.String(), "\n")
		result.Failure = strings.TrimSpace(fmt.Sprintf("no verdict (%v) %s", err, complaint))
	case result.Verdict != want:
		result.Failure = strings.TrimSuffix(fmt.Sprintf("%v, not %v: %s", result.Verdict, want, printed.Reason), ": ")
	}
	return result
}

// runForPeak runs cmd, and returns its peak resident set in MiB, or 0 without
// /proc. It samples the kernel's high-water mark, since the figure in rusage
// starts from that of this process, which has held the history.
func runForPeak(cmd *exec.Cmd) (peakMiB float64, err error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-done:
			return peakMiB, err
		case <-tick:
			if peakMiB = max(peakMiB, highWaterMiB(cmd.Process.Pid)); peakMiB > mostMiB {
				_ = cmd.Process.Kill() // it may have just ended
			}
		}
	}
}

func highWaterMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	if _, err := fmt.Sscan(string(rest), &kib); err != nil {
		return 0
	}
	return kib / 1024
}
