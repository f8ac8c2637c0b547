package translate

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

func (w *world) readStep(p *process, q *queue, c *hook.Call) *step {
	s := w.step(p, calls.Read, nil, c)
	s.at, s.Queue = place(c), q.root().name
	return s
}

func (r *reader) read(record *hook.Read) {
	q := r.queues[record.Object]
	if !q.bound() {
		return
	}
	s := r.world.readStep(r.process, q, &record.Call)
	s.Entries = make([]calls.Entry, 0, len(record.Entries)) // arrivals point into it
	for i := range record.Entries {
		raw := &record.Entries[i]
		p := r.posts[raw.Post]
		if p != nil && ends(raw, p.Post) {
			delete(r.posts, raw.Post)
		}
		switch {
		case p == nil:
			r.untiedEntry(s, q, raw)
		case p.step == nil:
		case p.step.Op == calls.Send:
			r.noteTouch(p, raw, s)
			r.sendEntry(s, q, raw, p.step.endpoint, p.step.peer)
		case p.step.Op == calls.Recv:
			r.receiveEntry(s, q, raw, p.step.endpoint, p)
		case p.Function.OneSided():
			r.transferEntry(s, q, raw, p)
		default:
			r.answer(p, raw, record)
		}
	}
	if len(s.Entries) > 0 {
		r.noteAttempt(s)
		r.emit(s)
	}
}

// untiedEntry takes an entry that no post, or several, can own. The checker tells which, unless one of them may not be judged.
func (r *reader) untiedEntry(s *step, q *queue, raw *hook.Entry) {
	if raw.Flags.Has(oneSided) {
		r.untiedTransferEntry(s, q, raw)
		return
	}
	kinds := cmp.Or(raw.Flags&(hook.FlagSend|hook.FlagRecv), hook.FlagSend|hook.FlagRecv|hook.FlagRMA)
	if raw.Flags.Has(hook.FlagMultiRecv) || len(q.senders) == 0 {
		kinds = hook.FlagRecv
	} else if len(q.receivers) == 0 {
		kinds &^= hook.FlagRecv
	}
	switch {
	case r.strangers[queued{q, raw.Context}].Has(kinds) || q.deaf && kinds.Has(hook.FlagRecv):
		if q.root().owed > 0 {
			r.dropEntry()
		}
	case !kinds.Has(hook.FlagRecv):
		r.sendEntry(s, q, raw, sole(q.senders), nil)
		s.Entries[len(s.Entries)-1].NoKind = kinds.Has(hook.FlagRMA) && r.kinds[queued{q, raw.Context}] != 0
	case !kinds.Has(hook.FlagSend):
		r.receiveEntry(s, q, raw, sole(q.receivers), nil)
	default:
		e := sole(q.receivers)
		if sole(q.senders) != e {
			e = nil
		}
		r.receiveEntry(s, q, raw, e, nil)
		// It may be a send's, and so show no message. Only an error has more than a context to go by.
		entry := &s.Entries[len(s.Entries)-1]
		entry.NoKind, entry.Kind = entry.Err != ofi.ErrTruncated && q.format == hook.FormatContext, ofi.EntryRecv
		if entry.NoKind {
			entry.Kind = ofi.EntrySend
			s.arrivals[len(s.arrivals)-1].envelope, s.departures = envelope{}, append(s.departures, nil)
		}
	}
}

// dropEntry notes the loss of an entry that may be that of a post in the history.
func (r *reader) dropEntry() {
	r.world.omit("an entry", sharedContext)
	r.world.noIdle = sharedContext
}

func sole(endpoints []*endpoint) *endpoint {
	if len(endpoints) != 1 {
		return nil
	}
	return endpoints[0]
}

func (s *step) addEntry(kind ofi.EntryKind, e *endpoint, raw *hook.Entry) *calls.Entry {
	s.Entries = append(s.Entries, calls.Entry{Endpoint: e.addr(), Entry: ofi.Entry{
		Kind: kind, Context: ofi.Context(raw.Context), Err: errno(raw.Err, calls.EntryErrs),
	}})
	return &s.Entries[len(s.Entries)-1]
}

func (r *reader) sendEntry(s *step, q *queue, raw *hook.Entry, e, to *endpoint) {
	q.root().owed--
	if s.addEntry(ofi.EntrySend, e, raw).Err != ofi.OK {
		s.departures = append(s.departures, to)
	}
}

// noteTouch reports a source that changed before its entry.
func (r *reader) noteTouch(p *post, raw *hook.Entry, read *step) {
	if !lends(p.Post) || p.Digest.State != hook.Taken || raw.Digest.State == hook.Absent || raw.Digest == p.Digest || r.mayHaveCounted(p) {
		return
	}
	// The start of a read is coarse, and the two must not overlap.
	read.Start = min(max(read.Start, p.End+2), read.End)
	r.touch(p, read.at)
}

// touch is of the latest post with its context, so it goes right after the send.
func (r *reader) touch(p *post, at int64) {
	if p.touched {
		return
	}
	p.touched, r.world.noIdle = true, touchedSource
	r.emit(&step{at: at, Call: calls.Call{
		Op: calls.Touch, Endpoint: p.step.Endpoint, Context: p.step.Context, Start: p.End + 1, End: p.End + 1, Thread: p.step.Thread,
		Note: "some time between the post and its entry",
	}})
}

