package scenario

import (
	"slices"
	"sync"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// runNext runs the first step, or the first group of threads, and returns how many steps that was.
func (s *session) runNext(steps []Step) int {
	if steps[0].Thread == 0 {
		s.run(steps[0])
		return 1
	}
	threads, n := map[int][]Step{}, 0
	for ; n < len(steps) && steps[n].Thread != 0; n++ {
		threads[steps[n].Thread] = append(threads[steps[n].Thread], steps[n])
	}
	var running sync.WaitGroup
	for _, thread := range threads {
		running.Go(func() {
			for _, step := range thread {
				s.run(step)
			}
		})
	}
	running.Wait()
	return n
}

func (s *session) run(step Step) {
	if s.settle == nil && step.Pause > 0 {
		select {
		case <-time.After(step.Pause):
		case <-s.ctx.Done():
		}
	}
	ep := s.endpoint(step.Endpoint)
	switch {
	case step.Is(history.Idle):
		s.idle()
	case step.Op == opDrain:
		s.drain()
	case step.Is(history.Crash):
		s.crash(ep)
	case step.Op == opPoll && ep == nil:
		s.quiesce(s.Settle, s.endpoints...)
	case step.Op == opPoll:
		s.quiesce(s.Settle, ep)
	case !s.admit(ep, &step):
	case step.Op == opAwait:
		s.await(ep, step)
	case step.Block && step.Is(history.Read, history.Wait, history.CountWait):
		s.sleep(ep, step.Request)
	case step.Posts():
		s.post(ep, step.Request)
	case step.Is(history.Close) && s.settle == nil:
		s.closeWhilePolling(ep, step.Request)
	default:
		s.call(ep, step.Request, always)
	}
}

// post tries again after "again" where the provider may refuse a post just to
// get going. Such refusals have no effect, and get no line unless one could
// break a promise, or leave bytes behind.
func (s *session) post(ep *endpoint, req worker.Request) {
	began := time.Now()
	for tries := 1; ; tries++ {
		retry := false
		reply, returned := s.call(ep, req, func(call *history.Call) bool {
			retry = call.Result == ofi.ErrAgain && s.worthRetrying(ep, req, tries, time.Since(began))
			return !retry || tries == 1 && (ep.promised || s.Profile == history.Strict || req.Is(history.Put))
		})
		if !retry {
			if returned && ofi.Errno(reply.Result) != ofi.OK {
				s.withdraw(ep, req)
			}
			return
		}
		s.pollOnce(s.endpoints...)
	}
}

func (s *session) worthRetrying(ep *endpoint, req worker.Request, tries int, spent time.Duration) bool {
	if s.Target.hello.Profile != history.Libfabric {
		return false
	}
	connecting := s.settle == nil && req.Transfers() && !ep.reached[req.To] && !s.endpoint(req.To).gone()
	if connecting && spent >= s.Confirm/2 {
		ep.reached[req.To], connecting = true, false
	}
	return tries < 8 || connecting
}

// closeGrace is how long a close with nothing under way is left to itself.
const closeGrace = 100 * time.Millisecond

// closeWhilePolling keeps the peers moving, since a draining close may need them to. With nothing
// to drain it holds back, or whether a peer has noticed by the next step would depend on the machine's load.
func (s *session) closeWhilePolling(ep *endpoint, req worker.Request) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.call(ep, req, always)
	}()
	peers := slices.DeleteFunc(slices.Clone(s.endpoints), func(peer *endpoint) bool { return peer == ep })
	pause := s.Settle
	if !s.hasTraffic(ep) {
		pause = max(pause, closeGrace)
	}
	for ; ; pause = longestPause / 8 {
		select {
		case <-done:
			return
		case <-time.After(pause):
			s.pollOnce(peers...)
		}
	}
}

func (s *session) hasTraffic(ep *endpoint) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.underWay > 0 || slices.ContainsFunc(s.messages, func(m *message) bool { return !m.settled && (m.from == ep.name || m.to == ep.name) })
}

func (s *session) crash(ep *endpoint) {
	if !s.canKill || s.locked(func() bool { return ep.closed }) || !s.kill(ep, nil) {
		return
	}
	for _, victim := range ep.host.endpoints {
		if s.locked(func() bool { return victim.persistent }) {
			s.recover(victim)
		}
	}
}

// recover has a new worker look at a killed endpoint's persistent buffers.
func (s *session) recover(ep *endpoint) {
	h := s.hire(ep.host.index)
	if h == nil {
		return
	}
	h.endpoints = []*endpoint{{name: ep.name, host: h}}
	_, returned := s.call(h.endpoints[0], worker.Request{Op: worker.OpOf(history.Recover), Endpoint: ep.name}, always)
	s.dismiss(h, returned)
}

// drainContexts is where the contexts of the drain's receives start, clear of the planned ones.
const drainContexts = 1000

// drain makes every message owed, so that the next idle shows any that was lost.
func (s *session) drain() {
	s.quiesce(0, s.endpoints...)
	for _, step := range s.missingReceives() {
		s.run(step)
	}
	s.quiesce(0, s.endpoints...)
	for _, ep := range s.endpoints {
		for ep.awaitedIn(s) && s.Target.hello.Has(worker.FeatureLevelCommit) && !s.halted() {
			s.run(commit(ep.name))
		}
	}
}

// awaitedIn reports whether a sender waits for one of the endpoint's commits.
func (e *endpoint) awaitedIn(s *session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.uncommitted = slices.DeleteFunc(e.uncommitted, func(id history.MsgID) bool { return s.message(id).level != ofi.LevelCommit })
	return !e.gone() && len(e.uncommitted) > 0
}

func (s *session) missingReceives() (steps []Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, m := range s.messages {
		if !m.settled && !s.endpoint(m.to).gone() {
			step := recv(m.to, m.len).context(ofi.Context(drainContexts + i + 1))
			step.Tag = m.tag
			steps = append(steps, step)
		}
	}
	return steps
}
