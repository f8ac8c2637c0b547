package hook

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The kinds of record, and the sizes, of src/format.h.
const (
	kindCall = iota + 1
	kindOpen
	kindBind
	kindOption
	kindCancel
	kindAddress
	kindPost
	kindRead
	kindEvent
	kindModule
	kindStack
	kindTouch
	kindTransfer
	kindFetched
	kindRegion
	kindLook
	kindCount

	entrySize = 96
)

// fields takes little-endian numbers from the front of a record. Past the end it gives zeros, and remembers.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n int) []byte {
	if len(f.rest) < n {
		f.rest, f.short = nil, true
		return make([]byte, n)
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) u16() uint16 { return binary.LittleEndian.Uint16(f.bytes(2)) }
func (f *fields) u32() uint32 { return binary.LittleEndian.Uint32(f.bytes(4)) }
func (f *fields) u64() uint64 { return binary.LittleEndian.Uint64(f.bytes(8)) }
func (f *fields) i32() int    { return int(int32(f.u32())) }
func (f *fields) i64() int64  { return int64(f.u64()) }

func (f *fields) digest() Digest {
	return Digest{Hash: f.u64(), Head: [7]byte(f.bytes(7)), State: DigestState(f.bytes(1)[0])}
}

// A decoder turns records into Go values, and keeps the modules, stacks and results to which later ones refer.
type decoder struct {
	mappings []mapping
	stacks   map[uint64]*Stack
	fetched  map[uint64][]Sample // by post
	version  uint32
}

type mapping struct {
	bias, start, end uint64
	module           *Module
}

// decode reads a record from which the size has been taken. It returns nil for one that is not a call.
func (d *decoder) decode(b []byte) (Record, error) {
	f := &fields{rest: b}
	kind, function := f.u16(), Function(f.u16())
	var r Record
	switch kind {
	case kindModule:
		d.module(f)
	case kindStack:
		d.stack(f)
	case kindFetched:
		d.result(f)
	default:
		if r = d.decodeCall(kind, d.call(function, f), f); r == nil {
			return nil, fmt.Errorf("a record is of the unknown kind %d", kind)
		}
	}
	if f.short {
		return nil, fmt.Errorf("a record of kind %d is too short, or its parts do not fit", kind)
	}
	return r, nil
}

// slot reads the call that a thread is inside.
func (d *decoder) slot(b []byte) Record {
	f := &fields{rest: b[4:postSize]}
	kind := f.u16()
	c := d.call(Function(f.u16()), f)
	c.Result, c.End = 0, 0
	if kind != kindPost {
		kind = kindCall
	}
	return d.decodeCall(kind, c, f)
}

func (d *decoder) call(function Function, f *fields) Call {
	return Call{
		Function: function, Object: Object(f.u32()), Thread: f.i32(), Stack: d.stacks[uint64(f.u32())],
		Result: f.i32(), Start: f.i64(), End: f.i64(),
	}
}

func (d *decoder) decodeCall(kind uint16, c Call, f *fields) Record {
	switch kind {
	case kindCall:
		return new(c)
	case kindOpen:
		return d.decodeOpen(c, f)
	case kindBind:
		return &Bind{Call: c, Bound: Object(f.u64()), Flags: Flags(f.u64())}
	case kindOption:
		return &Option{Call: c, MinMultiRecv: f.u64()}
	case kindCancel:
		return &Cancel{Call: c, Context: f.u64()}
	case kindTouch:
		return &Touch{Call: c, Post: f.u64()}
	case kindAddress:
		a := &Address{Call: c, Index: Addr(f.u64()), Flags: Flags(f.u64())}
		a.Bytes = slices.Clone(f.rest)
		return a
	case kindPost:
		p := decodePost(c, f)
		if len(f.rest) > 0 {
			p.Desc = f.u64()
		}
		return p
	case kindTransfer:
		return decodeTransfer(decodePost(c, f), f)
	case kindRegion:
		return decodeRegion(c, f)
	case kindLook:
		l := &Look{Call: c, Addr: f.u64(), Len: f.u64(), Digest: f.digest()}
		l.Samples = f.samples(l.Len)
		return l
	case kindCount:
		return &Count{Call: c, Value: f.u64()}
	case kindRead:
		r := &Read{Call: c, Entries: make([]Entry, 0, len(f.rest)/entrySize)}
		for len(f.rest) > 0 {
			r.Entries = append(r.Entries, Entry{
				Post: f.u64(), Context: f.u64(), Flags: Flags(f.u64()), Len: f.u64(), Data: f.u64(), Tag: f.u64(),
				Source: Addr(f.u64()), Overflow: f.u64(), Offset: f.i64(), Err: Errno(f.i32()), ProviderErr: f.i32(), Digest: f.digest(),
			})
			if e := &r.Entries[len(r.Entries)-1]; len(d.fetched) > 0 {
				e.Fetched = d.fetched[e.Post]
				delete(d.fetched, e.Post)
			}
		}
		return r
	case kindEvent:
		return &Event{Call: c, Kind: EventKind(f.u32()), Subject: Object(f.u32()), Err: Errno(f.i32()), ProviderErr: f.i32(), Request: f.u64()}
	}
	return nil
}

