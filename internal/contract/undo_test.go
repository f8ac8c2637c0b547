package contract

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/contract/store"
)

// picture is what must be the same after an undo. The rows hold what the key leaves out, such as lines.
type picture struct {
	key       []byte
	steps     []Step
	endpoints []Endpoint
	posts     []Post
	links     []link
	slices    []slice
	receipts  []receipt
	totals    totals
}

func rowsOf[T any](table *store.Table[T]) (rows []T) {
	for h := range table.Limit() {
		rows = append(rows, *table.At(h))
	}
	return rows
}

func pictureOf(s *State) picture {
	return picture{
		s.AppendKey(nil, &Lens{}), s.Steps(nil),
		rowsOf(&s.endpoints), rowsOf(&s.posts), rowsOf(&s.links), rowsOf(&s.slices), rowsOf(&s.receipts), s.totals,
	}
}

// A row that is changed with no Edit since the latest mark is not undone, so the marks are often one step apart.
func TestUndoGivesBackTheMarkedState(t *testing.T) {
	type moment struct {
		mark Mark
		picture
	}
	for seed := range uint64(200) {
		w := newWalker(seed)
		w.Lingering = w.oneIn(4)
		var past []moment
		for range 120 {
			now := moment{w.Mark(), pictureOf(w.State)}
			w.walk(1)
			w.Undo(&now.mark)
			require.Equal(t, now.picture, pictureOf(w.State), "seed %d", seed)

			past = append(past, now)
			w.walk(2)
			switch i := w.random.IntN(len(past)); {
			case w.oneIn(20):
				w.Undo(&past[i].mark)
				require.Equal(t, past[i].picture, pictureOf(w.State), "seed %d", seed)
				past = past[:i]
			case w.oneIn(10):
				w.Forget(&past[i].mark)
				past = past[i:]
			}
		}
	}
}

func TestACloneGoesItsOwnWay(t *testing.T) {
	for seed := range uint64(200) {
		w := newWalker(seed)
		w.walk(40)
		original, before := w.State, pictureOf(w.State)
		w.State = original.Clone(w.oneIn(2))
		require.Equal(t, before, pictureOf(w.State), "seed %d", seed)
		w.walk(40)
		require.Equal(t, before, pictureOf(original), "seed %d", seed)
	}
}
