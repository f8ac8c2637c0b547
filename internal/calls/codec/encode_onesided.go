package codec

import (
	"encoding/hex"
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// place writes what comes before a call's length, and values what follows it.
func (e *encoder) place(op calls.Op, x *calls.OneSided) {
	legal := op.Fields()
	region, at := calls.FieldMR, calls.FieldAt
	if op.Class() == calls.Post {
		region, at = calls.FieldLocalMR, calls.FieldLocalAt
	}
	if e.text(region, x.Region); legal.Has(calls.FieldFn) {
		e.text(calls.FieldFn, x.Fn.String())
	}
	ranged := len(x.Parts) == 0
	e.word(calls.FieldKey, ofi.Optional[uint64]{Value: x.Remote.Key, Present: ranged && legal.Has(calls.FieldKey)})
	e.word(calls.FieldAddr, ofi.Optional[uint64]{Value: x.Remote.Addr, Present: ranged && legal.Has(calls.FieldAddr)})
	if op == calls.Register {
		e.id(calls.FieldBase, x.Remote.Addr)
		writeBits(e, calls.FieldAccess, x.Access, rights)
	}
	writeList(e, calls.FieldParts, x.Parts, func(p *calls.Part) {
		e.buf = append(e.buf, '{')
		e.word(calls.FieldKey, ofi.Some(p.Key))
		e.word(calls.FieldAddr, ofi.Some(p.Addr))
		e.int(calls.FieldLen, int64(p.Len))
		e.buf = append(e.buf, '}')
	})
	e.word(at, x.At)
	e.flag(calls.FieldUnwatched, x.Unwatched)
}

func (e *encoder) values(x *calls.OneSided) {
	e.id(calls.FieldOperand, x.Operand)
	e.word(calls.FieldCompare, ofi.Optional[uint64]{Value: x.Compare, Present: x.Compare != 0 || x.Fn == ofi.CompareSwap})
	e.text(calls.FieldCounter, x.Counter)
	e.word(calls.FieldValue, x.Value)
	e.word(calls.FieldErrors, x.Errors)
	e.content(&x.Content)
}

func (e *encoder) content(c *calls.Content) {
	e.text(calls.FieldBytes, hex.EncodeToString(c.Bytes))
	e.word(calls.FieldWord, c.Word)
	writeList(e, calls.FieldSamples, c.Samples, func(s *calls.Sample) {
		e.buf = strconv.AppendInt(append(e.buf, '['), int64(s.Offset), 10)
		e.buf = append(hex.AppendEncode(append(e.buf, `,"`...), s.Bytes), `"]`...)
	})
	e.text(calls.FieldHash, c.Hash)
}

func (e *encoder) limit(f calls.Field, n int) {
	if n == ofi.NoLimit {
		e.text(f, anySize)
	} else {
		e.size(f, n)
	}
}

func (e *encoder) counters(t *calls.Terms) {
	if t.Counters == (calls.Terms{}).Counters {
		return
	}
	e.key(calls.FieldCounters)
	e.buf = append(e.buf, '{')
	for kind, name := range t.Counters {
		if name != "" {
			e.named(countKinds.names[kind])
			e.quote(name)
		}
	}
	e.buf = append(e.buf, '}')
}
