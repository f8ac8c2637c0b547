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

// Write writes a header, then h.Calls[i] on line i+2, in the earliest version that holds them.
func Write(w io.Writer, h *calls.History) error {
	second := h.Provider != "" || h.Version != ""
	for i := 0; i < len(h.Calls) && !second; i++ {
		second = h.Calls[i].Second()
	}
	version := int64(firstVersion)
	if second {
		version = lastVersion
	}
	out := newWriter(w, version, h.Header(), h.Timed)
	for i := range h.Calls {
		_ = out.Write(&h.Calls[i]) // Flush returns the first error again
	}
	return out.Flush()
}

// Writer writes a history a call at a time.
type Writer struct {
	out   *bufio.Writer
	timed bool
	encoder
}

// NewWriter starts a history in the latest version.
func NewWriter(w io.Writer, header calls.Header, timed bool) *Writer {
	return newWriter(w, lastVersion, header, timed)
}

func newWriter(to io.Writer, version int64, header calls.Header, timed bool) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 64<<10), timed: timed, encoder: encoder{buf: []byte{'{'}}}
	w.int(calls.FieldVersion, version)
	w.text(calls.FieldProfile, header.Profile)
	w.text(calls.FieldProvider, header.Provider)
	w.text(calls.FieldProviderVersion, header.Version)
	_, _ = w.out.Write(append(w.buf, '}', '\n')) // a bufio.Writer keeps its first error
	return w
}

// Write adds a line.
func (w *Writer) Write(c *calls.Call) error {
	w.buf = w.buf[:0]
	w.call(c, w.timed)
	w.buf = append(w.buf, '\n')
	_, err := w.out.Write(w.buf)
	return err
}

// Flush ends the writing, and returns its first error.
func (w *Writer) Flush() error { return w.out.Flush() }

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
	e.text(calls.FieldCQ, c.Queue)
	e.text(calls.FieldAV, c.AV)
	e.text(calls.FieldDomain, c.Domain)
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
	e.text(calls.FieldCall, c.Function)
	e.text(calls.FieldCaller, c.Caller)
	e.text(calls.FieldNote, c.Note)
	e.buf = append(e.buf, '}')
}

func (e *encoder) arguments(c *calls.Call) {
	legal := c.Op.Fields()
	if c.Config != nil {
		e.config(c.Config)
	}
	if c.Binding != nil {
		e.binding(c.Binding)
	}
	peer := calls.FieldTo
	if legal.Has(calls.FieldFrom) {
		peer = calls.FieldFrom
	} else if legal.Has(calls.FieldPeer) {
		peer = calls.FieldPeer
	}
	e.text(peer, string(c.Peer))
	e.word(calls.FieldIndex, c.Index)
	e.id(calls.FieldCtx, uint64(c.Context))
	if c.OneSided != nil {
		e.place(c.Op, c.OneSided)
	}
	if legal.Has(calls.FieldLen) {
		e.int(calls.FieldLen, int64(c.Len))
	}
	if c.OneSided != nil {
		e.values(c.OneSided)
	}
	e.id(calls.FieldMsg, uint64(c.Msg))
	e.word(calls.FieldTag, c.Tag)
	e.id(calls.FieldIgnore, c.Ignore)
	e.word(calls.FieldData, c.Data)
	if c.Level != ofi.LevelInject {
		e.text(calls.FieldLevel, c.Level.String())
	}
	e.flag(calls.FieldInject, c.Inject)
	e.flag(calls.FieldQuiet, c.Quiet)
	e.flag(calls.FieldMulti, c.Multi)
	e.flag(calls.FieldPersistent, c.Persistent)
	e.flag(calls.FieldTry, c.Try)
	e.flag(calls.FieldMore, c.More)
	e.flag(calls.FieldReserve, c.Reserve)
	e.flag(calls.FieldReserved, c.Reserved)
	e.flag(calls.FieldDiscard, c.Discard)
	e.flag(calls.FieldFence, c.Fence)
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
		e.word(calls.FieldTag, c.Found.Tag)
		e.word(calls.FieldData, c.Found.Data)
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

func (e *encoder) binding(b *calls.Binding) {
	e.text(calls.FieldAV, b.AV)
	e.text(calls.FieldDomain, b.Domain)
	e.text(calls.FieldTxCQ, b.TxQueue)
	e.text(calls.FieldRxCQ, b.RxQueue)
	e.order(calls.FieldTxOrder, b.TxOrder)
	e.order(calls.FieldRxOrder, b.RxOrder)
	e.optional(calls.FieldDataSize, b.DataSize)
	e.text(calls.FieldCQFormat, b.Format.String())
	e.flag(calls.FieldSource, b.Source)
	e.counters(&b.Terms)
	e.limit(calls.FieldMaxRAW, b.Limits.RAW)
	e.limit(calls.FieldMaxWAR, b.Limits.WAR)
	e.limit(calls.FieldMaxWAW, b.Limits.WAW)
	e.flag(calls.FieldRxCQData, b.RxCQData)
	e.flag(calls.FieldRxSelective, b.RxSelective)
	e.flag(calls.FieldMRCache, b.MRCache)
}

func (e *encoder) order(f calls.Field, order ofi.Optional[ofi.Order]) {
	if order.Present {
		writeBits(e, f, order.Value, orders)
	}
}

func writeBits[T bitSet](e *encoder, f calls.Field, bits T, v *vocabulary[T]) {
	names := []string{}
	for i, bit := range v.values {
		if bits&bit != 0 {
			names = append(names, v.names[i])
		}
	}
	list, _ := json.Marshal(names) // strings always marshal
	e.key(f)
	e.buf = append(e.buf, list...)
}

func (e *encoder) entry(entry *calls.Entry) {
	e.buf = append(e.buf, '{')
	if e.text(calls.FieldEp, string(entry.Endpoint)); !entry.NoKind {
		e.text(calls.FieldKind, entry.Kind.String())
	}
	e.id(calls.FieldCtx, uint64(entry.Context))
	if entry.Err != ofi.OK {
		e.text(calls.FieldErr, entry.Err.String())
	}
	e.size(calls.FieldLen, entry.Len)
	e.size(calls.FieldOlen, entry.Overflow)
	e.optional(calls.FieldOff, entry.Offset)
	e.text(calls.FieldSrc, string(entry.Source))
	e.id(calls.FieldMsg, uint64(entry.Msg))
	e.word(calls.FieldTag, entry.Tag)
	e.word(calls.FieldData, entry.Data)
	if e.word(calls.FieldOld, entry.Old); entry.Content != nil {
		e.content(entry.Content)
	}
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

func (e *encoder) key(f calls.Field) { e.named(f.String()) }

func (e *encoder) named(name string) {
	if e.buf[len(e.buf)-1] != '{' {
		e.buf = append(e.buf, ',')
	}
	e.buf = append(append(append(e.buf, '"'), name...), '"', ':')
}

func (e *encoder) text(f calls.Field, text string) {
	if text != "" {
		e.key(f)
		e.quote(text)
	}
}

func (e *encoder) quote(text string) {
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

func (e *encoder) word(f calls.Field, n ofi.Optional[uint64]) {
	if n.Present {
		e.key(f)
		e.bits(n.Value)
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
