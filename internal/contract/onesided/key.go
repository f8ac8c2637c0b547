package onesided

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// AppendKey appends a compact encoding of s. States with one key have the same futures.
// It is the core's own key for as long as this layer holds nothing.
func (s *State) AppendKey(b []byte, lens *contract.Lens) []byte {
	if b = s.Core.AppendKey(b, lens); s.empty() {
		return b
	}
	k := keyWriter{State: s, spelled: lens.Spelled, b: append(b, 0)}
	k.inOrder = slices.AppendSeq(make([]Handle, 0, 8), s.Transfers())
	k.numbers(uint64(s.misuse>>contract.RegionInUse), uint64(s.counters.Len()), uint64(s.regions.Len()), uint64(s.transfers.Len()))
	for h := Handle(1); h < s.counters.Limit(); h++ {
		k.counter(s.counters.At(h))
	}
	for r := range s.allRegions() {
		k.region(r)
	}
	for h := Handle(1); h < s.memories.Limit(); h++ {
		k.image(*s.memories.At(h))
	}
	// The order of two pairs' transfers matters only through the regions that closed between them.
	byPair := slices.Clone(k.inOrder)
	slices.SortStableFunc(byPair, func(g, h Handle) int {
		t, u := s.Transfer(g), s.Transfer(h)
		return cmp.Or(cmp.Compare(t.Call.Endpoint, u.Call.Endpoint), cmp.Compare(t.To, u.To))
	})
	for _, h := range byPair {
		k.transfer(s.Transfer(h))
	}
	return k.b
}

type keyWriter struct {
	*State
	spelled bool
	inOrder []Handle
	b       []byte
}

func (k *keyWriter) numbers(values ...uint64) {
	for _, v := range values {
		k.b = binary.AppendUvarint(k.b, v)
	}
}

func (k *keyWriter) bits(values ...bool) {
	var packed uint64
	for i, set := range values {
		if set {
			packed |= 1 << i
		}
	}
	k.numbers(packed)
}

func (k *keyWriter) text(s string) {
	k.numbers(uint64(len(s)))
	k.b = append(k.b, s...)
}

func (k *keyWriter) name(name calls.Name) {
	if k.spelled {
		k.text(string(k.Core.Names.Addr(name)))
	} else {
		k.numbers(uint64(name))
	}
}

func (k *keyWriter) optional(v ofi.Optional[uint64]) {
	if k.bits(v.Present); v.Present {
		k.numbers(v.Value)
	}
}

func (k *keyWriter) spans(set ...Span) {
	k.numbers(uint64(len(set)))
	for _, s := range set {
		k.numbers(uint64(s.Lo), uint64(s.Len()))
	}
}

// image writes runs of equal bytes, so that it does not matter in what steps they were written.
func (k *keyWriter) image(im image) {
	var run Span
	var value byte
	extend := func(s Span, v byte) {
		if run.Len() > 0 && (s.Lo != run.Hi || v != value || s.Len() == 0) {
			k.numbers(1, uint64(run.Lo), uint64(run.Len()), uint64(value))
			run = Span{}
		}
		if run.Len() == 0 {
			run.Lo = s.Lo
		}
		run.Hi, value = s.Hi, v
	}
	for _, p := range im {
		switch {
		case len(p.pattern) == 1:
			extend(p.Span, p.pattern[0])
		case p.Len() > spelledOut:
			extend(Span{}, 0)
			k.numbers(2, uint64(p.Lo), uint64(p.Len()), uint64(p.origin))
			k.text(string(p.pattern))
		default:
			for at := p.Lo; at < p.Hi; at++ {
				extend(Span{at, at + 1}, p.at(at))
			}
		}
	}
	extend(Span{}, 0)
	k.numbers(0)
}

func (k *keyWriter) counter(c *counter) {
	k.name(c.domain)
	k.text(c.name)
	k.optional(c.value)
	k.optional(c.errors)
	k.optional(c.owed)
	k.numbers(uint64(c.spare), uint64(len(c.lagging)))
	for _, a := range c.lagging {
		k.numbers(a.amount)
		k.bits(a.failed)
	}
}

func (k *keyWriter) region(r *Region) {
	x := r.Call.OneSided
	k.name(r.domain)
	k.text(x.Region)
	k.optional(x.At)
	k.numbers(x.Remote.Key, x.Remote.Addr, uint64(r.Call.Len), uint64(x.Access), uint64(r.memory), uint64(r.counter))
	k.bits(r.Open(), r.cached, x.Unwatched)
}

func (k *keyWriter) transfer(t *Transfer) {
	a := t.Call
	k.name(a.Endpoint)
	k.name(t.To)
	k.numbers(uint64(a.Op), uint64(a.Level), uint64(a.Flags), uint64(a.Len), uint64(a.Context), k.position(t))
	k.numbers(uint64(t.phase)|uint64(t.told)<<3|uint64(t.heard)<<5, k.rank(t, t.fencedAt), k.rank(t, t.flushedAt))
	k.bits(t.counted, t.countedRemote, t.read, t.earned, t.harmed, t.seen, t.truncated, t.raced, t.spoiled)
	k.numbers(uint64(t.sink.memory))
	k.spans(t.sink.Span)
	if !a.Op.OneSided() {
		return
	}
	k.text(a.OneSided.Region)
	k.numbers(uint64(a.OneSided.Fn), a.OneSided.Operand, a.OneSided.Compare, uint64(len(t.parts)))
	for _, p := range t.parts {
		k.numbers(p.Key, p.Addr, uint64(p.Len()), uint64(p.region))
		k.bits(p.counted)
	}
	k.spans(t.todo...)
	k.spans(t.open...)
	k.image(t.content)
	for r := range k.allRegions() {
		k.bits(r.closedAt > t.serial)
	}
}

// position ties a transfer to its post: it is the post's place in its list in the core, counting from 1.
func (k *keyWriter) position(t *Transfer) (n uint64) {
	own, posts := k.postOf(t), k.Core.Inbox(t.To)
	if own.Call == nil {
		return 0
	}
	if t.Call.Op == calls.Recv {
		posts = k.Core.Receives(t.To)
	}
	for h := range posts {
		if p := k.Core.Post(h); p.From() == own.From() && (p.Status == contract.Accepting) == (own.Status == contract.Accepting) && !own.Before(p) {
			n++
		}
	}
	return n
}

// rank returns how many transfers of t's pair come before a fence, or zero if there is none.
func (k *keyWriter) rank(t *Transfer, fence uint64) (n uint64) {
	for _, h := range k.inOrder {
		if u := k.Transfer(h); u.serial < fence && u.pair(pairList) == t.pair(pairList) {
			n++
		}
	}
	return n
}
