package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"time"

	"github.com/ofispec/ofispec/ofi"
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
	// Single opens the endpoints for one goroutine at a time.
	Single bool
	Level  ofi.Level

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
	putPong               // as pingPong, with puts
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
	j.Self, j.Duration = b.Self, cmp.Or(j.Duration, b.Duration)
	out, err := b.runPair(ctx, j.command(false), j.command(true), nil, nil)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(out, &figures)
	return figures, err
}
