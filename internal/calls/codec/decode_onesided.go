package codec

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// sided gathers the one-sided fields of a line. Some share a place in the call, which the op decides.
type sided struct {
	calls.OneSided
	read    bool
	base    uint64
	local   string
	localAt ofi.Optional[uint64]
}

func (d *decoder) oneSided(f calls.Field) {
	x := &d.sided
	switch x.read = true; f {
	case calls.FieldMR:
		x.Region = d.name(f)
	case calls.FieldFn:
		x.Fn = choose(d, f, atomicFns)
	case calls.FieldKey:
		x.Remote.Key = d.id(f)
	case calls.FieldAddr:
		x.Remote.Addr = d.id(f)
	case calls.FieldBase:
		x.base = d.id(f)
	case calls.FieldParts:
		d.list(f, func() { x.Parts = append(x.Parts, d.part()) })
	case calls.FieldAccess:
		x.Access = chooseBits(d, f, rights)
	case calls.FieldAt:
		x.At = ofi.Some(d.id(f))
	case calls.FieldUnwatched:
		x.Unwatched = choose(d, f, booleans)
	case calls.FieldLocalMR:
		x.local = d.name(f)
	case calls.FieldLocalAt:
		x.localAt = ofi.Some(d.id(f))
	case calls.FieldOperand:
		x.Operand = d.word(f)
	case calls.FieldCompare:
		x.Compare = d.word(f)
	case calls.FieldCounter:
		x.Counter = d.name(f)
	case calls.FieldValue:
		x.Value = ofi.Some(d.id(f))
	case calls.FieldErrors:
		x.Errors = ofi.Some(d.id(f))
	default:
		d.content(&x.Content, f)
	}
}

// keepOneSided gives the call the fields that its op uses, once the whole line is known.
func (d *decoder) keepOneSided(o *object) {
	x, legal := &d.sided, o.Op.Fields()
	if o.Op == calls.Register {
		x.Remote.Addr = x.base
	} else if o.Op.Class() == calls.Post {
		x.Region, x.At = x.local, x.localAt
	}
	if !o.given.Minus(legal).IsEmpty() {
		clearOneSided(&x.OneSided, legal)
	}
	d.implyLen(o, &x.OneSided)
	if o.given.Among(legal).Meets(calls.OneSidedFields) {
		d.kept, o.OneSided = x.OneSided, &d.kept
	}
	*x = sided{}
}

func clearOneSided(x *calls.OneSided, legal calls.Fields) {
	zeroIf(!legal.Has(calls.FieldMR) && !legal.Has(calls.FieldLocalMR), &x.Region)
	zeroIf(!legal.Has(calls.FieldAt) && !legal.Has(calls.FieldLocalAt), &x.At)
	zeroIf(!legal.Has(calls.FieldKey), &x.Remote.Key)
	zeroIf(!legal.Has(calls.FieldAddr) && !legal.Has(calls.FieldBase), &x.Remote.Addr)
	zeroIf(!legal.Has(calls.FieldParts), &x.Parts)
	zeroIf(!legal.Has(calls.FieldAccess), &x.Access)
	zeroIf(!legal.Has(calls.FieldUnwatched), &x.Unwatched)
	zeroIf(!legal.Has(calls.FieldFn), &x.Fn)
	zeroIf(!legal.Has(calls.FieldOperand), &x.Operand)
	zeroIf(!legal.Has(calls.FieldCompare), &x.Compare)
	zeroIf(!legal.Has(calls.FieldCounter), &x.Counter)
	zeroIf(!legal.Has(calls.FieldValue), &x.Value)
	zeroIf(!legal.Has(calls.FieldErrors), &x.Errors)
	zeroIf(!legal.Has(calls.FieldBytes), &x.Content)
}

