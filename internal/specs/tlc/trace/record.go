package trace

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// numbering numbers names as they turn up. No name at all is 0.
type numbering[Name ~string] map[Name]int

func (n numbering[Name]) of(name Name) int {
	if _, known := n[name]; !known && name != "" {
		n[name] = len(n) + 1
	}
	return n[name]
}

// names holds those of one history: its endpoints, and its queues and address vectors.
type names struct {
	numbering[ofi.Addr]
	objects numbering[string]
}

// records returns a call as Contract takes it: one record, or one for each entry or event.
func (e names) records(c history.Call) []record {
	result := c.Result.String()
	if c.Unreturned {
		result = "unknown"
	}
	head := func(op string, at ofi.Addr) record {
		return record{}.word("op", op).number("ep", e.of(at)).word("result", result)
	}
	var all []record
	for _, entry := range c.Entries {
		all = append(all, head("entry", cmp.Or(c.Endpoint, entry.Endpoint)).number("queue", e.objects.of(c.Queue)).with("entry", e.entry(entry).String()))
	}
	for _, event := range c.Events {
		if event.Kind != ofi.EventError {
			event.Peer = ""
		}
		all = append(all, head("event", c.Endpoint).with("event", record{}.word("kind", event.Kind.String()).number("peer", e.of(event.Peer)).String()))
	}
	if all == nil {
		all = append(all, e.arguments(head(c.Op.String(), c.Endpoint), c))
	}
	return all
}

func (e names) arguments(r record, c history.Call) record {
	peer := e.of(c.Peer)
	switch c.Op {
	case history.Open:
		settings := history.DefaultConfig()
		if c.Config != nil {
			settings = *c.Config
		}
		return e.binding(r, cmp.Or(c.Binding, &history.Binding{})).word("type", settings.Type.String()).size("txSize", settings.TxSize).size("rxSize", settings.RxSize).
			size("injectSize", settings.InjectSize).size("minMulti", settings.MinMultiRecv).
			size("maxLen", settings.MaxLen).size("maxPeers", settings.MaxPeers)
	case history.Connect:
		return r.number("to", peer)
	case history.Send:
		return r.number("to", peer).id("ctx", uint64(c.Context)).size("len", c.Len).id("msg", uint64(c.Msg)).tag(c.Tag).
			word("level", c.Level.String()).flag("inject", c.Inject).flag("quiet", c.Quiet).
			bits("data", c.Data).flag("more", c.More)
	case history.Recv:
		return r.number("from", peer).tag(c.Tag).with("ignore", bitSet(c.Ignore)).id("ctx", uint64(c.Context)).
			size("len", c.Len).flag("multi", c.Multi).flag("persistent", c.Persistent).flag("more", c.More).flag("reserved", c.Reserved)
	case history.Peek:
		r = r.number("from", peer).tag(c.Tag).with("ignore", bitSet(c.Ignore)).
			id("ctx", uint64(c.Context)).flag("reserve", c.Reserve).flag("discard", c.Discard)
		if f := c.Found; f != nil {
			r = r.with("found", record{}.number("src", e.of(f.Source)).size("len", f.Len).tag(f.Tag).bits("data", f.Data).String())
		}
	case history.Credits, history.Wait:
		return r.number("to", peer).optionalSize("tx", c.Credits.Tx).optionalSize("rx", c.Credits.Rx)
	case history.Read:
		return r.number("queue", e.objects.of(c.Queue))
	case history.Insert, history.Remove:
		index := noIndex
		if c.Index.Present {
			index = int(min(c.Index.Value, MaxCalls)) // no higher one can be the lowest free
		}
		return r.number("av", e.objects.of(c.AV)).number("peer", peer).number("index", index)
	case history.Cancel, history.Touch, history.Unfilled, history.Discard:
		return r.id("ctx", uint64(c.Context))
	case history.Commit:
		return r.id("msg", uint64(c.Msg))
	case history.Close:
		return r.flag("try", c.Try)
	case history.Crash:
		cause, rest, _ := strings.Cut(c.Note, ": ")
		return r.flag("breakdown", (cause == "hang" || cause == "crash") && strings.HasPrefix(rest, string(c.Endpoint)+": "))
	case history.Recover:
		var names []string
		for _, msg := range c.Recovered {
			names = append(names, fmt.Sprintf(`"%d"`, msg))
		}
		return r.with("msgs", "<<"+strings.Join(names, ", ")+">>")
	}
	return r
}

func (e names) binding(r record, b *history.Binding) record {
	sas := func(order ofi.Optional[ofi.Order]) bool {
		return !order.Present || order.Value&ofi.OrderSAS != 0
	}
	dataSize := defaultDataSize
	if b.DataSize.Present {
		dataSize = b.DataSize.Value
	}
	return r.number("av", e.objects.of(b.AV)).number("txQueue", e.objects.of(b.TxQueue)).number("rxQueue", e.objects.of(b.RxQueue)).
		flag("txSas", sas(b.TxOrder)).flag("rxSas", sas(b.RxOrder)).number("dataSize", dataSize).
		number("format", int(b.Format)).flag("source", b.Source)
}

func (e names) entry(x history.Entry) record {
	kind := x.Kind.String()
	if x.NoKind {
		kind = "any"
	}
	r := record{}.word("kind", kind).id("ctx", uint64(x.Context)).word("err", x.Err.String())
	if x.Kind != ofi.EntryRecv && !x.NoKind {
		return r
	}
	return r.size("len", x.Len).size("olen", x.Overflow).optionalSize("off", x.Offset).number("src", e.of(x.Source)).
		tag(x.Tag).flag("release", x.Release).id("msg", uint64(x.Msg)).flag("corrupt", x.Corrupt).bits("data", x.Data)
}

// record is a TLA+ record under construction.
type record []string

const (
	absent   = "<<>>"
	sizeBase = 1 << 20 // Base in ContractSizes
	noIndex  = -1      // NoIndex in ContractWorld

	defaultDataSize = 8
)

func (r record) String() string                   { return "[" + strings.Join(r, ", ") + "]" }
func (r record) with(name, value string) record   { return append(r, name+" |-> "+value) }
func (r record) word(name, word string) record    { return r.with(name, `"`+word+`"`) }
func (r record) number(name string, n int) record { return r.with(name, strconv.Itoa(n)) }
func (r record) flag(name string, b bool) record  { return r.with(name, boolean(b)) }

// id writes a 64-bit name, which is only ever compared, as a string.
func (r record) id(name string, id uint64) record { return r.word(name, strconv.FormatUint(id, 10)) }

func (r record) size(name string, n int) record {
	return r.with(name, fmt.Sprintf("<<%d, %d>>", n/sizeBase, n%sizeBase))
}

func (r record) optionalSize(name string, n ofi.Optional[int]) record {
	if !n.Present {
		return r.with(name, absent)
	}
	return r.size(name, n.Value)
}

func (r record) tag(tag ofi.Optional[uint64]) record { return r.bits("tag", tag) }

func (r record) bits(name string, word ofi.Optional[uint64]) record {
	if !word.Present {
		return r.with(name, absent)
	}
	return r.with(name, "<<"+bitSet(word.Value)+">>")
}

func bitSet(word uint64) string {
	var bits []string
	for bit := range 64 {
		if word>>bit&1 != 0 {
			bits = append(bits, strconv.Itoa(bit))
		}
	}
	return set(bits)
}

func set(members []string) string { return "{" + strings.Join(members, ", ") + "}" }

func boolean(b bool) string { return strings.ToUpper(strconv.FormatBool(b)) }
