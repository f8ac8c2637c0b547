package store_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ofispec/ofispec/internal/contract/store"
)

// moment is a mark, with a copy of the plain model as it was then.
type moment[M, C any] struct {
	mark     M
	contents C
}

// pick draws an index into a list, or skips the action if that is empty.
func pick[T any](t *rapid.T, list []T) int {
	if len(list) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(list)-1).Draw(t, "index")
}

type rows map[store.Handle]int

func (want rows) holdAgainst(t require.TestingT, table *store.Table[int]) {
	got := rows{}
	for h := range table.Limit() {
		if row := *table.At(h); row != 0 {
			got[h] = row
		}
	}
	require.Equal(t, want, got)
	require.Equal(t, len(want), table.Len())
}

func TestTableIsAMapThatCanGoBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		undoable := rapid.Bool().Draw(t, "undoable")
		table, want, serial := store.NewTable[int](undoable), rows{}, 0
		var past []moment[store.Mark, rows]
		original, wantOriginal := store.NewTable[int](false), rows{}
		someRow := func(t *rapid.T) store.Handle {
			handles := slices.Sorted(maps.Keys(want))
			return handles[pick(t, handles)]
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for range rapid.IntRange(1, 4).Draw(t, "rows") {
					serial++
					h := table.Add(serial)
					require.NotZero(t, h)
					require.NotContains(t, want, h)
					want[h] = serial
				}
			},
			"edit": func(t *rapid.T) {
				h := someRow(t)
				serial++
				*table.Edit(h), want[h] = serial, serial
			},
			"remove": func(t *rapid.T) {
				h := someRow(t)
				table.Remove(h)
				delete(want, h)
			},
			"mark": func(*rapid.T) {
				if undoable {
					past = append(past, moment[store.Mark, rows]{table.Mark(), maps.Clone(want)})
				}
			},
			"undo": func(t *rapid.T) {
				i := pick(t, past)
				table.Undo(past[i].mark)
				want, past = maps.Clone(past[i].contents), past[:i+1]
			},
			"forget": func(t *rapid.T) {
				past = past[pick(t, past):]
				table.Forget(past[0].mark)
			},
			"clone": func(t *rapid.T) {
				undoable = rapid.Bool().Draw(t, "undoable")
				original, wantOriginal = table, maps.Clone(want)
				table, past = original.Clone(undoable), nil
			},
			"": func(t *rapid.T) {
				want.holdAgainst(t, &table)
				wantOriginal.holdAgainst(t, &original)
			},
		})
	})
}

// A search undoes steps and takes them again, and counts on the same handles.
func TestUndoAndCloneKeepTheOrderOfHandles(t *testing.T) {
	fill := func(table *store.Table[int]) (handles []store.Handle) {
		for row := range 6 {
			handles = append(handles, table.Add(row))
		}
		return handles
	}
	table := store.NewTable[int](true)
	fill(&table)
	for _, h := range []store.Handle{2, 5, 3} {
		table.Remove(h)
	}
	clone, mark := table.Clone(false), table.Mark()
	first := fill(&table)
	require.ElementsMatch(t, []store.Handle{2, 3, 5, 7, 8, 9}, first, "free handles go first")
	table.Remove(1)
	table.Undo(mark)
	require.Equal(t, first, fill(&table))
	require.Equal(t, first, fill(&clone))
}

func TestALogThatIsForgottenDoesNotGrow(t *testing.T) {
	table := store.NewTable[int](true)
	h := table.Add(0)
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for range 10_000 {
			*table.Edit(h)++
			table.Forget(table.Mark())
		}
	}))
}
