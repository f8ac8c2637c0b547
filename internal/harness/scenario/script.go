package scenario

import (
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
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

func register(ep ofi.Addr, name string, length int) Step {
	return on(ep, history.Register).in(name, 0, length).rights(ofi.RemoteRead | ofi.RemoteWrite)
}

func deregister(ep ofi.Addr, name string) Step { return on(ep, history.Deregister).in(name, 0, 0) }

func look(ep ofi.Addr, region string, offset, length int) Step {
	return on(ep, history.Look).in(region, offset, length)
}

// lookAround looks at a whole region and its guards.
func lookAround(region Step) Step {
	return look(region.Endpoint, region.Region, -worker.Guard, region.Len+2*worker.Guard)
}

// lookAt looks where a transfer is aimed.
func lookAt(transfer Step) Step {
	return look(transfer.To, transfer.Region, transfer.Offset, transfer.Len)
}

func store(region Step, offset, length int) Step {
	return on(region.Endpoint, history.Store).in(region.Region, offset, length)
}

func put(from ofi.Addr, region Step, offset, length int) Step {
	return on(from, history.Put).to(region.Endpoint).in(region.Region, offset, length)
}

func get(from ofi.Addr, region Step, offset, length int) Step {
	return on(from, history.Get).to(region.Endpoint).in(region.Region, offset, length)
}

func atomicOp(from ofi.Addr, region Step, offset int, fn ofi.AtomicFn, operand uint64) Step {
	s := on(from, history.Atomic).to(region.Endpoint).in(region.Region, offset, calls.WordSize)
	s.Fn, s.Operand = worker.AtomicFn(fn), operand
	return s
}

// counterOf reads the counter of a kind or of a region. Its methods below make the other calls on one.
func counterOf(ep ofi.Addr, counter string) Step {
	s := on(ep, history.Count)
	s.Counter = counter
	return s
}

func (s Step) waitFor(value uint64) Step { return s.with(worker.OpOf(history.CountWait), value, 0) }
func (s Step) until(value uint64) Step   { return s.with(opAwait, value, 0) }

func (s Step) plus(value, errors uint64) Step {
	return s.with(worker.OpOf(history.CountAdd), value, errors)
}

func (s Step) setTo(value, errors uint64) Step {
	return s.with(worker.OpOf(history.CountSet), value, errors)
}

func (s Step) with(op worker.Op, value, errors uint64) Step {
	s.Op, s.Value, s.Errors = op, value, errors
	return s
}

func await(post Step) Step         { return stepFor(post.Endpoint, opAwait).context(post.Context) }
func awaitNotice(ep ofi.Addr) Step { return stepFor(ep, opAwait) }

func insert(ep, peer ofi.Addr) Step              { return on(ep, history.Insert).to(peer) }
func remove(ep, peer ofi.Addr) Step              { return on(ep, history.Remove).to(peer) }
func discard(ep ofi.Addr, post ofi.Context) Step { return on(ep, history.Discard).context(post) }

func (s Step) in(region string, offset, length int) Step {
	s.Region, s.Offset, s.Len = region, offset, length
	return s
}

func (s Step) to(peer ofi.Addr) Step           { s.To = peer; return s }
func (s Step) rights(access ofi.Access) Step   { s.Access = worker.Access(access); return s }
func (s Step) counted() Step                   { s.Counter = s.Region; return s }
func (s Step) badKey() Step                    { s.BadKey = true; return s }
func (s Step) data(data uint64) Step           { s.Data = &data; return s }
func (s Step) fence() Step                     { s.Fence = true; return s }
func (s Step) compare(value uint64) Step       { s.Compare = value; return s }
func (s Step) timeout(milliseconds int) Step   { s.Timeout = milliseconds; return s }
func (s Step) reserving(post ofi.Context) Step { s.Reserve = true; return s.context(post) }
func (s Step) reserved(post ofi.Context) Step  { s.Reserved = true; return s.context(post) }
func (s Step) discarding() Step                { s.Discard = true; return s }

// ordered returns the limits with a wish for these bits, at any size.
func ordered(l worker.Limits, bits ofi.Order) worker.Limits {
	l.Order, l.MaxRAW, l.MaxWAR, l.MaxWAW = worker.Order(bits), 0, 0, 0
	if bits != 0 {
		l.Order |= worker.Order(ofi.OrderSAS)
		l.MaxRAW, l.MaxWAR, l.MaxWAW = ofi.NoLimit, ofi.NoLimit, ofi.NoLimit
	}
	return l
}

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
	return s.asking()
}

func (s Step) lacksContext() bool { return s.Posts() && s.Context == 0 }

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
