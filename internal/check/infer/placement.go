package infer

import (
	"cmp"
	"math/bits"
	"slices"
)

// placement is an op with a copy of its point, which is quicker to sort by.
type placement struct {
	point
	op *Op
}

func (p point) compare(q point) int {
	if p.at != q.at {
		return cmp.Compare(p.at, q.at)
	}
	return cmp.Compare(p.order, q.order)
}

// inOrder returns the ops by their points. Those are spread evenly as a rule,
// so it deals them into about as many equal spans of time, which leaves little to sort.
func inOrder(placed []placement) []*Op {
	if len(placed) == 0 {
		return nil
	}
	first, last := placed[0].at, placed[0].at
	for _, p := range placed {
		first, last = min(first, p.at), max(last, p.at)
	}
	shift := bits.Len64(uint64(last-first) / uint64(len(placed)))
	next := make([]int32, len(placed)+1) // where the next op of each span goes
	for _, p := range placed {
		next[(p.at-first)>>shift+1]++
	}
	for span := range placed {
		next[span+1] += next[span]
	}
	dealt := make([]int32, len(placed))
	for i, p := range placed {
		span := (p.at - first) >> shift
		dealt[next[span]] = int32(i)
		next[span]++
	}
	begin := int32(0)
	for _, end := range next {
		if end-begin > 1 {
			slices.SortFunc(dealt[begin:end], func(i, j int32) int { return placed[i].compare(placed[j].point) })
		}
		begin = end
	}
	ops := make([]*Op, len(placed))
	for i := range ops {
		ops[i] = placed[dealt[i]].op
	}
	return ops
}
