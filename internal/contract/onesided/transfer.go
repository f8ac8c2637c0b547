package onesided

import (
	"iter"
	"reflect"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/store"
	"github.com/ofispec/ofispec/ofi"
)

// phase says what has become of a transfer at its target.
type phase uint8

// The phases.
const (
	flying phase = iota
	landed       // of a send: placed
	denied
	lost
	refused // a put that was never accepted
)

// outcome is what an entry or a count has said of a post. The other must agree.
type outcome uint8

const (
	undecided outcome = iota
	success
	failure
)

func outcomeOf(failed bool) outcome {
	if failed {
		return failure
	}
	return success
}

// Transfer is what this layer holds about a post. Every put, get and atomic has one. A send or a receive
// has one only if it is counted, ordered, or has its buffer in a region. It may outlive the core's post.
type Transfer struct {
	// Call is the action that made it.
	Call *calls.Action
	// Note belongs to whoever drives the state.
	Note any
	// Post is the core's post, or zero once that is gone.
	Post Handle
	// To is its target, or the endpoint of a receive.
	To calls.Name

	serial uint64
	// fencedAt is the serial of the first fence behind it, and flushedAt that of the first at delivery.
	fencedAt, flushedAt uint64

	parts []part
	// todo holds the offsets that it must still move, and open those that it may.
	todo, open spans
	// content is what a put writes, or what a get or an atomic has fetched.
	content image
	// sink is its own buffer, if that lies in a region and may be written.
	sink place

	phase phase
	// told is its outcome at the initiator, and heard that of a send at its receiver.
	told, heard outcome
	facts
	lists store.Membership
}

type facts struct {
	counted, countedRemote bool
	read                   bool // its initiator has read its entry
	earned                 bool // it has come far enough to succeed
	harmed                 bool // by another's denial
	seen, truncated        bool // of a send
	raced                  bool // of an atomic: a store has hit its word
	spoiled                bool // its buffer was taken back too early, so its bytes are anyone's guess
}

// part is one remote range of a transfer, with the offsets that it has in the caller's buffer.
type part struct {
	ofi.Remote
	Span
	region  Handle // that it has touched
	counted bool   // by that region's counter
}

// Transfer returns a transfer, to read or to give a Note. The pointer is good until the next action.
func (s *State) Transfer(h Handle) *Transfer { return s.transfers.At(h) }

// Transfers yields every transfer, oldest first.
func (s *State) Transfers() iter.Seq[Handle] { return s.lists.All(key(transferList, 0, 0, 0)) }

// Newest returns the last of them, or zero.
func (s *State) Newest() Handle { return s.lists.Last(key(transferList, 0, 0, 0)) }

// TransferOf returns the transfer of a post in the core, or zero.
func (s *State) TransferOf(post Handle) Handle {
	if s.transfers.Len() == 0 {
		return 0
	}
	if h := s.lists.Get(key(postRow, 0, 0, uint64(post))); h != 0 && s.Core.Holds(post, s.Transfer(h).Call) {
		return h
	}
	return 0
}

// Holds reports whether a handle still names the transfer that an action made.
func (s *State) Holds(h Handle, call *calls.Action) bool {
	return h < s.transfers.Limit() && s.Transfer(h).Call == call
}

// postOf returns the core's post, which is zero once that is gone.
func (s *State) postOf(t *Transfer) *contract.Post {
	if !s.Core.Holds(t.Post, t.Call) {
		return s.Core.Post(0)
	}
	return s.Core.Post(t.Post)
}

// Reported reports whether t's own endpoint has read its entry.
func (t *Transfer) Reported() bool { return t.read }

// Failed reports whether an entry or a count has told t's own endpoint of an error.
func (t *Transfer) Failed() bool { return t.told == failure }

// Todo returns the offsets that t must move before it can land. The slice is shared.
func (t *Transfer) Todo() []Span { return t.todo }

// Open returns the offsets that t may still move, for the first time or again. The slice is shared.
func (t *Transfer) Open() []Span { return t.open }

// editPart is for a transfer that is being edited, whose parts other states share.
func (t *Transfer) editPart(i int) *part {
	t.parts = slices.Clone(t.parts)
	return &t.parts[i]
}

func (t *Transfer) pair(kind uint64) store.Key { return key(kind, t.Call.Endpoint, t.To, 0) }

// holdsBuffer reports whether owned-buffer binds the buffer of a post.
func holdsBuffer(p *contract.Post) bool {
	if p.Call.Op == calls.Recv {
		return true
	}
	return p.Is(contract.Outstanding) && (p.Call.Fetches() || !p.Call.Is(calls.Inject) && (p.AwaitsEntry() || p.Stage < contract.Copied))
}

