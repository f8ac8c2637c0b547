package worker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"
)

// Worker is the coordinator's hold on one endpoint, or on several in their slots. Any goroutine may use it.
type Worker interface {
	// Start issues a request. Requests are issued in the order of the calls to Start.
	Start(Request) *Call
	// Kill ends the worker with no chance to clean up, and returns once it is
	// dead. Calls in flight end with [ErrKilled], unless their reply was on its way.
	// Once ctx has ended it spends hardly any time on waiting.
	Kill(ctx context.Context) error
}

// ErrKilled ends a call whose worker was killed on purpose.
var ErrKilled = errors.New("the worker was killed")

// Call is a request in flight.
type Call struct {
	req    Request
	answer chan Reply
	// ended is closed once the worker will answer no more, and cause then says why.
	ended <-chan struct{}
	cause func() error
	// function is the last that the worker has named during the call.
	function atomic.Value
}

// Wait returns the reply, or [ErrKilled], or a [*Failure]. A watchdog of zero waits for ever.
func (c *Call) Wait(watchdog time.Duration) (Reply, error) {
	var expired <-chan time.Time
	if watchdog > 0 {
		timer := time.NewTimer(watchdog)
		defer timer.Stop()
		expired = timer.C
	}
	var err error
	select {
	case reply := <-c.answer:
		return reply, nil
	case <-c.ended:
		err = c.cause()
	case <-expired:
		err = c.failure(Hang, "%s did not return within %v", watchdog)
	}
	select {
	case reply := <-c.answer:
		return reply, nil
	default:
		return Reply{}, err
	}
}

// failure blames a breakdown on the call, whose name fills the format's first verb.
func (c *Call) failure(kind FailureKind, format string, arg any) *Failure {
	f, name := &Failure{Kind: kind, Op: c.req.Op}, string(c.req.Op)
	if f.Function, _ = c.function.Load().(string); f.Function != "" {
		name += " (" + f.Function + ")"
	}
	f.Detail = fmt.Sprintf(format, name, arg)
	return f
}

// Failure is a worker's breakdown, as opposed to a wrong answer.
type Failure struct {
	Kind   FailureKind `json:"kind"`
	Detail string      `json:"detail"`
	// Op is the request that was in flight, if one was, and Function the provider's function, if the worker named it.
	Op       Op     `json:"op,omitempty"`
	Function string `json:"function,omitempty"`
	// Stderr is the start of what the worker wrote there, or the stack of a panic.
	Stderr string `json:"stderr,omitempty"`
}

func (f *Failure) Error() string { return f.Kind.String() + ": " + f.Detail }

// FailureKind is a way to break down. Zero is none.
type FailureKind uint8

// The kinds of failure.
const (
	Hang    FailureKind = iota + 1 // a call did not return
	Crash                          // the worker died, or panicked
	Garbage                        // it wrote something that is not the protocol
)

func (k FailureKind) String() string {
	if names := [...]string{"none", "hang", "crash", "garbage"}; int(k) < len(names) {
		return names[k]
	}
	return "invalid(" + strconv.Itoa(int(k)) + ")"
}

// MarshalText spells the kind as String does.
func (k FailureKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// excerpt quotes the start of a line that came from outside.
func excerpt(line []byte) string { return fmt.Sprintf("%.120q", line) }
