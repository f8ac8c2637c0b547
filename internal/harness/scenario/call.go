package scenario

import (
	"fmt"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// maxCalls stops a provider that never runs out of entries.
const maxCalls = 3000

// A filter decides whether a call that returned is worth a line.
// It runs under the session's mutex.
type filter func(*history.Call) bool

func always(*history.Call) bool       { return true }
func ifAccepted(c *history.Call) bool { return c.Result == ofi.OK }

// A flight is a call that has begun.
type flight struct {
	ep    *endpoint
	req   worker.Request
	start int64
	call  *worker.Call
}

// now reads the one clock of the history. No two readings are equal, since
// intervals that touch would count as overlapping.
func (s *session) now() int64 {
	s.clock = max(s.clock+1, int64(time.Since(s.began)))
	return s.clock
}

// call makes a call and reports whether it returned.
func (s *session) call(ep *endpoint, req worker.Request, keep filter) (worker.Reply, bool) {
	reply, returned := s.finish(s.begin(ep, req), s.watchdog(req), keep)
	if req.Is(history.Read) {
		s.lookBehindDeliveries(ep)
	}
	return reply, returned
}

// begin returns nil if the endpoint can take no more calls.
func (s *session) begin(ep *endpoint, req worker.Request) *flight {
	s.mu.Lock()
	// A closed endpoint of libfabric is freed memory, and another thread may have begun to close it since admit.
	freed := s.Target.hello.Profile == history.Libfabric && (ep.closed || ep.ending > 0) &&
		!req.Is(history.Close, history.Shutdown, history.Look) && req.Op != worker.Audit
	if ep.dead || freed || s.haltedLocked() && req.Op != worker.Interrupt {
		s.mu.Unlock()
		return nil
	}
	f := &flight{ep: ep, req: req, start: s.now()}
	ep.inFlight++
	s.mu.Unlock()

	if !req.Is(history.Open, history.Recover) {
		req.Endpoint = ""
	}
	req.Endpoint, req.To, req.From = s.realName(req.Endpoint), s.realName(req.To), s.realName(req.From)
	req.Slot = ep.slot
	f.call = ep.host.Start(req)
	return f
}

func (s *session) finish(f *flight, watchdog time.Duration, keep filter) (worker.Reply, bool) {
	if f == nil {
		return worker.Reply{}, false
	}
	reply, err := f.call.Wait(watchdog)
	if s.land(f, reply, err == nil, keep) > maxCalls && err == nil {
		err = &worker.Failure{Kind: worker.Hang, Detail: fmt.Sprintf("the provider did not go quiet within %d calls", maxCalls)}
	}
	if err != nil {
		s.fail(f.ep, err)
	}
	return reply, err == nil
}

// land records the end of a flight, and returns the length of the history.
func (s *session) land(f *flight, reply worker.Reply, answered bool, keep filter) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.ep.inFlight--
	s.returned.Broadcast()
	if answered {
		f.ep.lastReply = s.now()
	}
	call, recorded := asked(f.ep.name, f.req)
	if !recorded || saysNothing(call.Op, reply, answered) {
		return len(s.calls)
	}
	call.Start = f.start
	if !answered && call.Op == history.Store {
		// An observation always returns. This one may have written anything by now.
		call.End, call.OneSided.Content = s.now(), history.Content{}
		s.calls = append(s.calls, call)
		return len(s.calls)
	} else if !answered {
		// Until it is open and connected, an endpoint can have no lines.
		if call.Unreturned = true; call.Op != history.Open && call.Op != history.Connect {
			s.calls = append(s.calls, call)
		}
		return len(s.calls)
	}
	call.End = f.ep.lastReply
	s.answered(f.ep, &call, reply)
	s.observe(f.ep, &call)
	if !s.untested(f.req, call.Result) && keep(&call) {
		s.calls = append(s.calls, call)
	}
	return len(s.calls)
}

// saysNothing reports whether a request gets no line. An observation has one only if there was something to see, and a register only with its key.
func saysNothing(op history.Op, reply worker.Reply, answered bool) bool {
	refused := ofi.Errno(reply.Result) != ofi.OK
	switch op {
	case history.Unfilled:
		return refused || !reply.Empty
	case history.Look, history.Register:
		return refused || !answered
	}
	return refused && op == history.Store
}

// untested reports whether the result only says that the provider lacks a feature.
func (s *session) untested(req worker.Request, result ofi.Errno) bool {
	return result == ofi.ErrUnsupported &&
		(s.Target.Partial || s.Profile == history.Libfabric || req.Shared || req.Persistent)
}
