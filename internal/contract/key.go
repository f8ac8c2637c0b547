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
	return l.Blind != nil && !r.Multi() && !r.Is(durable) && !m.Is(Truncated|durable|Expected) && l.Blind(r)
}

// AppendKey appends a compact encoding of s. States with one key have the same
// futures. Handles, lines and the order of unrelated posts are not part of it.
func (s *State) AppendKey(b []byte, lens *Lens) []byte {
	k := keyWriter{State: s, Lens: lens}
	places := make([]place, 16) // by handle; as a field of k it would go to the heap
	if limit := int(max(s.posts.Limit(), s.slices.Limit())); limit > len(places) {
		places = make([]place, limit)
	}
	regions := s.lists.First(accessKey(regionList, everywhere, calls.Nobody, 0)) != 0
	if b = number(b, uint64(s.misuse>>OwnedBuffer)<<2|bit(regions)<<1|bit(s.tallies.Len() > 0)); s.tallies.Len() > 0 {
		b = k.allTallies(b)
	}
	if regions {
		b = k.regions(b)
	}
	if !lens.Spelled {
		for e := range s.Endpoints() {
			b = k.endpoint(b, e, places)
		}
		return b
	}
	for _, e := range slices.SortedFunc(s.Endpoints(), func(e, f *Endpoint) int { return k.compare(e.Name, f.Name) }) {
		b = k.endpoint(b, e, places)
	}
	return b
}

// keyWriter writes what most states have as numbers, and the rest behind a flag
// that says it is there. A model checker spends much of its time here.
type keyWriter struct {
	*State
	*Lens
}

// place is where the post and the slice with one handle stand in line: a receive at
// its endpoint, a message in its turn, a slice in its buffer. Unlike handles, places do not depend on the past.
type place struct{ post, slice uint32 }

func (k keyWriter) compare(a, b calls.Name) int {
	if k.Spelled {
		return cmp.Compare(k.Names.Addr(a), k.Names.Addr(b))
	}
	return cmp.Compare(a, b)
}

func (k keyWriter) name(b []byte, name calls.Name) []byte {
	if k.Spelled {
		return append(number(b, uint64(len(k.Names.Addr(name)))), k.Names.Addr(name)...)
	}
	return number(b, uint64(name))
}

func (k keyWriter) label(p *Post) uint64 {
	if k.Label == nil {
		return 0
	}
	return k.Label(p)
}

func number(b []byte, v uint64) []byte { return binary.AppendUvarint(b, v) }

// numbers is number three times over, but quicker for small ones.
func numbers(b []byte, x, y, z uint64) []byte {
	if x|y|z < 0x80 {
		return append(b, byte(x), byte(y), byte(z))
	}
	return number(number(number(b, x), y), z)
}

