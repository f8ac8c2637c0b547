package onesided_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

var walks = flag.Uint64("walks", 200, "how many random walks each test takes")

// walker takes random steps, and makes a few calls of a short menu, so that walks often meet.
type walker struct {
	*onesided.State
	random *rand.Rand
	// menu holds the calls, with no answers. The first few are those that read and idle.
	menu []calls.Action
}

const reading = 5

func menu(t *testing.T, names *calls.Names) (setUp, moves []calls.Action) {
	actions := parse(t, names, open(counters, order("waw", 2)), region("m", 7, readWrite, zeros, `"counter":"c"`),
		idle, line("read", "A"), line("read", "B"), line("events", "A"), line("events", "B"),
		put(1, 0, "aa"), put(2, 0, "bb", delivery, fence), put(3, 0, "cccc", quiet, data), put(4, 15, "dddd"), put(1, 0, "aa", again),
		get(5, 0, 2), atomic(6, "sum", 1), atomic(7, "fetch_sum", 1, fence), transfer("send", 8, `"len":1`), transfer("send", 10, `"len":2`, quiet, fence, delivery),
		recv, line("cancel", "A", `"ctx":1`), line("cancel", "A", `"ctx":8`), line("cancel", "B", `"ctx":9`), line("peek", "B", again),
		line("look", "B", `"mr":"m","addr":0,"len":2`), store("ee"), deregister, region("n", 7, readWrite, zeros),
		count("A", "w", 0, 0), count("B", "r", 0, 0), line("count_set", "A", `"counter":"w","value":0`), wait(1, "ok"),
		line("crash", "A"), line("close", "B"))
	return actions[:3], actions[3:]
}

func eachWalker(t *testing.T, use func(*walker)) {
	names := &calls.Names{}
	setUp, moves := menu(t, names)
	for seed := range *walks {
		w := &walker{State: onesided.New([]contract.Profile{strict, libfabric}[seed%2], names, true), random: rand.New(rand.NewPCG(seed, 0))}
		for i := range setUp {
			w.Apply(&setUp[i], contract.Subject{}, 0)
		}
		// Several walks in a row have one menu.
		few := rand.New(rand.NewPCG(seed/16, 1))
		for w.menu = slices.Clone(moves[:reading]); len(w.menu) < reading+5; {
			w.menu = append(w.menu, moves[reading+few.IntN(len(moves)-reading)])
		}
		use(w)
	}
}

// moves returns what can happen next: each step, and each of the calls with each answer.
func (w *walker) moves(menu []calls.Action) (moves []func()) {
	for _, step := range w.Steps(nil) {
		moves = append(moves, func() { w.Take(step) })
	}
	for _, call := range menu {
		answers := []calls.Action{call}
		if call.Op.Class() == calls.Query {
			call.Result = ofi.OK
			answers = w.Answers(call)
		}
		for _, a := range answers {
			for about := range w.Core.Subjects(&a) {
				if w.Judge(&a, about) == 0 {
					moves = append(moves, func() { w.Apply(new(a), about, 0) })
				}
			}
		}
	}
	return moves
}

func (w *walker) move(menu []calls.Action) {
	moves := w.moves(menu)
	moves[w.random.IntN(len(moves))]()
}

