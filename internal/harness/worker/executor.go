package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// maxBuffer bounds the memory that one request can ask for.
const maxBuffer = 1 << 30

// An executor carries out requests on one endpoint at a time. Calls may overlap,
// except with open and reset.
type executor struct {
	provider ofi.Provider
	arena    *arena

	name       ofi.Addr
	endpoint   ofi.Endpoint
	buffers    *ledger
	regions    sync.Map // of *region, by name
	closed     atomic.Bool
	persistent atomic.Bool // some buffer must be discarded

	// Only the goroutine that calls prepare uses these.
	blocking  context.Context
	interrupt context.CancelFunc
}

func newExecutor(provider ofi.Provider) *executor {
	x := &executor{provider: provider, arena: arenas.get()}
	x.blocking, x.interrupt = context.WithCancel(context.Background())
	return x
}

// prepare returns the work of a request, for any goroutine to do. It is called
// in the order of the requests, so that an interrupt ends exactly the earlier ones.
func (x *executor) prepare(req Request) func() Reply {
	ctx := x.blocking
	if req.Op == Interrupt {
		x.interrupt()
		x.blocking, x.interrupt = context.WithCancel(context.Background())
	}
	return func() Reply {
		reply, err := x.do(ctx, req)
		reply.ID, reply.Result = req.ID, Errno(ofi.ErrnoOf(err))
		if errors.Is(err, errNoBuffer) {
			reply.Result = Errno(ofi.ErrUnsupported)
		}
		if _, bare := err.(ofi.Errno); err != nil && !bare { //nolint:errorlint // a bare Errno has nothing to add
			reply.Note = err.Error()
		}
		return reply
	}
}

func (x *executor) do(ctx context.Context, req Request) (Reply, error) {
	switch {
	case req.Op == Interrupt:
		return Reply{}, nil
	case req.Op == Reset:
		return Reply{}, x.reset()
	case req.Is(history.Open):
		return x.open(req)
	case req.Is(history.Recover):
		return x.recover(req.Endpoint)
	case x.endpoint == nil:
		return Reply{}, fmt.Errorf("%s before open: %w", req.Op, ofi.ErrInvalid)
	}
	if op, ok := req.Op.recorded(); ok {
		return x.call(ctx, op, req)
	}
	switch req.Op {
	case Peer:
		if addresser, ok := ofi.As[Addresser](x.endpoint); ok {
			return Reply{}, addresser.AddPeer(req.To, req.Address)
		}
		return Reply{}, nil
	case Listen:
		if err := x.endpoint.Listen(); err != nil {
			return Reply{}, err
		}
		return x.withAddress(Reply{})
	case Accept:
		_, err := x.endpoint.Accept(ctx)
		return Reply{}, err
	case Audit:
		return Reply{Stray: x.buffers.audit()}, nil
	}
	return Reply{}, unsupported(req.Op)
}

func unsupported(op Op) error { return fmt.Errorf("op %q: %w", op, ofi.ErrUnsupported) }

// call makes one of the calls that a history records, on the open endpoint.
func (x *executor) call(ctx context.Context, op history.Op, req Request) (Reply, error) {
	switch op {
	case history.Connect:
		return Reply{}, x.endpoint.Connect(ctx, req.To)
	case history.Send, history.Recv, history.Put, history.Get:
		return Reply{}, x.post(req)
	case history.Atomic:
		return Reply{}, x.atomic(req)
	case history.Read:
		return x.read(ctx, req)
	case history.Events:
		return x.events(req)
	case history.Peek:
		return x.peek(req)
	case history.Discard:
		return Reply{}, calls.With(x.endpoint, func(r Reserver) error { return r.Discard(req.Context) })
	case history.Insert, history.Remove:
		return x.changeTable(req)
	case history.Register:
		return x.register(req)
	case history.Deregister, history.Look, history.Store:
		return x.onRegion(req)
	case history.Count, history.CountWait, history.CountAdd, history.CountSet:
		return x.onCounter(ctx, req)
	case history.Credits:
		credits, err := x.endpoint.Credits(req.To)
		return Reply{Counts: Counts{Tx: pointer(credits.Tx), Rx: pointer(credits.Rx)}}, err
	case history.Wait:
		return Reply{}, x.wait(ctx, req)
	case history.Unfilled:
		return Reply{Empty: x.buffers.unfilled(req.Context)}, nil
	case history.Cancel:
		return Reply{}, x.endpoint.Cancel(req.Context)
	case history.Commit:
		return Reply{}, x.endpoint.Commit(x.buffers.receipt(req.Msg))
	case history.Finish:
		return Reply{}, x.endpoint.Finish()
	case history.Shutdown:
		return Reply{}, x.endpoint.Shutdown()
	case history.Close:
		return Reply{}, x.close(req.Try)
	}
	return Reply{}, unsupported(req.Op)
}

func (x *executor) open(req Request) (Reply, error) {
	if x.endpoint != nil {
		return Reply{}, fmt.Errorf("a second open with no reset: %w", ofi.ErrInvalid)
	}
	endpoint, err := x.provider.Open(req.Endpoint, req.Config())
	if err != nil {
		return Reply{}, err
	}
	x.name, x.endpoint, x.buffers = req.Endpoint, endpoint, newLedger(x.arena, endpoint)
	reply := Reply{Limits: limitsOf(endpoint.Config())}
	if req.Config().Type == ofi.Connected {
		return reply, nil
	}
	return x.withAddress(reply)
}