// nibbles packs six numbers into three bytes if they are tiny, as in a bounded model. No such bytes start with 15.
func nibbles(b []byte, u, v, w, x, y, z uint64) []byte {
	if (u+1)|u|v|w|x|y|z < 16 {
		return append(b, byte(u|v<<4), byte(w|x<<4), byte(y|z<<4))
	}
	return numbers(numbers(append(b, 15), u, v, w), x, y, z)
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func bitAt(set bool, at uint) byte { return byte(bit(set)) << at }

func (k keyWriter) endpoint(b []byte, e *Endpoint, places []place) []byte {
	c := e.config
	unusual := c.TxSize|c.RxSize|c.MinMultiRecv|c.MaxLen|c.MaxPeers|e.tx.left|e.rx.left != 0 ||
		e.Peer != calls.Nobody || c.Type == ofi.Connected || e.tx.returned || e.rx.returned || e.endpointFlags != endpointFlags{}
	bound := e.bound != nobody.bound || e.batches != [2]batch{}
	b = append(k.name(b, e.Name), byte(e.life)|bitAt(unusual, 3)|bitAt(e.receives > 0, 4)|bitAt(e.receipts != 0, 5)|bitAt(bound, 6))
	if bound {
		b = k.binding(b, e)
	}
	if b = number(b, uint64(c.InjectSize)); unusual {
		b = k.details(b, e)
	}
	if e.receives > 0 {
		b = k.receives(b, e, places)
	}
	if e.receipts != 0 {
		b = k.receiptsOf(b, e)
	}
	if b = k.inbox(b, e, places); e.links != 0 {
		b = k.linksOf(b, e)
	}
	return append(b, 0)
}

func (k keyWriter) details(b []byte, e *Endpoint) []byte {
	c := e.config
	b = number(k.name(b, e.Peer), bit(c.Type == ofi.Connected)|bit(e.tx.returned)<<1|bit(e.rx.returned)<<2|
		bit(e.unsettled)<<3|bit(e.shut)<<4|bit(e.sawShutdown)<<5|bit(e.streamCut)<<6|bit(e.finished)<<7|
		bit(e.sawEnd)<<8|bit(e.leaky)<<9|bit(e.lingers)<<10|bit(e.brokeFirst)<<11|bit(e.disabled)<<12|bit(e.sendsDrained)<<13|bit(e.receivesDrained)<<14)
	b = nibbles(b, uint64(c.TxSize), uint64(c.RxSize), uint64(c.MinMultiRecv), uint64(c.MaxPeers), uint64(e.tx.left), uint64(e.rx.left))
	return number(b, uint64(c.MaxLen))
}

func (k keyWriter) binding(b []byte, e *Endpoint) []byte {
	t := e.bound
	b = k.name(k.name(k.name(k.name(b, t.AV), t.TxQueue), t.RxQueue), t.Domain)
	return append(b, byte(t.Format), byte(t.DataBytes()), bitAt(calls.SendsInOrder(t.TxOrder), 0)|bitAt(calls.SendsInOrder(t.RxOrder), 1)|
		bitAt(t.Source, 2)|bitAt(e.batches[0].first != nil, 3)|bitAt(e.batches[1].first != nil, 4)|
		bitAt(t.RxCQData, 5)|bitAt(t.RxSelective, 6)|bitAt(t.MRCache, 7))
}

func (k keyWriter) regions(b []byte) []byte {
	rows := slices.SortedFunc(k.lists.All(accessKey(regionList, everywhere, calls.Nobody, 0)), func(g, h Handle) int {
		x, y := k.Post(g), k.Post(h)
		return cmp.Or(k.compare(x.At, y.At), cmp.Compare(x.Call.OneSided.Region, y.Call.OneSided.Region))
	})
	b = number(b, uint64(len(rows)))
	for _, h := range rows {
		r := k.Post(h)
		region := r.Call.OneSided
		b = append(number(k.name(b, r.At), uint64(len(region.Region))), region.Region...)
		b = numbers(append(b, byte(region.Access)), region.Remote.Key, region.Remote.Addr, uint64(r.Call.Len))
	}
	return b
}

// oneSided writes what a put, get or atomic has beyond a message.
func (k keyWriter) oneSided(b []byte, m *Post) []byte {
	a := m.Call
	b = numbers(b, uint64(a.Op)<<1|bit(a.Fetches()), uint64(k.StageToSucceed(a)), k.label(m))
	if m.InFlight() {
		b = number(number(b, uint64(m.barred)), uint64(len(a.OneSided.Parts)))
		for _, part := range a.Ranges() {
			b = numbers(b, part.Key, part.Addr, uint64(part.Len))
		}
	}
	return b
}

func (k keyWriter) allTallies(b []byte) []byte {
	var rows []*tally
	for h := range k.tallies.Limit() {
		if row := k.tallies.At(h); row.n != 0 {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(x, y *tally) int {
		return cmp.Or(cmp.Compare(x.kind, y.kind), k.compare(x.of, y.of), k.compare(x.peer, y.peer), cmp.Compare(x.value, y.value))
	})
	b = number(b, uint64(len(rows)))
	for _, row := range rows {
		b = numbers(k.name(k.name(b, row.of), row.peer), uint64(row.kind), row.value, row.n)
	}
	return b
}

func (k keyWriter) receives(b []byte, e *Endpoint, places []place) []byte {
	// A receive that takes no more is in no line, so where it stood among the others is forgotten.
	receives, stopped := make([]Handle, 0, 8), make([]Handle, 0, 8)
	for h := range k.Receives(e.Name) {
		if k.Post(h).Status == Accepting {
			receives = append(receives, h)
		} else {
			stopped = append(stopped, h)
		}
	}
	receives = append(receives, stopped...)
	b = number(b, uint64(len(receives)))
	for i, h := range receives {
		r := k.Post(h)
		a, label := r.Call, k.label(r)
		places[h].post = uint32(i + 1)
		unusual := a.Peer != calls.Nobody || a.Is(calls.Tagged|calls.Multi) || r.Is(^durable) || label != 0
		b = append(b, byte(r.Status)|bitAt(r.Is(durable), 3)|bitAt(unusual, 4)|bitAt(a.Is(calls.More) && k.withheld(r), 5)|bitAt(a.Is(calls.Reserved), 6)|
			bitAt(a.Is(calls.More) && !k.MoreIsHint, 7))
		if b = number(number(b, uint64(a.Context)), uint64(a.Len)); unusual {
			b = number(k.name(b, a.Peer), uint64(r.flags)<<3|bit(a.Is(calls.Tagged))<<2|bit(r.Multi())<<1|bit(r.slice != 0))
			if b = numbers(b, a.Tag, a.Ignore, label); r.slice != 0 {
				b = k.slicesOf(b, r, places)
			}
		}
	}
	return b
}

func (k keyWriter) slicesOf(b []byte, r *Post, places []place) []byte {
	lastRead := r.slice
	if r.unread != 0 {
		lastRead = k.slices.At(r.unread).prev
	}
	end := k.slices.At(lastRead).end(r.Call.Len)
	b = number(number(b, uint64(end.Lo)), uint64(end.Hi-end.Lo))
	for n, h := uint32(1), r.unread; h != 0; n, h = n+1, k.slices.At(h).next {
		sl := k.slices.At(h)
		places[h].slice = n
		b = numbers(append(b, byte(1+bit(sl.read))), uint64(sl.offset.Lo), uint64(sl.offset.Hi-sl.offset.Lo), uint64(sl.length))
	}
	return append(b, 0)
}

// inbox writes the messages to e, sender by sender. The receives have their places by now.
func (k keyWriter) inbox(b []byte, e *Endpoint, places []place) []byte {
	inbox, from, senders, claims := make([]Handle, 0, 8), calls.Nobody, uint64(0), uint64(0)
	for h := range k.Inbox(e.Name) {
		m := k.Post(h)
		inbox, from, senders, claims = append(inbox, h), m.From(), senders+bit(m.From() != from), claims+bit(m.Holder != 0)
	}
	if senders > 1 {
		slices.SortStableFunc(inbox, func(g, h Handle) int { return k.compare(k.Post(g).From(), k.Post(h).From()) })
	}
	b, from = number(b, uint64(len(inbox))), calls.Nobody
	for _, h := range inbox {
		m := k.Post(h)
		a := m.Call
		b = append(b, byte(m.Stage)|byte(a.Level)<<3|bitAt(m.Is(durable), 6)|bitAt(a.Endpoint != from, 7))
		if a.Endpoint != from {
			from = a.Endpoint
			if b = k.name(b, from); claims > 1 {
				turn := uint32(0)
				for claimed := range k.lists.All(key(turnList, e.Name, from, 0)) {
					places[claimed].post, turn = turn, turn+1
				}
			}
		}
		flags := uint64(m.flags&^durable)<<4 | bit(a.Is(calls.Tagged))<<3 | bit(a.Is(calls.Forgettable))<<2 | bit(a.Is(calls.Inject))<<1
		if a.Is(calls.More | calls.HasData) {
			flags |= bit(k.withheld(m))<<50 | bit(a.Is(calls.HasData) && m.Stage < Seen)<<51
		}
		if m.OneSided() {
			b = k.oneSided(number(b, 1<<52), m) // no flags can be mistaken for that
		}
		if m.Stage >= Seen && a.Level < ofi.LevelPersistent {
			b = number(number(b, flags), uint64(a.Context)) // no call can ask about the rest any more
			continue
		}
		holder := uint64(places[m.Holder].post) * 2
		if k.Blind != nil && m.Holder != 0 && k.Hides(m, k.Post(m.Holder)) {
			holder = 1
		}
		slice, label := uint64(places[m.slice].slice), k.label(m)
		unusual := slice|a.Tag|label != 0
		b = nibbles(number(b, flags|bit(unusual)), uint64(a.Context), uint64(a.Msg), uint64(a.Len), holder, uint64(places[h].post), uint64(m.holderContext))
		if unusual {
			b = numbers(b, slice, a.Tag, label)
		}
		if a.Is(calls.HasData) && m.Stage < Seen {
			b = number(b, a.Data)
		}
		if m.Is(Expected) {
			b = number(b, uint64(k.OlderReceives(m)))
		}
	}
	return b
}

// linksOf starts each link with a byte that is not zero.
func (k keyWriter) linksOf(b []byte, e *Endpoint) []byte {
	links := make([]*link, 0, 4)
	for l := range k.State.linksOf(e) {
		if l.linkFacts != (linkFacts{}) || l.promisedUntil > e.sends {
			links = append(links, l)
		}
	}
	slices.SortFunc(links, func(a, b *link) int { return k.compare(a.peer, b.peer) })
	for _, l := range links {
		b = append(b, byte(1|bit(l.truncated)<<1|bit(l.canceled)<<2|bit(l.dropped)<<3|bit(l.named)<<4|bit(l.refusals.fresh)<<5)|l.refusals.count<<6)
		b = numbers(k.name(b, l.peer), uint64(max(l.promisedUntil-e.sends, 0)), uint64(l.quiet), uint64(l.quietCut)<<1|bit(l.denied))
		if l.denied {
			b = number(b, uint64(l.denials))
		}
	}
	return b
}

// receiptsOf starts each receipt with the messages seen, of which it has some.
func (k keyWriter) receiptsOf(b []byte, e *Endpoint) []byte {
	receipts := make([]*receipt, 0, 4)
	for h := e.receipts; h != 0; h = k.receipts.At(h).next {
		receipts = append(receipts, k.receipts.At(h))
	}
	if len(receipts) > 1 {
		slices.SortFunc(receipts, func(a, b *receipt) int { return cmp.Compare(a.block, b.block) })
	}
	for _, r := range receipts {
		b = numbers(b, r.seen, uint64(r.block), r.cut)
	}
	return append(b, 0)
}
