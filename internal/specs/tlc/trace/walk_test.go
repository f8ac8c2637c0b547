package trace_test

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// walker makes careless calls and takes any answer that the Go model allows, so
// it reaches corners that no well-behaved scenario does.
type walker struct {
	*rand.Rand
	names   []ofi.Addr
	lengths []int
	ops     []history.Op
	sent    history.MsgID
	// These features are on in only some walks, so that the others go deeper.
	connected, tagged, multi, anonymous bool
}

func walk(random *rand.Rand) *history.History {
	h := &history.History{Profile: pick(random, history.Strict, history.Libfabric)}
	w := walker{
		Rand: random, names: []ofi.Addr{"A", "B", "C"}[:2+random.IntN(2)],
		lengths:   pick(random, []int{8}, []int{0, 8, 16}, []int{10, 70, 100, 200}, []int{1 << 31, 1<<32 + 1, 1 << 39}),
		ops:       []history.Op{history.Send, history.Send, history.Recv, history.Recv, history.Read, history.Read, history.Read, history.Read},
		connected: random.IntN(3) == 0, tagged: random.IntN(3) == 0, multi: random.IntN(2) == 0, anonymous: random.IntN(6) == 0,
	}
	for op := range calls.Ops() {
		if op := history.Op(op); op != history.Open && op != history.Connect && !slices.Contains(w.ops, op) && random.IntN(3) == 0 {
			w.ops = append(w.ops, op)
		}
	}
	profile, _ := refmodel.ProfileNamed(h.Profile)
	oracle := refmodel.NewOracle(profile)
	take := func(call history.Call) {
		longer := &history.History{Calls: append(h.Calls, call)}
		if longer.Validate() != nil {
			return
		}
		err := oracle.Observe(call)
		if breach, ok := errors.AsType[*refmodel.Breach](err); err == nil || ok && breach.Rule.Blame() == refmodel.BlameApplication {
			h.Calls = longer.Calls
		}
	}
	for _, call := range w.setUp() {
		take(call)
	}
	for range 6 + random.IntN(30) {
		if answers := oracle.Answers(w.call()); len(answers) > 0 {
			take(w.choose(answers))
		}
	}
	return h
}

func (w *walker) setUp() (calls []history.Call) {
	config := &ofi.Config{TxSize: 1 + w.IntN(3), RxSize: 1 + w.IntN(3), InjectSize: 10, MinMultiRecv: pick(w.Rand, 0, 8, 40)}
	if w.connected {
		config.Type, w.names = ofi.Connected, w.names[:2]
	}
	for _, name := range w.names {
		calls = append(calls, history.Call{Op: history.Open, Endpoint: name, Config: config})
	}
	if w.connected {
		calls = append(calls, history.Call{Op: history.Connect, Endpoint: "A", Peer: "B"})
	}
	return calls
}

// choose favours answers that get somewhere.
func (w *walker) choose(answers []history.Call) (answer history.Call) {
	for range 5 {
		answer = pick(w.Rand, answers...)
		if answer.Result == ofi.OK && (answer.Op != history.Read || answer.Entries != nil) {
			break
		}
	}
	return answer
}

func (w *walker) call() history.Call {
	c := history.Call{Op: pick(w.Rand, w.ops...), Endpoint: pick(w.Rand, w.names...)}
	context := pick[ofi.Context](w.Rand, 0, 1, 2, 3, 4, 1<<63+1)
	switch c.Op {
	case history.Send:
		if c.Peer = pick(w.Rand, "B", pick(w.Rand, w.names...)); c.Peer == c.Endpoint && w.IntN(8) > 0 {
			c.Endpoint, c.Peer = "A", "B"
		}
		c.Context, c.Len, c.Tag, c.Level = context, pick(w.Rand, w.lengths...), w.tag(), ofi.Level(w.IntN(6))
		c.Inject, c.Quiet = w.IntN(4) == 0, w.IntN(6) == 0
		if !w.anonymous {
			w.sent++
			c.Msg = w.sent
		}
	case history.Recv:
		c.Endpoint, c.Context, c.Len = pick(w.Rand, "B", c.Endpoint), context, pick(w.Rand, w.lengths...)
		c.Multi, c.Persistent = w.multi && w.IntN(2) == 0, w.IntN(2) == 0
		fallthrough
	case history.Peek:
		c.Peer, c.Tag = pick(w.Rand, "", "", "", pick(w.Rand, w.names...)), w.tag()
		if c.Tag.Present {
			c.Ignore = pick[uint64](w.Rand, 0, 1<<63)
		}
	case history.Wait:
		c.Credits = ofi.Credits{Tx: ofi.Some(w.IntN(4)), Rx: ofi.Some(w.IntN(2))}
		fallthrough
	case history.Credits:
		c.Peer = pick(w.Rand, "", pick(w.Rand, w.names...))
	case history.Cancel, history.Touch, history.Stray:
		c.Context = context
	case history.Commit:
		c.Msg = history.MsgID(1 + w.IntN(3))
	case history.Close:
		c.Try = w.IntN(2) == 0
	case history.Recover:
		c.Recovered = pick(w.Rand, nil, []history.MsgID{1}, []history.MsgID{1, 2})
	case history.Idle:
		c.Endpoint = ""
	}
	return c
}

func (w *walker) tag() (tag ofi.Optional[uint64]) {
	if w.tagged && w.IntN(4) > 0 {
		return ofi.Some(pick[uint64](w.Rand, 1, 1<<63|1))
	}
	return tag
}
