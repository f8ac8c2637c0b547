package record

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachNamesakeIsDoubtedOnce(t *testing.T) {
	var n namesakes
	a, b, c, d := &post{id: 1, multi: true}, &post{id: 2}, &post{id: 3}, &post{id: 4}
	n.add(a)
	n.add(b)
	require.Equal(t, []*post{a, b}, n.undoubted())
	require.Equal(t, 1, n.multi)

	n.add(c)
	n.add(d)
	n.remove(n.find(c))
	n.remove(n.find(c)) // gone, so the oldest goes instead
	require.Equal(t, []*post{b, d}, n.posts)
	require.Equal(t, []*post{d}, n.undoubted())
	require.Empty(t, n.undoubted())
	require.Zero(t, n.multi)
}
