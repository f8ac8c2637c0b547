package apptest

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

var seeds = flag.Uint64("seeds", 100, "how many random applications to check in each profile; a tenth as many are searched")

var runs = flag.Int("runs", 300, "how many runs a search of one of them may take")

func TestTheProviderIsLegal(t *testing.T) {
	for _, profile := range profiles {
		t.Run(string(profile), func(t *testing.T) {
			game := gameOf(t, profile)
			for seed := range *seeds {
				game.App = chaos(seed, 30)
				h, run, err := record(game, profile, search.Habits(1, seed))
				require.NoError(t, err, "seed %d", seed)
				if !strings.Contains(run.Headline, "pending-sends") { // chaos ends connections whenever it likes
					require.Equal(t, play.Passed, run.Kind, "seed %d: %s", seed, report(search.Finding{Outcome: run}))
				}
				result, err := linearizability.Check(t.Context(), h, linearizability.Options{Waive: []refmodel.Rule{refmodel.PendingSends}})
				require.NoError(t, err)
				if result.Verdict != linearizability.OK {
					_ = history.Write(t.Output(), h)
					t.Fatalf("seed %d: %+v", seed, result)
				}
			}
		})
	}
}

// searchesOf calls test with a player of each of some small random applications. A misuse is a behaviour like any other here.
func searchesOf(t *testing.T, calls int, test func(seed uint64, player search.Player) (compared bool)) {
	for _, profile := range profiles {
		t.Run(fmt.Sprint(profile, calls), func(t *testing.T) {
			game, compared := gameOf(t, profile), 0
			for seed := range *seeds / 10 {
				game.App = chaos(seed, calls)
				if test(seed, func(s play.Strategy) *play.Outcome {
					o := game.Play(s)
					o.Kind = play.Passed
					return o
				}) {
					compared++
				}
			}
			t.Logf("%d searches were small enough to compare", compared)
			assert.Positive(t, compared)
		})
	}
}

func upTo(bound int) search.Exhaustive {
	return search.Exhaustive{Bound: bound, Budget: search.Budget{Runs: *runs, Effort: math.MaxInt}}
}

func TestPruningLosesNoBehaviour(t *testing.T) {
	saved := 0
	for calls, bound := range map[int]int{2: 3, 3: 2} {
		searchesOf(t, calls, func(seed uint64, player search.Player) bool {
			all := upTo(bound)
			pruned := all.Search(player)
			if all.Unpruned = true; !pruned.Complete {
				return false
			}
			unpruned := all.Search(player)
			for behaviour := range unpruned.Behaviours {
				require.True(t, pruned.Behaviours[behaviour], "seed %d", seed)
			}
			if unpruned.Complete {
				require.Len(t, pruned.Behaviours, len(unpruned.Behaviours), "seed %d", seed)
				saved += unpruned.Runs - pruned.Runs
			}
			return unpruned.Complete
		})
	}
	assert.Positive(t, saved)
}

// ordering plays the game with no needless refusal or empty answer, which leaves more of a bound to the hidden steps.
func ordering(game play.Game) search.Player {
	return func(s play.Strategy) *play.Outcome { return game.Play(willing{s}) }
}

var whims = []simulator.Topic{simulator.Refuse, simulator.RefuseCancel, simulator.RefuseClose, simulator.FewCredits, simulator.EmptyPoll}

type willing struct{ play.Strategy }

func (w willing) Choose(q play.Question) int {
	if slices.Contains(whims, q.Topic) {
		return 0
	}
	return w.Strategy.Choose(q)
}

// Here all hangs on how far two messages have come when their sender closes, which only the hidden state tells.
func TestPruningTellsHiddenStatesApart(t *testing.T) {
	game := gameOf(t, history.Libfabric)
	game.App = pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		err := errors.Join(
			b.Recv(make([]byte, 1), ofi.Recv{Context: 1}), a.Send([]byte("x"), toB), a.Send([]byte("y"), toB),
			b.Cancel(1), a.Close(), b.Recv(make([]byte, 1), ofi.Recv{Context: 2}),
		)
		must(b.Poll(make([]ofi.Entry, 2)))
		return err
	})
	all := search.Exhaustive{Bound: 3, Budget: search.Budget{Runs: math.MaxInt, Effort: math.MaxInt}}
	pruned := all.Search(ordering(game))
	all.Unpruned = true
	unpruned := all.Search(ordering(game))
	t.Logf("%d behaviours in %d runs, or %d unpruned", len(pruned.Behaviours), pruned.Runs, unpruned.Runs)
	require.True(t, pruned.Complete && unpruned.Complete)
	assert.Equal(t, unpruned.Behaviours, pruned.Behaviours)
	assert.Less(t, pruned.Runs, unpruned.Runs)
}

