package repro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Call is a line of a history in libfabric's terms.
type Call struct {
	Line     int
	Endpoint string
	Text     string
}

var functions = map[history.Op]string{
	history.Open: "fi_endpoint", history.Connect: "fi_connect", history.Send: "fi_sendmsg", history.Recv: "fi_recvmsg",
	history.Read: "fi_cq_readfrom", history.Events: "fi_eq_read", history.Peek: "fi_trecvmsg", history.Credits: "fi_tx_size_left",
	history.Cancel: "fi_cancel", history.Shutdown: "fi_shutdown", history.Close: "fi_close",
	history.Put: "fi_writemsg", history.Get: "fi_readmsg", history.Atomic: "fi_atomicmsg", history.Register: "fi_mr_reg", history.Deregister: "fi_close",
	history.Count: "fi_cntr_read", history.CountWait: "fi_cntr_wait", history.CountAdd: "fi_cntr_add", history.CountSet: "fi_cntr_set",
	history.Insert: "fi_av_insert", history.Remove: "fi_av_remove", history.Discard: "fi_trecvmsg",
}

// Function names the libfabric call that the worker makes for a line. An observation has none.
func Function(call history.Call) string {
	name := functions[call.Op]
	switch {
	case injected(call):
		name = "fi_inject" + strings.Join(append(when(call.Op == history.Put, "_write"), when(call.Data.Present, "data")...), "")
	case call.Op == history.Atomic && call.OneSided.Fn == ofi.CompareSwap:
		name = "fi_compare_atomicmsg"
	case call.Op == history.Atomic && fetches(call):
		name = "fi_fetch_atomicmsg"
	case call.Op == history.Read && strings.HasPrefix(call.Note, "blocking"):
		name = "fi_cq_sreadfrom"
	}
	if call.Tag.Present && call.Op != history.Peek {
		return strings.Replace(name, "fi_", "fi_t", 1)
	}
	return name
}

func injected(call history.Call) bool {
	return call.Inject && call.Quiet && call.Level == ofi.LevelInject && !call.Fence
}

// brokeDown tells the crash line of a hang or a crash from that of a kill, which has no note of its own.
func brokeDown(crash history.Call) bool {
	return crash.Note != "" && !strings.HasPrefix(crash.Note, "scenario: ")
}

var levelFlags = map[ofi.Level]string{
	ofi.LevelInject: "FI_INJECT_COMPLETE", ofi.LevelTransmit: "FI_TRANSMIT_COMPLETE", ofi.LevelDelivery: "FI_DELIVERY_COMPLETE",
	ofi.LevelMatch: "FI_MATCH_COMPLETE", ofi.LevelPersistent: "FI_COMMIT_COMPLETE",
}

// when returns the item if the condition holds, and else nothing.
func when(condition bool, item string) []string {
	if condition {
		return []string{item}
	}
	return nil
}

func (s setup) flagsOf(post history.Call) flags {
	if !transfers(&op{Call: post}) {
		claims, discards := post.Reserve || post.Reserved || post.Op == history.Discard, post.Discard || post.Op == history.Discard
		return slices.Concat(when(post.Multi, "FI_MULTI_RECV"), when(post.Op == history.Peek && !post.Reserved, "FI_PEEK"), when(claims, "FI_CLAIM"), when(discards, "FI_DISCARD"))
	}
	level := levelFlags[post.Level]
	return slices.Concat(when(s.levels.Has(level) && !fetches(post), level), when(post.Inject, "FI_INJECT"), when(post.Fence, "FI_FENCE"),
		when(post.Data.Present, "FI_REMOTE_CQ_DATA"), when(!post.Quiet, "FI_COMPLETION"))
}

func callsOf(h *history.History, s setup) (calls []Call) {
	for _, call := range h.Calls {
		calls = append(calls, Call{call.Line, cmp.Or(string(call.Endpoint), call.AV), s.describe(call)})
	}
	return calls
}

