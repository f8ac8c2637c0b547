package infer

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// point is the instant at which an op is scheduled.
type point struct {
	at    int64
	order int // zero until it is placed
}

func (p point) placed() bool { return p.order != 0 }

// BySchedule orders ops as a [Schedule] does, and puts those that it has not placed last.
func BySchedule(a, b *Op) int {
	switch {
	case a.placed() && b.placed():
		return a.compare(b.point)
	case a.placed():
		return -1
	case b.placed():
		return 1
	}
	return ByDeadline(a, b)
}

// Schedule puts a stream of ops into an order that keeps real time, and in
// which a legal history is nearly always a run of the contract as it stands.
type Schedule struct {
	*Pairer
	matcher *matcher

	lookahead int

	coming []*Op // that the matcher has not met, by Start
	due    []*Op // paired, by End
	posts  []*Op // that it has met, and may not have placed

	taken  int
	flying []ranked // the one-sided transfers that no entry will bring to land, by when that became so
}

// NewSchedule returns a schedule that looks at least so many ops ahead, and further if the backlog is deep.
func NewSchedule(profile *contract.Profile, names *calls.Names, lookahead int, stop func() bool) *Schedule {
	s := &Schedule{Pairer: NewPairer(profile, names), lookahead: lookahead}
	s.matcher, s.tidyEvery = newMatcher(s.Pairer), min(s.tidyEvery, lookahead)
	s.matcher.stop = stop
	s.Paired = func(o *Op) {
		if o.Delivers() {
			s.matcher.foresee(o)
		} else if o.IsNotice() && o.Partner != nil {
			s.matcher.foreseeNotice(o.Partner)
		}
		if !o.IsPost() {
			s.due = append(s.due, o)
		}
	}
	return s
}

// Lookahead returns how many ops each stage keeps behind the one before.
func (s *Schedule) Lookahead() int { return s.lookahead }

// Add takes the next op in order of Start, and reports whether there is enough for Next.
func (s *Schedule) Add(o *Op) bool {
	const opsPerPost = 3 // its entry, and the post and entry at the other end
	s.Pairer.Add(o)
	s.coming, s.lookahead = append(s.coming, o), max(s.lookahead, opsPerPost*(s.open+s.undelivered+s.noticesOwed))
	return len(s.coming) > s.lookahead+s.lookahead/2
}

// Next returns the ops whose turn has come. After the last Add, with last set, that is all the rest.
func (s *Schedule) Next(last bool) []*Op {
	until := int64(calls.Never)
	if last {
		s.Advance(calls.Never)
	} else {
		until = s.coming[len(s.coming)-s.lookahead].Start
	}
	s.meet(until)
	due, _ := slices.BinarySearchFunc(s.due, until, func(o *Op, t int64) int { return cmp.Compare(o.End, t) })
	pulled := s.matcher.pullAll(s.due[:due], last)
	if pulled < due {
		until = s.due[pulled].End
	}
	s.due = DropFirst(s.due, pulled)
	s.matcher.tidy()

	// A post that nothing has claimed goes as late as it can, where it is least in the way.
	for len(s.posts) > 0 && (last || s.posts[0].placed() || s.overdue()) {
		if post := s.posts[0]; !post.placed() && post.postedBy() == calls.Never {
			s.matcher.place(post, post.Start)
		} else if !post.placed() {
			s.matcher.place(post, post.postedBy())
		}
		s.posts[0], s.posts = nil, s.posts[1:]
	}
	if len(s.posts) > 0 {
		until = min(until, s.posts[0].Start)
	}
	return s.takeBefore(until)
}

// overdue reports whether the oldest post has waited long enough for a claim to place it.
// One that overlaps a rival waits longer, since only their entries can tell their order.
func (s *Schedule) overdue() bool {
	const patience, patienceOfRivals = 2, 24 // in lookaheads
	post, entry := s.posts[0], s.posts[0].Partner
	if post.Op == calls.Recv {
		entry = s.matcher.nextInto(post)
	}
	age := (s.count - post.ID) / s.lookahead
	if age < patience || entry != nil && !entry.Imagined && isUnclaimed(entry) {
		return false
	}
	for _, rival := range s.posts[1:] {
		if age >= patienceOfRivals || rival.Start > post.End {
			break
		}
		if !rival.placed() && rival.Op == post.Op && rival.Endpoint == post.Endpoint && rival.To == post.To {
			return false
		}
	}
	return true
}

// meet hands the matcher the ops that begin before a time.
func (s *Schedule) meet(before int64) {
	n := 0
	for ; n < len(s.coming) && s.coming[n].Start < before; n++ {
		switch o := s.coming[n]; {
		case o.IsPost() && o.Op.OneSided() && !s.matcher.ordersNotice(o):
			s.matcher.place(o, o.Start)
		case o.IsPost():
			s.matcher.arrive(o)
			s.posts = append(s.posts, o)
		case goesFirst(o):
			s.matcher.place(o, o.Start)
		}
	}
	s.coming = DropFirst(s.coming, n)
}

// goesFirst reports whether an op is best tried as it begins: it only enables others, or changes nothing.
func goesFirst(o *Op) bool {
	switch o.Op {
	case calls.Open, calls.Connect, calls.Insert:
		return true
	case calls.Peek:
		return !o.Takes() || o.Is(calls.Unreturned)
	case calls.Read, calls.Events:
		return !o.Is(calls.Answered)
	}
	return o.Op.OnMemory() && o.Op != calls.Deregister || o.Is(calls.Unreturned) || !contract.HasOwnGuard(&o.Action) || o.Op == calls.Wait && o.Result != ofi.OK
}

func (s *Schedule) takeBefore(until int64) []*Op {
	ready, n := s.matcher.ready, 0
	for i, p := range ready {
		if p.at < until {
			ready[i], ready[n], n = ready[n], p, n+1
		}
	}
	taken := inOrder(ready[:n])
	for _, o := range taken {
		if s.taken++; s.oneSided {
			s.guessLanding(o)
		}
	}
	s.matcher.ready = slices.Delete(ready, 0, n)
	return taken
}

// guessLanding has a transfer land one lookahead after the last that is heard of it, or else the state would keep it until an idle.
// Sooner would rule out a denial, or a failure, that is about to show.
func (s *Schedule) guessLanding(o *Op) {
	if len(s.flying) > 0 && s.flying[0].rank < int64(s.taken-s.lookahead) {
		o.Lands, s.flying[0], s.flying = s.flying[0].op, ranked{}, s.flying[1:]
	}
	transfer := o
	if o.IsEntry() && o.Post != nil && o.Post.Op.OneSided() && o.Post.Need(s.profile) < contract.Landed {
		transfer = o.Post
	} else if !o.IsPost() || !o.Is(calls.Quiet) || !o.Op.OneSided() {
		return
	}
	if transfer.Partner == nil {
		s.flying = append(s.flying, ranked{int64(s.taken), transfer})
	}
}
