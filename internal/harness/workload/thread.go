package workload

import (
	"cmp"
	"math/rand/v2"
)

// thread holds the interval of its next call, and the instant in it at which the call takes effect.
type thread struct {
	number             int
	label              string
	endpoint           *endpoint
	start, effect, end int64
}

// Lengths of a call, in nanoseconds.
const (
	shortestCall = 50
	slowCall     = 250
	longestCall  = slowCall * descheduled
	descheduled  = 20 // times as long
)

func (t *thread) plan(r *rand.Rand) {
	length := shortestCall + r.Int64N(slowCall-shortestCall)
	if r.IntN(200) == 0 {
		length *= descheduled
	}
	t.start = t.end + 1 + r.Int64N(5)
	t.effect, t.end = t.start+r.Int64N(length), t.start+length
}

// schedule is a heap whose top is the thread that takes effect next.
type schedule []*thread

func (s schedule) Len() int      { return len(s) }
func (s schedule) Swap(i, k int) { s[i], s[k] = s[k], s[i] }
func (s *schedule) Push(t any)   { *s = append(*s, t.(*thread)) }
func (s *schedule) Pop() any     { panic("a thread never ends") }

func (s schedule) Less(i, k int) bool {
	return cmp.Or(cmp.Compare(s[i].effect, s[k].effect), cmp.Compare(s[i].number, s[k].number)) < 0
}
