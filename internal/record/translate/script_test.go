package translate

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/linearizability"
)

// A script writes the logs that a job would leave. Its calls follow each other in true time, whatever their clocks say.
type script struct {
	ranks []*rank
	now   int64
	Recording
}

type rank struct {
	*script
	Log
	records []hook.Record
	// These are its opens, which a test may change.
	domain, cq, ep *hook.Open
	offset         int64
	posts          uint64
}

const (
	cqObject hook.Object = iota + 1
	avObject
	epObject
	domainObject = 100

	anyone = hook.AddrUnspec
	hour   = int64(3600e9)
)

// newScript starts ranks that know each other. Each has a clock of its own if it is given an offset.
func newScript(ranks int, offsets ...int64) *script {
	s := &script{now: 2 * hour}
	for i := range ranks {
		r := &rank{script: s}
		if i < len(offsets) {
			r.offset = offsets[i]
		}
		r.Log = Log{Name: fmt.Sprint(i), Process: hook.Process{
			PID: 100 + i, Rank: i, Ranks: ranks, Clock: fmt.Sprint(r.offset), Started: s.now + r.offset, Exited: 4 * hour,
		}}
		r.domain = &hook.Open{Call: r.call(hook.FiDomain, 0), New: domainObject, Provider: "tcp"}
		r.cq = &hook.Open{Call: r.call(hook.FiCQOpen, 0), New: cqObject, Format: hook.FormatTagged}
		r.ep = &hook.Open{
			Call: r.call(hook.FiEndpoint, domainObject), New: epObject, Provider: "fake", FabricVersion: 2<<16 | 6, Type: hook.EndpointRDM,
			Caps: hook.FlagDirectedRecv, TxOrder: hook.OrderSAS, RxOrder: hook.OrderSAS, CQDataSize: 4, ResourceManagement: true,
		}
		r.log(r.cq, r.ep, &hook.Open{Call: r.call(hook.FiAVOpen, 0), New: avObject, AVType: hook.AVTable},
			&hook.Bind{Call: r.call(hook.FiBind, epObject), Bound: cqObject, Flags: hook.FlagSend | hook.FlagRecv},
			&hook.Bind{Call: r.call(hook.FiBind, epObject), Bound: avObject},
			&hook.Address{Call: r.call(hook.FiGetName, epObject), Bytes: fmt.Appendf(nil, "fi_shm://%d\x00", i)})
		s.ranks = append(s.ranks, r)
	}
	for _, r := range s.ranks {
		for i := range ranks {
			r.log(&hook.Address{Call: r.call(hook.FiAVInsert, avObject), Index: anyone, Bytes: fmt.Appendf(nil, "%d\x00", i)})
		}
	}
	return s
}

func pair(offsets ...int64) (s *script, a, b *rank) {
	s = newScript(2, offsets...)
	return s, s.ranks[0], s.ranks[1]
}

func (r *rank) call(f hook.Function, on hook.Object) hook.Call {
	r.now += 100
	return hook.Call{Function: f, Object: on, Thread: 1, Start: r.now + r.offset, End: r.now + r.offset + 10}
}

func (r *rank) log(records ...hook.Record) { r.records = append(r.records, records...) }

func (r *rank) bare(f hook.Function, on hook.Object) { r.log(new(r.call(f, on))) }

func (r *rank) post(f hook.Function, addr hook.Addr, tag uint64, flags hook.Flags) *hook.Post {
	r.posts++
	p := &hook.Post{Call: r.call(f, epObject), ID: r.posts, Context: r.posts, Buffer: r.posts << 12, Addr: addr, Tag: tag, Flags: flags | hook.FlagCompletion}
	r.log(p)
	return p
}

func digest(text string) hook.Digest {
	h := fnv.New64a()
	h.Write([]byte(text))
	return hook.Digest{Hash: h.Sum64(), State: hook.Taken}
}

func (r *rank) send(to hook.Addr, tag uint64, text string) *hook.Post {
	p := r.post(hook.FiTSend, to, tag, 0)
	p.Len, p.Digest = uint64(len(text)), digest(text)
	return p
}

func (r *rank) inject(to hook.Addr, tag uint64, text string) *hook.Post {
	p := r.send(to, tag, text)
	p.Function, p.Flags, p.Context = hook.FiTInject, hook.FlagInject, 0
	return p
}

func (r *rank) recv(from hook.Addr, tag uint64) *hook.Post {
	p := r.post(hook.FiTRecv, from, tag, 0)
	p.Len = 64
	return p
}

func (r *rank) read(entries ...hook.Entry) *hook.Read {
	read := &hook.Read{Call: r.call(hook.FiCQRead, cqObject), Entries: entries}
	r.log(read)
	return read
}

func sent(p *hook.Post) hook.Entry {
	return hook.Entry{Post: p.ID, Context: p.Context, Flags: hook.FlagSend | hook.FlagTagged, Digest: p.Digest}
}

func got(recv, send *hook.Post) hook.Entry {
	return hook.Entry{
		Post: recv.ID, Context: recv.Context, Flags: hook.FlagRecv | hook.FlagTagged | send.Flags&hook.FlagRemoteCQData,
		Len: send.Len, Tag: send.Tag, Data: send.Data, Source: anyone, Offset: -1, Digest: send.Digest,
	}
}

// with returns an entry after a change.
func with(e hook.Entry, change func(*hook.Entry)) hook.Entry {
	change(&e)
	return e
}

// hang has every rank poll in vain, and be found waiting.
func (s *script) hang() {
	for _, r := range s.ranks {
		r.Waiting, r.Exited = r.read().End, 0
	}
}

func (s *script) recording() *Recording {
	rec := s.Recording
	for _, r := range s.ranks {
		r.Records = func(yield func(hook.Record, error) bool) {
			for _, record := range append([]hook.Record{r.domain}, r.records...) {
				if !yield(record, nil) {
					return
				}
			}
		}
		rec.Logs = append(rec.Logs, r.Log)
	}
	return &rec
}

func never() error { return nil }

// An outcome is a script, translated and judged.
type outcome struct {
	*Summary
	text   string
	calls  []history.Call
	result linearizability.Result
	// rules are those that were broken.
	rules []string
}

func (s *script) judge(t *testing.T) outcome {
	t.Helper()
	var text bytes.Buffer
	summary, err := s.recording().Write(&text, never)
	require.NoError(t, err)
	o := outcome{Summary: summary, text: text.String()}
	h, warnings, err := history.Parse(&text)
	require.NoError(t, err, o.text)
	require.Empty(t, warnings, o.text)
	o.calls = h.Calls
	o.result, err = linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	require.NotEqual(t, linearizability.Unknown, o.result.Verdict, o.text)
	for _, f := range o.result.Findings {
		o.rules = append(o.rules, f.Rule.String())
	}
	return o
}

// expect judges a script, which must break exactly these rules.
func (s *script) expect(t *testing.T, rules ...string) outcome {
	t.Helper()
	o := s.judge(t)
	require.Equal(t, rules, o.rules, "%v\n%s", o.result.Findings, o.text)
	return o
}

func (o outcome) of(op history.Op) (calls []history.Call) {
	for _, c := range o.calls {
		if c.Op == op {
			calls = append(calls, c)
		}
	}
	return calls
}

// names returns the name on each entry that was read.
func (o outcome) names() (names []history.MsgID) {
	for _, c := range o.of(history.Read) {
		for _, e := range c.Entries {
			names = append(names, e.Msg)
		}
	}
	return names
}
