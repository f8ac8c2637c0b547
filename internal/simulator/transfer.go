package simulator

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// transfer is a message, an access or a receive. It is the Note of its post in the contract.
type transfer interface {
	// review draws the consequences of a change to the post, and puts it in the pools.
	review()
	// dueSteps returns the hidden steps that it can take now, and that this seed
	// will take sooner or later. No rule demands the others, even by idle.
	dueSteps() []onesided.Step
	// withholds reports whether this seed would give no entry for the post now, whatever the contract allows.
	withholds() bool
	// nextClaim returns a message that can claim a receive now, and that must do so
	// before this post can be matched. It is nil if nothing fits this post.
	nextClaim() *message
	reporter
}

// post is what they all have in common.
type post struct {
	owner    *endpoint
	call     *calls.Action
	handle   contract.Handle
	transfer onesided.Handle

	shown *Post // if it is steered

	droppable fate // a broken connection drops its entries
	late      bool // see habits
	counted   bool // at its own endpoint
	// dependents are the transfers whose steps or entries it holds up.
	dependents []transfer

	moving, lagging, seeking, holding ticket[transfer]
	ready                             ticket[reporter]
}

func (p *post) common() *post { return p }

// dependOn has the post reviewed when another, which the contract holds, next is.
func (p *post) dependOn(h contract.Handle) {
	other := p.owner.transfer(h).common()
	other.dependents = append(other.dependents, p.moving.value)
}

// awaitAhead has the post depend on a transfer that its order or a fence puts before its entries and counts.
func (p *post) awaitAhead() {
	if model := p.owner.model; p.tracked() {
		if h := model.Ahead(p.record()); h != 0 {
			p.dependOn(model.Transfer(h).Post)
		}
	}
}

func (p *post) reviewDependents() {
	dependents := p.dependents
	p.dependents = nil
	reviewAll(dependents)
}

// live reports whether the contract still holds the post.
func (p *post) live() bool { return p.owner.state.Holds(p.handle, p.call) }

// tracked reports whether the model holds a transfer for the post, which it may do for longer.
func (p *post) tracked() bool { return p.owner.model.Holds(p.transfer, p.call) }

// record returns the transfer of a tracked post.
func (p *post) record() *onesided.Transfer { return p.owner.model.Transfer(p.transfer) }

// row returns what the contract holds about a live post.
func (p *post) row() *contract.Post { return p.owner.state.Post(p.handle) }

// message is an accepted send.
type message struct {
	outgoing
	level ofi.Level
	// data is the application's own buffer until it is copied.
	data     []byte
	postedAt int // by the count of settles

	// What the seed has in store for it.
	held, rejectable fate
	// These outlive the contract's post.
	copied, matched, finished bool

	leading   ticket[*message]
	delivered ticket[reporter]
}

// receive is an accepted receive.
type receive struct {
	post
	ofi.Recv
	buf      []byte
	room     int // after its last slice
	used     bool
	returned int // where the slices end whose entries have been read
	// movesOn has a multi-receive buffer released as soon as it may be.
	movesOn fate
	// stalls says that messages wait behind a buffer that can take no more, and
	// cannot be released before an entry tells how much of a truncated one it kept.
	stalls    bool
	persisted []persisted
}

func (p *Provider) transfer(h contract.Handle) transfer { return p.state.Post(h).Note.(transfer) }
func (p *Provider) message(h contract.Handle) *message  { return p.state.Post(h).Note.(*message) }
func (p *Provider) receive(h contract.Handle) *receive  { return p.state.Post(h).Note.(*receive) }

// transfers returns the posts in the lists, in a slice that stays good while the state changes.
func (p *Provider) transfers(lists ...iter.Seq[contract.Handle]) (found []transfer) {
	for _, list := range lists {
		for h := range list {
			found = append(found, p.transfer(h))
		}
	}
	return found
}

func reviewAll(transfers []transfer) {
	for _, t := range transfers {
		t.review()
	}
}

func (m *message) waiting() bool { return m.live() && m.row().Waiting() }

func (m *message) review() {
	from, live := m.owner, m.live()
	if !m.copied && (!live || m.row().Stage >= contract.Copied) {
		m.data, m.copied = bytes.Clone(m.data), true
	}
	if m.counted {
		m.succeedQuietly(false)
		live = m.live()
	}
	if !m.finished && (m.ended() || m.quiet || m.abandoned()) && (!live || m.matched || m.row().Is(contract.Lost)) {
		m.finish()
	}
	m.reviewLeader()
	m.reviewOutgoing()
	from.moving.set(&m.moving, live && m.row().Stage < contract.Placed || m.tracked())
	from.seeking.set(&m.seeking, m.waiting())
	m.to.ready.set(&m.delivered, live && m.row().Holder != 0)
}

// finish frees the place of m in its queue, once it is matched or lost and its send has ended.
func (m *message) finish() {
	from := m.owner
	m.finished = true
	from.queued[m.queue]--
	owesEvent := from.profile.LateErrors && from.config.Type == ofi.Connectionless &&
		!m.matched && m.to.gone() && (m.succeeded || m.quiet)
	if owesEvent && !slices.Contains(from.lateErrors, m.to.name) {
		from.lateErrors = append(from.lateErrors, m.to.name)
	}
}

func (r *receive) accepting() bool { return r.live() && r.row().Status == contract.Accepting }

func (r *receive) review() {
	e, live := r.owner, r.live()
	if !live {
		e.releaseContext(r.Context, &r.post)
	}
	if r.reviewDependents(); r.stalls {
		r.stalls = false
		reviewAll(e.transfers(e.state.Waiting(e.name)))
	}
	e.moving.set(&r.moving, r.accepting() || r.tracked())
	e.seeking.set(&r.seeking, r.accepting())
	e.ready.set(&r.ready, live && !r.accepting())
}

// stragglers remembers the posts that something waits for, so that a program
// that asks again and again does not have a whole list searched each time.
type stragglers []*post

// remain reports whether any post in the list is late.
func (s *stragglers) remain(p *Provider, list iter.Seq[contract.Handle], late func(*contract.Post) bool) bool {
	for ; len(*s) > 0; *s = (*s)[1:] {
		if m := (*s)[0]; m.live() && late(m.row()) {
			return true
		}
	}
	for h := range list {
		if late(p.state.Post(h)) {
			*s = append(*s, p.transfer(h).common())
		}
	}
	return len(*s) > 0
}
