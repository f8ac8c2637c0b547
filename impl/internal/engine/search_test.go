package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// scan returns the nodes of a list that pass a test.
func scan[T any](l *list[T], test func(*T) bool) []*node[T] {
	return slices.DeleteFunc(slices.Collect(l.all), func(n *node[T]) bool { return !test(&n.value) })
}

func scanFirst[T any](l *list[T], test func(*T) bool) *node[T] { return append(scan(l, test), nil)[0] }

// churn appends a node, or removes one from anywhere, so that a list tends to some length.
func churn[T any](rng *rand.Rand, l *list[T], nodes *pool[T], length int, value T) {
	if all := slices.Collect(l.all); len(all) > rng.IntN(2*length) {
		n := all[rng.IntN(len(all))]
		l.remove(n)
		nodes.put(n)
		return
	}
	n := nodes.get()
	n.value = value
	l.append(n)
}

func TestSearchesAgreeWithAScan(t *testing.T) {
	for seed := range uint64(12) {
		rng, e, tags := rand.New(rand.NewPCG(seed, 0)), new(Endpoint), uint64(2)<<(seed%6)
		// The last two are successive owners of a name.
		links := []*inbound{{peer: &peer{name: "A"}, held: 1}, {peer: &peer{name: "B"}, held: 1}, {peer: &peer{name: "B"}, held: 1}}
		filter := func() (f ofi.Filter) {
			f.From = []ofi.Addr{"", "A", "B", "C"}[rng.IntN(4)]
			f.Tag = ofi.Optional[uint64]{Value: rng.Uint64N(tags), Present: rng.IntN(20) > 0}
			if rng.IntN(10) == 0 {
				f.Ignore = rng.Uint64N(tags) & rng.Uint64N(tags)
			}
			return f
		}
		msg := func() message {
			h := shm.Header{Tag: rng.Uint64N(tags), Tagged: rng.IntN(20) > 0, Descriptor: rng.IntN(40), Mode: shm.Mode(rng.IntN(4))}
			return message{Header: h, in: links[rng.IntN(len(links))]}
		}
		for round := range 600 {
			length := []int{100, 3, 40}[round/100%3]
			for range rng.IntN(12) {
				churn(rng, &e.posted, &e.receives, length, receive{filter: filter(), context: ofi.Context(rng.Uint64N(tags))})
				churn(rng, &e.waiting, &e.messages, length, msg())
			}
			f, m, context := filter(), msg(), ofi.Context(rng.Uint64N(tags))
			require.Same(t, scanFirst(&e.posted, func(r *receive) bool { return m.fits(&r.filter) }), e.seekReceive(e.posted.first, &m))
			require.Same(t, scanFirst(&e.posted, func(r *receive) bool { return r.context == context }), e.postedWith(context))
			require.Same(t, scanFirst(&e.waiting, func(w *message) bool { return w.fits(&f) }), e.seekMessage(e.waiting.first, &f))
			require.Same(t, scanFirst(&e.waiting, func(w *message) bool { return w.in == m.in && w.Descriptor == m.Descriptor }),
				e.waitingAs(sendOf{m.in, m.Descriptor}))

			unfetched := e.unfetched(m.in)
			require.Same(t, scanFirst(&e.waiting, func(w *message) bool { return w.in == m.in && w.Mode > shm.Eager }), unfetched)
			if unfetched != nil && rng.IntN(2) == 0 {
				unfetched.value.Mode = shm.Inline
			}
			var visited []*node[message]
			e.eachWaiting(m.in, func(n *node[message]) { visited = append(visited, n) })
			require.True(t, slices.Equal(scan(&e.waiting, func(w *message) bool { return w.in == m.in }), visited))
		}
		require.LessOrEqual(t, e.postedByPattern.size(), 1000, "what has been removed is not kept for ever")
	}
}

func TestCancelFindsASendIfAScanDoes(t *testing.T) {
	rng, e, out := rand.New(rand.NewPCG(1, 0)), &Endpoint{sends: make([]send, 30)}, new(outbound)
	for range 5000 {
		for range rng.IntN(1 << rng.IntN(8)) {
			s := &e.sends[rng.IntN(len(e.sends))]
			if s.out != nil {
				s.out = nil
				continue
			}
			*s = send{out: out, owed: true, quiet: rng.IntN(8) == 0, context: ofi.Context(rng.IntN(16))}
			e.noteCancelable(s)
		}
		context := ofi.Context(rng.IntN(16))
		wanted := func(s send) bool { return s.cancelable() && s.context == context }
		if s := e.cancelableWith(context); s == nil {
			require.False(t, slices.ContainsFunc(e.sends, wanted))
		} else {
			require.True(t, wanted(*s))
			s.canceled = true
		}
	}
}

func TestAnIndexDoesAFewStepsForEachNode(t *testing.T) {
	for _, keys := range []int{1, 100, 16_000} {
		const depth = 16_000
		var (
			l     list[int]
			x     index[int, int]
			steps int
		)
		keyOf := func(value *int) int { steps++; return *value % keys }
		for i := range depth {
			l.append(&node[int]{value: i})
		}
		// Each is taken, in reverse, and put back, so that the list stays deep and the index starts afresh.
		for i := 5*depth - 1; i >= 0; i-- {
			n := x.oldest(&l, keyOf, i%keys)
			for at := x.heads[i%keys]; x.links[at].value.node != n; at = x.links[at].next {
				steps++ // what a search has met is not left for the next to meet
			}
			l.remove(n)
			l.append(n)
		}
		require.Less(t, steps, 4*5*depth, "%d keys", keys)
	}
}
