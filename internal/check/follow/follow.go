// Package follow judges calls as they come, one after another, with no knowledge of those to come.
//
// It keeps one run that explains them all, which settles most calls at once. For
// the rest it keeps every state that an earlier point can have had, and searches
// on from those with all that the calls since have revealed.
package follow

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/check/search"
	"github.com/ofispec/ofispec/internal/contract"
)

const (
	maxStates = 1 << 14
	memory    = 1 << 12 // actions kept to explain a breach
)

// Follower holds what is known of the provider after some calls.
type Follower struct {
	pairer  *infer.Pairer
	witness *plan.Planner // at the end of a run through all the ops
	origins []*origin
	pending []*infer.Op // the ops since the origins
	// patience is how many of those there must be before the origins are moved up.
	patience int

	past []calls.Action
	now  int64
}

// origin is a state that the provider may have been in.
type origin struct {
	state *contract.State
	// planner is that of the last search from here, which is quicker to rewind than to make.
	planner *plan.Planner
	// misused says that it takes a misuse which has not been reported.
	misused bool
}

// New returns a follower that has seen no call.
func New(profile contract.Profile, names *calls.Names) *Follower {
	initial := contract.New(profile, names, false)
	return &Follower{pairer: infer.NewPairer(&profile, names), witness: plan.New(initial.Clone(true), never), origins: []*origin{{state: initial}}}
}

func never() bool { return false }

// Observe takes the actions of the next call. If they break a rule on the
// provider it forgets them. It returns the breach, of either side, if there is one,
// and whether the search that this took could be finished.
func (f *Follower) Observe(actions []calls.Action) (breach *contract.Breach, decided bool) {
	ops := f.ops(actions)
	if !extend(f.witness, ops, plan.Sight{}) {
		if breach, decided = f.reconsider(ops); !decided || breach != nil && !contract.Misuses.Has(breach.Rule) {
			return breach, decided
		}
	}
	f.witness.Commit(f.witness.Len())
	for _, o := range ops {
		f.pairer.Add(o)
		f.pending, f.past = append(f.pending, o), append(f.past[max(0, len(f.past)-memory):], o.Action)
	}
	f.pairer.Advance(f.now)
	if f.now += 2; len(f.pending) > max(f.patience, 64+f.witness.State.Size()) {
		f.advance(len(f.pending) / 2)
	}
	return breach, true
}

func (f *Follower) ops(actions []calls.Action) []*infer.Op {
	ops := make([]*infer.Op, len(actions))
	for i := range actions {
		ops[i] = infer.NewOp(&actions[i])
		ops[i].Start, ops[i].End, ops[i].ID = f.now, f.now, i
	}
	return ops
}

// extend has a run take all the ops in the first way that it finds, or none, and reports which.
func extend(p *plan.Planner, ops []*infer.Op, sight plan.Sight) bool {
	start := p.At()
	p.Sight, p.Excused, p.Greedy, p.Budget = sight, 0, true, 8192+4*p.State.Size()
	for _, o := range ops {
		if !p.Explain(o, func(*plan.Move) bool { return true }) {
			p.Goto(start)
			return false
		}
	}
	return true
}

// reconsider looks for another witness, part by part, and says why if there is none.
func (f *Follower) reconsider(ops []*infer.Op) (misuse *contract.Breach, decided bool) {
	old, start := f.witness, f.witness.At()
	f.advancePastPosts()
	for i := range ops {
		if extend(f.witness, ops[i:i+1], plan.Sight{}) {
			continue
		}
		found, decided := f.find(ops[:i+1], 0)
		if found == nil && decided {
			if found, decided = f.find(ops[:i+1], contract.Misuses); found != nil {
				misuse = f.excuseMisuses(found)
			}
		}
		if found != nil {
			f.witness, f.origins[0].planner = found, nil
			continue
		}
		f.witness.Adopt()
		_, breaches := f.witness.Diagnose(ops[i])
		old.Goto(start)
		old.Adopt()
		if f.witness = old; !decided || len(breaches) == 0 {
			return nil, false
		}
		return f.recall(contract.Gravest(breaches), ops[:i]), true
	}
	return misuse, true
}

