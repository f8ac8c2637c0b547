package infer

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ofispec/ofispec/internal/calls"
)

func TestInOrderIsThatOfTheSchedule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		latest := rapid.Int64Range(0, calls.MaxTime).Draw(t, "latest")
		var placed []placement
		var want []*Op
		for i, at := range rapid.SliceOf(rapid.Int64Range(0, latest)).Draw(t, "times") {
			o := &Op{point: point{at, -1 - i}}
			placed, want = append(placed, placement{o.point, o}), append(want, o)
		}
		slices.Reverse(want) // each has a lower order than the one before
		slices.SortStableFunc(want, func(a, b *Op) int { return cmp.Compare(a.at, b.at) })
		if !slices.Equal(want, inOrder(placed)) || !slices.IsSortedFunc(want, BySchedule) {
			t.Fatal("the order differs")
		}
	})
}