func (x *executor) withAddress(reply Reply) (_ Reply, err error) {
	if addresser, ok := ofi.As[Addresser](x.endpoint); ok {
		reply.Address, err = addresser.Address()
	}
	return reply, err
}

func (x *executor) post(req Request) error {
	if req.Len < 0 || req.Len > maxBuffer || req.Is(history.Send) && (req.Msg == 0 || req.Msg > MaxMsg) {
		return fmt.Errorf("len must be in 0..%d and msg in 1..%d: %w", maxBuffer, MaxMsg, ofi.ErrInvalid)
	}
	if req.Is(history.Put) && req.Bytes == "" {
		return fmt.Errorf("a put has no bytes: %w", ofi.ErrInvalid)
	}
	b, err := x.buffers.lend(req)
	if err != nil {
		return err
	}
	if req.Persistent {
		x.persistent.Store(true)
	}
	err = x.postBuffer(b.data, req)
	x.buffers.posted(b, err)
	return err
}

func (x *executor) postBuffer(buf []byte, req Request) error {
	level, data := ofi.Level(req.Level), optional(req.Data)
	switch {
	case req.Is(history.Send):
		return x.endpoint.Send(buf, ofi.Send{
			To: req.To, Context: req.Context, Tag: optional(req.Tag),
			Level: level, Inject: req.Inject, Quiet: req.Quiet, Fence: req.Fence, Data: data,
		})
	case req.Is(history.Put):
		return calls.With(x.endpoint, func(rma ofi.RMA) error {
			return rma.Put(buf, ofi.Put{
				To: req.To, At: ofi.Remote(req.Remote), Context: req.Context,
				Level: level, Inject: req.Inject, Quiet: req.Quiet, Fence: req.Fence, Data: data,
			})
		})
	case req.Is(history.Get):
		return calls.With(x.endpoint, func(rma ofi.RMA) error {
			return rma.Get(buf, ofi.Get{To: req.To, At: ofi.Remote(req.Remote), Context: req.Context, Fence: req.Fence})
		})
	}
	opts := ofi.Recv{Context: req.Context, Filter: req.Filter(), Multi: req.Multi, Persistent: req.Persistent}
	if req.Reserved {
		return calls.With(x.endpoint, func(r Reserver) error { return r.RecvReserved(buf, opts) })
	}
	return x.endpoint.Recv(buf, opts)
}

func (x *executor) atomic(req Request) error {
	return calls.With(x.endpoint, func(atomics ofi.Atomics) error {
		return atomics.Atomic(ofi.Atomic{
			To: req.To, At: ofi.Remote(req.Remote), Context: req.Context, Fn: ofi.AtomicFn(req.Fn), Operand: req.Operand, Compare: req.Compare,
			Level: ofi.Level(req.Level), Quiet: req.Quiet, Fence: req.Fence,
		})
	})
}

func batchSize(req Request) int { return min(max(req.Max, 1), 1024) }

func (x *executor) read(ctx context.Context, req Request) (Reply, error) {
	var (
		entries = make([]ofi.Entry, batchSize(req))
		n       int
		err     error
	)
	x.buffers.beginRead()
	if req.Block {
		n, err = x.endpoint.Read(ctx, entries)
	} else {
		n, err = x.endpoint.Poll(entries)
	}
	return Reply{Entries: x.buffers.endRead(entries[:n])}, err
}

func (x *executor) events(req Request) (reply Reply, err error) {
	events := make([]ofi.Event, batchSize(req))
	n, err := x.endpoint.PollEvents(events)
	for _, event := range events[:n] {
		reply.Events = append(reply.Events, Event{Kind: EventKind(event.Kind), Peer: event.Peer})
	}
	return reply, err
}

func (x *executor) wait(ctx context.Context, req Request) error {
	ctx, giveUp := patience(ctx, req)
	defer giveUp()
	return x.endpoint.Wait(ctx, req.To, req.Credits())
}

func (x *executor) close(try bool) (err error) {
	if try {
		err = x.endpoint.TryClose()
	} else {
		err = x.endpoint.Close()
	}
	if calls.Close.TakesEffect(ofi.ErrnoOf(err)) {
		x.closed.Store(true)
		x.buffers.closed()
	}
	return err
}

// recover reports what a dead endpoint's persistent buffers hold, and deletes them.
func (x *executor) recover(name ofi.Addr) (reply Reply, err error) {
	recoverer, ok := x.provider.(ofi.Recoverer)
	if !ok {
		return Reply{}, ofi.ErrUnsupported
	}
	messages, err := recoverer.Recover(name)
	if err != nil {
		return Reply{}, err
	}
	for _, message := range messages {
		entry := Entry{Kind: EntryKind(ofi.EntryRecv), Context: message.Context, Len: len(message.Data)}
		entry.Msg, entry.Corrupt = identify(message.Data)
		reply.Entries = append(reply.Entries, entry)
	}
	return reply, recoverer.Discard(name)
}

// reset ends the endpoint, with whatever it still has outstanding.
func (x *executor) reset() error {
	if x.endpoint == nil {
		return nil
	}
	if !x.closed.Swap(false) {
		_ = x.endpoint.Close() // the scenario is over, so what this loses is of no interest
	}
	err := x.buffers.free()
	if recoverer, ok := x.provider.(ofi.Recoverer); x.persistent.Swap(false) && ok {
		err = errors.Join(err, recoverer.Discard(x.name))
	}
	x.endpoint, x.buffers = nil, nil
	x.regions.Clear()
	x.arena.rewind()
	return err
}
