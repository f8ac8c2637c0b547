package codec

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Write writes a header, then h.Calls[i] on line i+2.
func Write(w io.Writer, h *calls.History) error {
	out := bufio.NewWriter(w)
	e := encoder{buf: []byte{'{'}}
	e.int(calls.FieldVersion, formatVersion)
	e.text(calls.FieldProfile, h.Profile)
	_, _ = out.Write(append(e.buf, '}', '\n')) // a bufio.Writer keeps its first error for Flush
	for i := range h.Calls {
		e.buf = e.buf[:0]
		e.call(&h.Calls[i], h.Timed)
		e.buf = append(e.buf, '\n')
		_, _ = out.Write(e.buf)
	}
	return out.Flush()
}

// Marshal returns c as one line of a history, with its times unless both are zero.
func Marshal(c *calls.Call) []byte {
	var e encoder
	e.call(c, c.Start != 0 || c.End != 0)
	return e.buf
}

// encoder writes the format's own spellings, and leaves out defaults.
type encoder struct{ buf []byte }

func (e *encoder) call(c *calls.Call, timed bool) {
	e.buf = append(e.buf, '{')
	e.text(calls.FieldOp, c.Op.String())
	e.text(calls.FieldEp, string(c.Endpoint))
	e.arguments(c)
	if c.Unreturned {
		e.text(calls.FieldResult, unreturned)
	} else if c.Result != ofi.OK {
		e.text(calls.FieldResult, c.Result.String())
	}
	if timed {
		e.int(calls.FieldStart, c.Start)
		if !c.Unreturned {
			e.int(calls.FieldEnd, c.End)
		}
	}
	e.text(calls.FieldThread, c.Thread)
	e.text(calls.FieldNote, c.Note)
	e.buf = append(e.buf, '}')
}

func (e *encoder) arguments(c *calls.Call) {
	legal := c.Op.Fields()
	if c.Config != nil {
		e.config(c.Config)
	}
	if legal.Has(calls.FieldFrom) {
		e.text(calls.FieldFrom, string(c.Peer))
	} else {
		e.text(calls.FieldTo, string(c.Peer))
	}
	e.id(calls.FieldCtx, uint64(c.Context))
	if legal.Has(calls.FieldLen) {
		e.int(calls.FieldLen, int64(c.Len))
	}
	e.id(calls.FieldMsg, uint64(c.Msg))
	e.tag(c.Tag)
	e.id(calls.FieldIgnore, c.Ignore)
	if c.Level != ofi.LevelInject {
		e.text(calls.FieldLevel, c.Level.String())
	}
	e.flag(calls.FieldInject, c.Inject)
	e.flag(calls.FieldQuiet, c.Quiet)
	e.flag(calls.FieldMulti, c.Multi)
	e.flag(calls.FieldPersistent, c.Persistent)
	e.flag(calls.FieldTry, c.Try)
	e.optional(calls.FieldTx, c.Credits.Tx)
	e.optional(calls.FieldRx, c.Credits.Rx)
	writeList(e, calls.FieldEntries, c.Entries, e.entry)
	writeList(e, calls.FieldEvents, c.Events, e.event)
	writeList(e, calls.FieldMsgs, c.Recovered, func(m *calls.MsgID) { e.bits(uint64(*m)) })
	if c.Found != nil {
		e.key(calls.FieldFound)
		e.buf = append(e.buf, '{')
		e.text(calls.FieldSrc, string(c.Found.Source))
		e.int(calls.FieldLen, int64(c.Found.Len))
		e.tag(c.Found.Tag)
		e.buf = append(e.buf, '}')
	}
}

func (e *encoder) config(c *ofi.Config) {
	if c.Type != ofi.Connectionless {
		e.text(calls.FieldType, c.Type.String())
	}
	e.int(calls.FieldTxSize, int64(c.TxSize))
	e.int(calls.FieldRxSize, int64(c.RxSize))
	e.int(calls.FieldInjectSize, int64(c.InjectSize))
	e.size(calls.FieldMinMultiRecv, c.MinMultiRecv)
	e.size(calls.FieldMaxLen, c.MaxLen)
	e.size(calls.FieldMaxPeers, c.MaxPeers)
}

func (e *encoder) entry(entry *calls.Entry) {
	e.buf = append(e.buf, '{')
	e.text(calls.FieldKind, entry.Kind.String())
	e.id(calls.FieldCtx, uint64(entry.Context))
	if entry.Err != ofi.OK {
		e.text(calls.FieldErr, entry.Err.String())
	}
	e.size(calls.FieldLen, entry.Len)
	e.size(calls.FieldOlen, entry.Overflow)
	e.optional(calls.FieldOff, entry.Offset)
	e.text(calls.FieldSrc, string(entry.Source))
	e.id(calls.FieldMsg, uint64(entry.Msg))
	e.tag(entry.Tag)
	e.flag(calls.FieldRelease, entry.Release)
	e.flag(calls.FieldCorrupt, entry.Corrupt)
	e.buf = append(e.buf, '}')
}

func (e *encoder) event(event *ofi.Event) {
	e.buf = append(e.buf, '{')
	e.text(calls.FieldKind, event.Kind.String())
	e.text(calls.FieldPeer, string(event.Peer))
	e.buf = append(e.buf, '}')
}

func writeList[T any](e *encoder, f calls.Field, items []T, write func(*T)) {
	if len(items) == 0 {
		return
	}
	e.key(f)
	separator := byte('[')
	for i := range items {
		e.buf = append(e.buf, separator)
		write(&items[i])
		separator = ','
	}
	e.buf = append(e.buf, ']')
}

func (e *encoder) key(f calls.Field) {
	if e.buf[len(e.buf)-1] != '{' {
		e.buf = append(e.buf, ',')
	}
	e.buf = append(append(append(e.buf, '"'), f.String()...), '"', ':')
}

func (e *encoder) text(f calls.Field, text string) {
	if text == "" {
		return
	}
	e.key(f)
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		literal, _ := json.Marshal(text) // a string always marshals
		e.buf = append(e.buf, literal...)
		return
	}
	e.buf = append(append(append(e.buf, '"'), text...), '"')
}

func (e *encoder) int(f calls.Field, n int64) {
	e.key(f)
	e.buf = strconv.AppendInt(e.buf, n, 10)
}

func (e *encoder) size(f calls.Field, n int) {
	e.optional(f, ofi.Optional[int]{Value: n, Present: n != 0})
}

func (e *encoder) optional(f calls.Field, n ofi.Optional[int]) {
	if n.Present {
		e.int(f, int64(n.Value))
	}
}

func (e *encoder) flag(f calls.Field, set bool) {
	if set {
		e.key(f)
		e.buf = append(e.buf, "true"...)
	}
}

func (e *encoder) id(f calls.Field, n uint64) {
	if n != 0 {
		e.key(f)
		e.bits(n)
	}
}

func (e *encoder) tag(tag ofi.Optional[uint64]) {
	if tag.Present {
		e.key(calls.FieldTag)
		e.bits(tag.Value)
	}
}

// bits writes a string where a tool that reads numbers as floats would round.
func (e *encoder) bits(n uint64) {
	if n <= exactInFloat {
		e.buf = strconv.AppendUint(e.buf, n, 10)
		return
	}
	e.buf = append(strconv.AppendUint(append(e.buf, `"0x`...), n, 16), '"')
}
