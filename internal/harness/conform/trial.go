package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Reproduction is how a finding's C program did.
type Reproduction struct {
	// Runs counts those that gave an answer, and Showed those in which the departure showed.
	Runs   int `json:"runs"`
	Showed int `json:"showed"`
	// Problem says why there is no program, why it was not run, or what cut its runs short.
	Problem string `json:"problem,omitempty"`

	// output is that of the first run that showed it.
	output string
}

func (r *Reproduction) String() string {
	if r.Runs == 0 {
		return "not run: " + r.Problem
	}
	text := fmt.Sprintf("showed it in %d of %d runs", r.Showed, r.Runs)
	if r.Problem != "" {
		text += "; then " + r.Problem
	}
	return text
}

// share counts a run that gave no answer as one that showed nothing.
func (r *Reproduction) share() float64 {
	runs := r.Runs
	if r.Problem != "" {
		runs++
	}
	return float64(r.Showed) / float64(runs)
}

// got returns the program's own account of the departure, if it gave one.
func (r *Reproduction) got() (account string) {
	for line := range strings.SplitSeq(r.output, "\n") {
		if rest, ok := strings.CutPrefix(line, "got:"); ok {
			account = strings.TrimSpace(rest)
		}
	}
	return account
}

const (
	// A program runs mostRuns times, or only fewestRuns if they take longer than runBudget.
	fewestRuns, mostRuns = 3, 10
	runBudget            = 5 * time.Second
	compileLimit         = time.Minute
	outputLimit          = 32 << 10
)

// A trial compiles a C program and runs it several times.
type trial struct {
	source []byte
	// env is added to this process's environment, for the program only.
	env []string
	// limit is the time for one run.
	limit time.Duration
}

// compileArgs are the arguments of cc, as a reader is told to give them.
func compileArgs(source string) []string { return []string{"-Wall", source, "-lfabric"} }

func (t trial) run(ctx context.Context) *Reproduction {
	var result Reproduction
	if err := t.repeat(ctx, &result); ctx.Err() != nil {
		result.Problem = interrupted
	} else if err != nil {
		result.Problem = err.Error()
	}
	return &result
}

func (t trial) repeat(ctx context.Context, result *Reproduction) error {
	if _, err := exec.LookPath("cc"); err != nil {
		return errors.New("there is no C compiler, cc, on the PATH")
	}
	// The program goes here, and so do the leavings of a compiler that is killed.
	dir, err := os.MkdirTemp("", "ofispec-reproducer-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source, binary := filepath.Join(dir, "reproducer.c"), filepath.Join(dir, "reproducer")
	if err := os.WriteFile(source, t.source, 0o600); err != nil {
		return err
	}
	if output, err := execute(ctx, compileLimit, []string{"TMPDIR=" + dir}, "cc", append(compileArgs(source), "-o", binary)...); err != nil {
		return fmt.Errorf("cc failed (%w): %s", err, complaint(output))
	}
	for began := time.Now(); result.Runs < fewestRuns || result.Runs < mostRuns && time.Since(began) < runBudget; result.Runs++ {
		output, err := execute(ctx, t.limit, t.env, binary)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
			if result.Showed++; result.Showed == 1 {
				result.output = output
			}
		} else if err != nil {
			return fmt.Errorf("the program gave no answer (%w): %s", err, complaint(output))
		}
	}
	return nil
}

// execute returns the start of a command's output. No process that the command started outlives it.
func execute(ctx context.Context, limit time.Duration, env []string, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not end within %v", limit))
	defer cancel()
	var output head
	cmd := exec.CommandContext(ctx, name, args...)
	// A program sets the worker's FI_* variables, and ours would override them.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "FI_") })
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(inherited, env), &output, &output
	cmd.WaitDelay = 200 * time.Millisecond
	err := runInGroup(cmd)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // it exited with 0, and a child held its output open
	}
	return string(bytes.TrimSpace(output)), err
}

// complaint picks the line of a command's output that is likeliest to say why it failed.
func complaint(output string) (line string) {
	for line = range strings.SplitSeq(output, "\n") {
		if strings.Contains(line, "error") || strings.Contains(line, "cannot") {
			break
		}
	}
	return line
}

// head keeps the first bytes written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), outputLimit-len(*h))]...)
	return len(data), nil
}
