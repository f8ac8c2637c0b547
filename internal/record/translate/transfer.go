package translate

import (
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// entryKinds is a set of the kinds of entry.
type entryKinds uint8

func kindOf(f hook.Function) (calls.Op, ofi.EntryKind) {
	switch {
	case f.Puts():
		return calls.Put, ofi.EntryPut
	case f.Gets():
		return calls.Get, ofi.EntryGet
	}
	return calls.Atomic, ofi.EntryAtomic
}

// transfer makes the step of a put, a get or an atomic.
func (r *reader) transfer(p *hook.Post, e *endpoint) *step {
	to := e.target(p.Addr, p.Start)
	op, kind := kindOf(p.Function)
	s := r.transmitStep(op, e, to, p)
	s.Inject, s.OneSided = s.Inject && !p.Function.Fetches(), &calls.OneSided{}
	for _, part := range p.Transfer.Ranges {
		s.OneSided.Parts = append(s.OneSided.Parts, calls.Part{Remote: ofi.Remote{Key: part.Key, Addr: part.Addr}, Len: size(part.Len)})
	}
	if len(s.OneSided.Parts) == 1 {
		s.OneSided.Remote, s.OneSided.Parts = s.OneSided.Parts[0].Remote, nil
	}
	switch {
	case op == calls.Atomic:
		r.describeAtomic(s, p)
	case op == calls.Put && !r.spoiled[p.ID]:
		s.OneSided.Content = r.transferContent(s, p.Transfer.Samples, p.Digest)
	}
	if op == calls.Put && p.Flags.Has(hook.FlagRemoteCQData) {
		r.addNotice(s, p)
	}
	r.nameRegion(s, p)
	if p.Err() != 0 {
		return s
	}
	if r.world.OneSided++; to.domain.blurred != "" {
		r.world.omit("the bytes of a one-sided transfer", to.domain.blurred)
	}
	for _, q := range e.tx {
		r.kinds[queued{q, p.Context}] |= 1 << kind
	}
	return s
}

func (r *reader) addNotice(s *step, p *hook.Post) {
	why := s.peer.deaf
	if s.peer.rx != nil {
		why = s.peer.rx.noNotices
	}
	if why == "" {
		s.Data = ofi.Some(p.Data)
	} else if p.Err() == 0 {
		r.world.omit("the CQ data of a put", why)
	}
}

func (r *reader) describeAtomic(s *step, p *hook.Post) {
	t, fields, fetches := p.Transfer, s.OneSided, p.Function.Fetches()
	word := t.HasOperands && (t.Datatype == hook.Int64 || t.Datatype == hook.Uint64) && len(t.Ranges) == 1 &&
		fields.Remote.Addr%calls.WordSize == 0 && !r.spoiled[p.ID] && s.peer.domain.blurred == ""
	switch {
	case word && t.Op == hook.OpSum && !fetches:
		fields.Fn, fields.Operand = ofi.Sum, t.Operand
	case word && (t.Op == hook.OpSum || t.Op == hook.OpRead) && fetches:
		fields.Fn, fields.Operand = ofi.FetchSum, t.Operand
	case word && t.Op == hook.OpCSwap && fetches:
		fields.Fn, fields.Operand, fields.Compare = ofi.CompareSwap, t.Operand, t.Compare
	case fetches:
		fields.Fn = ofi.OtherFetch
	default:
		fields.Fn = ofi.OtherAtomic
	}
}

// transferContent has no hash for several ranges, since it would be that of none of them.
func (r *reader) transferContent(s *step, samples []hook.Sample, digest hook.Digest) calls.Content {
	if len(s.OneSided.Parts) > 0 {
		digest = hook.Digest{}
	}
	return r.world.content(s.peer.domain, uint64(s.Len), samples, digest)
}

// addTransferEntry adds an entry of endpoint e, which may be unknown.
func (s *step) addTransferEntry(kind ofi.EntryKind, q *queue, raw *hook.Entry, e *endpoint) *calls.Entry {
	q.root().owed--
	entry := s.addEntry(kind, e, raw)
	if isDenial(raw.Err) {
		entry.Err = ofi.ErrDenied
	} else if entry.Err == ofi.ErrTruncated {
		entry.Err = ofi.ErrIO
	}
	return entry
}

// transferEntry adds an entry that the hook has tied to a post.
func (r *reader) transferEntry(s *step, q *queue, raw *hook.Entry, p *post) {
	_, kind := kindOf(p.Function)
	if raw.Err != 0 {
		kind = r.entryKind(q, raw) // it may be that of a quiet post with the same context
	}
	r.noteTouch(p, raw, s)
	entry := s.addTransferEntry(kind, q, raw, p.step.endpoint)
	if raw.Err != 0 || len(raw.Fetched) == 0 {
		return
	}
	if r.results[p.Buffer] || r.mayHaveCounted(p) {
		r.world.omit("the result of a get or an atomic", unsureResult)
		return
	}
	switch content := r.transferContent(p.step, raw.Fetched, raw.Digest); {
	case kind == ofi.EntryGet && !content.IsZero():
		entry.Content = &content
	case kind == ofi.EntryAtomic && p.step.OneSided.Fn != ofi.OtherFetch && len(content.Bytes) == calls.WordSize:
		entry.Old = ofi.Some(binary.LittleEndian.Uint64(content.Bytes))
	}
}

// entryKind tells which sort of transfer an entry is of: by its context if that leaves no doubt, since flags are often loose.
func (r *reader) entryKind(q *queue, raw *hook.Entry) ofi.EntryKind {
	switch posted := r.kinds[queued{q, raw.Context}]; {
	case bits.OnesCount8(uint8(posted)) == 1:
		return ofi.EntryKind(bits.TrailingZeros8(uint8(posted)))
	case raw.Flags.Has(hook.FlagAtomic):
		return ofi.EntryAtomic
	case raw.Flags.Has(hook.FlagRead):
		return ofi.EntryGet
	}
	return ofi.EntryPut
}

// untiedTransferEntry takes an entry whose flags say that it is of no message, and that no post, or several, can own.
func (r *reader) untiedTransferEntry(s *step, q *queue, raw *hook.Entry) {
	switch {
	case raw.Flags.Has(hook.FlagRemoteRead | hook.FlagRemoteWrite):
		r.notice(s, q, raw)
	case r.strangers[queued{q, raw.Context}].Has(hook.FlagRMA):
		if r.kinds[queued{q, raw.Context}] != 0 {
			r.dropEntry()
		}
	case !raw.Flags.Has(hook.FlagCollective) && r.world.deaf == "" && len(q.senders) > 0:
		s.addTransferEntry(r.entryKind(q, raw), q, raw, sole(q.senders))
	}
}

// notice takes an entry at a target. One with no data tells nothing that the contract speaks of.
func (r *reader) notice(s *step, q *queue, raw *hook.Entry) {
	if !raw.Flags.Has(hook.FlagRemoteCQData) || raw.Err != 0 || q.noNotices != "" || len(q.receivers) == 0 {
		return
	}
	e := sole(q.receivers)
	entry := s.addEntry(ofi.EntryNotice, e, raw)
	if entry.Data = ofi.Some(raw.Data); cmp.Or(e, q.receivers[0]).open.FabricVersion >= noticesHaveLength {
		entry.Len = size(raw.Len)
	}
	if e != nil {
		entry.Source = r.reportedSource(e, raw).addr()
	}
}
