package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
)

// StepKind is a kind of hidden step. The numbers are those of refmodel.StepKind.
type StepKind uint8

// The hidden steps. The specs use the same names.
const (
	Copy     StepKind = iota // the source buffer is read for the last time
	Arrive                   // the message needs its sender no more
	Process                  // the live peer takes it in
	Claim                    // it takes a receive, or a slice of one, at any stage before its match
	Match                    // a processed message is tied to the receive that it claimed
	Place                    // its bytes land, and its entry is ready
	Lose                     // it will never be received
	Retire                   // a multi-receive buffer stops taking messages
	Withdraw                 // a receive is canceled or flushed
	Reject                   // a message that is too long fails at its sender, and leaves the receive posted
	Deny                     // a one-sided transfer is refused by its target

	// Land is Process for a one-sided transfer: all its bytes are where they belong.
	Land = Process
)

// Rise returns the step by which a message leaves a stage below Placed.
func (st Stage) Rise() StepKind { return [...]StepKind{Copy, Arrive, Process, Match, Place}[st] }

// Step is progress that a provider makes between calls.
type Step struct {
	Kind StepKind
	// Message is zero in Retire and Withdraw. Receive is set in those, and in Claim.
	Message, Receive Handle
	// Offsets is where a claim starts. In the specs, and in a replay, it is one offset.
	Offsets Span
}

// Can reports whether a step is enabled.
func (s *State) Can(step Step) bool {
	m, r := s.Post(step.Message), s.Post(step.Receive)
	switch step.Kind {
	case Claim:
		offsets := s.Offsets(m, r, step.Offsets.Lo+m.size() > r.Call.Len)
		return m.Waiting() && !m.Barred() && m.At == r.At && s.Endpoint(m.At).TakesSteps() && r.Accepts(m) &&
			s.EarlierMessage(m, r.Call) == 0 && s.OlderReceive(m, r) == 0 &&
			!step.Offsets.Empty() && offsets.Intersect(step.Offsets) == step.Offsets
	case Lose:
		return s.canLose(m)
	case Reject:
		return s.canReject(m)
	case Deny:
		return m.Is(Deniable) && m.Holder == 0 && s.Endpoint(m.At).Live()
	case Retire:
		_, ok := s.retirement(step.Receive)
		return ok
	case Withdraw:
		return r.Status == Accepting && (r.Is(Canceled|Undefined) || s.Flushes(s.Endpoint(r.At)))
	default:
		return m.Stage < s.Ceiling(m) && m.Stage.Rise() == step.Kind
	}
}

// Take takes a step that is enabled.
func (s *State) Take(step Step) {
	switch step.Kind {
	case Claim:
		s.claim(step.Message, step.Receive, step.Offsets)
	case Lose:
		s.lose(step.Message)
	case Reject:
		s.reject(step.Message)
	case Deny:
		s.deny(step.Message)
	case Retire:
		minEnd, _ := s.retirement(step.Receive)
		s.stop(step.Receive, Retired)
		if r := s.Post(step.Receive); s.bound(r, Span{minEnd, r.Call.Len}) {
			r.flags |= stretched
		}
	case Withdraw:
		s.stop(step.Receive, Withdrawn)
	default:
		if step.Kind == Land && s.Post(step.Message).OneSided() {
			s.land(step.Message)
		} else {
			s.posts.Edit(step.Message).Stage++
		}
	}
}

// Climb takes the steps that bring a message to a stage, and reports whether they were all enabled.
// A transfer that lands may be forgotten at once.
func (s *State) Climb(h Handle, to Stage) bool {
	for stage := s.Post(h).Stage; stage < to; stage++ {
		step := Step{Kind: min(stage, Matched).Rise(), Message: h}
		if !s.Can(step) {
			return false
		}
		s.Take(step)
	}
	return true
}

// Steps appends the steps that are enabled. A claim appears once for each offset.
func (s *State) Steps(steps []Step) []Step {
	for e := range s.Endpoints() {
		for m := range s.Inbox(e.Name) {
			steps = s.stepsOf(steps, m)
		}
		for r := range s.Receives(e.Name) {
			steps = s.stepsOf(steps, r)
		}
	}
	return steps
}

// stepsOf appends the enabled steps of one message or receive.
func (s *State) stepsOf(steps []Step, h Handle) []Step {
	offer := func(step Step) {
		if s.Can(step) {
			steps = append(steps, step)
		}
	}
	m := s.Post(h)
	if m.Call.Op == calls.Recv {
		offer(Step{Kind: Retire, Receive: h})
		offer(Step{Kind: Withdraw, Receive: h})
		return steps
	}
	if m.Stage >= Placed {
		return steps
	}
	offer(Step{Kind: m.Stage.Rise(), Message: h})
	offer(Step{Kind: Lose, Message: h})
	offer(Step{Kind: Deny, Message: h})
	if !m.Waiting() {
		return steps
	}
	offer(Step{Kind: Reject, Message: h})
	for r := range s.Reachable(m) {
		for _, cut := range [...]bool{false, true} {
			offsets := s.Offsets(m, s.Post(r), cut)
			for offset := offsets.Lo; offset <= offsets.Hi; offset++ {
				offer(Step{Kind: Claim, Message: h, Receive: r, Offsets: Span{offset, offset}})
			}
		}
	}
	return steps
}

