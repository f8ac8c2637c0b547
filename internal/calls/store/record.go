package store

import (
	"encoding/binary"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// A record is one call, packed: a header of fixed size, the actions as varints,
// and then what only display needs. It stands alone, so records can be sorted.
type record []byte

const headerBytes = 16

func (r record) size() int    { return int(binary.LittleEndian.Uint32(r)) }
func (r record) index() int   { return int(binary.LittleEndian.Uint32(r[4:])) }
func (r record) start() int64 { return int64(binary.LittleEndian.Uint64(r[8:])) }

// Marks, beside an action's own flags, for the fields that most actions lack.
const (
	hasRoom     = 1 << 32 // an offset or an overflow
	hasExtra    = 1 << 33
	hasObject   = 1 << 34 // and an endpoint of its own
	hasOneSided = 1 << 35
)

// pack appends the record of the index-th call of a chunk.
func pack(b []byte, index int, c *calls.Call, actions []calls.Action) []byte {
	first := len(b)
	b = binary.LittleEndian.AppendUint64(b, uint64(index)<<32)
	b = binary.LittleEndian.AppendUint64(b, uint64(c.Start))
	b = put(append(b, byte(c.Op), byte(c.Result)),
		uint64(actions[0].End-c.Start), uint64(c.Line), uint64(actions[0].Endpoint), uint64(len(actions)))
	for i := range actions {
		b = packAction(b, &actions[i])
	}
	b = put(b, c.Ignore, bit(c.Config != nil))
	for _, text := range texts(c) {
		b = putText(b, *text)
	}
	binary.LittleEndian.PutUint32(b[first:], uint32(len(b)-first))
	return b
}

func texts(c *calls.Call) [4]*string { return [...]*string{&c.Thread, &c.Note, &c.Function, &c.Caller} }

func packAction(b []byte, a *calls.Action) []byte {
	marks := uint64(a.Flags) | hasRoom*bit(a.Offset|a.Overflow != 0) | hasExtra*bit(a.Extra != nil) | hasObject*bit(a.Object != calls.Nobody) |
		hasOneSided*bit(a.OneSided != nil)
	b = put(append(b, byte(a.Level), byte(a.Kind), byte(a.Err), byte(a.Event)),
		marks, uint64(a.Peer), uint64(a.Context), uint64(a.Msg), uint64(a.Len))
	if a.Is(calls.Tagged) {
		b = put(b, a.Tag, a.Ignore)
	}
	if marks&hasRoom != 0 {
		b = put(b, uint64(a.Offset), uint64(a.Overflow))
	}
	if a.Is(calls.HasData) {
		b = put(b, a.Data)
	}
	if marks&hasObject != 0 {
		b = put(b, uint64(a.Object), uint64(a.Endpoint))
	}
	if a.Extra != nil {
		b = packExtra(b, a.Extra)
	}
	if a.OneSided != nil {
		b = packOneSided(b, a.OneSided)
	}
	return b
}

func put(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func putText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// unpacker reads the body of a record.
type unpacker struct {
	record record
	pos    int
}

func (r record) op() calls.Op { return calls.Op(r[headerBytes]) }

func (u *unpacker) byte() byte {
	u.pos++
	return u.record[u.pos-1]
}

// number is binary.Uvarint for bytes that are known to be sound, and small enough to inline.
func (u *unpacker) number() (n uint64) {
	for shift := uint(0); ; shift += 7 {
		b := u.record[u.pos]
		u.pos++
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

// text returns a part of the record, whose memory may be used again.
func (u *unpacker) text() []byte {
	size := int(u.number())
	u.pos += size
	return u.record[u.pos-size : u.pos]
}

// actions appends the actions of a record of chunk c, and returns where the rest of it starts.
// Their one-sided fields lie in room, unless that is nil.
func (c *chunk) actions(actions []calls.Action, r record, room *calls.Room) ([]calls.Action, unpacker) {
	u, names := unpacker{r, headerBytes}, c.names.shared
	op, result, start := calls.Op(u.byte()), ofi.Errno(u.byte()), r.start()
	end, line, endpoint := start+int64(u.number()), c.lineBase+int(u.number()), names[u.number()]
	parts := int(u.number())
	actions = slices.Grow(actions, parts)
	for part := range int32(parts) {
		actions = append(actions, calls.Action{})
		a := &actions[len(actions)-1]
		a.Start, a.End, a.Line, a.Endpoint, a.Part, a.Op, a.Result = start, end, line, endpoint, part, op, result
		a.Level, a.Kind, a.Err, a.Event = ofi.Level(u.byte()), ofi.EntryKind(u.byte()), ofi.Errno(u.byte()), ofi.EventKind(u.byte())
		marks := u.number()
		a.Flags, a.Peer = calls.Flags(marks), names[u.number()]
		a.Context, a.Msg, a.Len = ofi.Context(u.number()), calls.MsgID(u.number()), int(u.number())
		if a.Is(calls.Tagged) {
			a.Tag, a.Ignore = u.number(), u.number()
		}
		if marks&hasRoom != 0 {
			a.Offset, a.Overflow = int(u.number()), int(u.number())
		}
		if a.Is(calls.HasData) {
			a.Data = u.number()
		}
		if marks&hasObject != 0 {
			a.Object, a.Endpoint = names[u.number()], names[u.number()]
		}
		if marks&hasExtra != 0 {
			a.Extra = u.extra(names)
		}
		if marks&hasOneSided != 0 {
			a.OneSided = u.oneSided(room)
		}
		if !c.timed {
			setPosition(a, c.indexBase+r.index())
		}
	}
	return actions, u
}

// complete gives a joined call what its actions lack.
func (u *unpacker) complete(c *calls.Call) {
	if c.Ignore = u.number(); u.number() == 0 {
		c.Config = nil
	}
	for _, text := range texts(c) {
		*text = string(u.text())
	}
}
