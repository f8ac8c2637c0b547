package explore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// slicer holds the bounds of MultiRecv.tla.
type slicer struct {
	*driver
	lengths            []int
	size, minimum, gap int
}

func (d *driver) senders() []ofi.Addr {
	var senders []ofi.Addr
	for _, name := range d.words("Senders", "A", "C") {
		senders = append(senders, ofi.Addr(name))
	}
	return senders
}

// multiRecv drives MultiRecv.tla.
func multiRecv(d *driver) {
	p := &slicer{
		driver: d, lengths: d.numbers("Lengths", 0, maxLength), size: d.number("Size", 1, maxLength),
		minimum: d.number("Minimum", 0, maxLength), gap: d.number("Gap", 0, maxLength),
	}
	d.profile.MaxGap, d.offsets = p.gap, true
	d.open(ofi.Config{MinMultiRecv: p.minimum}, a, b, c)

	for m := range upTo(d.sends) {
		for _, from := range d.senders() {
			for _, length := range p.lengths {
				call := history.Call{Endpoint: from, Len: length, Inject: true, Quiet: true}
				d.offerSend(m, call, fmt.Sprintf(", of length %d", length), from, length)
			}
		}
	}
	for r := range upTo(d.receives) {
		d.offerRecv(r, history.Call{Len: p.size, Multi: true})
		p.offerEmptyEntries(r)
		for m := range upTo(d.sends) {
			for _, length := range p.lengths {
				p.offerSlices(r, m, length)
			}
		}
	}
	d.offerCancels(func(l *log, r int) bool { return l.releases(r) > 0 })
	d.offerIdle()
	d.add(move{label: "stall", story: "A sender is owed an error.", when: func(s *state) bool { return s.someSend((*sendLog).rejected) }})

	p.rules()
	some := func(is func(*history.Entry) bool) func(*state) bool {
		return func(s *state) bool { return s.entries(is) > 0 }
	}
	fills := d.receives > 0 && len(p.lengths) > 0 && d.sends*slices.Max(p.lengths) > p.size
	d.witness(fills, "ErrorReleases", some(func(e *history.Entry) bool { return e.Err == ofi.ErrTruncated && e.Release }))
	d.witness(fills, "BareRelease", some(func(e *history.Entry) bool { return e.Kind == ofi.EntryRelease }))
	d.witness(fills && d.receives > 1, "NextBufferUsed", some(func(e *history.Entry) bool { return e.Context > 1 && e.Msg != 0 }))
	d.witness(fills && !d.strict && d.sends > 1, "ErrorReleasesFirst", func(s *state) bool {
		return !s.everyPair(func(e, _ *history.Entry) bool { return !isRelease(e) })
	})
	overlong := fills && !d.strict && slices.Max(p.lengths) > p.size
	d.witness(overlong, "MessageRejected", func(s *state) bool { return s.someSend((*sendLog).rejected) })
	d.witness(overlong, "UnusedBufferReleased", func(s *state) bool {
		return s.releases(1) > 0 && !s.receive(1).marks.has(canceled) && s.everySend(func(m *sendLog) bool { return m.holder == 0 })
	})
}

func flagWord(release bool) string { return [...]string{"keep", "release"}[bit(release)] }

func flagStory(release bool) string {
	return [...]string{".", ". It also releases the buffer."}[bit(release)]
}

func (p *slicer) offerEmptyEntries(r int) {
	p.offerEntry(history.Entry{Entry: ofi.Entry{Kind: ofi.EntryRelease, Context: ofi.Context(r)}},
		label("release", r), fmt.Sprintf("B reads the release of buffer %d.", r))
	for _, err := range failures {
		for _, release := range []bool{false, true} {
			p.offerEntry(history.Entry{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: ofi.Context(r), Err: err, Release: release}},
				label("failed", r, err, flagWord(release)),
				fmt.Sprintf("B reads an entry of buffer %d: %v%s", r, err, flagStory(release)))
		}
	}
}

// offerSlices offers the entries of message m in buffer r, if it has this length:
// at every offset, whole or cut to any length, and with or without details.
func (p *slicer) offerSlices(r, m, length int) {
	offer := func(entry history.Entry, from ofi.Addr, offset int) {
		if entry.Source = from; offset >= 0 {
			entry.Offset = ofi.Some(offset)
		}
		for _, entry.Release = range []bool{false, true} {
			p.offerEntry(entry,
				label("got", r, m, entry.Err, cmp.Or(from, "nobody"), offset, entry.Len, entry.Overflow, flagWord(entry.Release)),
				fmt.Sprintf("B reads an entry of buffer %d: message %d, %v, length %d%s", r, m, entry.Err, entry.Len, flagStory(entry.Release)),
			).and(func(s *state) bool { return m <= int(s.sent) && s.send(m).call().Len == length })
		}
	}
	for kept := range length + 1 {
		entry := messageEntry(r, m, length, kept)
		if kept < length {
			offer(entry, "", -1)
		}
		for offset := range p.size + 1 {
			for _, from := range p.senders() {
				offer(entry, from, offset)
			}
			if kept == length {
				offer(entry, "", offset)
			}
		}
	}
}

