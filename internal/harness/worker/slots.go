package worker

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// MaxSlots is how many endpoints one worker may be asked to hold at once.
const MaxSlots = 16

// slots holds the executor of each endpoint in a worker. One goroutine at a time may use it.
type slots struct {
	provider  ofi.Provider
	executors []*executor
}

// prepare returns the work of a request, as the executor of its slot does.
func (s *slots) prepare(req Request) func() Reply {
	if req.Slot < 0 || req.Slot >= MaxSlots {
		return func() Reply {
			return Reply{ID: req.ID, Result: Errno(ofi.ErrInvalid), Note: fmt.Sprintf("slot must be in 0..%d", MaxSlots-1)}
		}
	}
	for len(s.executors) <= req.Slot {
		s.executors = append(s.executors, newExecutor(s.provider))
	}
	return s.executors[req.Slot].prepare(req)
}

func (s *slots) interrupt() {
	for _, x := range s.executors {
		x.interrupt()
	}
}

func (s *slots) reset() (err error) {
	for _, x := range s.executors {
		err = errors.Join(err, x.reset())
	}
	return err
}
