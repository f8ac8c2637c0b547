package history

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// UnmarshalJSON reads one line of a history, in any spelling that [Parse]
// accepts. Only op is required, and fields that the op does not use are ignored.
func (c *Call) UnmarshalJSON(data []byte) error {
	d := decoder{scanner: scanner{data: data}}
	if d.null() && string(bytes.TrimSpace(data)) == "null" {
		return nil
	}
	var line object
	d.object(&line, lineFields)
	if !line.given.has(fOp) {
		d.stop(errNoOp)
	}
	if d.err == nil && !isPadding(data[d.pos:]) {
		d.unexpected("nothing more")
	}
	if d.err != nil {
		return &Error{Cause: d.err.Error()}
	}
	*c = line.call()
	return nil
}

var errNoOp = errors.New(`the object has no "op"`)

// decoder turns JSON objects into the format's values.
type decoder struct {
	scanner
	// names shares one string among all uses of a name. It may be nil.
	names map[string]string
	// strays are the fields of the current line that were skipped.
	strays []stray
	// entries is scratch space, so that each read's slice is allocated at its final size.
	entries []Entry
}

// stray is a name that does not belong where it stood, among the fields in legal.
type stray struct {
	name  []byte
	legal field
}

// members reads an object, and calls read at the value of each legal field
// that is not null. It returns the fields so read.
func (d *decoder) members(legal field, read func(field)) (given field) {
	for more := d.enter('{', '}', "an object"); more; more = d.next('}') {
		name := d.key()
		f := fieldNamed(name)
		switch {
		case d.err != nil || d.null():
		case !legal.has(f):
			d.strays = append(d.strays, stray{name, legal})
			d.skip()
		case given.has(f):
			d.failf("%q is given twice", f)
		default:
			given |= f
			read(f)
		}
	}
	return given
}

func (d *decoder) list(f field, read func()) {
	if c := d.peek(); c != '[' && c != 0 {
		d.failf("%q must be a list, in square brackets", f)
	}
	for more := d.enter('[', ']', "a list"); more; more = d.next(']') {
		read()
	}
}

func (d *decoder) value(f field) []byte {
	if c := d.peek(); c == '{' || c == '[' {
		d.failf("%q must be a single value, not a list or an object", f)
	}
	return d.scalar()
}

func (d *decoder) object(o *object, legal field) {
	o.config = DefaultConfig()
	o.given = d.members(legal, func(f field) { d.member(o, f) })
}

func (d *decoder) member(o *object, f field) {
	switch f {
	case fVersion:
		if version := d.number(f, math.MaxUint64); version != formatVersion {
			d.failf("the file is in format version %d, and this release reads version %d", version, formatVersion)
		}
	case fProfile:
		o.profile = choose(d, f, profiles)
	case fOp:
		o.Op = choose(d, f, ops)
	case fEp:
		o.Endpoint = ofi.Addr(d.name(f))
	case fType:
		o.config.Type = choose(d, f, endpointTypes)
	case fTxSize:
		o.config.TxSize = d.size(f)
	case fRxSize:
		o.config.RxSize = d.size(f)
	case fInjectSize:
		o.config.InjectSize = d.size(f)
	case fMinMultiRecv:
		o.config.MinMultiRecv = d.size(f)
	case fMaxLen:
		o.config.MaxLen = d.size(f)
	case fMaxPeers:
		o.config.MaxPeers = d.size(f)
	case fTo:
		o.to = d.peer(f)
	case fFrom:
		o.from = d.peer(f)
	case fCtx:
		o.Context = ofi.Context(d.id(f))
	case fLen:
		o.Len = d.size(f)
	case fMsg:
		o.Msg = MsgID(d.id(f))
	case fTag:
		o.Tag = ofi.Some(d.id(f))
	case fIgnore:
		o.Ignore = d.id(f)
	case fLevel:
		o.Level = choose(d, f, levels)
	case fInject:
		o.Inject = choose(d, f, booleans)
	case fQuiet:
		o.Quiet = choose(d, f, booleans)
	case fMulti:
		o.Multi = choose(d, f, booleans)
	case fPersistent:
		o.Persistent = choose(d, f, booleans)
	case fTry:
		o.Try = choose(d, f, booleans)
	case fTx:
		o.Credits.Tx = ofi.Some(d.size(f))
	case fRx:
		o.Credits.Rx = ofi.Some(d.size(f))
	case fEntries:
		d.entries = d.entries[:0]
		d.list(f, func() { d.entries = append(d.entries, d.entry()) })
		o.Entries = append([]Entry(nil), d.entries...)
	case fEvents:
		d.list(f, func() { o.Events = append(o.Events, d.event()) })
	case fFound:
		o.Found = d.found()
	case fMsgs:
		d.list(f, func() { o.Recovered = append(o.Recovered, MsgID(d.id(f))) })
	case fResult:
		o.Result, o.Unreturned = d.result()
	case fStart:
		o.Start = int64(d.number(f, maxTime))
	case fEnd:
		o.End = int64(d.number(f, maxTime))
	case fThread:
		o.Thread = d.name(f)
	case fNote:
		o.Note = string(d.value(f))
	}
}

