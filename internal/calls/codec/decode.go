package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Unmarshal reads one line of a history, in any spelling that [Read] accepts.
// Only op is required, and fields that the op does not use are ignored.
func Unmarshal(data []byte, c *calls.Call) error {
	d := decoder{scanner: scanner{data: data}}
	if d.null() && string(bytes.TrimSpace(data)) == "null" {
		return nil
	}
	var line object
	d.object(&line)
	if !line.given.Has(calls.FieldOp) {
		d.stop(errNoOp)
	}
	if d.err == nil && !isPadding(data[d.pos:]) {
		d.unexpected("nothing more")
	}
	if d.err != nil {
		return &calls.Error{Cause: d.err.Error()}
	}
	*c = *line.call()
	return nil
}

var errNoOp = errors.New(`the object has no "op"`)

// decoder turns JSON objects into the format's values.
type decoder struct {
	scanner
	// names spares most uses of a name an allocation. It may be nil.
	names *nameCache
	// first says that the file is in version 1, where the later fields are as unknown as any other.
	first bool
	// strays are the fields of the current line that were skipped.
	strays []stray
	// entries are those of the current line, and contents and bytes what it and they show of memory.
	entries  []calls.Entry
	contents []calls.Content
	bytes    []byte
	// sided holds its one-sided fields, if it has any. They lie here so that other lines need not clear them.
	sided sided
	// kept holds those that its call has.
	kept calls.OneSided
}

// stray is a name that does not belong where it stood, among the fields in legal.
type stray struct {
	name  []byte
	legal calls.Fields
}

// noteStray keeps no more names than can earn a warning.
func (d *decoder) noteStray(s stray) {
	if len(d.strays) <= maxWarnings && !slices.ContainsFunc(d.strays, func(t stray) bool { return bytes.Equal(s.name, t.name) }) {
		d.strays = append(d.strays, s)
	}
}

// members reads an object, and calls read at the value of each legal field
// that is not null. It returns the fields so read.
func (d *decoder) members(legal calls.Fields, read func(calls.Field)) (given calls.Fields) {
	if d.first {
		legal = legal.Minus(calls.SecondFields)
	}
	for more := d.enter('{', '}', "an object"); more; more = d.plainComma() || d.next('}') {
		if f := d.plainKey(legal.Minus(given)); f != 0 {
			given.Add(f)
			read(f)
			continue
		}
		name := d.key()
		f := fieldNamed(name)
		switch {
		case d.err != nil || d.null():
		case !legal.Has(f):
			d.noteStray(stray{name, legal})
			d.skip()
		case given.Has(f):
			d.failf("%q is given twice", f)
		default:
			given.Add(f)
			read(f)
		}
	}
	return given
}

func (d *decoder) list(f calls.Field, read func()) {
	if c := d.peek(); c != '[' && c != 0 {
		d.failf("%q must be a list, in square brackets", f)
	}
	for more := d.enter('[', ']', "a list"); more; more = d.next(']') {
		read()
	}
}

func (d *decoder) value(f calls.Field) []byte {
	switch d.peek() {
	case '"':
		return d.quoted()
	case '{', '[':
		d.failf("%q must be a single value, not a list or an object", f)
	}
	return d.scalar()
}

func (d *decoder) lineFields() calls.Fields {
	if d.first {
		return lineFields.Minus(calls.SecondFields).Without(calls.FieldPeer)
	}
	return lineFields
}

// object reads a line. Its entries and bytes are good until the next one.
func (d *decoder) object(o *object) {
	d.strays, d.contents, d.bytes = d.strays[:0], d.contents[:0], d.bytes[:0]
	o.reset()
	o.given = d.members(d.lineFields(), func(f calls.Field) { d.member(o, f) })
	if d.imply(o); d.sided.read {
		d.keepOneSided(o)
	}
}

