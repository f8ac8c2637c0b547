package follow

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// inquiry collects the results that one call may have.
//
// Many receives can be filled in too many ways to list, so its search is blind to
// which message each has taken, and only notes each claim that it makes. It then looks
// for a run that has that claim. One such run vouches for all the other claims in it.
type inquiry struct {
	*Follower
	contract.AnswerSet
	call    calls.Action
	readers map[calls.Name]bool    // the endpoints whose entries it can give
	claims  map[claim]calls.Action // with the entry of each
	// failures are the error entries that receives might give, if any receive can.
	failures contract.AnswerSet
	mayFail  bool
}

type claim struct{ message, receive *infer.Op }

// Answers returns the call once for each result that would break no rule now.
func (f *Follower) Answers(call calls.Action) []calls.Action {
	f.advancePastPosts()
	defer f.witness.Adopt()
	q := inquiry{Follower: f, call: call, claims: map[claim]calls.Action{}, readers: map[calls.Name]bool{}}
	for e := range f.witness.State.Readers(&call) {
		q.readers[e.Name] = call.Op == calls.Read && e.Name != calls.Nobody
	}
	for _, from := range f.origins {
		if !from.misused {
			q.survey(from)
		}
	}
	claims := slices.SortedFunc(maps.Keys(q.claims), func(a, b claim) int {
		return cmp.Or(b.receive.ID-a.receive.ID, a.message.ID-b.message.ID)
	})
	// The runs that put each message as far back as it can go have most other claims between them.
	met := map[*infer.Op]bool{}
	for _, c := range claims {
		if !met[c.message] {
			met[c.message] = true
			q.confirm(q.claims[c])
		}
	}
	for _, c := range claims {
		if entry := q.claims[c]; !q.Has(&entry) {
			q.confirm(entry)
		}
	}
	for i := 0; q.mayFail && i < len(q.failures.List); i++ {
		if entry := q.failures.List[i]; !q.Has(&entry) {
			q.confirm(entry)
		}
	}
	return q.List
}

// survey follows every run from an origin.
func (q *inquiry) survey(from *origin) {
	s := q.search(from, q.pending, 0, plan.BlindBeyond(q.pending))
	state := s.State
	s.Claims = func(message, receive contract.Handle) {
		m, r := state.Post(message), state.Post(receive)
		c := claim{infer.Of(m), infer.Of(r)}
		if _, known := q.claims[c]; !known && q.readers[m.At] && c.message.Delivery() == nil && !r.Multi() {
			entry := state.DeliveryIn(m, r)
			entry.Object = q.call.Object
			q.claims[c] = entry
		}
	}
	for _, h := range q.ofReaders(state, state.Inbox) {
		if holder := state.Post(h).Holder; holder != 0 {
			s.Claims(h, holder)
		}
	}
	for _, run := range s.All([]*plan.Move{s.At()}, q.pending) {
		s.Goto(run)
		q.offer(state, slices.Collect(state.Results(q.call)))
		for e := range state.Readers(&q.call) {
			if q.readers[e.Name] {
				q.offerRead(state, state.Notices(nil, e.Name))
			}
		}
		filled := map[calls.Action]bool{}
		for _, h := range slices.Backward(q.ofReaders(state, state.Posts)) {
			q.offerEntries(state, h)
			// On its way to a receive, a search fills the older ones with the same filter in every way.
			p := state.Post(h).Call
			filter := calls.Action{Endpoint: p.Endpoint, Peer: p.Peer, Tag: p.Tag, Ignore: p.Ignore, Flags: p.Flags & calls.Tagged}
			if p.Op == calls.Recv && state.Post(h).Status == contract.Accepting && (p.Is(calls.Multi) || !filled[filter]) {
				filled[filter] = filled[filter] || !p.Is(calls.Multi) // no notice is on its way to a buffer
				s.Fill(h, func() { q.offerEntries(state, h) })
			}
		}
	}
}

// ofReaders collects the posts of each endpoint that the call reads.
func (q *inquiry) ofReaders(state *contract.State, posts func(calls.Name) iter.Seq[contract.Handle]) (all []contract.Handle) {
	for e := range state.Readers(&q.call) {
		if q.readers[e.Name] {
			all = slices.AppendSeq(all, posts(e.Name))
		}
	}
	return all
}

func (q *inquiry) offerRead(state *contract.State, entries []calls.Action) {
	for i := range entries {
		entries[i].Object = q.call.Object
	}
	q.offer(state, entries)
}

func (q *inquiry) offerEntries(state *contract.State, post contract.Handle) {
	entries := state.Entries(nil, post)
	q.offerRead(state, entries)
	for i := range entries {
		if e := &entries[i]; e.Kind == ofi.EntryRecv && !e.Delivers() {
			q.failures.Add(e)
			q.mayFail = q.mayFail || q.Has(e)
		}
	}
}

// offer adds the results that are legal in a state, which it leaves as it is.
func (q *inquiry) offer(state *contract.State, results []calls.Action) {
	for i := range results {
		if q.Has(&results[i]) {
			continue
		}
		p, op := plan.New(state, never), infer.NewOp(&results[i])
		p.Sight.Blind = func(r *contract.Post) bool { return r.Call.Context != op.Context }
		start := p.At()
		if p.Budget = 4 * maxStates; p.Explain(op, owned) {
			q.Add(&results[i])
			p.Goto(start)
		}
	}
}

// owned passes over the errors that belong to no post, which would always be among the answers.
func owned(m *plan.Move) bool {
	return !m.Op.IsEntry() || m.Message != nil || m.Receive != nil || m.QuietTo != calls.Nobody || m.Op.Context != 0 || m.Op.Err == ofi.OK
}

// confirm adds an entry if some run allows it, with the other deliveries of that run.
func (q *inquiry) confirm(entry calls.Action) {
	p, _ := q.find(q.ops([]calls.Action{entry}), 0)
	if p == nil || !owned(p.At()) {
		return
	}
	q.Add(&entry)
	last := p.At()
	p.Goto(last.Parent)
	defer p.State.Undo(new(p.State.Mark()))
	p.Retake(last)
	for _, h := range q.ofReaders(p.State, p.State.Inbox) {
		m := p.State.Post(h)
		if entry, noted := q.claims[claim{infer.Of(m), infer.Of(p.State.Post(m.Holder))}]; noted {
			q.offer(p.State, []calls.Action{entry})
		}
	}
}