func (s setup) describe(call history.Call) string {
	switch call.Op {
	case history.Idle:
		return "(every queue is read until nothing more comes)"
	case history.Crash:
		if brokeDown(call) {
			return "(the process is lost)"
		}
		return "(the process is killed)"
	case history.Stray:
		return fmt.Sprintf("(bytes have changed around the buffer of context %d, or in it after it came back)", call.Context)
	case history.Look:
		return fmt.Sprintf("(it finds %s in %d bytes at %#x)", describeBytes(call.OneSided.Content), call.Len, call.OneSided.Remote.Addr)
	case history.Store:
		return fmt.Sprintf("(it stores %s in %d bytes at %#x)", describeBytes(call.OneSided.Content), call.Len, call.OneSided.Remote.Addr)
	case history.Unfilled:
		return fmt.Sprintf("(the buffer of context %d does not hold a message yet)", call.Context)
	}
	if Function(call) == "" {
		return "(" + call.Op.String() + ")"
	}
	return fmt.Sprintf("%s(%s)%s", Function(call), strings.Join(s.arguments(call), ", "), outcome(call))
}

func (s setup) arguments(call history.Call) (list []string) {
	add := func(condition bool, format string, args ...any) {
		list = append(list, when(condition, fmt.Sprintf(format, args...))...)
	}
	o, x := &op{Call: call}, cmp.Or(call.OneSided, &history.OneSided{})
	post, sending := transfers(o) || isRecv(o), transfers(o) || call.Op == history.Connect
	add(call.Op == history.Open && s.Connected, "FI_EP_MSG")
	add(call.Op == history.Open && !s.Connected, "FI_EP_RDM")
	add(x.Region != "", "region %s", x.Region)
	add(x.Counter != "", "counter %s", x.Counter)
	add(post || call.Op == history.Register, "len %d", call.Len)
	add(call.Op == history.Register, "%v", accessFlags(x.Access))
	add(isAccess(o) || call.Op == history.Register, "key %#x, addr %#x", x.Remote.Key, x.Remote.Addr)
	add(call.Op == history.Put, "%s", describeBytes(x.Content))
	add(isAtomic(o), "%v %#x", x.Fn, x.Operand)
	add(isAtomic(o) && x.Fn == ofi.CompareSwap, "compare %#x", x.Compare)
	add(call.Op != history.Count && x.Value.Present, "%d", x.Value.Value)
	add(call.Op != history.Count && x.Errors.Value != 0, "errors %d", x.Errors.Value)
	add(call.Data.Present, "data %#x", call.Data.Value)
	add(sending, "to %s", call.Peer)
	add(!sending && call.Peer != "" && call.AV == "", "from %s", call.Peer)
	add(call.AV != "", "%s", call.Peer)
	add(call.Tag.Present, "tag %#x", call.Tag.Value)
	add(call.Ignore != 0, "ignore %#x", call.Ignore)
	add(post && !injected(call) || call.Op == history.Cancel || call.Op == history.Discard || call.Reserve, "context %d", call.Context)
	add((post || call.Op == history.Peek || call.Op == history.Discard) && !injected(call) && len(s.flagsOf(call)) > 0, "%v", s.flagsOf(call))
	return list
}

// describeBytes gives a pattern whole, and of other content its beginning.
func describeBytes(content history.Content) string {
	switch {
	case len(content.Samples) > 0:
		return fmt.Sprintf("bytes %.16x...", content.Samples[0].Bytes)
	case len(content.Bytes) > 128:
		return fmt.Sprintf("bytes %.128x...", content.Bytes)
	}
	return fmt.Sprintf("bytes %x", content.Bytes)
}

