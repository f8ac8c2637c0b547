package scenario

import (
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// This file is the notation in which scenarios are written.

const epA, epB, epC, epD ofi.Addr = "A", "B", "C", "D"

func on(ep ofi.Addr, op history.Op) Step { return stepFor(ep, worker.OpOf(op)) }

func stepFor(ep ofi.Addr, op worker.Op) Step {
	return Step{Request: worker.Request{Op: op, Endpoint: ep}}
}

func send(from, to ofi.Addr, length int) Step {
	s := on(from, history.Send)
	s.To, s.Len = to, length
	return s
}

func recv(ep ofi.Addr, length int) Step { s := on(ep, history.Recv); s.Len = length; return s }
func read(ep ofi.Addr, most int) Step   { s := on(ep, history.Read); s.Max = most; return s }
func events(ep ofi.Addr) Step           { s := on(ep, history.Events); s.Max = pollBatch; return s }
func waitTx(ep ofi.Addr, n int) Step    { s := on(ep, history.Wait); s.Tx = &n; return s }
func waitRx(ep ofi.Addr, n int) Step    { s := on(ep, history.Wait); s.Rx = &n; return s }

func cancel(ep ofi.Addr, post ofi.Context) Step { return on(ep, history.Cancel).context(post) }

func peek(ep ofi.Addr) Step     { return on(ep, history.Peek) }
func credits(ep ofi.Addr) Step  { return on(ep, history.Credits) }
func commit(ep ofi.Addr) Step   { return on(ep, history.Commit) }
func finish(ep ofi.Addr) Step   { return on(ep, history.Finish) }
func shutdown(ep ofi.Addr) Step { return on(ep, history.Shutdown) }
func closing(ep ofi.Addr) Step  { return on(ep, history.Close) }
func crash(ep ofi.Addr) Step    { return on(ep, history.Crash) }
func poll(ep ofi.Addr) Step     { return stepFor(ep, opPoll) }
func pollAll() Step             { return stepFor("", opPoll) }
func idle() Step                { return on("", history.Idle) }
func drain() Step               { return stepFor("", opDrain) }

// noContext marks a post that script is to leave with context 0.
const noContext = ^ofi.Context(0)

func (s Step) context(post ofi.Context) Step  { s.Context = post; return s }
func (s Step) level(level ofi.Level) Step     { s.Level = worker.Level(level); return s }
func (s Step) tag(tag uint64) Step            { s.Tag = &tag; return s }
func (s Step) ignore(bits uint64) Step        { s.Ignore = bits; return s }
func (s Step) from(sender ofi.Addr) Step      { s.From = sender; return s }
func (s Step) inject() Step                   { s.Inject = true; return s }
func (s Step) quiet() Step                    { s.Quiet = true; return s }
func (s Step) multi() Step                    { s.Multi = true; return s }
func (s Step) persistent() Step               { s.Persistent = true; return s }
func (s Step) shared() Step                   { s.Shared = true; return s }
func (s Step) try() Step                      { s.Try = true; return s }
func (s Step) blocking() Step                 { s.Block = true; return s }
func (s Step) regardless() Step               { s.Regardless = true; return s }
func (s Step) thread(n int) Step              { s.Thread = n; return s }
func (s Step) after(pause time.Duration) Step { s.Pause = pause; return s }

// script makes a scenario of the steps, with the endpoints that they name, and
// a context for each post that has none.
func script(limits worker.Limits, steps ...Step) Scenario {
	s := Scenario{Steps: slices.Clone(steps)}
	nameAll(s.Steps)
	for _, name := range []ofi.Addr{epA, epB, epC, epD} {
		if name == epA || name == epB || s.mentions(name) {
			s.Endpoints = append(s.Endpoints, Endpoint{Name: name, Limits: limits})
		}
	}
	return s
}

func (s Step) lacksContext() bool { return s.Is(history.Send, history.Recv) && s.Context == 0 }

// nameAll gives a new context to each post that lacks one, and takes the mark off those with noContext.
func nameAll(steps []Step) {
	next := ofi.Context(0)
	for _, step := range steps {
		if step.Context != noContext {
			next = max(next, step.Context)
		}
	}
	for i, step := range steps {
		if step.lacksContext() {
			next++
			steps[i].Context = next
		} else if step.Context == noContext {
			steps[i].Context = 0
		}
	}
}

// together puts all the endpoints into one process.
func (s Scenario) together() Scenario {
	for i := 1; i < len(s.Endpoints); i++ {
		s.Endpoints[i].With = s.Endpoints[0].Name
	}
	return s
}

func (s Scenario) mentions(name ofi.Addr) bool {
	return slices.ContainsFunc(s.Endpoints, func(ep Endpoint) bool { return ep.With == name }) || slices.ContainsFunc(s.Steps, func(step Step) bool {
		return step.Endpoint == name || step.To == name || step.From == name
	})
}
