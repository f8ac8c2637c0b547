package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// A session is one run of a scenario.
type session struct {
	Runner
	ctx      context.Context
	overdue  context.Context // ends a grace after ctx
	scenario Scenario
	patient  bool // prolong an idle that would break a rule or show a hazard

	crew    crew
	settle  func() // nil for a provider that runs by the clock
	canKill bool
	// suffix makes the endpoints' real names unique, so that runs can share a provider.
	suffix    ofi.Addr
	hosts     []*host
	endpoints []*endpoint
	began     time.Time

	// lastCheck spares the final history a second judgement.
	lastCheck struct {
		calls  int
		result linearizability.Result
	}

	mu       sync.Mutex
	returned sync.Cond // a call has returned
	clock    int64
	calls    []history.Call
	messages []*message // by number, from 1
	writes   int        // the puts and stores so far
	// underWay is the bytes of the one-sided transfers since the last idle, and one more for each.
	underWay int
	kills    int
	// Any of these ends the run.
	failure *worker.Failure
	failed  ofi.Addr // whose failure it is
	skipped string
	err     error
}

// An endpoint is what the coordinator knows of one. The session's mutex guards it.
type endpoint struct {
	name   ofi.Addr
	host   *host
	slot   int // in its host
	config ofi.Config
	asked  worker.Limits
	// address is what its peers must be told, if anything.
	address string

	dead, closed bool
	shut         bool // it has called shutdown
	ending       int  // shutdowns and closes in flight
	wild         bool // its worker must not be used again
	inFlight     int
	lastReply    int64
	sleepers     []*sleeper

	posts   map[ofi.Context]*post // those that may be outstanding, but for the sends with context 0
	unnamed []*message            // those
	// offered counts its posts, refused ones included.
	offered int
	// delivered holds the messages whose success its latest reads have reported, and that nobody has seen yet.
	delivered   []*message
	uncommitted []history.MsgID
	reached     map[ofi.Addr]bool // peers to which a send was accepted, or has been tried for long enough
	promised    bool              // it has been asked for credits
	persistent  bool              // it has posted a persistent buffer
	pollRefused bool

	regions  map[string]*region
	reserved map[ofi.Context]bool
	absent   map[ofi.Addr]bool // peers that may be missing from its address table
	// tableInDoubt says that a remove has failed, and may or may not have taken its peer out.
	tableInDoubt bool
}

func (e *endpoint) gone() bool { return e.dead || e.closed }

func newSession(ctx context.Context, r Runner, scenario Scenario, patient bool) *session {
	s := &session{
		Runner: r, ctx: ctx, scenario: scenario, patient: patient,
		suffix: ofi.Addr(fmt.Sprintf("-%08x", rand.Uint32())), began: time.Now(),
	}
	s.returned.L = &s.mu
	if !scenario.fitsInto(r.Target.hello) {
		s.skipped = "the worker holds only one endpoint at a time"
	}
	if r.Target.pool != nil {
		s.crew, s.canKill = r.Target.pool, true
	} else {
		local := r.Target.open(scenario.Seed)
		s.crew, s.canKill, s.settle = local, local.Crash != nil, local.Settle
	}
	return s
}

func (s *session) play() {
	var release context.CancelFunc
	s.overdue, release = afterGrace(s.ctx)
	defer release()
	defer s.noteFailure()
	defer s.tearDown()
	s.setUp()
	for steps := s.scenario.Steps; len(steps) > 0 && !s.halted(); {
		steps = steps[s.runNext(steps):]
	}
	s.idle()
}

func (s *session) halted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.haltedLocked()
}

func (s *session) haltedLocked() bool {
	return s.failure != nil || s.skipped != "" || s.err != nil || s.ctx.Err() != nil
}

func (s *session) abort(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.haltedLocked() {
		s.err = err
	}
}

func (s *session) endpoint(name ofi.Addr) *endpoint {
	for _, ep := range s.endpoints {
		if ep.name == name {
			return ep
		}
	}
	return nil
}

// locked evaluates a condition on guarded state.
func (s *session) locked(condition func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return condition()
}