// track makes the transfer of a post in the core, or for zero of a refused put.
func (s *State) track(a *calls.Action, post Handle, to calls.Name) Handle {
	s.serial++
	h := s.transfers.Add(Transfer{Call: a, Post: post, To: to, serial: s.serial})
	t := s.Transfer(h)
	if t.lists = s.lists.Join(key(transferList, 0, 0, 0), h, 0); post != 0 {
		s.lists.Set(key(postRow, 0, 0, uint64(post)), h)
	}
	if !a.Op.OneSided() {
		return h
	}
	for offset, p := range a.Ranges() {
		t.parts = append(t.parts, part{Remote: p.Remote, Span: Span{offset, offset + p.Len}})
	}
	if t.todo, t.open = spansOf(Span{0, a.Len}), spansOf(Span{0, a.Len}); a.Op == calls.Put {
		t.content = imageOf(&a.OneSided.Content, a.Len)
	}
	t.lists = s.lists.Join(t.pair(pairList), h, t.lists)
	t.lists = s.lists.Join(key(targetList, 0, 0, 0), h, t.lists)
	return h
}

// post notes one that the core has accepted.
func (j *judge) post(made Handle) {
	a, to := j.a, j.Core.Post(made).At
	if a.Is(calls.Fence) {
		j.fence(made)
	}
	sink := j.sinkOf(a)
	if !a.Op.OneSided() && sink.Len() == 0 && !j.mayBeCounted(a, to) && !j.mayWait(a, to) {
		return
	}
	h := j.track(a, made, to)
	if t := j.Transfer(h); sink.Len() > 0 {
		t.sink, t.lists = sink, j.lists.Join(key(sinkList, 0, 0, uint64(sink.memory)), h, t.lists)
	}
	j.follow(h)
}

func (s *State) sinkOf(a *calls.Action) place {
	if a.OneSided == nil || !a.OneSided.At.Present || a.Op != calls.Recv && !a.Fetches() || s.RegionNamed(a) == 0 {
		return place{}
	}
	return s.Region(s.RegionNamed(a)).place(a.OneSided.At.Value, a.Len)
}

// refusePut lets a refused put leave bytes behind. It holds up nothing, but keeps the order that it would have had.
func (j *judge) refusePut() {
	e := j.Core.Endpoint(j.a.Endpoint)
	to := e.Peer
	if j.a.Peer != calls.Nobody {
		to = j.a.Peer
	}
	if j.Core.WholeWords || !e.Live() || !j.Core.Endpoint(to).Live() || j.a.Len == 0 {
		return
	}
	last := j.lists.Last(key(pairList, e.Name, to, 0))
	if t := j.Transfer(last); t.phase == refused && t.fencedAt == 0 && repeats(j.a, t.Call) {
		j.forget(last) // the new one can do all that it could
	}
	j.Transfer(j.track(j.a, 0, to)).phase = refused
}

// repeats reports whether two puts of one pair write the same bytes to the same place.
func repeats(a, b *calls.Action) bool {
	x, y := a.OneSided, b.OneSided
	return a.Op == b.Op && a.Len == b.Len && x.Remote == y.Remote && slices.Equal(x.Parts, y.Parts) && reflect.DeepEqual(x.Content, y.Content)
}

// endRefusals stops the refused puts of which t, now landed, is the retry.
func (s *State) endRefusals(t *Transfer) {
	for h := range s.before(t) {
		if earlier := s.Transfer(h); earlier.phase == refused && repeats(t.Call, earlier.Call) {
			s.forget(h)
		}
	}
}

// follow brings a transfer up to date with its post in the core, and forgets what no longer matters.
func (s *State) follow(h Handle) {
	t := s.transfers.Edit(h)
	m := s.postOf(t)
	if m.Call == nil {
		s.unlink(h)
	}
	switch {
	case t.phase != flying:
	case t.Post == 0 || m.Is(contract.Lost):
		t.phase = lost
	case t.Call.Op == calls.Send && m.Stage >= contract.Placed:
		t.phase, t.truncated = landed, m.Is(contract.Truncated)
	}
	if t.harmed = t.harmed || m.Is(contract.Harmed); t.Call.Op != calls.Recv && m.Is(contract.Outstanding) {
		t.earned = s.Core.MaySucceed(m)
	}
	if t.sink.Len() > 0 && (t.Post == 0 || !holdsBuffer(m)) {
		s.write(t.sink, nil)
		t.sink, t.lists = place{}, s.lists.Leave(t.lists, sinkList)
	}
	if t.phase != flying || m.Stage >= contract.Processed {
		t.lists = s.lists.Leave(t.lists, sendList)
	}
	if !s.Core.Endpoint(t.To).Gone() && (t.phase == flying || len(t.open) > 0) {
		return
	}
	if t.open, t.lists = nil, s.lists.Leave(t.lists, pairList|targetList); t.Post == 0 && !s.awaitsCount(h) {
		s.forget(h)
	}
}

func (s *State) followAll() {
	for h := range s.Transfers() {
		s.follow(h)
	}
}

func (s *State) unlink(h Handle) {
	t := s.transfers.Edit(h)
	if k := key(postRow, 0, 0, uint64(t.Post)); s.lists.Get(k) == h {
		s.lists.Set(k, 0)
	}
	t.Post = 0
}

func (s *State) forget(h Handle) {
	s.unlink(h)
	s.lists.Leave(s.Transfer(h).lists, anyList)
	s.transfers.Remove(h)
}
