package simulator

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	return e.do(func() error {
		switch {
		case !e.offers(capIf(opts.Fence, ofi.CapFence) | capIf(opts.Data.Present, ofi.CapData)):
			return ofi.ErrUnsupported
		case opts.Level > ofi.LevelCommit:
			return ofi.ErrInvalid
		}
		silent := opts.Quiet && e.profile.QuietIsSilent // see succeedQuietly
		call := e.callTo(calls.Send, opts.To)
		call.Len, call.Level, call.Flags = len(buf), opts.Level, flagIf(opts.Inject, calls.Inject)|flagIf(silent, calls.Quiet)|flagIf(opts.Fence, calls.Fence)
		setTag(call, opts.Tag, 0)
		setData(call, opts.Data)
		if opts.Quiet && !silent && e.profile.Commit {
			call.Level = min(call.Level, ofi.LevelPersistent) // it is over once it is seen
		}
		to := e.target(opts.To)
		if to == nil || e.tooLong(buf) || to.tooLong(buf) || opts.Inject && len(buf) > e.config.InjectSize {
			return e.decide(call, ofi.ErrInvalid, ofi.ErrClosed)
		}
		call.Peer, call.Msg = to.name, to.lastID+1
		queue := hiddenQueue{to: to, large: len(buf) > e.config.InjectSize}
		if err := e.admit(call, to, e.config.TxSize-e.queued[queue]); err != nil {
			return err
		}
		m := &message{data: buf, level: opts.Level, postedAt: e.settles, held: e.fateIf(true, e.habits.hold)}
		m.outgoing = outgoing{to: to, context: opts.Context, queue: queue, quiet: opts.Quiet, fragile: e.fateIf(true, e.habits.lose)}
		m.rejectable = e.fateIf(!e.profile.TruncationIsHarmless, e.habits.reject)
		m.leading.value, m.delivered.value = m, delivery{m}
		to.lastID++
		e.dispatch(m, call, buf)
		return nil
	})
}

func (e *endpoint) tooLong(buf []byte) bool { return e.config.MaxLen > 0 && len(buf) > e.config.MaxLen }

// Recv does not tell the contract that a buffer is persistent: it would keep the
// messages until the buffer's key is used again, which is never. See memory.go.
func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	return e.do(func() error {
		call := e.filtered(calls.Recv, opts.Filter)
		call.Len, call.Flags = len(buf), call.Flags|flagIf(opts.Multi, calls.Multi)
		if err := e.admit(call, nil, e.rxRoom()); err != nil {
			return err
		}
		e.overwrite(buf)
		r := &receive{Recv: opts, buf: buf, movesOn: e.fateIf(true, e.habits.moveOn)}
		e.enter(r, call, buf)
		e.holdContext(r.Context, &r.post)
		r.review()
		return nil
	})
}

func (e *endpoint) filtered(op calls.Op, filter ofi.Filter) *calls.Action {
	call := e.callTo(op, filter.From)
	setTag(call, filter.Tag, filter.Ignore)
	return call
}

// admit refuses a post for a queue with this much room, or gives it a key and returns nil.
func (e *endpoint) admit(call *calls.Action, to *endpoint, room int) error {
	results := e.excuses(to)
	if room <= 0 && e.broken() {
		results = append(results, ofi.ErrClosed) // the queue may never drain
	}
	call.Context = e.lastKey + 1
	if room <= 0 || e.mayRefuse(call) && e.whim(Refuse, e.habits.refuse) {
		results = append(results, ofi.ErrAgain)
	}
	if !e.choose(call, append(results, ofi.OK, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported)...) {
		e.apply(call, contract.Subject{})
		e.idleTried = e.idleTried && room <= 0 // the next idle counts against a whim
		return call.Result
	}
	e.lastKey++
	return nil
}

// mayRefuse spares a driver the question where a promise covers the post.
func (e *endpoint) mayRefuse(call *calls.Action) bool {
	call.Result = ofi.ErrAgain
	return !e.steered() || e.legal(call, contract.Subject{})
}

// enter gives an admitted post to the contract, and fills in the common part of t.
func (e *endpoint) enter(t transfer, call *calls.Action, buf []byte) {
	p := t.common()
	p.droppable = e.fateIf(!e.profile.FlushOnBreak, e.habits.withhold)
	p.handle = e.act(call, contract.Subject{})
	e.state.Annotate(p.handle, t)
	p.ready.value, p.seeking.value, p.holding.value = t, t, t
	e.adopt(t, call, e.model.TransferOf(p.handle), buf)
}

// adopt ties t to its transfer in the model, if that keeps one.
func (e *endpoint) adopt(t transfer, call *calls.Action, h onesided.Handle, buf []byte) {
	p := t.common()
	p.owner, p.call, p.transfer, p.moving.value, p.lagging.value = e, call, h, t, t
	if h != 0 {
		p.late, e.model.Transfer(h).Note = e.chance(e.habits.late), t
	}
	if e.steered() {
		e.show(t, buf)
	}
}

func (e *endpoint) Commit(receipt ofi.Receipt) error {
	return e.do(func() error {
		if !e.profile.Commit {
			return ofi.ErrUnsupported
		}
		call := e.call(calls.Commit)
		call.Msg = calls.MsgID(receipt)
		err := e.decide(call, ofi.OK, ofi.ErrInvalid)
		reviewAll(e.transfers(e.state.AwaitingCommit(e.name, call.Msg)))
		return err
	})
}
