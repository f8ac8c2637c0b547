package tape

import (
	"time"

	"github.com/ofispec/ofispec/internal/calls"
)

// Tee returns [Tape.Actions] for two goroutines, at the cost of one reading while they keep pace. Each must range over its own once.
// The leader waits for the follower, which goes on by itself once the leader is much slower, or stops. They share what the actions point to.
func (t *Tape) Tee() (leader, follower Actions) {
	const depth, grace = 4, 250 * time.Millisecond
	copies, parted := make(chan []calls.Action, depth), make(chan struct{})
	leader = func(yield func([]calls.Action, error) bool) {
		defer close(copies)
		var buffers [depth + 2][]calls.Action // with one being filled, and one being read
		turn := 0
		for batch, err := range t.Actions() {
			if err != nil {
				yield(nil, err) // the follower meets it by itself
				return
			}
			turn = (turn + 1) % len(buffers)
			buffers[turn] = append(buffers[turn][:0], batch...)
			select {
			case copies <- buffers[turn]:
			case <-parted:
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
	// follow yields the leader's batches, and returns how many actions those were and whether more are wanted.
	follow := func(yield func([]calls.Action, error) bool) (seen int, more bool) {
		defer close(parted)
		// It waits as long as it has worked, and a little more.
		for patience := grace; ; {
			began := time.Now()
			select {
			case batch, ok := <-copies:
				waited := time.Since(began)
				if seen += len(batch); !ok || !yield(batch, nil) {
					return seen, !ok
				}
				worked := time.Since(began) - waited
				patience += worked - waited
			case <-time.After(patience):
				return seen, true
			}
		}
	}
	follower = func(yield func([]calls.Action, error) bool) {
		seen, more := follow(yield)
		if !more || seen == t.Len() {
			return
		}
		for batch, err := range t.Actions() {
			if seen -= len(batch); (seen < 0 || err != nil) && !yield(batch, err) {
				return
			}
		}
	}
	return leader, follower
}
