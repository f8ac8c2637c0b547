package follow

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// Answers returns the call once for each result that would break no rule now.
//
// Which message each of n receives holds has as many answers as there are
// orders, but which one of them holds has few. So it asks about one at a time.
func (f *Follower) Answers(call calls.Action) []calls.Action {
	f.advanceWhileSure()
	defer f.witness.Adopt()
	var answers contract.AnswerSet
	f.answer(call, nil, &answers)
	if call.Op == calls.Read {
		asked := map[*calls.Action]bool{}
		for _, o := range f.receives(call.Endpoint) {
			if !asked[o] {
				asked[o] = true
				f.answer(call, o, &answers)
			}
		}
	}
	return answers.List
}

// receives returns the posts that may be outstanding receives.
func (f *Follower) receives(at calls.Name) (posts []*calls.Action) {
	for _, from := range f.origins {
		for h := range from.state.Receives(at) {
			posts = append(posts, from.state.Post(h).Call)
		}
	}
	for _, o := range f.pending {
		if o.Op == calls.Recv && o.IsPost() && o.Endpoint == at {
			posts = append(posts, &o.Action)
		}
	}
	return posts
}

// answer adds the entries of one receive, or for nil all other results.
func (f *Follower) answer(call calls.Action, receive *calls.Action, answers *contract.AnswerSet) {
	unread := plan.BlindBeyond(f.pending)
	blind := func(r *contract.Post) bool { return r.Call != receive && unread(r) }
	for _, from := range f.origins {
		if from.misused {
			continue
		}
		s := f.search(from, f.pending, 0, blind)
		judge := plan.New(s.State, s.Stop)
		judge.Sight.Blind, judge.Budget = func(*contract.Post) bool { return true }, 4*maxStates
		offer := func(results ...calls.Action) {
			for i := range results {
				start := judge.At()
				if !answers.Has(&results[i]) && judge.Explain(infer.NewOp(&results[i]), func(*plan.Move) bool { return true }) {
					answers.Add(&results[i])
					judge.Goto(start)
				}
			}
		}
		for _, run := range s.All([]*plan.Move{s.At()}, f.pending) {
			if s.Goto(run); receive == nil {
				offer(slices.Collect(s.State.Results(call))...)
			}
			for h := range s.State.Posts(call.Endpoint) {
				switch post := s.State.Post(h).Call; {
				case post == receive:
					offer(s.State.Entries(nil, h)...)
					s.Fill(h, func(contract.Handle) { offer(s.State.Entries(nil, h)...) })
				case receive == nil && post.Op == calls.Send && call.Op == calls.Read:
					offer(s.State.Entries(nil, h)...)
				}
			}
		}
	}
}