func decodePost(c Call, f *fields) *Post {
	return &Post{
		Call: c, ID: f.u64(), Context: f.u64(), Flags: Flags(f.u64()), Addr: Addr(f.u64()),
		Tag: f.u64(), Ignore: f.u64(), Data: f.u64(), Len: f.u64(), Buffer: f.u64(), Digest: f.digest(),
	}
}

func (d *decoder) decodeOpen(c Call, f *fields) *Open {
	const rmDisabled = 1
	o := &Open{Call: c, New: Object(f.u32()), Index: f.i32()}
	switch subtype := f.u32(); c.Function {
	case FiCQOpen:
		o.Format = CQFormat(subtype)
	case FiAVOpen:
		o.AVType = AVType(subtype)
	case FiCntrOpen:
		o.Bytes = subtype != 0
	default:
		o.Type = EndpointType(subtype)
	}
	o.AddrFormat, o.ProviderVersion, o.FabricVersion = f.u32(), Version(f.u32()), Version(f.u32())
	o.RxCtxBits, o.ResourceManagement = f.i32(), f.u32() != rmDisabled
	o.Caps, o.Mode, o.TxFlags, o.RxFlags = Flags(f.u64()), Flags(f.u64()), Flags(f.u64()), Flags(f.u64())
	o.TxOrder, o.RxOrder, o.TxSize, o.RxSize = Order(f.u64()), Order(f.u64()), f.u64(), f.u64()
	o.InjectSize, o.MaxLen, o.PrefixSize, o.CQDataSize, o.Request = f.u64(), f.u64(), f.u64(), f.u64(), f.u64()
	if d.version > 1 {
		o.MaxRAW, o.MaxWAR, o.MaxWAW = f.u64(), f.u64(), f.u64()
		f.u64() // mr_mode, which the hook has applied
	}
	o.Provider = string(f.rest)
	return o
}

func (d *decoder) module(f *fields) {
	m := mapping{bias: f.u64(), start: f.u64(), end: f.u64(), module: &Module{Size: f.i64(), Modified: f.i64()}}
	m.module.Path = string(f.rest)
	// A library that was loaded where another had been takes its place.
	d.mappings = slices.DeleteFunc(d.mappings, func(old mapping) bool { return old.start < m.end && m.start < old.end })
	d.mappings = append(d.mappings, m)
}

func (d *decoder) stack(f *fields) {
	id, s := f.u64(), &Stack{}
	for len(f.rest) > 0 {
		frame := Frame{PC: f.u64()}
		if i := slices.IndexFunc(d.mappings, func(m mapping) bool { return m.start <= frame.PC && frame.PC < m.end }); i >= 0 {
			frame = Frame{Module: d.mappings[i].module, PC: frame.PC - d.mappings[i].bias}
		}
		s.Frames = append(s.Frames, frame)
	}
	if d.stacks == nil {
		d.stacks = map[uint64]*Stack{}
	}
	d.stacks[id] = s
}