// futures returns the keys that one move leads to. It relies on Undo.
func (w *walker) futures() (keys []string) {
	start := w.Mark()
	for _, move := range w.moves(w.menu) {
		move()
		keys = append(keys, keyOf(w.State))
		w.Undo(&start)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func TestStatesWithOneKeyHaveTheSameFutures(t *testing.T) {
	type setting struct {
		profile contract.Profile
		menu    [5]int
		key     string
	}
	known, met := map[setting][]string{}, 0
	eachWalker(t, func(w *walker) {
		at := setting{profile: w.Core.Profile}
		for i, call := range w.menu[reading:] {
			at.menu[i] = call.Line
		}
		for range 20 {
			w.move(w.menu)
			at.key = keyOf(w.State)
			clone, futures := w.Clone(false), w.futures()
			require.Equal(t, at.key, keyOf(w.State), "Undo must restore the state")
			require.Equal(t, at.key, keyOf(clone), "a clone must stay as it was")
			if before, ok := known[at]; ok {
				require.Equal(t, before, futures)
				met++
			}
			known[at] = futures
		}
	})
	require.Greater(t, met, int(*walks))
}

// The guards of this layer must not leave the core with a debt that nothing can pay.
func TestEveryStateCanComeToAnIdle(t *testing.T) {
	eachWalker(t, func(w *walker) {
		for range 30 {
			w.move(w.menu)
		}
		idle := &w.menu[0]
		for n := 0; w.Judge(idle, contract.Subject{}) != 0; n++ {
			require.Less(t, n, 5000, contract.Gravest(w.Breaches(idle, contract.Subject{})).Story)
			w.move(w.menu[1:reading])
		}
	})
}

func TestALongTransferTakesFewSteps(t *testing.T) {
	const long = 1 << 30
	names := &calls.Names{}
	actions := parse(t, names, open(), line("register", "B", `"mr":"m","key":7,"len":1073741824`, readWrite, zeros),
		transfer("put", 1, `"key":7,"addr":0,"len":1073741824,"bytes":"aabbcc"`),
		line("look", "B", `"mr":"m","addr":8,"len":1073741816,"bytes":"ccaabbccaabb"`), look(7, "00cc"), look(long-1, "bb"))
	s := onesided.New(strict, names, false)
	for i := range 4 {
		s.Apply(&actions[i], contract.Subject{}, 0)
	}
	step := s.Moves(s.Newest(), []onesided.Span{{Lo: 4, Hi: long}})[0]
	require.False(t, s.Can(step), "it splits a word")
	step.Lo = 8
	require.True(t, s.Can(step))
	s.Take(step)
	require.Zero(t, s.Judge(&actions[4], contract.Subject{})|s.Judge(&actions[5], contract.Subject{}))
	require.True(t, s.Judge(&actions[6], contract.Subject{}).Has(contract.RemoteBytes))
	require.Less(t, len(keyOf(s)), 200)
}

func TestAnEntryIsAnsweredWithWhatItFetched(t *testing.T) {
	names := &calls.Names{}
	actions := parse(t, names, plain, store("0102"), get(1, 1, 2), atomic(2, "fetch_sum", 1), line("read", "A"))
	s, read := onesided.New(strict, names, false), len(actions)-1
	for i := range read {
		s.Apply(&actions[i], contract.Subject{}, 0)
	}
	for steps := s.Steps(nil); len(steps) > 0; steps = s.Steps(nil) {
		s.Take(steps[0])
	}
	answers := s.Answers(actions[read])
	require.Equal(t, []byte{2, 0}, answers[1].OneSided.Content.Bytes)
	require.Equal(t, ofi.Some[uint64](0x0201), answers[2].OneSided.Value)
}

// play applies some lines, taking after each the first step for as long as that is wanted.
func play(t *testing.T, p contract.Profile, wanted func(*onesided.State, onesided.Step) bool, lines ...string) *onesided.State {
	names := &calls.Names{}
	s := onesided.New(p, names, false)
	for _, a := range parse(t, names, lines...) {
		broken, _ := s.Apply(&a, slices.Collect(s.Core.Subjects(&a))[0], 0)
		require.Zero(t, broken, "line %d", a.Line)
		for more := true; more; {
			steps := slices.DeleteFunc(s.Steps(nil), func(step onesided.Step) bool { return !wanted(s, step) })
			if more = len(steps) > 0; more {
				s.Take(steps[0])
			}
		}
	}
	return s
}

func TestASendThatHasCountedAsASuccessCannotBeCanceled(t *testing.T) {
	for counts, loses := range map[bool]bool{false: true, true: false} {
		s := play(t, strict, func(_ *onesided.State, step onesided.Step) bool {
			return step.Kind == onesided.Inner && step.Inner.Kind == contract.Copy || step.Kind == onesided.Count && counts
		}, counted, send, line("cancel", "A", `"ctx":2`))
		require.Equal(t, loses, slices.ContainsFunc(s.Steps(nil), func(step onesided.Step) bool { return step.Inner.Kind == contract.Lose }))
	}
}

func TestKeysTellWhatNoByteShows(t *testing.T) {
	none := func(*onesided.State, onesided.Step) bool { return false }
	s := play(t, libfabric, none, plain, put(1, 0, "0000"))
	s.Take(s.Moves(s.Newest(), []onesided.Span{{Lo: 1, Hi: 2}})[0])
	before := keyOf(s)
	s.Take(s.Moves(s.Newest(), []onesided.Span{{Hi: 1}})[0])
	require.NotEqual(t, before, keyOf(s), "the put may land now")

	// The second put is over and forgotten, but its fence stands.
	second := func(s *onesided.State, step onesided.Step) bool {
		if step.Kind == onesided.Inner {
			return s.Core.Post(step.Inner.Message).Call.Context == 2
		}
		return s.Transfer(step.Transfer).Call.Context == 2 && len(s.Transfer(step.Transfer).Todo()) > 0
	}
	require.NotEqual(t, keyOf(play(t, libfabric, second, plain, put(1, 0, "aa"), put(2, 1, "bb"), done("put", 2))),
		keyOf(play(t, libfabric, second, plain, put(1, 0, "aa"), put(2, 1, "bb", fence), done("put", 2))))
}

func TestAFenceDoesNotPutASendBehindALaterPut(t *testing.T) {
	sendAfterFence := func(s *onesided.State, step onesided.Step) bool {
		return s.Transfer(s.Newest()).Call != nil && s.Transfer(s.Newest()).Call.Is(calls.Fence) &&
			step.Kind == onesided.Inner && !s.Core.Post(step.Inner.Message).OneSided()
	}
	play(t, strict, sendAfterFence, plain, recv, send, put(1, 0, "aa"), put(3, 1, "bb", fence), received)
}
