package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// fail ends the run because a worker broke down.
func (s *session) fail(ep *endpoint, err error) {
	failure, ok := errors.AsType[*worker.Failure](err)
	if !ok {
		return // killed on purpose
	}
	named := *failure
	named.Detail = fmt.Sprintf("%s: %s", ep.name, failure.Detail)
	s.mu.Lock()
	s.failure, s.failed = cmp.Or(s.failure, &named), cmp.Or(s.failed, ep.name)
	ep.wild = true
	s.mu.Unlock()
	s.kill(ep, &named)
}

// kill ends the endpoint's worker, and records the death of each endpoint in it. The cause is nil for a planned kill.
func (s *session) kill(ep *endpoint, cause *worker.Failure) bool {
	s.mu.Lock()
	if ep.dead {
		s.mu.Unlock()
		return false
	}
	victims, lastReply := ep.host.endpoints, int64(0)
	for _, victim := range victims {
		victim.dead, lastReply = true, max(lastReply, victim.lastReply)
	}
	start, note := s.now(), ""
	if cause == nil {
		s.kills++
	} else if note = cause.Error(); cause.Kind != worker.Hang {
		start = lastReply // it may have been dead ever since
	}
	s.mu.Unlock()

	if err := ep.host.Kill(s.ctx); err != nil {
		s.abort(fmt.Errorf("killing %s: %w", ep.name, err))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for slices.ContainsFunc(victims, func(victim *endpoint) bool { return victim.inFlight > 0 }) {
		s.returned.Wait()
	}
	for _, victim := range victims {
		crash := history.Call{Op: history.Crash, Endpoint: victim.name, Start: start, End: s.now(), Note: note}
		if victim != ep {
			crash.Note = fmt.Sprintf("in the process of %s", ep.name)
		}
		if victim.config != (ofi.Config{}) {
			s.calls = append(s.calls, crash)
		}
	}
	return true
}

// noteFailure sees to it that a history shows the failure that ended its run.
// Kill writes no line for an endpoint that was already dead, or never opened.
func (s *session) noteFailure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil || len(s.calls) == 0 {
		return
	}
	has := func(line func(history.Call) bool) bool {
		return slices.ContainsFunc(s.calls, func(c history.Call) bool { return c.Endpoint == s.failed && line(c) })
	}
	if has(func(c history.Call) bool { return c.Op == history.Crash && c.Note == s.failure.Error() }) {
		return
	}
	if !has(func(c history.Call) bool { return c.Op == history.Open }) {
		config := history.DefaultConfig()
		config.Type = s.scenario.Endpoints[0].Config().Type
		s.calls = append(s.calls, history.Call{Op: history.Open, Endpoint: s.failed, Config: &config, Unreturned: true, Start: s.now()})
	}
	s.calls = append(s.calls, history.Call{Op: history.Crash, Endpoint: s.failed, Note: s.failure.Error(), Start: s.now(), End: s.now()})
}
