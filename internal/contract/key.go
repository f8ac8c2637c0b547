package contract

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Lens says what a key tells apart. The zero Lens is for states that share their names.
type Lens struct {
	// Spelled has keys hold names, not their numbers.
	Spelled bool
	// Label, if set, tells apart posts that would otherwise be equal.
	Label func(*Post) uint64
	// Blind, if set, says that no entry of a receive is to come, so that it does not matter which message it holds.
	Blind func(*Post) bool
}

// Hides reports whether the lens leaves out that m has claimed r.
func (l *Lens) Hides(m, r *Post) bool {
	return l.Blind != nil && !r.Multi() && !r.Is(durable) && !m.Is(Truncated|durable) && l.Blind(r)
}

// AppendKey appends a compact encoding of s. States with one key have the same
// futures. Handles, lines and the order of unrelated posts are not part of it.
func (s *State) AppendKey(b []byte, lens *Lens) []byte {
	k := keyWriter{State: s, Lens: lens}
	b = number(b, int(s.misuse>>OwnedBuffer))
	names := make([]calls.Name, 0, 8)
	for e := range s.Endpoints() {
		names = append(names, e.Name)
	}
	if lens.Spelled {
		slices.SortFunc(names, k.compare)
	}
	for _, name := range names {
		b = k.endpoint(b, s.Endpoint(name))
	}
	return b
}

type keyWriter struct {
	*State
	*Lens
}

func (k keyWriter) compare(a, b calls.Name) int {
	if k.Spelled {
		return cmp.Compare(k.Names.Addr(a), k.Names.Addr(b))
	}
	return cmp.Compare(a, b)
}

func (k keyWriter) name(b []byte, name calls.Name) []byte {
	if k.Spelled {
		return append(number(b, len(k.Names.Addr(name))), k.Names.Addr(name)...)
	}
	return number(b, int(name))
}

func number(b []byte, v int) []byte { return binary.AppendUvarint(b, uint64(v)) }

func packed(flags ...bool) (v uint64) {
	for i, set := range flags {
		if set {
			v |= 1 << i
		}
	}
	return v
}

// sparse appends which of the values are not zero, and then those. Most are
// zero in a small model, where the size of a key bounds the search.
func sparse(b []byte, values ...uint64) []byte {
	var present uint64
	for i, v := range values {
		if v != 0 {
			present |= 1 << i
		}
	}
	b = binary.AppendUvarint(b, present)
	for _, v := range values {
		if v != 0 {
			b = binary.AppendUvarint(b, v)
		}
	}
	return b
}

func (k keyWriter) endpoint(b []byte, e *Endpoint) []byte {
	inbox, receives := make([]Handle, 0, 16), make([]Handle, 0, 16)
	for h := range k.Inbox(e.Name) {
		inbox = append(inbox, h)
	}
	slices.SortStableFunc(inbox, func(a, b Handle) int { return k.compare(k.Post(a).From(), k.Post(b).From()) })
	// A receive that takes no more is in no line, so where it stood among the others is forgotten.
	for _, accepting := range [...]bool{true, false} {
		for h := range k.Receives(e.Name) {
			if (k.Post(h).Status == Accepting) == accepting {
				receives = append(receives, h)
			}
		}
	}
	c := e.config
	b = k.name(k.name(b, e.Name), e.Peer)
	b = sparse(b, uint64(e.life)|packed(e.unsettled, e.shut, e.sawShutdown, e.streamCut, e.finished, e.sawEnd, e.leaky, e.lingers,
		e.tx.returned, e.rx.returned, c.Type == ofi.Connected, e.brokeFirst)<<3,
		uint64(len(inbox)), uint64(len(receives)), uint64(e.tx.left), uint64(e.rx.left), uint64(c.TxSize), uint64(c.RxSize),
		uint64(c.InjectSize), uint64(c.MinMultiRecv), uint64(c.MaxLen), uint64(c.MaxPeers))
	return k.receiptsOf(k.linksOf(k.posts(b, e, inbox, receives), e), e)
}