// Ceiling returns the highest stage that m can reach without a claim or a call.
func (s *State) Ceiling(m *Post) Stage {
	switch {
	case m.Is(Lost) && !m.Is(Outstanding):
		return Posted // nobody could tell
	case m.Is(Lost) || !s.Endpoint(m.At).TakesSteps() || m.Barred():
		return Arrived
	case m.Is(Reserved):
		return Matched
	case m.Holder == 0 || m.OneSided():
		return Processed
	}
	return Placed
}

func (s *State) claim(message, receive Handle, offsets Span) {
	s.unreserve(message)
	s.stopWaiting(message)
	m, r := s.Post(message), s.Post(receive)
	if m.Holder, m.flags = receive, m.flags&^idled; !r.readyFor(m) {
		m.flags &^= Expected
	}
	m.lists = s.lists.Join(held(receive), message, m.lists)
	if s.OrderedEntries && !m.Is(unqueued) {
		m.lists = s.lists.Join(key(turnList, m.At, m.From(), 0), message, m.lists)
	}
	if offsets.Lo+m.size() > r.Call.Len {
		if s.truncate(m, r.TooShortFor(m)); r.Multi() && !s.ReleaseWhenFull {
			s.set(receive, overrun)
		}
	} else if r.Is(durable) && !m.Is(Lost) && !m.OneSided() {
		m.flags, m.holderContext = m.flags|durable, r.Call.Context
		s.join(message, key(durableList, m.At, 0, uint64(m.holderContext)))
	}
	if r.Multi() {
		s.addSlice(m, s.posts.Edit(receive), offsets)
	} else {
		s.stop(receive, Taken)
	}
}

func (s *State) canLose(m *Post) bool {
	e := s.Endpoint(m.At)
	if m.Is(Lost) || m.Stage >= Placed || !e.TakesSteps() {
		return false
	}
	if m.Stage == Matched {
		return !s.FlushOnBreak && s.Flushes(e) || m.Is(Undefined) && m.Is(losable) || m.lostByHarm()
	}
	return m.Is(losable) || s.lostByFailure(m)
}

// lostByFailure reports whether something other than cancel can explain the loss of m.
func (s *State) lostByFailure(m *Post) bool {
	e := s.Endpoint(m.At)
	needsSender := m.Stage < Arrived || m.OneSided() && !s.DrainingClose
	return s.Flushes(e) || m.lostByHarm() || needsSender && (m.Is(stranded) || !e.lingers && s.Endpoint(m.From()).stopped())
}

// stopped reports whether e may have stopped sending for good.
func (e *Endpoint) stopped() bool { return e.Gone() || e.disabled }

func (s *State) lose(h Handle) {
	m := s.Post(h)
	if s.Dooms(Step{Kind: Lose, Message: h}) {
		s.set(h, MustFail)
	}
	if m.Is(Canceled) && s.DrainingClose && !m.OneSided() {
		s.editLink(m.From(), m.At).dropped = true
	}
	if !m.Is(Canceled) {
		s.cutStream(m)
	}
	s.drop(h)
}

func (s *State) drop(h Handle) {
	s.stopWaiting(h)
	s.endFlight(h)
	s.leave(h, durableList|noticeList)
	m := s.Post(h)
	if m.flags = m.flags&^(durable|idled) | Lost; m.Holder == 0 {
		m.flags &^= Expected
	}
}

// cutStream is for a loss. Only messages are part of a stream.
func (s *State) cutStream(m *Post) {
	if s.Endpoint(m.At).Peer != calls.Nobody && !m.OneSided() {
		s.editEndpoint(m.At).streamCut = true
	}
}

// maxAlignment bounds the gap that a release may be put down to. With no bound, every release would have a cause.
const maxAlignment = 4096

// retirement reports whether a multi-receive buffer may stop taking messages,
// and how far its slices must reach for that to be so.
func (s *State) retirement(h Handle) (minEnd int, ok bool) {
	r := s.Post(h)
	switch {
	case !r.Multi() || r.Status != Accepting:
		return 0, false
	case s.Partial || r.Is(jumbled|overrun):
		return 0, true
	}
	wanted, gap := s.Endpoint(r.At).minRoom(), min(s.MaxGap, maxAlignment-1)
	if r.slice == 0 {
		if gap = 0; s.ReleaseWhenFull {
			return 0, r.Call.Len < wanted
		}
	}
	endFor := func(length int) int { return r.Call.Len - gap - length + 1 }
	for from := range s.Endpoints() {
		if endFor(wanted) <= s.end(r).Lo || s.lists.First(key(waitingList, r.At, calls.Nobody, 0)) == 0 {
			break // no longer message could ask less of the slices
		}
		if r.Call.Peer != calls.Nobody && r.Call.Peer != from.Name {
			continue
		}
		for other := range s.Candidates(r.Call, from.Name) {
			m := s.Post(other)
			if m.Call.Len > wanted && r.Accepts(m) && s.Can(s.claimOf(other, h)) {
				wanted = m.Call.Len
			}
			if r.Accepts(m) && !m.Is(Bypassed) && s.InOrder(m) {
				break // the rest must wait for it
			}
		}
	}
	return endFor(wanted), s.end(r).Hi >= endFor(wanted)
}

// claimOf returns the claim at the lowest offset.
func (s *State) claimOf(message, receive Handle) Step {
	lo := s.end(s.Post(receive)).Lo
	return Step{Kind: Claim, Message: message, Receive: receive, Offsets: Span{lo, lo}}
}