var errnos = map[ofi.Errno]string{
	ofi.ErrAgain: "FI_EAGAIN", ofi.ErrInvalid: "FI_EINVAL", ofi.ErrUnsupported: "FI_ENOSYS", ofi.ErrTimeout: "FI_ETIMEDOUT",
	ofi.ErrTruncated: "FI_ETRUNC", ofi.ErrCanceled: "FI_ECANCELED", ofi.ErrDenied: "FI_EACCES",
}

// errno names an error, as far as a history keeps them apart.
func errno(err ofi.Errno) string {
	if name, ok := errnos[err]; ok {
		return name
	}
	return "an error (" + err.String() + ")"
}

func outcome(call history.Call) string {
	var found []string
	for _, entry := range call.Entries {
		found = append(found, describeEntry(entry))
	}
	for _, event := range call.Events {
		found = append(append(found, when(event.Kind == ofi.EventShutdown, "FI_SHUTDOWN")...), when(event.Kind != ofi.EventShutdown, "an error")...)
	}
	switch {
	case call.Unreturned:
		return " does not return"
	case len(found) > 0:
		return " gives " + strings.Join(found, ", ")
	case call.Found != nil:
		return " finds " + describeEntry(history.Entry{Entry: ofi.Entry{Kind: ofi.EntryRecv, Len: call.Found.Len, Tag: call.Found.Tag, Source: call.Found.Source, Data: call.Found.Data}})
	case call.Op == history.Peek && call.Result == ofi.ErrAgain:
		return " ends in FI_ENOMSG"
	case call.Op == history.Credits && call.Result == ofi.OK:
		return fmt.Sprintf(" = %d, fi_rx_size_left() = %d", call.Credits.Tx.Value, call.Credits.Rx.Value)
	case call.Op == history.Count && call.Result == ofi.OK:
		return fmt.Sprintf(" = %d, fi_cntr_readerr() = %d", call.OneSided.Value.Value, call.OneSided.Errors.Value)
	case call.Index.Present:
		return fmt.Sprintf(" gives index %d", call.Index.Value)
	case errnos[call.Result] != "":
		return " = -" + errno(call.Result)
	case call.Result != ofi.OK:
		return " gives " + errno(call.Result)
	case call.Op == history.Read || call.Op == history.Events:
		return " = -FI_EAGAIN"
	default:
		return " = 0"
	}
}

var kindFlags = map[ofi.EntryKind]string{
	ofi.EntrySend: "FI_SEND", ofi.EntryRecv: "FI_RECV", ofi.EntryPut: "FI_WRITE", ofi.EntryGet: "FI_READ", ofi.EntryAtomic: "FI_ATOMIC", ofi.EntryNotice: "FI_REMOTE_WRITE",
}

func describeEntry(entry history.Entry) string {
	var list []string
	add := func(condition bool, format string, args ...any) {
		list = append(list, when(condition, fmt.Sprintf(format, args...))...)
	}
	received := entry.Kind == ofi.EntryRecv
	add(entry.Err != ofi.OK, "%s", errno(entry.Err))
	add(entry.Context != 0, "context %d", entry.Context)
	add(true, "%v", flags(append(when(kindFlags[entry.Kind] != "", kindFlags[entry.Kind]), when(entry.Releases(), "FI_MULTI_RECV")...)))
	add(received || entry.Kind == ofi.EntryNotice, "len %d", entry.Len)
	add(received && entry.Err == ofi.ErrTruncated, "olen %d", entry.Overflow)
	add(entry.Offset.Present, "offset %d", entry.Offset.Value)
	add(entry.Tag.Present, "tag %#x", entry.Tag.Value)
	add(entry.Source != "", "from %s", entry.Source)
	add(entry.Data.Present, "data %#x", entry.Data.Value)
	add(entry.Old.Present, "old value %#x", entry.Old.Value)
	if entry.Content != nil {
		add(true, "%s", describeBytes(*entry.Content))
	}
	add(entry.Corrupt, "bytes that nobody sent")
	return "{" + strings.Join(list, ", ") + "}"
}
