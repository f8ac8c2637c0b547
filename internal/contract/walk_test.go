package contract

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// walker takes random steps through the contract, in a random profile. Its
// numbers are small, so that contexts repeat, filters fit and buffers fill.
type walker struct {
	*State
	random *rand.Rand
	// excused is AllRules in a walk whose provider lies.
	excused RuleSet
	sent    calls.MsgID
}

const walkEndpoints = 3

func newWalker(seed uint64) *walker {
	w := &walker{random: rand.New(rand.NewPCG(seed, 0)), excused: Misuses}
	if w.oneIn(2) {
		w.excused = AllRules
	}
	on := func() bool { return w.oneIn(2) }
	profile := Profile{on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), on(), 2, on(), on(), on(), on(), on(), on(), on(), on(), on(), on()}
	w.State = New(profile, &calls.Names{}, true)
	config := ofi.Config{TxSize: w.random.IntN(3), RxSize: w.random.IntN(3), InjectSize: 8, MinMultiRecv: w.random.IntN(3)}
	if w.oneIn(3) {
		config.Type = ofi.Connected
	}
	for _, addr := range [walkEndpoints]ofi.Addr{"A", "B", "C"} {
		extra := &calls.Extra{Config: config}
		if w.oneIn(3) {
			extra.Bound = &calls.Bound{AV: 1, TxQueue: 1, RxQueue: 1, Terms: calls.Terms{RxCQData: on(), RxSelective: w.oneIn(4), MRCache: on()}}
		}
		w.Apply(&calls.Action{Op: calls.Open, Endpoint: w.Names.Of(addr), Extra: extra}, Subject{}, 0)
	}
	w.Apply(&calls.Action{Op: calls.Connect, Endpoint: 1, Peer: 2}, Subject{}, 0)
	return w
}

func (w *walker) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *walker) someName() calls.Name { return calls.Name(1 + w.random.IntN(2+w.random.IntN(2))) }

// walk tries n steps and calls.
func (w *walker) walk(n int) {
	for range n {
		if steps := w.Steps(nil); len(steps) > 0 && w.oneIn(2) {
			w.Take(w.widened(steps[w.random.IntN(len(steps))]))
			continue
		}
		a := w.someAction()
		subjects := slices.Collect(w.Subjects(a))
		if len(subjects) == 0 {
			subjects = slices.Collect(w.WrongSubjects(a))
		}
		if len(subjects) > 0 {
			w.Apply(a, subjects[w.random.IntN(len(subjects))], w.excused)
		}
	}
}

// widened lets a claim take several offsets, as a search does.
func (w *walker) widened(step Step) Step {
	wide := step
	if wide.Offsets.Hi += w.random.IntN(3); step.Kind == Claim && w.Can(wide) {
		return wide
	}
	return step
}

func (w *walker) someAction() *calls.Action {
	a := calls.Action{Endpoint: w.someName(), Context: ofi.Context(w.random.IntN(5)), Line: 1 + w.random.IntN(1000)}
	switch n := w.random.IntN(125); {
	case n >= 110:
		a.Op, a.Peer, a.Level = []calls.Op{calls.Put, calls.Get, calls.Atomic}[n%3], w.someName(), ofi.Level(w.random.IntN(5))
		a.Len, a.OneSided = w.random.IntN(4), &calls.OneSided{Remote: w.someRemote(), Fn: ofi.AtomicFn(n % 2)}
		if w.adorn(&a, calls.Quiet, calls.More); a.Op == calls.Put {
			w.adorn(&a, calls.Inject, calls.HasData)
		}
		if w.oneIn(4) {
			a.OneSided.Parts = []calls.Part{{Remote: w.someRemote(), Len: a.Len}, {Remote: w.someRemote()}}
		}
	case n >= 100:
		a.Op, a.Len = []calls.Op{calls.Register, calls.Register, calls.Deregister}[n%3], 4
		a.OneSided = &calls.OneSided{Region: string(rune('a' + w.random.IntN(3))), Remote: w.someRemote(), Access: ofi.Access(1 + w.random.IntN(3))}
	case n < 20:
		w.sent++
		a.Op, a.Peer, a.Msg, a.Len, a.Level = calls.Send, w.someName(), w.sent, w.random.IntN(4), ofi.Level(w.random.IntN(6))
		w.adorn(&a, calls.Inject, calls.Quiet, calls.Tagged, calls.More)
	case n < 40:
		a.Op, a.Len = calls.Recv, 1+w.random.IntN(8)
		w.adorn(&a, calls.Multi, calls.Persistent, calls.Tagged, calls.More)
		if !a.Is(calls.Multi) {
			w.adorn(&a, calls.Reserved)
		}
	case n < 50:
		a.Op, a.Flags, a.Kind, a.Len = calls.Read, calls.Answered, ofi.EntryKind(w.random.IntN(int(ofi.EntryNotice)+1)), w.random.IntN(4)
		a.Msg, a.Err = calls.MsgID(w.random.IntN(int(w.sent)+1)), calls.EntryErrs[w.random.IntN(3)]
	case n < 75:
		return w.someAnswer(calls.Action{Op: calls.Read, Endpoint: a.Endpoint})
	case n < 83:
		return w.someAnswer(calls.Action{Op: []calls.Op{calls.Events, calls.Peek, calls.Credits}[n%3], Endpoint: a.Endpoint, Peer: calls.Name(n % 2), Context: a.Context,
			Flags: []calls.Flags{0, calls.Reserves, calls.Discards}[w.random.IntN(3)]})
	case n < 87:
		a.Op, a.Object, a.Peer, a.Endpoint = []calls.Op{calls.Insert, calls.Remove}[n%2], 1, a.Endpoint, calls.Nobody
	case n < 98:
		a.Op, a.Msg = []calls.Op{calls.Idle, calls.Cancel, calls.Commit, calls.Touch, calls.Discard}[n%5], calls.MsgID(w.random.IntN(int(w.sent)+1))
	default:
		a.Op, a.Extra = []calls.Op{calls.Finish, calls.Shutdown, calls.Close, calls.Crash, calls.Recover}[w.random.IntN(5)], &calls.Extra{}
	}
	return &a
}

func (w *walker) someRemote() ofi.Remote {
	return ofi.Remote{Key: w.random.Uint64N(2), Addr: w.random.Uint64N(2)}
}

func (w *walker) adorn(post *calls.Action, flags ...calls.Flags) {
	for _, flag := range flags {
		if w.oneIn(3) {
			post.Flags |= flag
		}
	}
	if post.Is(calls.Tagged) {
		post.Tag = w.random.Uint64N(4)
	}
	if post.Is(calls.Tagged) && post.Op == calls.Recv {
		post.Ignore = w.random.Uint64N(4)
	}
}

func (w *walker) someAnswer(call calls.Action) *calls.Action {
	answers := slices.DeleteFunc(w.Answers(call), func(a calls.Action) bool {
		return a.Result != ofi.OK || a.Op == calls.Read && !a.IsEntry()
	})
	if len(answers) == 0 {
		return &calls.Action{Op: calls.Idle}
	}
	return &answers[w.random.IntN(len(answers))]
}
