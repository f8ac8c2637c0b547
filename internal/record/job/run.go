package job

import (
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

	"github.com/ofispec/ofispec/internal/record/hook"
)

// Options say how to run a job.
type Options struct {
	// Environ holds variables to add, as NAME=value.
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// HangAfter is how long every process must poll in vain before the job is stopped. Zero never stops it.
	HangAfter time.Duration
	// StallAfter is how long nothing may move, whatever the processes do, before the job is stopped. It needs HangAfter.
	StallAfter time.Duration
	// Tell hears what the user should know while the job runs.
	Tell func(string)
}

const (
	lookEvery = 50 * time.Millisecond
	// grace lets a launcher end its remote ranks, and a provider remove its shared memory.
	grace = 2 * time.Second
)

// Run runs the command, waits until it and every recorded process have ended, and saves the outcome.
// A command that fails is no error.
func (j *Job) Run(opts Options) error {
	signals := make(chan os.Signal, len(forwarded))
	for _, sig := range forwarded {
		// Under nohup, the command must go on ignoring it too.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)

	// The command stays in our process group, so it keeps the terminal and the shell's job control.
	cmd := exec.Command(j.Command[0], j.Command[1:]...) //nolint:noctx // it is stopped by its signals
	cmd.Env = append(os.Environ(), opts.Environ...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = opts.Stdin, opts.Stdout, opts.Stderr
	if err := cmd.Start(); err != nil {
		return errors.Join(err, j.Discard())
	}
	r := run{Job: j, Options: opts, command: cmd.Process, reached: reachedByTerminal}
	hang := r.wait(cmd, signals)

	j.Outcome = &Outcome{Status: cmd.ProcessState.ExitCode(), Hang: hang}
	if r.stalled {
		j.Outcome.Stalled = opts.StallAfter.String()
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		j.Outcome.Signal = status.Signal().String()
	}
	j.removeRanges()
	var err error
	if j.Outcome.Logs, err = j.logNames(); err == nil {
		err = j.save(0)
	}
	if err != nil {
		opts.Tell(fmt.Sprintf("the recording does not say how the job ended: %v", err))
	}
	return nil
}

type run struct {
	*Job
	Options
	command *os.Process // nil once it has ended
	reached func(os.Signal) bool
	stalled bool
}

func (r *run) wait(cmd *exec.Cmd, signals <-chan os.Signal) (hang *Hang) {
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its ProcessState says more
		close(ended)
	}()
	ticker := time.NewTicker(max(lookEvery, r.HangAfter/20))
	defer ticker.Stop()
	watch := watcher{after: r.HangAfter, tell: r.Tell}
	var outlived, overdue <-chan time.Time
	// held is a signal that the command may have had from the keyboard. Nothing tells that from a kill of us alone.
	var held os.Signal
	for r.command != nil || len(writers(r.look())) > 0 {
		select {
		case <-ended:
			r.command, ended, outlived = nil, nil, time.After(grace)
			ticker.Reset(lookEvery)
		case <-outlived:
			r.Tell("the command has ended; waiting for " + strings.Join(writers(r.look()), ", "))
		case sig := <-signals:
			if r.command == nil {
				r.stop()
				return hang
			}
			if held == nil && r.reached(sig) {
				held, overdue = sig, time.After(grace)
				continue
			} else if sig == held {
				held, overdue = nil, nil
			}
			_ = r.command.Signal(sig) // it may just have ended
		case <-overdue:
			if r.command != nil {
				_ = r.command.Signal(held)
			}
			held = nil
		case now := <-ticker.C:
			if r.HangAfter == 0 || hang != nil || r.stalled {
				continue
			}
			if hang = watch.see(r.look(), now); hang != nil {
				r.Tell(fmt.Sprintf("nothing has moved for %v: stopping the job", r.HangAfter))
				r.stop()
			} else if r.stalled = r.StallAfter > 0 && watch.still >= r.StallAfter; r.stalled {
				r.stop()
			}
		}
	}
	return hang
}

// Taken returns the freedoms that a perturbation took in any of the job's processes.
func (j *Job) Taken() (taken hook.Freedoms) {
	for _, a := range j.look() {
		taken |= a.Taken
	}
	return taken
}

// look returns what each recorded process is doing, by the name of its log. One whose log cannot be read has no PID.
func (j *Job) look() map[string]hook.Activity {
	all := map[string]hook.Activity{}
	names, _ := j.logNames() // whoever reads the recording reports what is wrong with it
	for _, name := range names {
		if a, err := hook.Watch(filepath.Join(j.Dir, name)); err == nil {
			all[name] = a
		} else if a.Alive {
			all[name] = hook.Activity{Alive: true, Process: hook.Process{Command: name, Rank: -1}}
		}
	}
	return all
}