func (d *decoder) member(o *object, f calls.Field) {
	switch f {
	case calls.FieldVersion:
		if o.version = d.number(f, math.MaxUint64); o.version < firstVersion || o.version > lastVersion {
			d.failf("the file is in format version %d, and this release reads versions %d and %d", o.version, firstVersion, lastVersion)
		}
	case calls.FieldProfile:
		o.header.Profile = choose(d, f, profiles)
	case calls.FieldProvider:
		o.header.Provider = d.name(f)
	case calls.FieldProviderVersion:
		o.header.Version = d.name(f)
	case calls.FieldOp:
		d.op(o)
	case calls.FieldEp:
		o.Endpoint = ofi.Addr(d.name(f))
	case calls.FieldCQ:
		o.Queue = d.name(f)
	case calls.FieldType:
		o.config.Type = choose(d, f, endpointTypes)
	case calls.FieldTxSize:
		o.config.TxSize = d.size(f)
	case calls.FieldRxSize:
		o.config.RxSize = d.size(f)
	case calls.FieldInjectSize:
		o.config.InjectSize = d.size(f)
	case calls.FieldMinMultiRecv:
		o.config.MinMultiRecv = d.size(f)
	case calls.FieldMaxLen:
		o.config.MaxLen = d.size(f)
	case calls.FieldMaxPeers:
		o.config.MaxPeers = d.size(f)
	case calls.FieldTo:
		o.to = d.peer(f)
	case calls.FieldFrom:
		o.from = d.peer(f)
	case calls.FieldPeer:
		o.peer = d.peer(f)
	case calls.FieldIndex:
		o.Index = ofi.Some(d.id(f))
	case calls.FieldCtx:
		o.Context = ofi.Context(d.id(f))
	case calls.FieldLen:
		o.Len = d.size(f)
	case calls.FieldMsg:
		o.Msg = calls.MsgID(d.id(f))
	case calls.FieldTag:
		o.Tag = ofi.Some(d.id(f))
	case calls.FieldIgnore:
		o.Ignore = d.id(f)
	case calls.FieldData:
		o.Data = ofi.Some(d.id(f))
	case calls.FieldLevel:
		o.Level = choose(d, f, levels)
	case calls.FieldInject:
		o.Inject = choose(d, f, booleans)
	case calls.FieldQuiet:
		o.Quiet = choose(d, f, booleans)
	case calls.FieldMulti:
		o.Multi = choose(d, f, booleans)
	case calls.FieldPersistent:
		o.Persistent = choose(d, f, booleans)
	case calls.FieldTry:
		o.Try = choose(d, f, booleans)
	case calls.FieldMore:
		o.More = choose(d, f, booleans)
	case calls.FieldReserve:
		o.Reserve = choose(d, f, booleans)
	case calls.FieldReserved:
		o.Reserved = choose(d, f, booleans)
	case calls.FieldDiscard:
		o.Discard = choose(d, f, booleans)
	case calls.FieldTx:
		o.Credits.Tx = ofi.Some(d.size(f))
	case calls.FieldRx:
		o.Credits.Rx = ofi.Some(d.size(f))
	case calls.FieldEntries:
		d.entries = d.entries[:0]
		d.list(f, func() {
			d.entries = append(d.entries, calls.Entry{})
			d.entry(&d.entries[len(d.entries)-1])
		})
		if len(d.entries) > 0 {
			o.Entries = d.entries
		}
	case calls.FieldEvents:
		d.list(f, func() { o.Events = append(o.Events, d.event()) })
	case calls.FieldFound:
		o.Found = d.found()
	case calls.FieldMsgs:
		d.list(f, func() { o.Recovered = append(o.Recovered, calls.MsgID(d.id(f))) })
	case calls.FieldResult:
		d.result(o)
	case calls.FieldStart:
		o.Start = int64(d.number(f, calls.MaxTime))
	case calls.FieldEnd:
		o.End = int64(d.number(f, calls.MaxTime))
	case calls.FieldThread:
		o.Thread = d.name(f)
	case calls.FieldNote:
		o.Note = string(d.value(f))
	case calls.FieldCall:
		o.Function = d.name(f)
	case calls.FieldCaller:
		o.Caller = d.name(f)
	case calls.FieldFence:
		o.Fence = choose(d, f, booleans)
	default:
		if calls.BindingFields.Has(f) {
			d.binding(&o.binding, f)
		} else {
			d.oneSided(f)
		}
	}
}

func (d *decoder) binding(b *calls.Binding, f calls.Field) {
	switch f {
	case calls.FieldAV:
		b.AV = d.name(f)
	case calls.FieldTxCQ:
		b.TxQueue = d.name(f)
	case calls.FieldRxCQ:
		b.RxQueue = d.name(f)
	case calls.FieldTxOrder:
		b.TxOrder = d.order(f)
	case calls.FieldRxOrder:
		b.RxOrder = d.order(f)
	case calls.FieldDataSize:
		b.DataSize = ofi.Some(d.size(f))
	case calls.FieldCQFormat:
		b.Format = choose(d, f, formats)
	case calls.FieldSource:
		b.Source = choose(d, f, booleans)
	case calls.FieldDomain:
		b.Domain = d.name(f)
	case calls.FieldCounters:
		d.counters(&b.Terms)
	case calls.FieldMaxRAW:
		b.Limits.RAW = d.limit(f)
	case calls.FieldMaxWAR:
		b.Limits.WAR = d.limit(f)
	case calls.FieldMaxWAW:
		b.Limits.WAW = d.limit(f)
	case calls.FieldRxCQData:
		b.RxCQData = choose(d, f, booleans)
	case calls.FieldRxSelective:
		b.RxSelective = choose(d, f, booleans)
	case calls.FieldMRCache:
		b.MRCache = choose(d, f, booleans)
	}
}

func (d *decoder) order(f calls.Field) ofi.Optional[ofi.Order] {
	return ofi.Some(chooseBits(d, f, orders))
}

