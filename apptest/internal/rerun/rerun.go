// Package rerun runs one test again in another process, and can have that done when this one crashes.
package rerun

import (
	"context"
	"flag"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// Another process starts as this one did, whatever a test has changed since.
var (
	executable, _ = os.Executable()
	startDir, _   = os.Getwd()
	startEnv      = os.Environ()
)

func command(ctx context.Context, argv []string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = startDir, slices.Concat(startEnv, env), time.Second
	return cmd
}

// Test says how to run one test of this binary.
type Test struct {
	Name     string
	Args     []string
	Deadline time.Time
}

// Of keeps the test's own flags and -short. The other flags of go test are for this process alone.
func Of(t *testing.T) Test {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := []string{"-test.run=" + pattern}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	deadline, _ := t.Deadline()
	return Test{t.Name(), slices.Concat(args, []string{"--"}, flag.Args()), deadline}
}

// Run returns the test's output. Its temporary files go to scratch, since it may never clean up.
func (t Test) Run(scratch string, env ...string) ([]byte, error) {
	ctx := context.Background()
	if !t.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, t.Deadline)
		defer cancel()
	}
	cmd := command(ctx, append([]string{executable}, t.Args...), append(env, "TMPDIR="+scratch, "GOTMPDIR="+scratch)...)
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return output, err
}

// EndWithParent is for a process that [Test.Run] started, lest it be left behind.
func EndWithParent() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}
