package simulator

import (
	"bytes"
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// access is an accepted put, get or atomic.
type access struct {
	outgoing
	// buf is the application's own buffer, that of a put only until it is copied.
	buf []byte
	old uint64 // what an atomic fetched

	// What the seed has in store for it: to be denied if it may be, to come in so many pieces more, and to move so many of them again.
	picky          fate
	tears, repeats int

	copied, finished bool
	denied           bool // and no event has been owed for that
	notified         ticket[reporter]
}

// request is what a put, get or atomic asks for, beyond its bytes.
type request struct {
	op calls.Op
	ofi.Put
	calls.OneSided
}

func (e *endpoint) Put(buf []byte, opts ofi.Put) error {
	return e.postAccess(buf, len(buf), &request{op: calls.Put, Put: opts})
}

func (e *endpoint) Get(buf []byte, opts ofi.Get) error {
	return e.postAccess(buf, len(buf), &request{op: calls.Get, Put: ofi.Put{To: opts.To, At: opts.At, Context: opts.Context, Fence: opts.Fence}})
}

func (e *endpoint) Atomic(opts ofi.Atomic) error {
	if opts.Fn > ofi.CompareSwap || opts.At.Addr%calls.WordSize != 0 {
		return fmt.Errorf("unknown function or unaligned word in %+v: %w", opts, ofi.ErrInvalid)
	}
	return e.postAccess(nil, calls.WordSize, &request{
		op:       calls.Atomic,
		Put:      ofi.Put{To: opts.To, At: opts.At, Context: opts.Context, Level: opts.Level, Quiet: opts.Quiet, Fence: opts.Fence},
		OneSided: calls.OneSided{Fn: opts.Fn, Operand: opts.Operand, Compare: opts.Compare},
	})
}

func (e *endpoint) postAccess(buf []byte, length int, r *request) error {
	return e.do(func() error {
		switch {
		case !e.offers(ofi.CapRMA | capIf(r.op == calls.Atomic, ofi.CapAtomics) | capIf(r.Fence, ofi.CapFence) | capIf(r.Data.Present, ofi.CapData)):
			return ofi.ErrUnsupported
		case r.Level > ofi.LevelCommit:
			return ofi.ErrInvalid
		}
		call := e.callTo(r.op, r.To)
		r.Remote = r.Put.At
		call.Len, call.Level, call.OneSided = length, r.Level, &r.OneSided
		call.Flags = flagIf(r.Inject, calls.Inject) | flagIf(r.Quiet && e.profile.QuietIsSilent, calls.Quiet) | flagIf(r.Fence, calls.Fence)
		setData(call, r.Data)
		to := e.target(r.To)
		if to == nil || e.tooLong(buf) || to.tooLong(buf) || r.Inject && len(buf) > e.config.InjectSize {
			return e.decide(call, ofi.ErrInvalid, ofi.ErrClosed)
		}
		call.Peer = to.name
		a := &access{buf: buf, picky: e.fateIf(true, e.habits.picky), tears: e.upTo(Tear, e.habits.tears)}
		if !e.profile.WholeWords {
			a.repeats = e.upTo(Repeat, e.habits.repeats)
		}
		a.outgoing = outgoing{to: to, context: r.Context, quiet: r.Quiet, queue: hiddenQueue{to: to, large: len(buf) > e.config.InjectSize}}
		if err := e.admit(call, to, e.config.TxSize-e.queued[a.queue]); err != nil {
			e.spill(call, buf)
			return err
		}
		a.notified.value, a.fragile = notice{a}, e.fateIf(true, e.habits.lose)
		e.dispatch(a, call, buf)
		return nil
	})
}

func (a *access) inFlight() bool { return a.live() && a.row().InFlight() }

func (a *access) review() {
	from, live := a.owner, a.live()
	if !a.copied && a.call.Op == calls.Put && (!live || a.row().Stage >= contract.Copied) {
		a.buf, a.copied = bytes.Clone(a.buf), true
	}
	if !a.inFlight() || a.counted {
		a.succeedQuietly(live && a.row().Is(contract.Lost) && !a.drops())
	}
	if a.reviewOutgoing(); !a.finished && (a.ended() || a.quiet || a.abandoned()) && !a.inFlight() {
		a.finished = true
		from.queued[a.queue]--
	}
	if a.denied && a.ended() && (a.succeeded || a.quiet) {
		a.denied = false
		a.tellOfDenial()
	}
	from.moving.set(&a.moving, a.tracked())
	a.to.ready.set(&a.notified, a.live() && a.row().Stage == contract.Landed)
}

func (*access) nextClaim() *message { return nil }

func (a *access) withholds() bool { return a.dropped() || a.forsaken() }

func (a *access) entries() []entry {
	if a.withholds() || !a.row().AwaitsEntry() {
		return nil
	}
	return a.endings(a.owner.state.MaySucceed(a.row()))
}

// notice is a put with data as its target sees it.
type notice struct{ *access }

func (n notice) entries() []entry {
	if !n.live() || n.row().Stage != contract.Landed || n.to.broken() && n.drops() {
		return nil
	}
	n.awaitAhead()
	if earlier := n.to.state.EarlierNotice(n.handle); earlier != 0 {
		n.dependOn(earlier)
	}
	return n.to.offerEntry(nil, entry{n.to.state.Delivery(n.handle), contract.Subject{Message: n.handle}})
}

func (e *endpoint) endNotice(x *entry) ofi.Entry {
	put := e.transfer(x.about.Message)
	e.apply(&x.Action, x.about)
	put.review()
	out := ofi.Entry{Kind: ofi.EntryNotice, Len: x.Len, Data: x.CQData(), Source: e.state.Names.Addr(x.Peer)}
	if e.skimps(NoSource) {
		out.Source = ""
	}
	return out
}
