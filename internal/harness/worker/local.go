package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Local is a [Worker] in this process, good for one scenario.
type Local struct {
	crash    func(ofi.Addr) error
	inFlight atomic.Int32

	mu    sync.Mutex
	slots slots
	names []ofi.Addr
	cause error
	ended chan struct{}
}

// NewLocal returns a worker on the provider. Kill calls crash, if it is not nil.
func NewLocal(provider ofi.Provider, crash func(ofi.Addr) error) *Local {
	return &Local{crash: crash, slots: slots{provider: provider}, ended: make(chan struct{})}
}

// Start implements [Worker]. A panic in the provider is a [Crash].
func (l *Local) Start(req Request) *Call {
	call := &Call{req: req, answer: make(chan Reply, 1), ended: l.ended, cause: l.endedBy}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil {
		return call
	}
	if req.Is(history.Open) {
		l.names = append(l.names, req.Endpoint)
	}
	work := l.slots.prepare(req)
	l.inFlight.Add(1)
	go func() {
		defer l.catchPanic(req.Op)
		reply := work()
		l.inFlight.Add(-1)
		if l.endedBy() == nil { // what a crashed endpoint answers means nothing
			call.answer <- reply
		}
	}()
	return call
}

func (l *Local) catchPanic(op Op) {
	if value := recover(); value != nil {
		l.end(Panicked(op, value))
	}
}

// Panicked describes a panic that the caller has just recovered from.
func Panicked(op Op, value any) *Failure {
	return &Failure{Kind: Crash, Op: op, Detail: fmt.Sprintf("%s panicked: %v", op, value), Stderr: string(debug.Stack())}
}

func (l *Local) endedBy() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

func (l *Local) end(cause error) (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil {
		return false
	}
	l.cause = cause
	close(l.ended)
	return true
}

// Kill implements [Worker]. A call that hangs keeps its goroutine.
func (l *Local) Kill(context.Context) (err error) {
	defer func() {
		l.interrupt()
		if value := recover(); value != nil {
			err = Panicked("crash", value)
		}
	}()
	if l.end(ErrKilled) && l.crash != nil {
		for _, name := range l.names {
			err = errors.Join(err, l.crash(name))
		}
	}
	return err
}

func (l *Local) interrupt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slots.interrupt()
}

// Release gives up the worker's memory. It is used again only if the provider
// can be trusted to have let go of it.
func (l *Local) Release(trusted bool) {
	l.end(ErrKilled)
	l.interrupt()
	for _, x := range l.slots.executors {
		switch {
		case l.inFlight.Load() > 0: // still in use
		case trusted:
			arenas.put(x.arena)
		default:
			x.arena.abandon()
		}
	}
}
