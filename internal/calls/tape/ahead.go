package tape

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/store"
)

// readAhead runs read on a goroutine of its own, until stop. The reader that it
// returns keeps the empty batch that it is given, and gives a full one in exchange.
func readAhead(read store.Reader) (ahead store.Reader, stop func()) {
	const depth = 4
	type result struct {
		batch []calls.Action
		err   error
	}
	// Both have room for every batch there is, so no send blocks.
	empty, full := make(chan []calls.Action, depth+1), make(chan result, depth+1)
	for range depth {
		empty <- nil
	}
	go func() {
		defer close(full)
		for batch := range empty {
			batch, err := read(batch)
			if full <- (result{batch, err}); err != nil {
				return
			}
		}
	}()
	ahead = func(batch []calls.Action) ([]calls.Action, error) {
		empty <- batch
		next := <-full
		return next.batch, next.err
	}
	return ahead, func() {
		close(empty)
		for range full { //nolint:revive // the goroutine must be gone before the tape can be closed
		}
	}
}
