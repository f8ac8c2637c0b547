package infer

import (
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
)

// Ops yields batches of actions as ops, which it makes on another core. An error comes last.
func Ops(actions iter.Seq2[[]calls.Action, error]) iter.Seq2[[]*Op, error] {
	return func(yield func([]*Op, error) bool) {
		var failure error
		made, done := make(chan []*Op, 1), make(chan struct{})
		go func() {
			defer close(made)
			for batch, err := range actions {
				ops := make([]*Op, len(batch))
				for i := range batch {
					ops[i] = NewOp(&batch[i])
				}
				select {
				case made <- ops:
					failure = err
				case <-done:
					return
				}
			}
		}()
		for ops := range made {
			if !yield(ops, nil) {
				close(done)
				for range made { //nolint:revive // the goroutine must be gone before the tape can be closed
				}
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}