// noting notes the states that a strategy comes to.
type noting struct {
	play.Strategy
	states map[uint64]bool
}

func (n noting) Reach(s play.State) {
	n.states[s.Hash(false)] = true
	n.Strategy.Reach(s)
}

// statesOf returns those that a search comes to, which it must finish.
func statesOf(t *testing.T, player search.Player, e search.Exhaustive) map[uint64]bool {
	states := map[uint64]bool{}
	require.True(t, e.Search(func(s play.Strategy) *play.Outcome { return player(noting{s, states}) }).Complete)
	return states
}

// In this application two states differ only in what is held back, so a third is nearer to one of them.
func TestPruningTellsTheOrderOfWhatIsHeldBack(t *testing.T) {
	game := gameOf(t, history.Libfabric)
	game.App = chaos(116, 4)
	all := search.Exhaustive{Bound: 2, Budget: search.Budget{Runs: math.MaxInt, Effort: math.MaxInt}}
	pruned := statesOf(t, ordering(game), all)
	all.Unpruned = true
	assert.Equal(t, len(statesOf(t, ordering(game), all)), len(pruned))
}

func TestAStateDoesNotDependOnWhereMemoryLies(t *testing.T) {
	game := gameOf(t, history.Libfabric)
	var kept [][]byte // so that no run gets the memory of another
	game.App = pair(ofi.Config{Caps: ofi.CapRMA}, func(a, _ ofi.Endpoint) error {
		rma, _ := ofi.As[ofi.RMA](a)
		buf := make([]byte, 16)
		kept = append(kept, buf)
		must(rma.Register(buf[8:], ofi.Register{}))
		return errors.Join(must(rma.Register(buf, ofi.Register{})).Store([]byte{1}, 8), a.Close())
	})
	assert.Equal(t, statesOf(t, game.Play, upTo(0)), statesOf(t, game.Play, upTo(0)))
}

// fair keeps a strategy to the answers that an exhaustive search with no bound gives.
type fair struct{ play.Strategy }

func (f fair) Choose(q play.Question) int {
	if q.Topic == simulator.LateReturn {
		return 0
	}
	return f.Strategy.Choose(q) % q.Fair
}

// With no bound an unpruned search has no end in sight, so random runs stand in for it.
func TestAWholeSearchHoldsEveryRandomRun(t *testing.T) {
	searchesOf(t, 2, func(seed uint64, player search.Player) bool {
		whole := upTo(search.Unbounded).Search(player)
		for run := 0; whole.Whole && run < min(*runs, 4*whole.Runs); run++ {
			require.True(t, whole.Behaviours[player(fair{search.Habits(seed, uint64(run))}).Seen], "seed %d, run %d", seed, run)
		}
		return whole.Whole
	})
}

// What the application saw is noted here by itself, so that this rests neither on the hashes nor on the steering.
func TestTheWholeSearchSeesAllThatSeedsDo(t *testing.T) {
	seen := map[string]bool{}
	app := pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		buf, entries := make([]byte, 1), make([]ofi.Entry, 1)
		err := errors.Join(recv(b, buf, ofi.Recv{Context: 2}), send(a, []byte("x"), ofi.Send{To: "b", Context: 1, Level: ofi.LevelTransmit}))
		_ = b.Cancel(2)
		var story []ofi.Entry
		for _, ep := range []ofi.Endpoint{a, b} {
			story = append(story, entries[:must(ep.Poll(entries))]...)
			err = errors.Join(err, ep.Close())
		}
		seen[fmt.Sprint(story, string(buf))] = true
		return err
	})
	require.NoError(t, Check(t, app, Exhaustive(Unbounded)))
	searched := maps.Clone(seen)

	clear(seen)
	for seed := range uint64(3000) {
		require.NoError(t, app(sim.New(refmodel.Libfabric(), seed)))
	}
	assert.Greater(t, len(seen), 6)
	for story := range seen {
		assert.True(t, searched[story], story)
	}
}

func TestAPassSaysWhatItLeftOut(t *testing.T) {
	for want, covered := range map[string]search.Coverage{
		"that there is":       {Complete: true, Whole: true},
		"with no late return": upTo(search.Unbounded).Search(twoCallers(t)),
	} {
		summary, err := (&session{config: config{bound: ofi.Some(Unbounded)}}).judge(covered)
		require.NoError(t, err)
		assert.Contains(t, summary, "every behaviour "+want+" passed")
	}
}

func twoCallers(t *testing.T) search.Player {
	game := gameOf(t, history.Strict)
	game.App = pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		received := make(chan error)
		go func() { received <- recv(b, nil, ofi.Recv{}) }()
		return errors.Join(send(a, nil, toB), <-received)
	})
	return game.Play
}
