package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ofispec/ofispec/ofi"
	"golang.org/x/sys/unix"
)

// job is one measurement of ours, by two processes.
type job struct {
	Work work
	Size int
	// Shared takes the buffers from Alloc rather than from the heap.
	Shared bool
	// Rewrite has every byte of every message written by its sender and checked by its receiver.
	Rewrite bool
	// Blocking reads entries with Read rather than Poll.
	Blocking bool
	Level    ofi.Level

	Self     []string
	Dir      string
	Duration time.Duration
	// Leader is set for the side that starts, times and stops the work.
	Leader bool
}

type work uint8

const (
	cacheLine work = iota // bounce one cache line; nanoseconds one way
	pingPong              // nanoseconds one way
	tail                  // as pingPong, with each round trip timed: three percentiles
	stream                // nanoseconds for each message
	level                 // nanoseconds from a send to its entry
	death                 // nanoseconds from a SIGKILL to the return of a peer's blocked Read
	victim                // the process that death kills
)

// Serve does one side of a job that Run has handed to a child process.
func Serve(encoded string, out io.Writer) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	figures, err := j.do()
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(figures)
}

func (j job) command(leader bool) []string {
	j.Leader = leader
	encoded, _ := json.Marshal(j) // it holds only numbers and strings
	return slices.Concat(j.Self, []string{"--job", string(encoded)})
}

// measure runs a job and returns the leader's figures.
func (b *bench) measure(ctx context.Context, j job) (figures []float64, err error) {
	if j.Dir, err = os.MkdirTemp("/dev/shm", "ofispec-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(j.Dir)
	j.Self, j.Duration = b.Self, b.Duration
	out, err := b.runPair(ctx, j.command(false), j.command(true), nil, nil)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(out, &figures)
	return figures, err
}

const pairTimeout = time.Minute

// runPair runs a server and then, once it is ready, a client, each on its own CPU. It returns the client's output.
func (b *bench) runPair(ctx context.Context, server, client, env []string, ready func() bool) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pairTimeout)
	defer cancel()
	served := make(chan error, 1)
	go func() {
		_, err := runPinned(ctx, b.cpus[0], server, env)
		if served <- err; err != nil {
			cancel()
		}
	}()
	for ready != nil && !ready() && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
	out, err := runPinned(ctx, b.cpus[1], client, env)
	if err != nil {
		cancel()
	}
	return out, errors.Join(<-served, err)
}

func runPinned(ctx context.Context, cpu int, args, env []string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	done := make(chan error)
	go func() {
		// The child inherits this thread's affinity. Still locked, the thread ends with the goroutine.
		runtime.LockOSThread()
		var set unix.CPUSet
		set.Set(cpu)
		if err := unix.SchedSetaffinity(0, &set); err != nil {
			done <- err
			return
		}
		done <- cmd.Run()
	}()
	if err := <-done; err != nil {
		return nil, fmt.Errorf("%s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return stdout.Bytes(), nil
}

// twoCPUs returns the first two CPUs that this process may use.
func twoCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	if set.Count() < 2 {
		return nil, errors.New("the benchmark needs two CPUs")
	}
	var cpus []int
	for cpu := 0; len(cpus) < 2; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