func (d *decoder) entry() (e Entry) {
	given := d.members(entryFields, func(f field) {
		switch f {
		case fKind:
			e.Kind = choose(d, f, entryKinds)
		case fCtx:
			e.Context = ofi.Context(d.id(f))
		case fErr:
			e.Err = choose(d, f, entryErrs)
		case fLen:
			e.Len = d.size(f)
		case fOlen:
			e.Overflow = d.size(f)
		case fOff:
			e.Offset = ofi.Some(d.size(f))
		case fSrc:
			e.Source = d.peer(f)
		case fTag:
			e.Tag = ofi.Some(d.id(f))
		case fRelease:
			e.Release = choose(d, f, booleans)
		case fMsg:
			e.Msg = MsgID(d.id(f))
		case fCorrupt:
			e.Corrupt = choose(d, f, booleans)
		default:
			d.skip()
		}
	})
	d.require(given, fKind, "an entry")
	return e
}

func (d *decoder) event() (e ofi.Event) {
	given := d.members(eventFields, func(f field) {
		switch f {
		case fKind:
			e.Kind = choose(d, f, eventKinds)
		case fPeer:
			e.Peer = d.peer(f)
		default:
			d.skip()
		}
	})
	d.require(given, fKind, "an event")
	return e
}

func (d *decoder) found() *ofi.Envelope {
	var e ofi.Envelope
	given := d.members(foundFields, func(f field) {
		switch f {
		case fSrc:
			e.Source = d.peer(f)
		case fLen:
			e.Len = d.size(f)
		case fTag:
			e.Tag = ofi.Some(d.id(f))
		}
	})
	d.require(given, fLen, `"found"`)
	return &e
}

func (d *decoder) require(given, needed field, owner string) {
	if !given.has(needed) {
		d.failf("%s has no %q", owner, needed)
	}
}

func (d *decoder) number(f field, limit uint64) uint64 {
	return d.whole(f, d.value(f), limit)
}

func (d *decoder) whole(f field, text []byte, limit uint64) uint64 {
	n, err := parseWhole(text)
	if err != nil {
		d.failf("%s %s %v", f, quote(text), err)
	} else if n > limit {
		d.failf("%s %d is above the limit of %d", f, n, limit)
	}
	return n
}

func (d *decoder) size(f field) int { return int(d.number(f, min(MaxLen, math.MaxInt))) }

// id reads a number in which every bit counts.
func (d *decoder) id(f field) uint64 {
	text := d.value(f)
	n := d.whole(f, text, math.MaxUint64)
	if n > exactInFloat && bytes.ContainsAny(text, "eE") && !bytes.ContainsAny(text, "xX") {
		d.failf("%s %s may have been rounded; write it in full, or as a hexadecimal string", f, quote(text))
	}
	return n
}

func (d *decoder) name(f field) string {
	text := d.value(f)
	name, ok := d.names[string(text)]
	if !ok {
		name = string(text)
		if d.names != nil {
			d.names[name] = name
		}
	}
	return name
}

func (d *decoder) peer(f field) ofi.Addr {
	if name := d.name(f); !isNoAddress(name) {
		return ofi.Addr(name)
	}
	return ""
}

func (d *decoder) result() (result ofi.Errno, isUnreturned bool) {
	text := d.value(fResult)
	result, ok := results.find(text)
	if !ok && fold(text) != unreturned {
		d.stop(unknownValue(fResult, text, append([]string{unreturned}, results.names...)))
	}
	return result, !ok
}

func choose[T any](d *decoder, f field, v vocabulary[T]) T {
	text := d.value(f)
	value, ok := v.find(text)
	if !ok {
		d.stop(unknownValue(f, text, v.names))
	}
	return value
}

func unknownValue(f field, text []byte, names []string) error {
	if meant := nearest(text, names); meant != "" {
		return fmt.Errorf("unknown %s %s; did you mean %q?", f, quote(text), meant)
	}
	return fmt.Errorf("unknown %s %s; use one of %s", f, quote(text), strings.Join(names, ", "))
}
