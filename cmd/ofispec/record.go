package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/internal/record/job"
	"github.com/ofispec/ofispec/linearizability"
)

type recordFlags struct {
	provider, out, payloads string
	hangAfter               time.Duration
	printEnv, noStores      bool
	check                   checkFlags
}

// minHangAfter keeps a busy machine's scheduling from passing for a hang.
const minHangAfter = 500 * time.Millisecond

var payloadChoices = map[string]hook.Payloads{"sampled": hook.Sampled, "whole": hook.Whole, "none": hook.NoPayloads}

func newRecordCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "record [flags] -- COMMAND [ARG...]",
		Short: "Run a program that uses libfabric, and judge what it and its provider did",
		Long: `Run an unmodified program, such as an MPI job, with a hook in libfabric that
records its calls. Then judge the recording, and print the verdict on standard
error. ` + "`ofispec check DIR`" + ` judges it again. The first run compiles the hook,
which needs a C compiler and libfabric's headers. See docs/recording.md.

Exit status: 0 ok, 1 the provider broke a rule, 2 bad usage or nothing was
recorded, 3 the program broke a rule, 4 unknown or incomplete, 5 no rule was
broken but the program failed or hung.`,
		Example: `  ofispec record --provider tcp -- mpiexec -n 4 ./app
  ofispec record --provider shm --hang-after 10s --out run1 -- mpiexec -n 2 ./app
  eval "$(ofispec record --print-env --out /shared/run2)"; srun ./app; ofispec check /shared/run2`,
		DisableFlagsInUseLine: true,
		RunE:                  flags.run,
	}
	flags.register(cmd)
	return cmd
}

// register adds the flags that `ofispec perturb` has too.
func (flags *recordFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.StringVar(&flags.provider, "provider", "", "use this libfabric `provider`, and make MPICH and Open MPI send everything through it")
	f.StringVar(&flags.out, "out", "", "save the recording in this new or empty `directory` (default: ofispec-recording, numbered if taken)")
	f.DurationVar(&flags.hangAfter, "hang-after", 0, "stop the job and explain, once every process has polled for this long and nothing has moved")
	f.StringVar(&flags.payloads, "payloads", "sampled", "`how` messages and regions are hashed: sampled, whole, or none to leave their bytes out")
	f.BoolVar(&flags.noStores, "no-stores", false, "vouch that the program never writes memory that it has registered for its peers, so that a wrong byte there is the provider's fault")
	f.BoolVar(&flags.printEnv, "print-env", false, "run nothing, and print the shell commands that make a job record itself")
	flags.check.register(cmd)
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("out"), cmd.RegisterFlagCompletionFunc("payloads",
		cobra.FixedCompletions([]string{"sampled", "whole", "none"}, cobra.ShellCompDirectiveNoFileComp))))
}

func (flags *recordFlags) validate(verb string, command []string) error {
	switch _, known := payloadChoices[flags.payloads]; {
	case !known:
		return fmt.Errorf("--payloads %q: want sampled, whole or none", flags.payloads)
	case flags.hangAfter != 0 && flags.hangAfter < minHangAfter:
		return fmt.Errorf("--hang-after %v: want %v or more", flags.hangAfter, minHangAfter)
	case flags.printEnv && (len(command) > 0 || flags.hangAfter != 0):
		return errors.New("--print-env runs and watches nothing: give it no command and no --hang-after")
	case flags.printEnv:
		return nil
	case len(command) == 0:
		return fmt.Errorf("give the command to %s, as in `ofispec %[1]s --provider tcp -- mpiexec -n 4 ./app`", verb)
	}
	_, err := exec.LookPath(command[0])
	return err
}

func (flags *recordFlags) run(cmd *cobra.Command, command []string) error {
	opts, err := flags.check.options()
	if err := errors.Join(err, flags.validate("record", command)); err != nil {
		return err
	}
	library, err := hook.Build(cmd.Context(), "")
	if err != nil {
		return err
	}
	return flags.record(cmd, command, opts, hook.Settings{Library: library})
}

// settings completes those of a hook, for a job.
func (flags *recordFlags) settings(j *job.Job, s hook.Settings) (_ hook.Settings, err error) {
	s.Payloads, s.NoStores = payloadChoices[flags.payloads], flags.noStores
	s.Dir, err = filepath.Abs(j.Dir)
	return s, err
}

func teller(cmd *cobra.Command) func(string) {
	return func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), "ofispec:", printable.Text(text)) }
}

func (flags *recordFlags) record(cmd *cobra.Command, command []string, opts linearizability.Options, settings hook.Settings) error {
	j, err := job.Create(flags.out, command)
	if err != nil {
		return err
	}
	j.Provider = flags.provider
	// Only now, since an output may lie in the new directory.
	if err := errors.Join(flags.check.spare(j), writable("--export", flags.check.export), writable("--html", flags.check.html)); err != nil {
		return errors.Join(err, j.Discard())
	}
	if settings, err = flags.settings(j, settings); err != nil {
		return err
	}
	tell := teller(cmd)
	chosen := job.ProviderEnviron(flags.provider)
	if flags.printEnv {
		if err := printEnviron(cmd.OutOrStdout(), settings, chosen); err != nil {
			return err
		}
		tell("once the job has ended, run: ofispec check " + shellquote.Join(settings.Dir))
		return nil
	}

	if len(chosen) > 0 {
		tell("setting " + strings.Join(assignments(chosen), " "))
	}
	if err := j.Run(job.Options{
		Environ: append(settings.Environ(os.Getenv), chosen...), HangAfter: flags.hangAfter, Tell: tell,
		Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
	}); err != nil {
		return err
	}
	// A signal so far was for the job, which is judged all the same. The next one is for the check.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(cmd.Context()), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd.SetContext(ctx)
	cmd.SetOut(cmd.ErrOrStderr())
	return flags.check.checkAll(cmd, []string{filepath.Clean(j.Dir) + string(filepath.Separator)}, opts)
}

// writable tries an output before the job runs, and leaves it as it was.
func writable(flag, path string) error {
	info, err := os.Stat(path)
	if path == "" || err == nil && info.Mode()&os.ModeNamedPipe != 0 { // its reader would take a close for the end
		return nil
	}
	_, absent := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if err = file.Close(); absent != nil {
		return errors.Join(err, os.Remove(path))
	}
	return err
}

// printEnviron puts the hook in the recording's directory, which every host can reach, and prints the settings for a shell.
func printEnviron(out io.Writer, settings hook.Settings, chosen []string) error {
	if strings.Contains(settings.Dir, ":") {
		return fmt.Errorf("libfabric cannot load the hook from %s, whose name has a colon", settings.Dir)
	}
	library, err := os.ReadFile(settings.Library)
	if err != nil {
		return err
	}
	settings.Library = filepath.Join(settings.Dir, filepath.Base(settings.Library))
	if err := os.WriteFile(settings.Library, library, 0o777); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "export %s\n", strings.Join(assignments(append(settings.Environ(os.Getenv), chosen...)), "\nexport "))
	return err
}

// assignments quotes the values of NAME=value for a shell.
func assignments(environ []string) (quoted []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		quoted = append(quoted, name+"="+shellquote.Join(value))
	}
	return quoted
}
