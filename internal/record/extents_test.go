package record

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
)

func TestExtentsFindWhatAScanWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	memory := make([]byte, 256)
	piece := func() []byte { return memory[random.IntN(200):][:random.IntN(1+random.IntN(50))] }
	var set extents[*post]
	var members []*post
	for id := range uint64(2000) {
		p := &post{id: id, buf: piece()}
		set.remove(p) // which is no member yet
		set.add(p)
		if members = append(members, p); len(members) > 40 {
			i := random.IntN(len(members))
			set.remove(members[i])
			members = slices.Delete(members, i, i+1)
		}

		buf := piece()
		var want, got []uint64
		for _, p := range members {
			if a, b := p.extent(), extentOf(buf, 0); max(a.start, b.start) < min(a.end, b.end) {
				want = append(want, p.id)
			}
		}
		for p := range set.in(buf) {
			got = append(got, p.id)
		}
		slices.Sort(got)
		require.Equal(t, want, got)
		require.Equal(t, want != nil, set.anyIn(buf))
	}
}

func (n *node[T]) depth() int {
	if n == nil {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

func TestAReceiveMeetsFewOfThoseBeforeIt(t *testing.T) {
	const count = 1 << 12
	memory := make([]byte, count)
	b := newBuffers(nil)
	receive := func(id uint64, buf []byte) *post {
		return b.add(&record{ID: id, Call: &calls.Call{Op: calls.Recv}}, buf)
	}
	for i := range uint64(count) {
		require.False(t, receive(i, memory[i:][:1]).unsure)
	}
	require.Less(t, b.filling.root.depth(), 100)

	whole := receive(count, memory)
	require.True(t, whole.unsure)
	require.Nil(t, b.sure.root, "the next receive need not meet them again")

	b.withdraw(whole)
	b.handBack("")
	require.Nil(t, b.filling.root)
}