func (s *session) setUp() {
	if s.halted() {
		return
	}
	for index, planned := range s.scenario.Endpoints {
		ep := &endpoint{
			name: planned.Name, asked: planned.Limits, posts: map[ofi.Context]*post{}, reached: map[ofi.Addr]bool{},
			regions: map[string]*region{}, reserved: map[ofi.Context]bool{}, absent: map[ofi.Addr]bool{},
		}
		if planned.With != "" {
			ep.host = s.endpoint(planned.With).host
		} else if ep.host = s.hire(index); ep.host != nil {
			s.hosts = append(s.hosts, ep.host)
		} else {
			return
		}
		ep.slot = len(ep.host.endpoints)
		s.endpoints, ep.host.endpoints = append(s.endpoints, ep), append(ep.host.endpoints, ep)
		ep.address = s.require(ep, worker.Request{Op: worker.OpOf(history.Open), Endpoint: ep.name, Limits: planned.Limits}).Address
		if s.halted() {
			return
		}
	}
	if s.scenario.connected() {
		s.connect(s.endpoints[0], s.endpoints[1])
		return
	}
	for _, ep := range s.endpoints {
		for _, peer := range s.endpoints {
			if peer != ep || s.scenario.speaksToItself(ep.name) {
				s.introduce(ep, peer, peer.address)
			}
		}
	}
}

func (s *session) hasTable(ep *endpoint) bool {
	return !s.scenario.connected() && s.Target.hello.Has(worker.FeatureTable) && s.scenario.changesTable(ep.name)
}

func (s *session) introduce(ep, peer *endpoint, address string) {
	if s.hasTable(ep) {
		s.require(ep, worker.Request{Op: worker.OpOf(history.Insert), To: peer.name, Address: address})
	} else if address != "" {
		s.require(ep, worker.Request{Op: worker.Peer, To: peer.name, Address: address})
	}
}

func (s *session) connect(client, server *endpoint) {
	s.introduce(client, server, s.require(server, worker.Request{Op: worker.Listen}).Address)
	var both sync.WaitGroup
	both.Go(func() { s.require(client, worker.Request{Op: worker.OpOf(history.Connect), To: server.name}) })
	if s.settle != nil {
		both.Wait() // a simulator connects at once, and must see its calls in one order
	}
	s.require(server, worker.Request{Op: worker.Accept})
	both.Wait()
}

// require makes a call without which the scenario cannot go on.
func (s *session) require(ep *endpoint, req worker.Request) worker.Reply {
	reply, ok := s.call(ep, req, ifAccepted)
	switch result := ofi.Errno(reply.Result); {
	case !ok || result == ofi.OK:
	case result == ofi.ErrUnsupported && req.Op != worker.Audit:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.skipped = fmt.Sprintf("%s of a %v endpoint is unsupported", req.Op, s.scenario.Endpoints[0].Config().Type)
		if features := req.Features(); len(features) > 0 {
			s.skipped += fmt.Sprintf(" with %v", features)
		}
	default:
		s.abort(fmt.Errorf("%s on %s gave %w %q", req.Op, ep.name, result, reply.Note))
	}
	return reply
}

// tearDown resets all workers at once, since one's close may wait for another's.
func (s *session) tearDown() {
	for _, ep := range s.endpoints {
		s.rouse(ep, history.Read, history.Wait, history.CountWait)
	}
	s.mu.Lock()
	for _, ep := range s.endpoints {
		if !s.haltedLocked() {
			ep.lastReply = s.now() // it passed the last idle's audit, so a crash from here on comes after that idle
		}
	}
	s.mu.Unlock()
	var resets sync.WaitGroup
	for _, h := range s.hosts {
		resets.Go(func() {
			reusable := true
			for _, ep := range h.endpoints {
				reusable = s.reset(ep) && reusable
			}
			s.dismiss(h, reusable)
		})
	}
	resets.Wait()
}

func (s *session) reset(ep *endpoint) (reusable bool) {
	if ep.dead {
		return s.settle != nil && !ep.wild // a simulator goes with its scenario, and writes no more
	}
	req := worker.Request{Op: worker.Reset, Slot: ep.slot}
	reply, err := ep.host.Start(req).Wait(s.watchdog(req))
	if err != nil {
		s.fail(ep, err)
		return false
	}
	if result := ofi.Errno(reply.Result); result != ofi.OK {
		s.abort(fmt.Errorf("reset on %s gave %w %q", ep.name, result, reply.Note))
		return false
	}
	return !ep.wild
}