// implyLen supplies the length that parts or a word give.
func (d *decoder) implyLen(o *object, x *calls.OneSided) {
	switch {
	case o.given.Has(calls.FieldLen):
	case o.Op == calls.Atomic && x.Fn >= ofi.OtherAtomic:
		d.failf("an atomic whose fn is %s has no %q", x.Fn, calls.FieldLen)
	case o.Op == calls.Atomic:
		o.Len = calls.WordSize
	default:
		for _, part := range x.Parts {
			o.Len += part.Len
		}
	}
	if len(x.Parts) > 0 {
		o.given = o.given.Plus(calls.PartFields)
	}
}

func (d *decoder) part() (p calls.Part) {
	given := d.members(calls.PartFields, func(f calls.Field) {
		switch f {
		case calls.FieldKey:
			p.Key = d.id(f)
		case calls.FieldAddr:
			p.Addr = d.id(f)
		case calls.FieldLen:
			p.Len = d.size(f)
		}
	})
	d.require(given, calls.PartFields, "a part")
	return p
}

func (d *decoder) content(c *calls.Content, f calls.Field) {
	switch f {
	case calls.FieldBytes:
		c.Bytes = d.hex(f)
	case calls.FieldWord:
		c.Word = ofi.Some(d.word(f))
	case calls.FieldHash:
		c.Hash = string(d.value(f))
	case calls.FieldSamples:
		d.list(f, func() { c.Samples = append(c.Samples, d.sample(f)) })
		slices.SortStableFunc(c.Samples, func(a, b calls.Sample) int { return cmp.Compare(a.Offset, b.Offset) })
	}
}

func (d *decoder) sample(f calls.Field) (s calls.Sample) {
	values := 0
	if c := d.peek(); c == '[' || c == 0 {
		d.list(f, func() {
			if values++; values == 1 {
				s.Offset = d.size(f)
			} else {
				s.Bytes = d.hex(f)
			}
		})
	}
	if values != 2 {
		d.failf(`each of the %q is an offset and its bytes, such as [512,"aabb"]`, f)
	}
	return s
}

// hex takes no 0x, since that would leave the order of the bytes in doubt.
func (d *decoder) hex(f calls.Field) []byte {
	text, first := d.value(f), len(d.bytes)
	digits := text
	if slices.Contains(text, ' ') {
		digits = bytes.ReplaceAll(text, []byte(" "), nil)
	}
	var err error
	if d.bytes, err = hex.AppendDecode(d.bytes, digits); err != nil {
		d.failf(`%s %s is not pairs of hexadecimal digits, such as "00ff"; for a number use %q`, f, calls.Quote(text), calls.FieldWord)
	}
	if len(digits) == 0 {
		return nil
	}
	return slices.Clip(d.bytes[first:])
}

// word is id for a value in memory, which may be written as a negative number.
func (d *decoder) word(f calls.Field) uint64 {
	ahead := d.scanner
	if c := d.peek(); c == '-' || c == '"' {
		if n, err := strconv.ParseInt(string(d.scalar()), 10, 64); err == nil {
			return uint64(n)
		}
	}
	d.scanner = ahead
	return d.id(f)
}

// anySize is the limit of a bit that has none.
const anySize = "any"

func (d *decoder) limit(f calls.Field) int {
	text := d.value(f)
	if fold(text) == anySize {
		return ofi.NoLimit
	}
	if n := d.whole(f, text, math.MaxUint64); n <= min(calls.MaxLen, math.MaxInt) {
		return int(n)
	}
	return ofi.NoLimit // no transfer is that long
}

func (d *decoder) counters(t *calls.Terms) {
	for more := d.enter('{', '}', `an object such as {"write":"w"}`); more; more = d.next('}') {
		name := d.key()
		switch kind, known := countKinds.find(name); {
		case d.err != nil || d.null():
		case !known:
			d.stop(unknownValue(calls.FieldKind, name, countKinds.names))
		case t.Counters[kind] != "":
			d.failf("%q is given twice", kind)
		default:
			t.Counters[kind] = d.name(calls.FieldCounter)
		}
	}
}
