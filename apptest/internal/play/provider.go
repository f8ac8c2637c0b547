package play

import (
	"context"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// provider is what the application gets. It and its endpoints pass each call through the gate.
type provider struct{ run *run }

// plain returns the do of a call that cannot block.
func plain(do func() error) func(context.Context) error {
	return func(context.Context) error { return do() }
}

// query makes a call that has an answer.
func query[T comparable](r *run, c *call, do func(context.Context) (T, error), tell func(T) string) (answer T, err error) {
	c.do = func(ctx context.Context) (err error) {
		answer, err = do(ctx)
		return err
	}
	c.seen = func() { see(r, answer) }
	c.answer = func() string { return tell(answer) }
	err = r.make(c)
	return answer, err
}

func (p provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	e := &endpoint{run: p.run, name: name}
	err := p.run.make(&call{method: "Open", args: func() string { return string(name) }, do: plain(func() error {
		opened, err := p.run.provider.Open(name, cfg)
		if err == nil {
			e.inner = opened.(simulated)
			see(p.run, opened.Config())
		}
		return err
	})})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Crash kills an endpoint, as in package sim.
func (p provider) Crash(name ofi.Addr) error {
	c := &call{endpoint: name, method: "Crash"}
	c.do = plain(func() error {
		p.run.stranded(c, "crashed")
		return p.run.provider.Crash(name)
	})
	return p.run.make(c)
}

func (p provider) Recover(name ofi.Addr) (found []ofi.Recovered, err error) {
	err = p.run.make(&call{
		method: "Recover", args: func() string { return string(name) }, answer: func() string { return fmt.Sprint(len(found), " messages") },
		do: plain(func() (err error) {
			found, err = p.run.provider.Recover(name)
			for _, m := range found {
				see(p.run, fmt.Sprint(m))
			}
			return err
		}),
	})
	return found, err
}

func (p provider) Discard(name ofi.Addr) error {
	return p.run.make(&call{method: "Discard", args: func() string { return string(name) }, do: plain(func() error { return p.run.provider.Discard(name) })})
}

// simulated is all that an endpoint of the simulator is.
type simulated interface {
	ofi.Endpoint
	ofi.Allocator
	ofi.RMA
	ofi.Atomics
	ofi.Counting
}

type endpoint struct {
	run   *run
	name  ofi.Addr
	inner simulated
}

var _ simulated = (*endpoint)(nil)

func (e *endpoint) call(method string, args func() string) *call {
	return &call{endpoint: e.name, method: method, args: args}
}

func (e *endpoint) do(method string, args func() string, do func() error) error {
	c := e.call(method, args)
	c.do = plain(do)
	return e.run.make(c)
}

func (e *endpoint) wait(ctx context.Context, method string, args func() string, do func(context.Context) error) error {
	c := e.call(method, args)
	c.ctx, c.do = ctx, do
	return e.run.make(c)
}

func (e *endpoint) end(method, verb string, do func() error) error {
	c := e.call(method, nil)
	c.do = plain(func() error {
		e.run.stranded(c, verb)
		return do()
	})
	return e.run.make(c)
}

func (e *endpoint) Config() ofi.Config { return e.inner.Config() }
func (e *endpoint) Listen() error      { return e.do("Listen", nil, e.inner.Listen) }
func (e *endpoint) Finish() error      { return e.do("Finish", nil, e.inner.Finish) }
func (e *endpoint) Shutdown() error    { return e.end("Shutdown", "shut down", e.inner.Shutdown) }
func (e *endpoint) Close() error       { return e.end("Close", "closed", e.inner.Close) }
func (e *endpoint) TryClose() error    { return e.end("TryClose", "closed", e.inner.TryClose) }

func (e *endpoint) Accept(ctx context.Context) (ofi.Addr, error) {
	return query(e.run, &call{endpoint: e.name, method: "Accept", ctx: ctx}, e.inner.Accept, plainly)
}

func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	return e.wait(ctx, "Connect", func() string { return string(to) }, func(ctx context.Context) error { return e.inner.Connect(ctx, to) })
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	return e.do("Send", func() string { return tellSend(buf, opts) }, func() error { return e.inner.Send(buf, opts) })
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	return e.do("Recv", func() string { return tellRecv(buf, opts) }, func() error { return e.inner.Recv(buf, opts) })
}

func (e *endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	peek := func(context.Context) (ofi.Envelope, error) { return e.inner.Peek(filter) }
	return query(e.run, e.call("Peek", func() string { return tellFilter(filter) }), peek, tellEnvelope)
}

func (e *endpoint) Cancel(post ofi.Context) error {
	return e.do("Cancel", func() string { return tellContext(post) }, func() error { return e.inner.Cancel(post) })
}

func (e *endpoint) Commit(message ofi.Receipt) error {
	return e.do("Commit", nil, func() error { return e.inner.Commit(message) })
}

func (e *endpoint) Credits(to ofi.Addr) (ofi.Credits, error) {
	credits := func(context.Context) (ofi.Credits, error) { return e.inner.Credits(to) }
	return query(e.run, e.call("Credits", func() string { return string(to) }), credits, tellCredits)
}

func (e *endpoint) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	return e.wait(ctx, "Wait", func() string { return tellCredits(want) }, func(ctx context.Context) error { return e.inner.Wait(ctx, to, want) })
}

// read makes a call that fills out.
func read[T comparable](r *run, c *call, out []T, do func(context.Context, []T) (int, error), tell func(T) string) (int, error) {
	var got []T
	c.do = func(ctx context.Context) error {
		n, err := do(ctx, out)
		got = slices.Clone(out[:n])
		return err
	}
	c.seen = func() {
		see(r, len(got))
		for _, item := range got {
			see(r, item)
		}
	}
	c.answer = func() string { return tellAll(got, tell) }
	err := r.make(c)
	return len(got), err
}

func (e *endpoint) Poll(out []ofi.Entry) (int, error) {
	poll := func(_ context.Context, out []ofi.Entry) (int, error) { return e.inner.Poll(out) }
	return read(e.run, &call{endpoint: e.name, method: "Poll", poll: true}, out, poll, tellEntry)
}

func (e *endpoint) PollEvents(out []ofi.Event) (int, error) {
	poll := func(_ context.Context, out []ofi.Event) (int, error) { return e.inner.PollEvents(out) }
	return read(e.run, &call{endpoint: e.name, method: "PollEvents", poll: true}, out, poll, tellEvent)
}

func (e *endpoint) Read(ctx context.Context, out []ofi.Entry) (int, error) {
	return read(e.run, &call{endpoint: e.name, method: "Read", ctx: ctx}, out, e.inner.Read, tellEntry)
}

func (e *endpoint) ReadEvents(ctx context.Context, out []ofi.Event) (int, error) {
	return read(e.run, &call{endpoint: e.name, method: "ReadEvents", ctx: ctx}, out, e.inner.ReadEvents, tellEvent)
}
