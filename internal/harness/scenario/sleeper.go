package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// A sleeper is a blocking read, or a wait for credits or on a counter, in the background.
//
// Its own line can never show a lost wake-up, since it might have timed out at
// its very start. So the run also records the instant at which it was seen
// still asleep with nothing left to wait for.
type sleeper struct {
	req  worker.Request
	done chan struct{}
	// errors is what a wait's counter showed once the wait had had its head start.
	errors ofi.Optional[uint64]
}

// fallAsleep is the head start that a sleeper gets on its cause.
const fallAsleep = 500 * time.Microsecond

func (s *session) sleep(ep *endpoint, req worker.Request) {
	f := s.begin(ep, req)
	if f == nil {
		return
	}
	self := &sleeper{req: req, done: make(chan struct{})}
	s.mu.Lock()
	ep.sleepers = append(ep.sleepers, self)
	s.mu.Unlock()
	leave := func() {
		ep.sleepers = slices.DeleteFunc(ep.sleepers, func(other *sleeper) bool { return other == self })
	}
	go func() {
		defer close(self.done)
		s.finish(f, 0, func(*history.Call) bool {
			leave() // at the instant of its line, or it could be seen both awake and asleep
			return true
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		leave()
	}()
	if !req.Is(history.CountWait) {
		self.wakes(fallAsleep)
	} else if !self.wakes(s.Settle) { // an error from before the wait need not wake it, so a longer idle must mean a longer start
		self.errors = s.errorsOf(ep, req.Counter)
	}
}

// wakes gives the call some time to return.
func (s *sleeper) wakes(within time.Duration) bool {
	select {
	case <-s.done:
		return true
	case <-time.After(within):
		return false
	}
}

func (s *session) errorsOf(ep *endpoint, counter string) ofi.Optional[uint64] {
	reply, returned := s.call(ep, counterOf(ep.name, counter).Request, always)
	return ofi.Optional[uint64]{Value: reply.Errors, Present: returned && ofi.Errno(reply.Result) == ofi.OK}
}

// blameErrorSleepers follows an idle. It notes each wait on a counter that has slept through a new error.
func (s *session) blameErrorSleepers(ep *endpoint) {
	s.mu.Lock()
	sleepers := slices.Clone(ep.sleepers)
	s.mu.Unlock()
	patience := s.Settle
	if s.patient {
		patience = s.Confirm
	}
	for _, sleeper := range sleepers {
		if sleeper.errors.Present && s.errorsOf(ep, sleeper.req.Counter).Value > sleeper.errors.Value && !sleeper.wakes(patience) {
			s.mu.Lock()
			if !s.haltedLocked() && slices.Contains(ep.sleepers, sleeper) {
				s.calls = append(s.calls, s.stillAsleep(ep, sleeper, noteSleptOnError))
			}
			s.mu.Unlock()
		}
	}
}

func (e *endpoint) sleeping(ops ...history.Op) *sleeper {
	for _, sleeper := range e.sleepers {
		if sleeper.req.Is(ops...) {
			return sleeper
		}
	}
	return nil
}

func (s *session) stillAsleep(ep *endpoint, sleeper *sleeper, note string) history.Call {
	call, _ := asked(ep.name, sleeper.req)
	call.Result, call.Note, call.Start, call.End = ofi.ErrTimeout, note, s.now(), s.now()
	return call
}

// rouse interrupts all the endpoint's sleepers if one of them is in such a call.
func (s *session) rouse(ep *endpoint, ops ...history.Op) {
	s.mu.Lock()
	needed, sleepers := ep.sleeping(ops...) != nil, slices.Clone(ep.sleepers)
	s.mu.Unlock()
	if !needed {
		return
	}
	s.call(ep, worker.Request{Op: worker.Interrupt}, always)
	for _, sleeper := range sleepers {
		if !sleeper.wakes(s.Watchdog) {
			detail := fmt.Sprintf("a blocking %s did not return within %v of its interrupt", sleeper.req.Op, s.Watchdog)
			s.fail(ep, &worker.Failure{Kind: worker.Hang, Detail: detail})
			<-sleeper.done
		}
	}
}

// wakeReaders interrupts the reads that are asleep now that nothing moves, and
// reports whether there were any. One whose endpoint then has an entry overslept.
func (s *session) wakeReaders() (found bool) {
	for _, ep := range s.endpoints {
		s.mu.Lock()
		reader, before := ep.sleeping(history.Read), len(s.calls)
		if reader == nil {
			s.mu.Unlock()
			continue
		}
		seen := s.stillAsleep(ep, reader, noteOverslept)
		s.mu.Unlock()

		found = true
		s.rouse(ep, history.Read)
		s.pollOnce(ep)

		s.mu.Lock()
		if slices.ContainsFunc(s.calls[before:], func(c history.Call) bool { return c.Endpoint == ep.name && len(c.Entries) > 0 }) {
			s.calls = append(s.calls, seen)
		}
		s.mu.Unlock()
	}
	return found
}
