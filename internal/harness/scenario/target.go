package scenario

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Target is a provider under test. It can run several scenarios at once.
type Target struct {
	// Partial takes the answer "unsupported" to mean "not tested" even in the
	// strict profile, where it otherwise breaks a rule.
	Partial bool
	// Cleanup, if set, is called by Close once the workers are gone.
	Cleanup func() error

	hello worker.Hello
	pool  *pool                   // for processes
	open  func(seed uint64) Local // otherwise
}

// Local is a provider in this process.
type Local struct {
	Provider ofi.Provider
	// Crash kills an endpoint. If it is nil, no endpoint is killed.
	Crash func(ofi.Addr) error
	// Settle makes all that is owed at idle ready to be read. If it is nil, idle takes a clock.
	Settle func()
}

// LocalOf uses the provider's own Crash and Settle methods, where it has them.
func LocalOf(provider ofi.Provider) Local {
	local := Local{Provider: provider}
	if p, ok := provider.(interface{ Crash(ofi.Addr) error }); ok {
		local.Crash = p.Crash
	}
	if p, ok := provider.(interface{ Settle() }); ok {
		local.Settle = p.Settle
	}
	return local
}

// InProcess returns a target that calls open for each scenario.
func InProcess(hello worker.Hello, open func(seed uint64) Local) *Target {
	hello.Profile = cmp.Or(hello.Profile, history.Strict)
	return &Target{hello: hello, open: open}
}

// Processes returns a target that runs each endpoint in a worker process,
// taking the commands in turn. The first one's hello stands for all. Once ctx
// has ended, Close does not wait for a worker that is slow to exit.
func Processes(ctx context.Context, commands ...worker.Command) (*Target, error) {
	if len(commands) == 0 {
		return nil, errors.New("no worker command")
	}
	first, err := worker.Spawn(ctx, commands[0])
	if err != nil {
		return nil, err
	}
	workers := &pool{ctx: ctx, commands: commands, spare: make([][]*worker.Process, len(commands))}
	workers.dismiss(ctx, 0, first, true)
	return &Target{hello: first.Hello(), pool: workers}, nil
}

// Hello returns what the provider declares.
func (t *Target) Hello() worker.Hello { return t.hello }

// Hellos returns what the worker of each command declares, starting those that have not run yet.
func (t *Target) Hellos(ctx context.Context) ([]worker.Hello, error) {
	if t.pool == nil {
		return []worker.Hello{t.hello}, nil
	}
	var hellos []worker.Hello
	for command := range t.pool.commands {
		w, err := t.pool.hire(ctx, command)
		if err != nil {
			return nil, err
		}
		hellos = append(hellos, w.(*worker.Process).Hello())
		t.pool.dismiss(ctx, command, w, true)
	}
	return hellos, nil
}

// Renew reaps the workers, so that the next scenario meets nothing that an earlier one left in them. None may be running.
func (t *Target) Renew() {
	if t.pool != nil {
		t.pool.stop()
	}
}

// Close reaps the workers. No scenario may be running.
func (t *Target) Close() error {
	if t.Renew(); t.Cleanup != nil {
		return t.Cleanup()
	}
	return nil
}

// A crew supplies one scenario's workers. An index is a place among its endpoints.
type crew interface {
	hire(ctx context.Context, index int) (worker.Worker, error)
	// dismiss takes a worker back. It is reusable if it was reset and did nothing wild.
	dismiss(ctx context.Context, index int, w worker.Worker, reusable bool)
}

func (l Local) hire(context.Context, int) (worker.Worker, error) {
	return worker.NewLocal(l.Provider, l.Crash), nil
}

func (Local) dismiss(_ context.Context, _ int, w worker.Worker, reusable bool) {
	w.(*worker.Local).Release(reusable)
}

// A pool keeps worker processes between scenarios, since starting one can cost more than a run.
type pool struct {
	ctx      context.Context
	commands []worker.Command

	mu    sync.Mutex
	spare [][]*worker.Process // by command
}

func (p *pool) hire(ctx context.Context, index int) (worker.Worker, error) {
	command := index % len(p.commands)
	if w := p.takeSpare(command); w != nil {
		return w, nil
	}
	return worker.Spawn(ctx, p.commands[command])
}

func (p *pool) takeSpare(command int) (w *worker.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.spare[command]); n > 0 {
		w, p.spare[command] = p.spare[command][n-1], p.spare[command][:n-1]
	}
	return w
}

func (p *pool) dismiss(ctx context.Context, index int, w worker.Worker, reusable bool) {
	process := w.(*worker.Process)
	if !reusable {
		process.Stop(ctx)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	command := index % len(p.commands)
	p.spare[command] = append(p.spare[command], process)
}

func (p *pool) stop() {
	var stopping sync.WaitGroup
	for command := range p.commands {
		for w := p.takeSpare(command); w != nil; w = p.takeSpare(command) {
			stopping.Go(func() { w.Stop(p.ctx) })
		}
	}
	stopping.Wait()
}