func (d *decoder) entry(e *calls.Entry) {
	legal := calls.EntryFields
	if d.first {
		legal = legal.Without(calls.FieldEp)
	}
	given := d.members(legal, func(f calls.Field) {
		switch f {
		case calls.FieldKind:
			e.Kind = choose(d, f, entryKinds)
		case calls.FieldCtx:
			e.Context = ofi.Context(d.id(f))
		case calls.FieldErr:
			e.Err = choose(d, f, entryErrs)
		case calls.FieldLen:
			e.Len = d.size(f)
		case calls.FieldOlen:
			e.Overflow = d.size(f)
		case calls.FieldOff:
			e.Offset = ofi.Some(d.size(f))
		case calls.FieldSrc:
			e.Source = d.peer(f)
		case calls.FieldTag:
			e.Tag = ofi.Some(d.id(f))
		case calls.FieldRelease:
			e.Release = choose(d, f, booleans)
		case calls.FieldMsg:
			e.Msg = calls.MsgID(d.id(f))
		case calls.FieldCorrupt:
			e.Corrupt = choose(d, f, booleans)
		case calls.FieldData:
			e.Data = ofi.Some(d.id(f))
		case calls.FieldEp:
			e.Endpoint = ofi.Addr(d.name(f))
		case calls.FieldOld:
			e.Old = ofi.Some(d.word(f))
		case calls.FieldNote:
			d.skip()
		default:
			if e.Content == nil {
				d.contents = append(d.contents, calls.Content{})
				e.Content = &d.contents[len(d.contents)-1]
			}
			d.content(e.Content, f)
		}
	})
	if e.NoKind = !given.Has(calls.FieldKind); d.first {
		if e.Kind > ofi.EntryRelease || e.Err == ofi.ErrDenied {
			d.failf("the entry of a one-sided transfer %s", needsSecond)
		}
		d.require(given, calls.FieldsOf(calls.FieldKind), "an entry")
	}
}

func (d *decoder) event() (e ofi.Event) {
	given := d.members(calls.EventFields, func(f calls.Field) {
		switch f {
		case calls.FieldKind:
			e.Kind = choose(d, f, eventKinds)
		case calls.FieldPeer:
			e.Peer = d.peer(f)
		default:
			d.skip()
		}
	})
	d.require(given, calls.FieldsOf(calls.FieldKind), "an event")
	return e
}

func (d *decoder) found() *ofi.Envelope {
	e := new(ofi.Envelope)
	given := d.members(calls.FoundFields, func(f calls.Field) {
		switch f {
		case calls.FieldSrc:
			e.Source = d.peer(f)
		case calls.FieldLen:
			e.Len = d.size(f)
		case calls.FieldTag:
			e.Tag = ofi.Some(d.id(f))
		case calls.FieldData:
			e.Data = ofi.Some(d.id(f))
		}
	})
	d.require(given, calls.FieldsOf(calls.FieldLen), `"found"`)
	return e
}

func (d *decoder) require(given, needed calls.Fields, owner string) {
	for missing := range needed.Minus(given).Each() {
		d.failf("%s has no %q", owner, missing)
	}
}

func (d *decoder) number(f calls.Field, limit uint64) uint64 {
	if n, ok := d.plainNumber(limit); ok {
		return n
	}
	return d.whole(f, d.value(f), limit)
}

func (d *decoder) whole(f calls.Field, text []byte, limit uint64) uint64 {
	n, err := parseWhole(text)
	if err != nil {
		d.failf("%s %s %v", f, calls.Quote(text), err)
	} else if n > limit {
		d.failf("%s %d is above the limit of %d", f, n, limit)
	}
	return n
}

func (d *decoder) size(f calls.Field) int { return int(d.number(f, min(calls.MaxLen, math.MaxInt))) }

// id reads a number in which every bit counts.
func (d *decoder) id(f calls.Field) uint64 {
	if n, ok := d.plainNumber(math.MaxUint64); ok {
		return n
	}
	text := d.value(f)
	n := d.whole(f, text, math.MaxUint64)
	if n > exactInFloat && bytes.ContainsAny(text, "eE") && !bytes.ContainsAny(text, "xX") {
		d.failf("%s %s may have been rounded; write it in full, or as a hexadecimal string", f, calls.Quote(text))
	}
	return n
}

func (d *decoder) name(f calls.Field) string { return d.names.intern(d.value(f)) }

func (d *decoder) peer(f calls.Field) ofi.Addr {
	if name := d.name(f); !isNoAddress(name) {
		return ofi.Addr(name)
	}
	return ""
}

func choose[T any](d *decoder, f calls.Field, v *vocabulary[T]) T {
	text := d.value(f)
	value, ok := v.find(text)
	if !ok {
		d.stop(unknownValue(f, text, v.names))
	}
	return value
}

func chooseBits[T bitSet](d *decoder, f calls.Field, v *vocabulary[T]) (bits T) {
	d.list(f, func() { bits |= choose(d, f, v) })
	return bits
}

func unknownValue(f calls.Field, text []byte, names []string) error {
	if meant := nearest(text, names); meant != "" {
		return fmt.Errorf("unknown %s %s; did you mean %q?", f, calls.Quote(text), meant)
	}
	return fmt.Errorf("unknown %s %s; use one of %s", f, calls.Quote(text), strings.Join(names, ", "))
}
