package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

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
