package scenario

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

const (
	pollBatch = 16
	// longestPause is the most time between two rounds of polls.
	longestPause = 2 * time.Millisecond
	// bytesPerPoll is the least that one round of polls is trusted to move. A
	// large message shows nothing until it is all there.
	bytesPerPoll = 32 << 10
	// bytesPerCrawl replaces it where a finding is at stake. A window of one datagram takes a round each way.
	bytesPerCrawl = 512
)

// idle polls until nothing moves, and records that.
func (s *session) idle() {
	s.quiesce(s.Settle, s.endpoints...)
	for s.wakeReaders() {
		s.quiesce(s.Settle, s.endpoints...)
	}
	s.audit()
	lines := s.idleLines()
	for s.patient && s.needsClock() && s.wouldShowSomething(lines) {
		moved := s.awaitMovement(s.Confirm, s.endpoints...)
		if moved {
			s.quiesce(s.Settle, s.endpoints...)
		}
		s.audit()
		if lines = s.idleLines(); !moved {
			lines[0].Note = noteConfirmed
			break
		}
	}
	s.mu.Lock()
	if !s.haltedLocked() {
		s.calls = append(s.calls, lines...)
		s.observeIdle()
	}
	s.mu.Unlock()
	for _, ep := range s.endpoints {
		s.blameErrorSleepers(ep)
		s.rouse(ep, history.Wait, history.CountWait)
	}
}

// idleLines returns the idle, and a timeout for each wait that it has not woken.
func (s *session) idleLines() []history.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := []history.Call{{Op: history.Idle, Start: s.now(), End: s.now()}}
	for _, ep := range s.endpoints {
		for _, sleeper := range ep.sleepers {
			if sleeper.req.Is(history.Wait, history.CountWait) && !ep.dead {
				lines = append(lines, s.stillAsleep(ep, sleeper, noteStillAsleep))
			}
		}
	}
	return lines
}

func (s *session) audit() {
	for _, ep := range s.endpoints {
		reply := s.require(ep, worker.Request{Op: worker.Audit})
		if s.locked(func() bool { return len(reply.Stray) > ep.offered }) {
			s.fail(ep, &worker.Failure{Kind: worker.Garbage, Op: worker.Audit, Detail: fmt.Sprintf("its audit names %d buffers, more than it was lent", len(reply.Stray))})
			return
		}
		s.mu.Lock()
		for _, context := range reply.Stray {
			ep.wild = true
			s.calls = append(s.calls, history.Call{Op: history.Stray, Endpoint: ep.name, Context: context, Start: s.now(), End: s.now()})
		}
		s.mu.Unlock()
	}
}

// needsClock reports whether only time can show that nothing more will happen.
func (s *session) needsClock() bool {
	return s.settle == nil || s.locked(func() bool {
		return slices.ContainsFunc(s.endpoints, func(ep *endpoint) bool { return len(ep.sleepers) > 0 })
	})
}

// quiesce polls until nothing has moved for the given time.
func (s *session) quiesce(quiet time.Duration, endpoints ...*endpoint) {
	for moved := true; moved; {
		moved = s.awaitMovement(quiet, endpoints...)
	}
}

// awaitMovement polls until the history grows, or until the time is over. It
// also counts its rounds, since a starved process can lose any time between two.
func (s *session) awaitMovement(quiet time.Duration, endpoints ...*endpoint) bool {
	began, before, busyRounds := time.Now(), s.length(), s.roundsToMoveAll(quiet)
	for round := 1; !s.halted(); round++ {
		s.settleProvider()
		s.pollOnce(endpoints...)
		clocked := s.needsClock() // before the length: a sleeper that wakes adds its line first
		switch {
		case s.length() != before:
			return true
		case !clocked, round >= busyRounds+int(quiet/(10*time.Millisecond)) && time.Since(began) >= quiet:
			return false
		case round >= busyRounds:
			runtime.Gosched() // a sleeper in this process may be runnable, and queued behind busier goroutines
			time.Sleep(min(quiet/3, longestPause))
		}
	}
	return false
}

func (s *session) settleProvider() {
	defer func() {
		if value := recover(); value != nil {
			s.fail(s.endpoints[0], worker.Panicked("settle", value))
		}
	}()
	if s.settle != nil {
		s.settle()
	}
}

func (s *session) length() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.calls)
}

func (s *session) roundsToMoveAll(quiet time.Duration) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes := s.underWay
	for _, m := range s.messages {
		if !m.settled && !s.endpoint(m.to).gone() {
			bytes += m.len
		}
	}
	if quiet >= s.Confirm {
		return 2 + bytes/bytesPerCrawl
	}
	return 2 + bytes/bytesPerPoll
}

// pollOnce reads entries and events, and records only what says something. It
// leaves an endpoint's entries to its blocked read, if it has one.
func (s *session) pollOnce(endpoints ...*endpoint) {
	for _, ep := range endpoints {
		news := func(call *history.Call) bool {
			refused := call.Result != ofi.OK && !ep.pollRefused
			ep.pollRefused = ep.pollRefused || refused
			return refused || len(call.Entries)+len(call.Events) > 0
		}
		if s.locked(func() bool { return !ep.gone() && ep.sleeping(history.Read) == nil }) {
			s.call(ep, read(ep.name, pollBatch).Request, news)
		}
		if !s.locked(ep.gone) {
			s.call(ep, events(ep.name).Request, news)
		}
	}
}

func (s *session) check(h *history.History) (linearizability.Result, error) {
	if s.lastCheck.calls == len(h.Calls) {
		return s.lastCheck.result, nil
	}
	return s.Runner.check(s.ctx, h)
}

// wouldShowSomething reports whether a rule would break, or a hazard show, at the idle.
func (s *session) wouldShowSomething(idle []history.Call) bool {
	if s.halted() {
		return false
	}
	h := s.history(idle...)
	result, err := s.Runner.check(s.ctx, h)
	if err != nil {
		return false // the final check meets the same error
	}
	if result.Verdict == linearizability.Unknown {
		s.patient = false // a longer history will be no easier
	}
	idleLine := firstLine + len(h.Calls) - len(idle)
	for _, symptom := range (&Outcome{Result: result, runner: s.Runner}).shown() {
		if slices.ContainsFunc(sightings(result, symptom), func(line int) bool { return line >= idleLine }) {
			return true
		}
	}
	s.lastCheck.calls, s.lastCheck.result = len(h.Calls), result
	return false
}

// doubtful returns the symptoms and hazards that might be a short idle's fault: those that
// are not at a confirmed one, and that go when the idles are taken out.
func (s *session) doubtful(o *Outcome) []Symptom {
	if s.Settle >= s.Confirm || len(o.shown()) == 0 {
		return nil
	}
	claimsQuiet := func(c history.Call) bool { return c.Op == history.Idle && s.settle == nil || sawAsleep(c) }
	regardless, _ := s.Runner.check(s.ctx, without(o.History, claimsQuiet)) // with no result, all stay doubtful
	return slices.DeleteFunc(o.shown(), func(symptom Symptom) bool {
		confirmed := func(line int) bool { return atConfirmedIdle(o.History, line) }
		return symptom.Failure != 0 || len(sightings(regardless, symptom)) > 0 || slices.ContainsFunc(sightings(o.Result, symptom), confirmed)
	})
}

func atConfirmedIdle(h *history.History, line int) bool {
	i := line - firstLine
	for i > 0 && h.Calls[i].Note == noteStillAsleep {
		i--
	}
	return i >= 0 && h.Calls[i].Note == noteConfirmed
}