// posts encodes who holds whom, and whose turn it is, as positions, which do not depend on the past.
func (k keyWriter) posts(b []byte, e *Endpoint, inbox, receives []Handle) []byte {
	position := make([]int32, 32)
	if limit := max(k.State.posts.Limit(), k.slices.Limit()); int(2*limit) > len(position) {
		position = make([]int32, 2*limit)
	}
	for i, h := range receives {
		position[2*h] = int32(i + 1)
		b = k.receive(b, k.Post(h))
		for n, sl := int32(1), k.Post(h).unread; sl != 0; n, sl = n+1, k.slices.At(sl).next {
			position[2*sl+1] = n
		}
	}
	for i, h := range inbox {
		m := k.Post(h)
		head := byte(m.Stage) | byte(m.Call.Level)<<3 | byte(packed(m.Call.Is(calls.Tagged)))<<6
		if i > 0 && k.Post(inbox[i-1]).From() == m.From() {
			b = append(b, head)
		} else {
			b = k.name(append(b, head|1<<7), m.From())
			turn := int32(0)
			for claimed := range k.lists.All(key(turnList, e.Name, m.From(), 0)) {
				position[2*claimed], turn = turn, turn+1
			}
		}
		b = binary.AppendUvarint(b, uint64(m.flags)<<2|packed(m.Call.Is(calls.Inject), m.Call.Is(calls.Forgettable)))
		if m.Stage >= Seen && m.Call.Level < ofi.LevelPersistent {
			b = binary.AppendUvarint(b, uint64(m.Call.Context)) // no call can ask about the rest any more
			continue
		}
		holder := uint64(position[2*m.Holder]) * 2
		if m.Holder != 0 && k.Hides(m, k.Post(m.Holder)) {
			holder = 1
		}
		b = sparse(b, uint64(m.Call.Msg), uint64(m.Call.Context), uint64(m.Call.Len), holder, uint64(position[2*h]),
			uint64(position[2*m.slice+1]), m.Call.Tag, uint64(m.holderContext), k.label(m))
	}
	return b
}

func (k keyWriter) label(p *Post) uint64 {
	if k.Label == nil {
		return 0
	}
	return k.Label(p)
}

func (k keyWriter) receive(b []byte, r *Post) []byte {
	a := r.Call
	b = sparse(k.name(b, a.Peer), uint64(r.Status)|packed(r.Multi(), a.Is(calls.Tagged), r.slice != 0)<<3,
		uint64(a.Context), uint64(a.Len), uint64(r.flags), a.Tag, a.Ignore, k.label(r))
	if r.slice == 0 {
		return b
	}
	lastRead := r.slice
	if r.unread != 0 {
		lastRead = k.slices.At(r.unread).prev
	}
	end := k.slices.At(lastRead).end(a.Len)
	b = number(number(b, end.Lo), end.Hi-end.Lo)
	for h := r.unread; h != 0; h = k.slices.At(h).next {
		sl := k.slices.At(h)
		b = sparse(b, 1|packed(sl.read)<<1, uint64(sl.offset.Lo), uint64(sl.offset.Hi-sl.offset.Lo), uint64(sl.length))
	}
	return append(b, 0)
}

func (k keyWriter) linksOf(b []byte, e *Endpoint) []byte {
	links := make([]*link, 0, 4)
	for l := range k.State.linksOf(e) {
		if l.linkFacts != (linkFacts{}) || l.promisedUntil > e.sends {
			links = append(links, l)
		}
	}
	slices.SortFunc(links, func(a, b *link) int { return k.compare(a.peer, b.peer) })
	b = number(b, len(links))
	for _, l := range links {
		b = sparse(k.name(b, l.peer), uint64(max(l.promisedUntil-e.sends, 0)), uint64(l.quiet), uint64(l.quietCut),
			packed(l.truncated, l.canceled, l.dropped, l.named))
	}
	return b
}

func (k keyWriter) receiptsOf(b []byte, e *Endpoint) []byte {
	receipts := make([]*receipt, 0, 4)
	for h := e.receipts; h != 0; h = k.receipts.At(h).next {
		receipts = append(receipts, k.receipts.At(h))
	}
	slices.SortFunc(receipts, func(a, b *receipt) int { return cmp.Compare(a.block, b.block) })
	for _, r := range receipts {
		b = sparse(b, r.seen, uint64(r.block), r.cut)
	}
	return append(b, 0)
}
