package infer

import (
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
		if slices.SortFunc(want, BySchedule); !slices.Equal(want, inOrder(placed)) {
			t.Fatal("the order differs")
		}
	})
}
