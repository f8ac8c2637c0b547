package history

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// Write writes h as JSON Lines: a header, then Calls[i] on line i+2.
// It does not validate h, so that a bad history can be saved and looked at.
func Write(w io.Writer, h *History) error {
	out := bufio.NewWriter(w)
	e := encoder{buf: []byte{'{'}}
	e.int(fVersion, formatVersion)
	e.text(fProfile, string(h.Profile))
	_, _ = out.Write(append(e.buf, '}', '\n')) // a bufio.Writer keeps its first error for Flush
	for i := range h.Calls {
		e.buf = e.buf[:0]
		e.call(&h.Calls[i], h.Timed)
		e.buf = append(e.buf, '\n')
		_, _ = out.Write(e.buf)
	}
	return out.Flush()
}

// MarshalJSON writes c as one line of a history, with its times unless both are zero.
func (c Call) MarshalJSON() ([]byte, error) {
	var e encoder
	e.call(&c, c.Start != 0 || c.End != 0)
	return e.buf, nil
}

// encoder writes the format's own spellings, and leaves out defaults.
type encoder struct{ buf []byte }

func (e *encoder) call(c *Call, timed bool) {
	e.buf = append(e.buf, '{')
	e.text(fOp, c.Op.String())
	e.text(fEp, string(c.Endpoint))
	e.arguments(c)
	if c.Unreturned {
		e.text(fResult, unreturned)
	} else if c.Result != ofi.OK {
		e.text(fResult, c.Result.String())
	}
	if timed {
		e.int(fStart, c.Start)
		if !c.Unreturned {
			e.int(fEnd, c.End)
		}
	}
	e.text(fThread, c.Thread)
	e.text(fNote, c.Note)
	e.buf = append(e.buf, '}')
}

func (e *encoder) arguments(c *Call) {
	legal := c.Op.fields()
	if c.Config != nil {
		e.config(c.Config)
	}
	if legal.has(fFrom) {
		e.text(fFrom, string(c.Peer))
	} else {
		e.text(fTo, string(c.Peer))
	}
	e.id(fCtx, uint64(c.Context))
	if legal.has(fLen) {
		e.int(fLen, int64(c.Len))
	}
	e.id(fMsg, uint64(c.Msg))
	e.tag(c.Tag)
	e.id(fIgnore, c.Ignore)
	if c.Level != ofi.LevelInject {
		e.text(fLevel, c.Level.String())
	}
	e.flag(fInject, c.Inject)
	e.flag(fQuiet, c.Quiet)
	e.flag(fMulti, c.Multi)
	e.flag(fPersistent, c.Persistent)
	e.flag(fTry, c.Try)
	e.optional(fTx, c.Credits.Tx)
	e.optional(fRx, c.Credits.Rx)
	writeList(e, fEntries, c.Entries, e.entry)
	writeList(e, fEvents, c.Events, e.event)
	writeList(e, fMsgs, c.Recovered, func(m *MsgID) { e.bits(uint64(*m)) })
	if c.Found != nil {
		e.key(fFound)
		e.buf = append(e.buf, '{')
		e.text(fSrc, string(c.Found.Source))
		e.int(fLen, int64(c.Found.Len))
		e.tag(c.Found.Tag)
		e.buf = append(e.buf, '}')
	}
}

func (e *encoder) config(c *ofi.Config) {
	if c.Type != ofi.Connectionless {
		e.text(fType, c.Type.String())
	}
	e.int(fTxSize, int64(c.TxSize))
	e.int(fRxSize, int64(c.RxSize))
	e.int(fInjectSize, int64(c.InjectSize))
	e.size(fMinMultiRecv, c.MinMultiRecv)
	e.size(fMaxLen, c.MaxLen)
	e.size(fMaxPeers, c.MaxPeers)
}

func (e *encoder) entry(entry *Entry) {
	e.buf = append(e.buf, '{')
	e.text(fKind, entry.Kind.String())
	e.id(fCtx, uint64(entry.Context))
	if entry.Err != ofi.OK {
		e.text(fErr, entry.Err.String())
	}
	e.size(fLen, entry.Len)
	e.size(fOlen, entry.Overflow)
	e.optional(fOff, entry.Offset)
	e.text(fSrc, string(entry.Source))
	e.id(fMsg, uint64(entry.Msg))
	e.tag(entry.Tag)
	e.flag(fRelease, entry.Release)
	e.flag(fCorrupt, entry.Corrupt)
	e.buf = append(e.buf, '}')
}

func (e *encoder) event(event *ofi.Event) {
	e.buf = append(e.buf, '{')
	e.text(fKind, event.Kind.String())
	e.text(fPeer, string(event.Peer))
	e.buf = append(e.buf, '}')
}

func writeList[T any](e *encoder, f field, items []T, write func(*T)) {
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

func (e *encoder) key(f field) {
	if e.buf[len(e.buf)-1] != '{' {
		e.buf = append(e.buf, ',')
	}
	e.buf = append(append(append(e.buf, '"'), f.String()...), '"', ':')
}

func (e *encoder) text(f field, text string) {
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

func (e *encoder) int(f field, n int64) {
	e.key(f)
	e.buf = strconv.AppendInt(e.buf, n, 10)
}

func (e *encoder) size(f field, n int) {
	e.optional(f, ofi.Optional[int]{Value: n, Present: n != 0})
}

func (e *encoder) optional(f field, n ofi.Optional[int]) {
	if n.Present {
		e.int(f, int64(n.Value))
	}
}

func (e *encoder) flag(f field, set bool) {
	if set {
		e.key(f)
		e.buf = append(e.buf, "true"...)
	}
}

func (e *encoder) id(f field, n uint64) {
	if n != 0 {
		e.key(f)
		e.bits(n)
	}
}

func (e *encoder) tag(tag ofi.Optional[uint64]) {
	if tag.Present {
		e.key(fTag)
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
