package translate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A post awaits its entry.
type post struct {
	*hook.Post
	// step is nil if it is not judged. That of a peek or discard is held back until its answer.
	step    *step
	receive *receive
	touched bool
}

func (r *reader) post(p *hook.Post) {
	h, pending := r.handles[p.Object], &post{Post: p}
	switch why := r.whyNot(p, h); {
	case why != "":
		r.leaveOut(p, h, why)
	case p.Function.Sends():
		pending.step = r.send(p, h.tx)
	case p.Function.OneSided():
		pending.step = r.transfer(p, h.tx)
	default:
		pending.step, pending.receive = r.receive(p, h.rx)
	}
	if p.Err() == 0 && p.Flags.Has(hook.FlagCompletion) {
		r.posts[p.ID] = pending
	}
	if s := pending.step; s != nil && (p.Err() != 0 || !isQuestion(p) || !p.Function.Receives()) {
		r.noteAttempt(s)
		r.emit(s)
	}
}

// whyNot returns the reason for which a post is not judged, if there is one.
func (r *reader) whyNot(p *hook.Post, h handle) reason {
	switch {
	case !p.Function.Sends() && !p.Function.Receives() && !p.Function.OneSided():
		return uncovered
	case errno(p.Err(), calls.Results) == ofi.ErrInvalid:
		return badArguments
	case p.Function.Receives() && h.rx == nil:
		return otherBuffers
	case p.Function.Receives():
		return h.rx.deaf
	case h.tx == nil:
		return unseenSends
	}
	to := h.tx.target(p.Addr, p.Start)
	switch {
	case to == nil || to.connected() != h.tx.connected():
		return cmp.Or(h.tx.deaf, unrecorded)
	case to.connected() && p.Err() != 0 && (h.tx.firstSend == 0 || p.Start < h.tx.firstSend):
		return unconnected
	case p.Function.OneSided() && !followed(p):
		return unlogged
	case p.Function.OneSided():
		return r.world.whyNoTransfer(h.tx, to)
	}
	return to.deaf
}

func (r *reader) leaveOut(p *hook.Post, h handle, why reason) {
	if p.Err() != hook.EAgain {
		r.world.omit(p.Function.String(), why)
	}
	if p.Function.Receives() || h.tx == nil {
		return
	}
	if h.tx.more == openBatch {
		h.tx.more = unseenBatch
	}
	kind := hook.FlagRMA
	if p.Function.Sends() {
		kind = hook.FlagSend
	}
	for _, q := range h.tx.tx {
		r.strangers[queued{q, p.Context}] |= kind
	}
}

func (r *reader) postStep(op calls.Op, e, peer *endpoint, p *hook.Post) *step {
	s := r.step(op, e, &p.Call)
	s.peer, s.Peer, s.Context = peer, peer.addr(), ofi.Context(p.Context)
	if p.Function.Tagged() {
		s.Tag = ofi.Some(p.Tag)
	}
	return s
}

// transmitStep has what sends and one-sided transfers have in common.
func (r *reader) transmitStep(op calls.Op, e, to *endpoint, p *hook.Post) *step {
	s := r.postStep(op, e, to, p)
	s.Len, s.Level, s.More = size(p.Len), level(p), p.Flags.Has(hook.FlagMore)
	s.Inject, s.Quiet = p.Flags.Has(hook.FlagInject), !p.Flags.Has(hook.FlagCompletion)
	// A fence holds only within one transmit context.
	s.Fence = p.Flags.Has(hook.FlagFence) && e.transmitters <= 1
	if e.more = noBatch; s.More && p.Err() == 0 {
		e.more = openBatch
	}
	if p.Err() == 0 && !s.Quiet && len(e.tx) > 0 {
		e.tx[0].root().owed++
	}
	return s
}

func (r *reader) send(p *hook.Post, e *endpoint) *step {
	to := e.target(p.Addr, p.Start)
	s := r.transmitStep(calls.Send, e, to, p)
	if r.nameRegion(s, p); p.Flags.Has(hook.FlagRemoteCQData) {
		s.Data = ofi.Some(p.Data)
	}
	// Any higher level says that something had happened at the peer by the time of the entry.
	if to.process.Clock != r.Clock && s.Level != ofi.LevelInject {
		if s.Level = ofi.LevelInject; p.Err() == 0 {
			r.world.omit("the level of a send", otherClock)
		}
	}
	if p.Err() != 0 {
		if s.Result != ofi.ErrAgain {
			s.departures = []*endpoint{to}
		}
		return s
	}
	s.sent = envelope{
		known: allFacts, to: to, from: e, tagged: s.Tag.Present, tag: s.Tag.Value, flagged: s.Data.Present,
		data: s.Data.Value & to.dataMask(), n: p.Len, hash: r.world.hash(to, p.Len, p.Digest),
	}
	return s
}

// hash returns that of a message, or 0 where it proves nothing.
func (w *world) hash(to *endpoint, length uint64, d hook.Digest) uint64 {
	if d.State != hook.Taken || w.mixedHashes || w.unsure[parcel{to, length}] {
		return 0
	}
	return d.Hash
}

func (r *reader) receive(p *hook.Post, e *endpoint) (*step, *receive) {
	var from *endpoint
	if e.filtersBy(p) {
		from = e.source(p.Addr, p.Start)
	}
	s, claim := r.postStep(calls.Recv, e, from, p), p.Flags.Has(hook.FlagClaim)
	if s.Tag.Present {
		s.Ignore = p.Ignore
	}
	posted := &receive{start: p.Start, end: p.End, filter: filter{
		to: e, from: from, tagged: s.Tag.Present, tag: s.Tag.Value &^ s.Ignore, ignore: s.Ignore,
	}}
	switch {
	case p.Flags.Has(hook.FlagPeek):
		s.Op, s.Reserve, s.Discard = calls.Peek, claim, p.Flags.Has(hook.FlagDiscard)
	case p.Flags.Has(hook.FlagDiscard):
		s.Op, s.Tag, s.Ignore = calls.Discard, ofi.Optional[uint64]{}, 0
	default:
		s.Len, s.Reserved, s.More = size(p.Len), claim, p.Flags.Has(hook.FlagMore)
		s.Multi = isMulti(p)
		r.nameRegion(s, p)
		if p.Err() == 0 {
			e.rx.root().owed++
		}
		if p.Err() == 0 && !claim && !e.rx.untied {
			s.posted = posted
		}
	}
	return s, posted
}

// flushQuestions makes the steps of the peeks and discards that were never answered, and reports whether there were any.
func (r *reader) flushQuestions() (some bool) {
	for _, id := range slices.Sorted(maps.Keys(r.posts)) {
		if s := r.posts[id].step; s != nil && (s.Op == calls.Peek || s.Op == calls.Discard) {
			s.at, s.Unreturned, some = r.last+1, true, true
			r.emit(s)
		}
	}
	r.posts = nil
	return some
}
