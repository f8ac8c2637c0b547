package trace

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// endpoints numbers the endpoints of one history as they turn up.
type endpoints map[ofi.Addr]int

func (e endpoints) of(name ofi.Addr) int {
	if _, known := e[name]; !known {
		e[name] = len(e)
	}
	return e[name]
}

// records returns a call as Contract takes it: one record, or one for each entry or event.
func (e endpoints) records(c history.Call) []record {
	result := c.Result.String()
	if c.Unreturned {
		result = "unknown"
	}
	head := func(op string) record {
		return record{}.word("op", op).number("ep", e.of(c.Endpoint)).word("result", result)
	}
	var all []record
	for _, entry := range c.Entries {
		all = append(all, head("entry").with("entry", e.entry(entry).String()))
	}
	for _, event := range c.Events {
		if event.Kind != ofi.EventError {
			event.Peer = ""
		}
		all = append(all, head("event").with("event", record{}.word("kind", event.Kind.String()).number("peer", e.of(event.Peer)).String()))
	}
	if all == nil {
		all = append(all, e.arguments(head(c.Op.String()), c))
	}
	return all
}

func (e endpoints) arguments(r record, c history.Call) record {
	peer := e.of(c.Peer)
	switch c.Op {
	case history.Open:
		settings := history.DefaultConfig()
		if c.Config != nil {
			settings = *c.Config
		}
		return r.word("type", settings.Type.String()).size("txSize", settings.TxSize).size("rxSize", settings.RxSize).
			size("injectSize", settings.InjectSize).size("minMulti", settings.MinMultiRecv).
			size("maxLen", settings.MaxLen).size("maxPeers", settings.MaxPeers)
	case history.Connect:
		return r.number("to", peer)
	case history.Send:
		return r.number("to", peer).id("ctx", uint64(c.Context)).size("len", c.Len).id("msg", uint64(c.Msg)).tag(c.Tag).
			word("level", c.Level.String()).flag("inject", c.Inject).flag("quiet", c.Quiet)
	case history.Recv:
		return r.number("from", peer).tag(c.Tag).with("ignore", bitSet(c.Ignore)).id("ctx", uint64(c.Context)).
			size("len", c.Len).flag("multi", c.Multi).flag("persistent", c.Persistent)
	case history.Peek:
		r = r.number("from", peer).tag(c.Tag).with("ignore", bitSet(c.Ignore))
		if f := c.Found; f != nil {
			r = r.with("found", record{}.number("src", e.of(f.Source)).size("len", f.Len).tag(f.Tag).String())
		}
	case history.Credits, history.Wait:
		return r.number("to", peer).optionalSize("tx", c.Credits.Tx).optionalSize("rx", c.Credits.Rx)
	case history.Cancel, history.Touch:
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

func (e endpoints) entry(x history.Entry) record {
	r := record{}.word("kind", x.Kind.String()).id("ctx", uint64(x.Context)).word("err", x.Err.String())
	if x.Kind != ofi.EntryRecv {
		return r
	}
	return r.size("len", x.Len).size("olen", x.Overflow).optionalSize("off", x.Offset).number("src", e.of(x.Source)).
		tag(x.Tag).flag("release", x.Release).id("msg", uint64(x.Msg)).flag("corrupt", x.Corrupt)
}

// record is a TLA+ record under construction.
type record []string

const (
	absent   = "<<>>"
	sizeBase = 1 << 20 // Base in ContractSizes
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

func (r record) tag(tag ofi.Optional[uint64]) record {
	if !tag.Present {
		return r.with("tag", absent)
	}
	return r.with("tag", "<<"+bitSet(tag.Value)+">>")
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
