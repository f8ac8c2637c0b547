package play

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ofispec/ofispec/ofi"
)

// How the story spells arguments and answers. What is absent is left out.

func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func when(present bool, words ...any) string {
	if !present {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintln(words...))
}

func optional[T comparable](name string, o ofi.Optional[T]) string {
	return when(o.Present, name, o.Value)
}

func plainly(name ofi.Addr) string     { return string(name) }
func tellSize(buf []byte) string       { return tellLen(len(buf)) }
func tellLen(n int) string             { return english.Plural(n, "byte", "") }
func tellContext(c ofi.Context) string { return when(c != 0, "context", c) }
func tellCredits(c ofi.Credits) string { return list(optional("tx", c.Tx), optional("rx", c.Rx)) }
func tellCount(c ofi.Count) string {
	return list(fmt.Sprint(c.Value), when(c.Errors > 0, c.Errors, "errors"))
}
func tellRange(b []byte, at int) string      { return when(true, tellSize(b), "at", at) }
func tellEvent(e ofi.Event) string           { return list(e.Kind.String(), string(e.Peer)) }
func tellRemote(at ofi.Remote) string        { return fmt.Sprintf("address %#x", at.Addr) }
func tellPeer(way string, p ofi.Addr) string { return when(p != "", way, p) }

func tellBytes(b string) string {
	const most = 16
	return fmt.Sprintf("%x", b[:min(len(b), most)]) + when(len(b) > most, "...")
}

func tellSend(buf []byte, s ofi.Send) string {
	return list(tellSize(buf), tellPeer("to", s.To), tellContext(s.Context), optional("tag", s.Tag), "level "+s.Level.String(),
		when(s.Inject, "Inject"), when(s.Quiet, "Quiet"), when(s.Fence, "Fence"), optional("data", s.Data))
}

func tellFilter(f ofi.Filter) string {
	return list(tellPeer("from", f.From), optional("tag", f.Tag), when(f.Ignore != 0, fmt.Sprintf("ignore %#x", f.Ignore)))
}

func tellRecv(buf []byte, r ofi.Recv) string {
	return list(tellSize(buf), tellContext(r.Context), tellFilter(r.Filter), when(r.Multi, "Multi"))
}

func tellPut(buf []byte, p ofi.Put) string {
	send := ofi.Send{To: p.To, Context: p.Context, Level: p.Level, Inject: p.Inject, Quiet: p.Quiet, Fence: p.Fence, Data: p.Data}
	return list(tellSend(buf, send), tellRemote(p.At))
}

func tellGet(buf []byte, g ofi.Get) string {
	return list(tellSize(buf), tellPeer("from", g.To), tellContext(g.Context), when(g.Fence, "Fence"), tellRemote(g.At))
}

func tellAtomic(a ofi.Atomic) string {
	return list(when(true, a.Fn, a.Operand), when(a.Fn == ofi.CompareSwap, "if", a.Compare), tellPeer("at", a.To), tellContext(a.Context), tellRemote(a.At))
}

func tellEnvelope(e ofi.Envelope) string {
	return list(tellLen(e.Len), tellPeer("from", e.Source), optional("tag", e.Tag))
}

func tellEntry(e ofi.Entry) string {
	return list(e.Kind.String(), tellContext(e.Context), when(e.Err != ofi.OK, "error", e.Err), when(e.Len > 0, tellLen(e.Len)),
		optional("offset", e.Offset), tellPeer("from", e.Source), optional("data", e.Data), optional("old", e.Old), when(e.Release, "released"))
}

func tellAll[T any](items []T, tell func(T) string) string {
	if len(items) == 0 {
		return "nothing"
	}
	var parts []string
	for _, item := range items[:min(len(items), mostListed)] {
		parts = append(parts, "["+tell(item)+"]")
	}
	return strings.Join(parts, " ") + when(len(items) > mostListed, "...")
}
