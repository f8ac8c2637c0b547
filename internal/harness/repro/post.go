package repro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// An op is one post.
type op struct {
	history.Call
	// name is that of its context in C, and buf that of its buffer.
	name, buf string
	// number counts the posts of its kind. A message's bytes hold it.
	number   int
	at, peer *endpoint
	// The times of its calls.
	posted, canceled int
	// anonymous says that it is posted with no context.
	anonymous bool
	// doubtful says that the program goes on if it is refused. If any other is, there is nothing to judge.
	doubtful bool
	// address is that of its peer in C.
	address string
	// claims is the peek whose reservation it takes.
	claims *op

	// A one-sided transfer or a store has a span, and letter is the byte that it writes.
	span
	badKey bool
	letter string
}

func isSend(o *op) bool    { return o.Op == history.Send }
func isRecv(o *op) bool    { return o.Op == history.Recv }
func isPeek(o *op) bool    { return o.Op == history.Peek }
func isMulti(o *op) bool   { return o.Multi }
func transfers(o *op) bool { return isSend(o) || isAccess(o) }
func doubtful(o *op) bool  { return o.doubtful }

// posts returns those that pass the test, the oldest first.
func (s *script) posts(test func(*op) bool) []*op {
	return slices.DeleteFunc(slices.Clone(s.ops), func(o *op) bool { return !test(o) })
}

func (s *script) has(test func(*op) bool) bool { return slices.ContainsFunc(s.ops, test) }

// post holds a place for the call, whose form depends on the later posts too.
func (s *script) post(call history.Call) *op {
	o := &op{Call: call, at: s.endpoint(call.Endpoint), peer: s.endpoint(call.Peer), posted: s.add(""), canceled: notEver}
	alike := s.posts(func(other *op) bool { return other.Op == o.Op })
	o.number = len(alike) + 1
	o.name = fmt.Sprintf("%v%d", call.Op, o.number)
	o.buf, o.address = "NULL", "FI_ADDR_UNSPEC"
	if !isPeek(o) {
		o.buf = fmt.Sprint(map[history.Op]string{history.Send: "tx", history.Recv: "rx", history.Put: "out", history.Get: "in", history.Atomic: "words"}[o.Op], o.number)
	}
	if o.peer != nil && !s.Connected {
		o.address, _ = s.addressOf(o.at, o.peer)
	}
	// A check could not tell two such posts apart, and the plain form of a program does not try.
	o.anonymous = s.Exact && o.Context == 0 && !isPeek(o) && !injected(call) && !s.Mode.Has("FI_CONTEXT") && !s.Mode.Has("FI_CONTEXT2") &&
		(s.check.write == nil || !slices.ContainsFunc(alike, func(other *op) bool { return other.anonymous && other.at == o.at }))
	// A history leaves out the refusals that were retried, and one of them may have had a completion.
	o.doubtful = !isPeek(o) && (o.Result != ofi.OK || s.check.rule == "known-context" && !injected(call))
	s.ops = append(s.ops, o)
	if isPeek(o) {
		s.add("await(%s, &%s.completions);", o.at.Name, o.name)
	} else if transfers(o) && s.paced {
		s.add("usleep(%d);", pace.Microseconds())
	}
	return o
}

func (s *script) writePosts() {
	for _, o := range s.ops {
		macro := "POST"
		if doubtful(o) {
			macro = "RETRY"
			if s.check.rule == "credit-promise" { // it judges the first try
				macro = "TRY"
			}
		}
		s.steps[o.posted] = fmt.Sprintf("%s(%s, %s);", macro, o.at.Name, s.callOf(o))
	}
}

// callOf uses fi_send and its like unless the post needs flags.
func (s *script) callOf(o *op) string {
	peer, descriptor := o.address, "NULL"
	if s.Registers() && o.Len > 0 {
		descriptor = fmt.Sprintf("descriptor(%s, %s, %s)", o.at.Name, o.buf, o.length())
	}
	if isAccess(o) {
		return s.accessOf(o, descriptor, peer)
	}
	data := fmt.Sprintf("%#x", o.Data.Value)
	list := func(parts ...[]string) string { return strings.Join(slices.Concat(parts...), ", ") }
	tag, ignore := when(o.Tag.Present, fmt.Sprintf("%#x", o.Tag.Value)), fmt.Sprintf("%#x", o.Ignore)
	first, last := []string{o.buf, o.length(), descriptor, peer}, []string{o.context()}
	switch function := Function(o.Call); {
	case injected(o.Call):
		return fmt.Sprintf("%s(ep[%s], %s)", function, o.at.Name, list([]string{o.buf, o.length()}, when(o.Data.Present, data), []string{peer}, tag))
	case s.plain(o):
		return fmt.Sprintf("%s(ep[%s], %s)", strings.TrimSuffix(function, "msg"), o.at.Name, list(first, tag, when(o.Tag.Present && isRecv(o), ignore), last))
	case o.Tag.Present:
		return fmt.Sprintf("%s(ep[%s], TAGGED(%s), %v)", function, o.at.Name, list(first, tag, []string{ignore}, last, when(s.SendsData(), data)), s.flagsOf(o.Call))
	default:
		return fmt.Sprintf("%s(ep[%s], MSG(%s), %v)", function, o.at.Name, list(first, last, when(s.SendsData(), data)), s.flagsOf(o.Call))
	}
}

// plain reports whether the endpoint's default flags will do for the post.
func (s *script) plain(o *op) bool {
	if transfers(o) {
		return !s.Selective() && !o.Inject && !o.Fence && !o.Data.Present && s.highestLevel() == ofi.LevelInject
	}
	return !s.Exact && !o.Multi && !isPeek(o) && !o.Reserved
}

// SendsData reports whether some message has CQ data.
func (s *script) SendsData() bool {
	return s.has(func(o *op) bool { return isSend(o) && o.Data.Present })
}

// Selective reports whether sends complete only with FI_COMPLETION.
func (s *script) Selective() bool {
	return s.Exact || s.has(func(o *op) bool { return o.Quiet && !injected(o.Call) })
}

func (s *script) highestLevel() (level ofi.Level) {
	for _, o := range s.ops {
		level = max(level, o.Level)
	}
	return level
}

func (o *op) context() string {
	if o.claims != nil {
		return o.claims.context()
	}
	if o.anonymous {
		return "NULL"
	}
	return "&" + o.name
}

const injectedByAll = 16

// length shortens a long inject for a provider that injects less.
func (o *op) length() string {
	if isAtomic(o) {
		return "24" // three words
	}
	if o.Inject && o.Len > injectedByAll {
		return fmt.Sprintf("MIN(%d, inject_size)", o.Len)
	}
	return strconv.Itoa(o.Len)
}
