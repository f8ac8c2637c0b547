package refmodel

import (
	"bytes"
	"encoding/binary"

	"github.com/ofispec/ofispec/ofi"
)

// AppendKey appends a compact encoding of s. Two states of one profile have
// the same key exactly when they are [State.Equal]. The encoding may change
// between releases, so do not store it.
func (s State) AppendKey(b []byte) []byte {
	k := key(b).number(int(s.misuse >> OwnedBuffer))
	for _, e := range s.endpoints {
		k = s.appendEndpoint(k, e)
	}
	return k
}

// Equal reports whether two states of one profile are the same, apart from the
// line numbers that they keep for explanations.
func (s State) Equal(t State) bool {
	if s.misuse != t.misuse || len(s.endpoints) != len(t.endpoints) {
		return false
	}
	var a, b key
	for i, e := range s.endpoints {
		f := t.endpoints[i]
		if e == f {
			continue
		}
		if len(e.inbox) != len(f.inbox) || len(e.receives) != len(f.receives) {
			return false
		}
		if a, b = s.appendEndpoint(a[:0], e), t.appendEndpoint(b[:0], f); !bytes.Equal(a, b) {
			return false
		}
	}
	return true
}

type key []byte

func (k key) unsigned(v uint64) key { return binary.AppendUvarint(k, v) }
func (k key) number(v int) key      { return k.unsigned(uint64(v)) }
func (k key) name(a ofi.Addr) key   { return append(k.number(len(a)), a...) }
func (k key) span(sp span) key      { return k.number(sp.lo).number(sp.hi - sp.lo) }

func (k key) bits(flags ...bool) key {
	v := 0
	for i, set := range flags {
		if set {
			v |= 1 << i
		}
	}
	return k.number(v)
}

// sparse appends which of the values are not zero, and then those. Most are
// zero in a small model, where the size of a key bounds the search.
func (k key) sparse(values ...uint64) key {
	var present uint64
	for i, v := range values {
		if v != 0 {
			present |= 1 << i
		}
	}
	k = k.unsigned(present)
	for _, v := range values {
		if v != 0 {
			k = k.unsigned(v)
		}
	}
	return k
}

func (s State) appendEndpoint(k key, e *endpoint) key {
	c := e.config
	k = k.name(e.name).bits(e.life&1 != 0, e.life&2 != 0, e.unsettled, e.peer != "", e.shut,
		e.sawShutdown, e.streamCut, e.finished, e.sawEnd, e.leaky, e.limbo, e.tx.returned, e.rx.returned,
		c.Type == ofi.Connected, e.brokeFirst)
	if e.peer != "" {
		k = k.name(e.peer)
	}
	k = k.sparse(uint64(len(e.inbox)), uint64(len(e.receives)), uint64(e.tx.left), uint64(e.rx.left),
		uint64(len(e.seen)), uint64(len(e.links)), uint64(c.TxSize), uint64(c.RxSize), uint64(c.InjectSize),
		uint64(c.MinMultiRecv), uint64(c.MaxLen), uint64(c.MaxPeers), uint64(len(e.cut)))
	for i := range e.inbox {
		k = e.appendMessage(k, i)
	}
	for _, r := range e.receives {
		k = r.appendKey(k)
	}
	for _, set := range [...]idSet{e.seen, e.cut} {
		for _, run := range set {
			k = k.unsigned(uint64(run.first)).unsigned(uint64(run.last - run.first))
		}
	}
	for _, l := range e.links {
		k = k.name(l.peer).sparse(uint64(l.promised), uint64(l.quiet), uint64(l.quietCut)).bits(l.truncated, l.canceled, l.dropped, l.named)
	}
	return k
}

func (e *endpoint) appendMessage(k key, i int) key {
	m := e.inbox[i]
	newSender := i == 0 || e.inbox[i-1].from != m.from
	head := byte(m.stage) | byte(m.level)<<3
	if m.tag.Present {
		head |= 1 << 6
	}
	if newSender {
		head |= 1 << 7
	}
	if k = append(k, head); newSender {
		k = k.name(m.from)
	}
	// Serials and turns are encoded as positions, which do not depend on the past.
	var holder, slot, ahead uint64
	if r := e.holderOf(m); r >= 0 {
		holder = uint64(r + 1)
		if l := e.receives[r].layout; l != nil {
			slot = uint64(m.slot - l.folded)
		}
		for _, other := range e.inbox {
			if other.holder != 0 && other.turn < m.turn && other.from == m.from {
				ahead++
			}
		}
	}
	if k = k.unsigned(uint64(m.flags)); m.stage >= seen && m.level < ofi.LevelPersistent {
		return k.unsigned(uint64(m.context)) // no call can ask about the rest any more
	}
	return k.sparse(uint64(m.id), uint64(m.context), uint64(m.length), holder,
		ahead, slot, m.tag.Value, uint64(m.holderContext), uint64(m.fate))
}

func (r *receive) appendKey(k key) key {
	f := &r.filter
	k = k.bits(r.status&1 != 0, r.status&2 != 0, r.layout != nil, r.canceled, r.persistent, f.Tag.Present,
		f.From != "", r.tainted, r.shadowed, r.pardoned, r.status&4 != 0, r.failed)
	k = k.sparse(uint64(r.context), uint64(r.length), f.Tag.Value, f.Ignore, uint64(r.fate))
	if f.From != "" {
		k = k.name(f.From)
	}
	if l := r.layout; l != nil {
		k = k.bits(l.used(), l.lawless).span(l.cursor).number(l.minEnd).number(len(l.slices))
		for _, sl := range l.slices {
			k = k.span(sl.offset).number(sl.length).bits(sl.read)
		}
	}
	return k
}
