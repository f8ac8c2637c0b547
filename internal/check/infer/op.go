// Package infer reads from a history what needs no search. Actions stream
// through three stages, each some way behind the one before:
//
//  1. A [Pairer] ties entries to posts by context, and to messages by id. It
//     counts as it goes, and marks what no run can produce.
//  2. A matcher works out in which order the messages claimed their receives,
//     and guesses the message of an entry that names none.
//  3. A [Schedule] hands out the actions in an order that agrees with that.
//
// What a Pairer calls sure, and what it marks, holds in every run of the
// contract. The rest is a guess, which can cost time and never a verdict.
package infer

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Op is an action, with what is known about it.
type Op struct {
	calls.Action
	// ID is its position in order of Start.
	ID int
	// Previous is the part before it in the same call.
	Previous *Op

	// Post is the post that an entry belongs to, or that a cancel hit. For a reserved receive or a discard it is the likeliest peek,
	// and for a one-sided transfer the register of a region that granted it.
	Post *Op
	// Final is a post's final entry, and the other way round for such a peek.
	Final *Op
	// Partner is the entry that delivers a send, and the send of such an entry.
	Partner *Op
	// FirstClaim lists the deliveries that must have claimed their receives by this op, linked by NextClaim.
	FirstClaim, NextClaim *Op
	// Lands is a transfer that has long been free to land, and is guessed to have done so before this op.
	Lands *Op
	*Rare

	// Excused holds the rules that the op has been reported for.
	Excused contract.RuleSet
	// Handle is a post's row in the state that is searched, and Replayed in the one that replays.
	Handle, Replayed contract.Handle
	// To is the endpoint at which a post is matched, or the domain of a region.
	To calls.Name

	// Unsure marks a post whose entries may be those of another with its context.
	Unsure bool
	// Named marks a delivery whose Partner is sure.
	Named bool
	// Imagined marks a delivery that is not in the history. It is the Partner of its receive too.
	Imagined bool
	// Unordered marks an entry that may follow one that a read has taken unseen.
	Unordered bool
	// Harmless marks an empty read that is legal at any instant of its call.
	Harmless bool
	// Tried says that the op has had its turn, Done that it is part of the run being
	// followed, Committed that it will stay so, and Verified that it has been replayed.
	Tried, Done, Committed, Verified bool

	sibling *Op // the next post with its context; for a delivery, the last from its sender in the same read
	prefers *Op // a delivery to go after, or a send to take; see repair.go
	lane    *lane
	counts  [2]int // what each kind of op must remember from when it began: see credits.go, debts.go and foresee
	point
	progress         progress
	arrived          bool // a post is at the matcher; a delivery is in its stream's unread
	sizeless         bool // an entry whose format has no length
	pulled, hopeless bool // it is being placed; no repair has helped it
	shared           bool // a post of the other direction had its context at the same time
	listed           bool // a receive that is in its queue there
}

// Rare holds what few ops have. It is shared and empty until one is set.
type Rare struct {
	// Impossible proves that no run gets past the op without breaking a rule.
	Impossible *contract.Breach
	// Slices are the recent deliveries into a multi-receive buffer.
	Slices []*Op
	// EmptyErrors are its error entries that deliver nothing. All but one must be of messages lost in it.
	EmptyErrors []*Op
	// NextFailure follows the error entry of a send, at an endpoint that has quiet ones.
	NextFailure *Op
	// Foreign marks the error entry of a send, if other entries seem to need all the sends with its context.
	Foreign bool
	// Cancel is a cancel that can have hit only this post. Tangled says that there is no telling which did.
	Cancel  *Op
	Tangled bool
	// Recovery is a recover of the endpoint to which a send with no entry went, and Whole says that it found the message.
	Recovery *Op
	Whole    bool
	// Pardoned has a post in an excerpt stand for any like it.
	Pardoned bool

	unclaimed queue // of Slices, by offset
}

var nothingRare = &Rare{}

// NewOp returns an op about which nothing is known.
func NewOp(a *calls.Action) *Op { return &Op{Action: *a, Rare: nothingRare} }

// Edit returns the op's own Rare.
func (o *Op) Edit() *Rare {
	if o.Rare == nothingRare {
		o.Rare = &Rare{}
	}
	return o.Rare
}

var unknown = NewOp(&calls.Action{})

// Of returns the op that made a post.
func Of(p *contract.Post) *Op {
	if o, ok := p.Note.(*Op); ok {
		return o
	}
	return unknown
}

// ByDeadline orders ops by when they must have taken effect. The first line
// that no run can produce is the first in this order.
func ByDeadline(a, b *Op) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID)) }

// Precedes reports whether o certainly takes effect before p.
func (o *Op) Precedes(p *Op) bool { return o.End < p.Start || o.SameCall(p) && o.Part < p.Part }

// SameCall reports whether o and p are parts of one call.
func (o *Op) SameCall(p *Op) bool { return o.ID-int(o.Part) == p.ID-int(p.Part) }

// LiesBefore reports whether delivery o is certainly the earlier slice, if both are in one buffer.
func (o *Op) LiesBefore(p *Op) bool {
	return o.Is(calls.HasOffset) && p.Is(calls.HasOffset) && o.Offset < p.Offset
}

// HidesLength reports whether o is a truncation that says nothing was lost. That is wrong, so it may be of any message.
func (o *Op) HidesLength() bool { return o.Err == ofi.ErrTruncated && o.Overflow == 0 }

// Delivery returns the entry in the history that delivers a send, or may, or nil.
func (o *Op) Delivery() *Op {
	if o.Partner == nil || o.Partner.Imagined {
		return nil
	}
	return o.Partner
}

// Need returns the stage that the message of a send seems to need for its success.
func (o *Op) Need(profile *contract.Profile) contract.Stage {
	if o.Op.OneSided() {
		return profile.StageToSucceed(&o.Action)
	}
	if entry := o.Delivery(); o.Level == ofi.LevelDelivery && !profile.DeliveryMatches && entry != nil && entry.Post != nil && entry.Post.Start < o.End {
		return contract.Placed // its receive was ready
	}
	return profile.StageFor(o.Level)
}

// Deliveries returns the entries that put a message into receive o, as far as they are remembered.
func (o *Op) Deliveries() []*Op {
	if !o.Is(calls.Multi) && o.Final != nil && o.Final.Delivers() {
		return []*Op{o.Final}
	}
	return o.Slices
}

// postedBy returns by when a post had taken effect.
func (o *Op) postedBy() int64 {
	end := o.End
	for _, entry := range [...]*Op{o.Final, o.Partner} {
		if entry != nil && !o.Unsure {
			end = min(end, entry.End)
		}
	}
	return end
}

// Commit notes that the checker will not come back to o, and lets go of what only that could need.
func (o *Op) Commit() {
	const kept = 64 // for an excerpt to show a slice among its neighbours
	o.Committed, o.FirstClaim, o.NextClaim, o.prefers, o.Lands = true, nil, nil, nil, nil
	if o.IsEntry() {
		o.sibling = nil
	}
	if r := o.Post; r != nil && len(r.Slices) > 2*kept && r.Slices[2*kept].Committed {
		clear(r.Slices[:kept])
		r.Slices = r.Slices[kept:]
	}
}

// direction returns the op that stands for all the posts that go the way of this one.
func (o *Op) direction() calls.Op {
	if o.Op == calls.Recv {
		return calls.Recv
	}
	return calls.Send
}

// filter returns the op whose filter chose the message of receive o.
func (o *Op) filter() *Op {
	if o.Post != nil {
		return o.Post
	}
	return o
}
