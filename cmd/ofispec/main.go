// Command ofispec checks providers, histories and specs against the contract of
// docs/semantics.md. Run `ofispec help` for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ofispec/ofispec/internal/harness/selftest"
	"github.com/ofispec/ofispec/linearizability"
)

const (
	exitBadInput = 2
	exitFailed   = 5
)

func main() {
	selftest.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After one signal has asked for a clean stop, a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err != nil {
		fmt.Fprintln(stderr, "ofispec:", err)
		return exitBadInput
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ofispec",
		Short: `What "complete" means in an RDMA-style API, made executable`,
		Long: `ofispec checks providers, recorded histories and TLA+ specs against one contract
for completions, shutdown, credits and multi-receive.

Exit status: 0 ok, 1 violation, 2 bad input or usage, 3 misuse by the
application, 4 unknown or incomplete, 5 the recorded program failed or hung.`,
		Example:       "  ofispec record --provider tcp -- mpiexec -n 4 ./app\n  ofispec verify\n  ofispec check run.jsonl",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see `%s --help`)", err, cmd.CommandPath())
	})
	root.AddCommand(
		newRecordCommand(),
		newPerturbCommand(),
		newVerifyCommand(),
		newCheckCommand(),
		newConformCommand(),
		newExploreCommand(),
		newRulesCommand(),
		newTLCCommand(),
	)
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// exitCode ends a command that has already printed its result.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func exitWith(v linearizability.Verdict) error {
	if v == linearizability.OK {
		return nil
	}
	return exitCode(v.ExitCode())
}

// graver returns the verdict that decides the exit status.
func graver(a, b linearizability.Verdict) linearizability.Verdict {
	order := []linearizability.Verdict{linearizability.OK, linearizability.Misuse, linearizability.Unknown, linearizability.Violation}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// progressTo returns where progress goes: standard error, but only on a terminal.
func progressTo(cmd *cobra.Command) io.Writer {
	if f, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return io.Discard
}
