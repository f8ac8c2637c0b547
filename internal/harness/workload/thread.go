package workload

import "math/rand/v2"

// thread holds the interval of its next call, and the instant in it at which the call takes effect.
type thread struct {
	label              string
	endpoint           *endpoint
	start, effect, end int64
}

func (t *thread) plan(r *rand.Rand) {
	length := 50 + r.Int64N(200)
	if r.IntN(200) == 0 {
		length *= 20 // descheduled
	}
	t.start = t.end + 1 + r.Int64N(5)
	t.effect, t.end = t.start+r.Int64N(length), t.start+length
}