// find searches from every origin for a run through the pending ops and these. It moves the origin of that run first.
func (f *Follower) find(ops []*infer.Op, excused contract.RuleSet) (found *plan.Planner, decided bool) {
	ops, decided = slices.Concat(f.pending, ops), true
	for i, from := range f.origins {
		if from.misused && excused == 0 {
			continue
		}
		s := f.search(from, ops, excused, plan.BlindBeyond(ops))
		if excused != 0 || !guess(s.Planner, ops) {
			run := s.Find([]*plan.Move{s.At()}, ops)
			if decided = decided && s.Thorough(); run == nil {
				continue
			}
			s.Goto(run)
		}
		f.origins[0], f.origins[i] = from, f.origins[0]
		return s.Planner, true
	}
	return nil, decided
}

// guess tries the one run in which the message of the last op claims its receive before any other that need not.
func guess(p *plan.Planner, ops []*infer.Op) bool {
	entry, sight := ops[len(ops)-1], p.Sight
	defer func() { p.Sight = sight }()
	posts := slices.Clip(ops)
	for _, h := range slices.AppendSeq(slices.Collect(p.State.Inbox(entry.Endpoint)), p.State.Receives(entry.Endpoint)) {
		posts = append(posts, infer.Of(p.State.Post(h)))
	}
	for _, o := range posts {
		switch {
		case !entry.Delivers() || !o.IsPost():
		case o.Op == calls.Recv && entry.Post == nil && o.Final == nil && o.Endpoint == entry.Endpoint && o.Context == entry.Context:
			entry.Post, o.Final = o, entry
			defer func() { entry.Post, o.Final = nil, nil }()
		case o.Op == calls.Send && entry.Partner == nil && o.Partner == nil && o.Msg == entry.Msg && o.Msg != 0:
			entry.Partner, o.Partner = o, entry
			defer func() { entry.Partner, o.Partner = nil, nil }()
		}
	}
	if first := slices.IndexFunc(ops, (*infer.Op).IsEntry); first >= 0 {
		ops[first].FirstClaim = entry
		defer func() { ops[first].FirstClaim = nil }()
	}
	return extend(p, ops, plan.Guess)
}

func (f *Follower) search(from *origin, ops []*infer.Op, excused contract.RuleSet, blind func(*contract.Post) bool) *search.Search {
	if from.planner == nil {
		from.planner = plan.New(from.state.Clone(true), never)
	}
	p := from.planner
	p.Goto(p.Back(p.Len()))
	p.Adopt()
	p.Sight, p.Excused, p.Claims = plan.Facts, excused, nil
	p.Sight.Blind = blind
	for _, o := range f.pending {
		o.Done = false
	}
	s := &search.Search{Planner: p, Width: maxStates, Patience: 4 * maxStates}
	if len(ops) > 0 {
		s.Target = ops[len(ops)-1]
	}
	return s
}

// excuseMisuses excuses those of a new witness, which starts at the first origin, and returns the latest.
func (f *Follower) excuseMisuses(p *plan.Planner) (latest *contract.Breach) {
	end := p.At()
	for m := end; m.Parent != nil; m = m.Parent {
		if news := m.Broken &^ m.Op.Excused; news != 0 && latest == nil {
			latest = p.Breaches(m)[0]
		}
		m.Op.Excused |= m.Broken
	}
	if p.Goto(end); f.origins[0].misused {
		for i := range f.origins {
			f.origins[i].misused = false
		}
	}
	if latest == nil {
		return &contract.Breach{
			Rule: contract.OwnedBuffer, Story: "this result shows that the application wrote a buffer which the provider had yet to read.",
		}
	}
	return latest
}

func (f *Follower) recall(b *contract.Breach, sameCall []*infer.Op) *contract.Breach {
	past := slices.Clip(f.past)
	for _, o := range sameCall {
		past = append(past, o.Action)
	}
	return b.Recall(past)
}