// receiveEntry adds an entry of endpoint e and of post p, either of which may be unknown.
func (r *reader) receiveEntry(s *step, q *queue, raw *hook.Entry, e *endpoint, p *post) {
	entry, a := s.addEntry(ofi.EntryRecv, e, raw), &arrival{}
	s.arrivals, entry.Release = append(s.arrivals, a), raw.Flags.Has(hook.FlagMultiRecv) && (p == nil || p.step.Multi)
	final := entry.Release || p == nil || !p.step.Multi
	if final {
		q.root().owed--
	}
	if p != nil {
		a.receive, a.claimed, p.receive.ended = p.receive, p.step.Reserved, final
		if p.step.posted != nil && r.world.Clocks > 1 {
			p.receive.arrivals = append(p.receive.arrivals, a)
		}
	}
	switch {
	case entry.Release && entry.Err == ofi.OK && !raw.Flags.Has(hook.FlagRecv):
		entry.Kind, entry.Release = ofi.EntryRelease, false
	case entry.Err == ofi.OK || entry.Err == ofi.ErrTruncated:
		r.describe(entry, a, q, raw, e)
	case e != nil && e.connected():
		s.departures = append(s.departures, e.peer)
	case entry.Err != ofi.ErrCanceled:
		s.departures = append(s.departures, nil)
	}
}

// describe fills in what an entry says of its message.
func (r *reader) describe(entry *calls.Entry, a *arrival, q *queue, raw *hook.Entry, e *endpoint) {
	entry.Len, entry.Overflow = size(raw.Len), size(raw.Overflow)
	if raw.Offset >= 0 {
		entry.Offset = ofi.Some(size(uint64(raw.Offset)))
	}
	entry.Tag, entry.Data = reported(q, raw, a.receive)
	if e == nil {
		return
	}
	a.envelope = r.sighting(e, raw, a.receive, entry.Tag, entry.Data)
	if entry.Source = r.reportedSource(e, raw).addr(); entry.Err != ofi.OK {
		return
	}
	a.entry = entry
	switch a.hash = r.world.hash(e, raw.Len, raw.Digest); {
	case r.Payloads == hook.NoPayloads:
	case e.blind() || raw.Digest.State != hook.Taken:
		r.world.omit("the bytes of a message", unsureTarget)
		return
	case a.hash == 0:
		r.world.omit("the bytes of a message", unsureSource)
	}
	if !e.blind() {
		a.known |= factHash
	}
}

// reported returns the tag and the CQ data of an entry. An error entry has 0 for whatever the provider does not know.
func reported(q *queue, raw *hook.Entry, by *receive) (tag, data ofi.Optional[uint64]) {
	tagged := by != nil && by.tagged || by == nil && raw.Flags.Has(hook.FlagTagged)
	if tagged && q.format >= hook.FormatTagged && (raw.Err == 0 || raw.Tag != 0) {
		tag = ofi.Some(raw.Tag)
	}
	if q.format >= hook.FormatData && raw.Err == 0 && raw.Flags.Has(hook.FlagRemoteCQData) {
		data = ofi.Some(raw.Data)
	}
	return tag, data
}

func (r *reader) reportedSource(e *endpoint, raw *hook.Entry) *endpoint {
	if !e.open.Caps.Has(hook.FlagSource) || raw.Source == hook.AddrUnspec || e.vector == nil || e.vector.userIDs {
		return nil
	}
	return e.source(raw.Source, r.now)
}

// sighting returns what an entry, and the receive that it is of, tell of a message, its bytes aside.
func (r *reader) sighting(e *endpoint, raw *hook.Entry, by *receive, tag, data ofi.Optional[uint64]) envelope {
	m := envelope{to: e, from: r.reportedSource(e, raw), tagged: tag.Present, tag: tag.Value, data: raw.Data & e.dataMask(), n: raw.Len}
	if tag.Present || by == nil && raw.Err == 0 && e.format() == hook.FormatTagged {
		m.known |= factTag
	} else if by != nil && by.ignore == 0 {
		m.tagged, m.tag, m.known = by.tagged, by.tag, factTag
	}
	if m.from, m.flagged = cmp.Or(m.from, e.peer), data.Present; by != nil {
		m.from = cmp.Or(m.from, by.from)
	}
	if m.from != nil {
		m.known |= factFrom
	}
	if raw.Err == 0 && e.format() >= hook.FormatMsg {
		m.known |= factLen
	}
	// Data with no flag is either litter, or the provider's slip.
	if raw.Err == 0 && e.format() >= hook.FormatData && (data.Present || raw.Data == 0) {
		m.known |= factData
	}
	return m
}

// answer ends the step of a peek or discard, which runs until its answer is read.
func (r *reader) answer(p *post, raw *hook.Entry, read *hook.Read) {
	s, e := p.step, p.step.endpoint
	s.at, s.End, s.Result = place(read), max(read.End, p.End), errno(raw.Err, calls.Results)
	switch {
	case raw.Err == hook.ENoMsg || raw.Err == -hook.ENoMsg:
		s.Result = ofi.ErrAgain
	case raw.Err != 0:
		s.departures = append(s.departures, nil)
	case s.Op == calls.Peek:
		s.Found = &ofi.Envelope{Source: r.reportedSource(e, raw).addr(), Len: size(raw.Len)}
		s.Found.Tag, s.Found.Data = reported(e.rx, raw, p.receive)
		s.arrivals = []*arrival{{
			envelope: r.sighting(e, raw, p.receive, s.Found.Tag, s.Found.Data), receive: p.receive, leaves: !s.Reserve && !s.Discard,
		}}
	}
	r.noteAttempt(s)
	r.emit(s)
}
