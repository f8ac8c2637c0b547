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

// releases lie on both sides of the change in libfabric's pages.
var releases = []string{"", "1.17", "2.0", "2.1"}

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
	features
	bindings map[ofi.Addr]*history.Binding
	// reserved holds the peeks whose reservations have not been used.
	reserved []history.Call
}

func walk(random *rand.Rand, f features) *history.History {
	h := &history.History{Profile: pick(random, history.Strict, history.Libfabric)}
	if h.Profile == history.Libfabric && f.any() {
		h.Version = pick(random, releases...)
	}
	w := walker{
		Rand: random, names: []ofi.Addr{"A", "B", "C"}[:2+random.IntN(2)],
		lengths:   pick(random, []int{8}, []int{0, 8, 16}, []int{10, 70, 100, 200}, []int{1 << 31, 1<<32 + 1, 1 << 39}),
		ops:       []history.Op{history.Send, history.Send, history.Recv, history.Recv, history.Read, history.Read, history.Read, history.Read},
		connected: random.IntN(3) == 0, tagged: random.IntN(3) == 0, multi: random.IntN(2) == 0, anonymous: random.IntN(6) == 0,
		features: f, bindings: map[ofi.Addr]*history.Binding{},
	}
	w.ops = append(w.ops, f.ops()...)
	skipped := []history.Op{history.Open, history.Connect, history.Discard, history.Insert, history.Remove}
	rarity := 3
	if f.any() {
		rarity = 8
	}
	for op := range calls.Ops() {
		if op := history.Op(op); !slices.Contains(skipped, op) && !slices.Contains(w.ops, op) && random.IntN(rarity) == 0 {
			w.ops = append(w.ops, op)
		}
	}
	profile, _ := refmodel.ProfileOf(h.Profile, h.Version)
	oracle := refmodel.NewOracle(profile)
	take := func(call history.Call) {
		longer := &history.History{Calls: append(h.Calls, call)}
		if longer.Validate() != nil {
			return
		}
		if takesEffect(oracle.Observe(call)) {
			if h.Calls = longer.Calls; call.Reserve && call.Found != nil {
				w.reserved = append(w.reserved, call)
			}
		}
	}
	for _, call := range w.setUp() {
		take(call)
	}
	for range 2*rarity + random.IntN(30) {
		if call := w.extend(w.call()); call.AV != "" {
			take(call)
		} else if left, ok := w.leftover(h.Calls, call); ok {
			take(w.reword(left))
		} else if answers := oracle.Answers(call); len(answers) > 0 {
			take(w.reword(w.choose(answers)))
		}
	}
	return h
}

// takesEffect reports whether an oracle has kept the call for which it gave err.
func takesEffect(err error) bool {
	breach, ok := errors.AsType[*refmodel.Breach](err)
	return err == nil || ok && breach.Rule.Blame() == refmodel.BlameApplication
}

func (w *walker) setUp() (calls []history.Call) {
	config := &ofi.Config{TxSize: 1 + w.IntN(3), RxSize: 1 + w.IntN(3), InjectSize: 10, MinMultiRecv: pick(w.Rand, 0, 8, 40)}
	if w.connected {
		config.Type, w.names = ofi.Connected, w.names[:2]
	}
	for _, name := range w.names {
		w.bindings[name] = w.binding()
		calls = append(calls, history.Call{Op: history.Open, Endpoint: name, Config: config, Binding: w.bindings[name]})
	}
	if w.connected {
		calls = append(calls, history.Call{Op: history.Connect, Endpoint: "A", Peer: "B"})
	}
	return append(calls, w.firstInserts()...)
}

// choose favours answers that get somewhere.
func (w *walker) choose(answers []history.Call) history.Call {
	useful := slices.DeleteFunc(slices.Clone(answers), func(c history.Call) bool {
		return c.Result != ofi.OK || c.Op == history.Read && c.Entries == nil
	})
	if len(useful) > 0 && w.IntN(8) > 0 {
		answers = useful
	}
	return pick(w.Rand, answers...)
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
	case history.Cancel, history.Touch, history.Stray, history.Unfilled:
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
