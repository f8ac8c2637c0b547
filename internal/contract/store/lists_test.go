package store_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ofispec/ofispec/internal/contract/store"
)

// There are enough keys for the index to grow and to have collisions.
const (
	listClasses = 3
	keyValues   = 12
	listRows    = 8
	// otherClass is that of the keys that name no list.
	otherClass = 1 << listClasses
)

// plainLists is the model of a store.Lists, and the memberships that its user keeps.
type plainLists struct {
	lists       map[store.Key][]store.Handle // never changed in place, so that copies can share them
	others      map[store.Key]store.Handle
	memberships [listRows + 1]store.Membership
}

func newPlainLists() plainLists {
	return plainLists{lists: map[store.Key][]store.Handle{}, others: map[store.Key]store.Handle{}}
}

func (p plainLists) clone() plainLists {
	return plainLists{maps.Clone(p.lists), maps.Clone(p.others), p.memberships}
}

func (p *plainLists) join(l *store.Lists, key store.Key, row store.Handle) {
	p.memberships[row] = l.Join(key, row, p.memberships[row])
	p.lists[key] = append(slices.Clone(p.lists[key]), row)
}

func (p *plainLists) leave(l *store.Lists, row store.Handle, classes uint64) {
	p.memberships[row] = l.Leave(p.memberships[row], classes)
	for key, list := range p.lists {
		if key.Class&classes != 0 {
			p.lists[key] = slices.DeleteFunc(slices.Clone(list), func(h store.Handle) bool { return h == row })
		}
	}
}

func (p *plainLists) holdAgainst(t *rapid.T, l *store.Lists) {
	for value := range uint64(keyValues) {
		for class := range listClasses {
			key := store.Key{Class: 1 << class, Value: value}
			want, first, last := p.lists[key], store.Handle(0), store.Handle(0)
			if len(want) > 0 {
				first, last = want[0], want[len(want)-1]
			}
			if got := slices.Collect(l.All(key)); !slices.Equal(want, got) || l.First(key) != first || l.Last(key) != last {
				t.Fatalf("list %v is %v, from %d to %d; want %v", key, got, l.First(key), l.Last(key), want)
			}
		}
		key := store.Key{Class: otherClass, Value: value}
		require.Equal(t, p.others[key], l.Get(key))
	}
}

func TestListsAreSlicesThatCanGoBack(t *testing.T) {
	values, someRow := rapid.Uint64Range(0, keyValues-1), rapid.Map(rapid.IntRange(1, listRows), func(n int) store.Handle { return store.Handle(n) })
	someKey := rapid.Custom(func(t *rapid.T) store.Key {
		return store.Key{Class: 1 << rapid.IntRange(0, listClasses-1).Draw(t, "class"), Value: values.Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		undoable := rapid.Bool().Draw(t, "undoable")
		lists, want := store.NewLists(undoable), newPlainLists()
		var past []moment[store.ListsMark, plainLists]
		original, wantOriginal := store.NewLists(false), newPlainLists()
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(someKey, 1, 20).Draw(t, "keys") {
					if row := someRow.Draw(t, "row"); !slices.Contains(want.lists[key], row) {
						want.join(&lists, key, row)
					}
				}
			},
			"leave": func(t *rapid.T) {
				want.leave(&lists, someRow.Draw(t, "row"), rapid.Uint64Range(0, otherClass-1).Draw(t, "classes"))
			},
			"drain in a loop": func(t *rapid.T) {
				key := someKey.Draw(t, "key")
				all, met := want.lists[key], []store.Handle(nil)
				for row := range lists.All(key) {
					met = append(met, row)
					want.leave(&lists, row, key.Class)
				}
				require.True(t, slices.Equal(all, met), "met %v of %v", met, all)
			},
			"set": func(t *rapid.T) {
				key, row := store.Key{Class: otherClass, Value: values.Draw(t, "value")}, someRow.Draw(t, "row")-1
				lists.Set(key, row)
				want.others[key] = row
			},
			"mark": func(*rapid.T) {
				if undoable {
					past = append(past, moment[store.ListsMark, plainLists]{lists.Mark(), want.clone()})
				}
			},
			"undo": func(t *rapid.T) {
				i := pick(t, past)
				lists.Undo(past[i].mark)
				want, past = past[i].contents.clone(), past[:i+1]
			},
			"forget": func(t *rapid.T) {
				past = past[pick(t, past):]
				lists.Forget(past[0].mark)
			},
			"clone": func(t *rapid.T) {
				undoable = rapid.Bool().Draw(t, "undoable")
				original, wantOriginal = lists, want.clone()
				lists, past = original.Clone(undoable), nil
			},
			"": func(t *rapid.T) {
				want.holdAgainst(t, &lists)
				wantOriginal.holdAgainst(t, &original)
			},
		})
	})
}

func TestIndexFindsWhatIsLeftAmongManyRemovals(t *testing.T) {
	const keys = 5000
	index := store.NewIndex(false)
	key := func(h store.Handle) store.Key { return store.Key{Class: uint64(h % 7), Value: uint64(h / 7)} }
	for h := range store.Handle(keys) {
		index.Set(key(h), h+1)
	}
	for h := store.Handle(0); h < keys; h += 2 {
		index.Set(key(h), 0)
	}
	for h := range store.Handle(keys) {
		require.Equal(t, (h+1)*(h%2), index.Get(key(h)))
	}
}