func isRelease(e *history.Entry) bool { return e.Release || e.Kind == ofi.EntryRelease }

func (l *log) releases(r int) int {
	return l.entries(func(e *history.Entry) bool { return e.Context == ofi.Context(r) && isRelease(e) })
}

func end(e *history.Entry) int { return e.Offset.Value + e.Len }

func (p *slicer) rules() {
	// everyMessage checks each entry that has a message against the send of that message.
	everyMessage := func(is func(e *history.Entry, sent *history.Call) bool) func(*state) bool {
		return func(s *state) bool {
			return s.everyEntry(func(e *history.Entry) bool { return e.Msg == 0 || is(e, s.send(int(e.Msg)).call()) })
		}
	}
	inside := everyMessage(func(e *history.Entry, _ *history.Call) bool {
		return end(e) <= p.size && (e.Offset.Present || e.Err != ofi.OK)
	})
	p.invariants["Slices"] = func(s *state) bool {
		precedes := func(e, f *history.Entry) bool { return end(e) <= f.Offset.Value && !s.before(f.Msg, e.Msg) }
		return inside(s) && s.everyPair(func(e, f *history.Entry) bool {
			return e.Context != f.Context || !e.Offset.Present || !f.Offset.Present || precedes(e, f) || precedes(f, e)
		})
	}
	p.invariants["Truncation"] = everyMessage(func(e *history.Entry, sent *history.Call) bool {
		truncated := e.Err == ofi.ErrTruncated
		return truncated == (e.Len != sent.Len) && (!e.Offset.Present || truncated == (sent.Len > p.size-e.Offset.Value))
	})
	p.invariants["ErrorDetails"] = everyMessage(func(e *history.Entry, sent *history.Call) bool {
		return e.Err == ofi.OK || e.Len+e.Overflow == sent.Len &&
			(!p.strict || e.Source == sent.Endpoint && e.Offset.Present && end(e) == p.size)
	})
	p.invariants["EntryOrder"] = func(s *state) bool {
		return !p.strict || s.everyPair(func(e, f *history.Entry) bool { return !s.before(f.Msg, e.Msg) })
	}
	p.invariants["Release"] = everyBuffer(p.releasedOnce)
	p.invariants["ReleaseCause"] = everyBuffer(p.releasedForCause)
	p.invariants["ReleaseLast"] = func(s *state) bool {
		return s.everyPair(func(e, f *history.Entry) bool {
			return !isRelease(e) || e.Context != f.Context || !p.strict && e.Err != ofi.OK
		})
	}
	p.liveness["BufferReturns"] = leadsTo{to: everyBuffer(func(s *state, r int) bool {
		return !s.receive(r).marks.has(canceled) || s.releases(r) > 0
	})}
}

func everyBuffer(is func(s *state, r int) bool) func(*state) bool {
	return func(s *state) bool {
		for r := range upTo(int(s.posted)) {
			if !is(s, r) {
				return false
			}
		}
		return true
	}
}

// leavesUnder reports whether an entry of buffer r shows that it has less than this room left.
func (p *slicer) leavesUnder(s *state, r, room int) bool {
	return s.entries(func(e *history.Entry) bool {
		return e.Context == ofi.Context(r) && e.Offset.Present && p.size-end(e) < room
	}) > 0
}

func (p *slicer) releasedOnce(s *state, r int) bool {
	if n := s.releases(r); n > 0 {
		return n == 1
	}
	return !s.receive(r).marks.has(canceled) && !p.leavesUnder(s, r, max(p.minimum, int(bit(p.strict)))) || !s.isIdle()
}

func (p *slicer) releasedForCause(s *state, r int) bool {
	if s.releases(r) == 0 || s.receive(r).marks.has(canceled) || p.size < p.minimum {
		return true
	}
	longest := 0
	for _, m := range s.sends() {
		longest = max(longest, m.call().Len)
	}
	truncated := s.entries(func(e *history.Entry) bool { return e.Context == ofi.Context(r) && e.Err == ofi.ErrTruncated }) > 0
	return p.leavesUnder(s, r, max(1, p.minimum, longest)+p.gap) || !p.strict && (truncated || longest > p.size)
}
