package simulator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// Driver makes the choices of a steered provider, and hears what it does.
type Driver interface {
	Choose(Question) int
	// Posted is told of each post that is accepted.
	Posted(*Post)
	// Took is told of each hidden step, and of its post if it has one.
	Took(post *Post, step Step)
}

// steering is what only a steered provider has.
type steering struct {
	driver  Driver
	posts   []transfer // those that may be unfinished, oldest first
	serial  int        // of the latest
	regions [][]byte
	places  []uint64 // of the regions
	listing bool
}

func (s *steering) steered() bool { return s.driver != nil }

// Steered is a provider that moves only as its driver says. It is for one goroutine,
// which must make no call that [Steered.WouldBlock] unless its context has ended.
type Steered struct{ *Provider }

// NewSteered returns a provider that keeps the profile.
func NewSteered(profile contract.Profile, driver Driver) Steered {
	p := newProvider(profile, steeredHabits(profile))
	p.driver = driver
	return Steered{p}
}

// Unfinished returns the posts that are not over at both ends, oldest first.
func (s Steered) Unfinished() []*Post {
	return s.postsWhere(func(transfer) bool { return true })
}

// Due returns those that have a hidden step to take.
func (s Steered) Due() []*Post {
	s.listing = true
	defer func() { s.listing = false }()
	return s.postsWhere(func(t transfer) bool { return len(t.dueSteps()) > 0 })
}

func (p *Provider) postsWhere(wanted func(transfer) bool) (found []*Post) {
	p.posts = slices.DeleteFunc(p.posts, func(t transfer) bool { return !t.common().live() && !t.common().tracked() })
	for _, t := range p.posts {
		if wanted(t) {
			found = append(found, t.common().shown)
		}
	}
	return found
}

// Step takes one hidden step of a post that is due.
func (s Steered) Step(post *Post) {
	if steps := post.transfer.dueSteps(); len(steps) > 0 {
		s.take(steps[post.transfer.common().pick(OtherStep, len(steps))])
	}
}

// Tardy returns the posts whose entries the driver has chosen to keep back.
func (s Steered) Tardy() []*Post {
	return s.postsWhere(func(t transfer) bool {
		out, ok := t.(sent)
		return ok && out.leaving().tardy == yes
	})
}

// Yield lets the entry of such a post be read.
func (s Steered) Yield(post *Post) {
	post.transfer.(sent).leaving().tardy = no
	s.announce()
}

// isTardy is for what has an entry ready. That of a receive needs no such choice, as its last step can be put off.
func isTardy(r reporter) bool {
	return !atTarget(r) && r.common().call.Op != calls.Recv && r.common().fated(&r.(sent).leaving().tardy, LateEntry)
}

// atTarget reports whether r is a transfer as its target sees it.
func atTarget(r reporter) bool {
	switch r.(type) {
	case delivery, notice:
		return true
	}
	return false
}

// askStep is for a call that the contract does not let return until something has moved.
func (p *Provider) askStep() bool {
	s := Steered{p}
	if due := s.Due(); len(due) > 0 {
		s.Step(due[p.ask(due[0].Question(Delay, len(due)))])
	} else if tardy := s.Tardy(); len(tardy) > 0 {
		s.Yield(tardy[0])
	} else {
		return false
	}
	return true
}

// reporters returns the entries that are ready, by post, oldest first.
func (e *endpoint) reporters() (ready [][]entry) {
	for _, r := range oldestFirst(e.ready) {
		if entries := r.entries(); len(entries) > 0 && !isTardy(r) {
			ready = append(ready, entries)
		}
	}
	return ready
}

func (e *endpoint) askEntry() (entry, bool) {
	ready := e.reporters()
	if len(ready) == 0 {
		return entry{}, false
	}
	owner := func(x entry) *post { return e.transfer(cmp.Or(x.about.Receive, x.about.Message)).common() }
	entries := ready[owner(ready[0][0]).pick(Reorder, len(ready))]
	return entries[owner(entries[0]).pick(OtherEnding, len(entries))], true
}

// oldestFirst returns the members of a pool in an order that does not depend on how they got there.
func oldestFirst[T reporter](p pool[T]) []T {
	rank := func(r reporter) int {
		if atTarget(r) {
			return 2*r.common().shown.serial + 1
		}
		return 2 * r.common().shown.serial
	}
	members := make([]T, len(p))
	for i, t := range p {
		members[i] = t.value
	}
	slices.SortFunc(members, func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
	return members
}

// probe is a context under which a blocking call only finds out whether it would block.
type probe struct {
	context.Context
	blocks bool
}

var errProbed = errors.New("the call was only probed")

// WouldBlock reports whether a call that takes a context would have to wait. It does not let it take effect.
func (Steered) WouldBlock(call func(context.Context) error) bool {
	p := &probe{Context: context.Background()}
	_ = call(p) // if it fails before it would wait, it does not block
	return p.blocks
}

// Changes counts the calls and steps that have changed something.
func (s Steered) Changes() int { return s.changes }

// Pause says that time passes, with no step due. If all entries have been read too, the system is idle.
func (s Steered) Pause() {
	s.settles++
	if !s.idleTried && !slices.ContainsFunc(s.opened, (*endpoint).hasEntry) {
		s.idleTried = true
		s.allows(&calls.Action{Op: calls.Idle})
	}
}

// Regions returns the memory that has been registered.
func (s Steered) Regions() [][]byte { return s.regions }
