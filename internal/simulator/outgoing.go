package simulator

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// outgoing is what a message has in common with a put, a get and an atomic.
type outgoing struct {
	post
	to      *endpoint
	context ofi.Context
	queue   hiddenQueue

	quiet   bool
	fragile fate // it is lost if it ever may be
	tardy   fate // a driver keeps its entry from the queue for now
	// flushed says that a fence at delivery waits for it, so that it can wait for no receive.
	flushed   bool
	succeeded bool
}

// dispatch is [endpoint.enter] for a transfer to a peer.
func (e *endpoint) dispatch(t sent, call *calls.Action, buf []byte) {
	o := t.leaving()
	if e.model.Flushes(call) {
		for _, earlier := range e.transfers(e.state.Outbox(e.name)) {
			if u := earlier.(sent).leaving(); u.to == o.to && !u.flushed {
				u.flushed = true
				earlier.review()
			}
		}
	}
	e.enter(t, call, buf)
	if !o.quiet {
		e.holdContext(o.context, &o.post)
	}
	e.queued[o.queue]++
	t.review()
}

// sent is a message or an access.
type sent interface {
	transfer
	leaving() *outgoing
}

func (o *outgoing) leaving() *outgoing { return o }

// ended reports whether the post is over at its own endpoint.
func (o *outgoing) ended() bool { return !o.live() || !o.row().Is(contract.Outstanding) }

// reviewOutgoing is the common part of review.
func (o *outgoing) reviewOutgoing() {
	if o.ended() {
		o.owner.releaseContext(o.context, &o.post)
	}
	o.reviewDependents()
	o.owner.ready.set(&o.ready, o.live() && o.row().AwaitsEntry())
}

// endings returns the entries that can end the post, with a success only if it is ripe.
func (o *outgoing) endings(ripe bool) (entries []entry) {
	e, about, kind := o.owner, contract.Subject{Message: o.handle}, o.call.Op.EntryKind()
	if o.awaitAhead(); ripe && !o.quiet {
		entries = e.offerEntry(entries, entry{o.bare(kind, ofi.OK), about})
	}
	for _, err := range [...]ofi.Errno{ofi.ErrCanceled, ofi.ErrPeerGone, ofi.ErrIO, ofi.ErrTruncated, ofi.ErrDenied} {
		if e.state.MayFail(o.row(), err) && (err != ofi.ErrDenied || o.row().Is(contract.Denied)) {
			entries = e.offerEntry(entries, entry{o.bare(kind, err), about})
		}
	}
	return entries
}

// forsaken reports whether the post waits in vain for a peer that is gone.
func (o *outgoing) forsaken() bool {
	return o.to.gone() && o.owner.profile.GoneIsSilent && !o.row().Is(contract.Rejected) && o.drops()
}

// succeedQuietly ends a quiet transfer that is over at its target, or has counted. Where such a
// transfer can fail, the contract is given an ordinary one, so that an error entry is about a
// known post. Its success entry is read here and thrown away.
func (o *outgoing) succeedQuietly(prefersError bool) {
	if !o.quiet || !o.live() || !o.row().AwaitsEntry() || prefersError && len(o.endings(false)) > 0 {
		return
	}
	e, success, about := o.owner, o.bare(o.call.Op.EntryKind(), ofi.OK), contract.Subject{Message: o.handle}
	if o.awaitAhead(); e.legal(&success, about) {
		e.apply(&success, about)
	}
}
