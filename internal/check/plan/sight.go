package plan

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Sight is how much of the history's future a planner goes by, to skip steps that
// it is going to contradict. That never makes an illegal op legal. The zero Sight sees nothing.
type Sight struct {
	// Guess uses all that was inferred, and so may miss a run.
	Guess bool
	// Until, without Guess, is the op up to which the runs must go. It uses what
	// the entries before it show beyond doubt, and with Inclusive what it shows itself.
	Until     *infer.Op
	Inclusive bool
	// Blind, if set, says that no entry of a receive is to come.
	Blind func(*contract.Post) bool
}

// Guess goes by all that was inferred, and Facts by all that is beyond doubt.
var (
	Guess = Sight{Guess: true}
	Facts = Sight{Until: &infer.Op{Action: calls.Action{End: calls.Never}}}
)

func (sg *Sight) sees(entry *infer.Op) bool {
	switch {
	case entry == nil || entry.Excused&^contract.Misuses != 0:
		return false
	case sg.Guess:
		return true
	}
	return sg.Until != nil && (infer.ByDeadline(entry, sg.Until) < 0 || sg.Inclusive && entry == sg.Until)
}

// entryOf returns the entry that is going to deliver m, or nil.
func (sg *Sight) entryOf(m *contract.Post) *infer.Op {
	if entry := infer.Of(m).Partner; sg.sees(entry) && (sg.Guess || entry.Named) && !m.Is(contract.Forgiven) {
		return entry
	}
	return nil
}

// whole reports whether a recover is going to find m, which is then neither lost nor truncated.
func (sg *Sight) whole(m *contract.Post) bool {
	return infer.Of(m).Whole && sg.sees(infer.Of(m).Recovery)
}

// perishes reports whether m seems not to lie in a persistent buffer, since it would have had to be recovered.
func (sg *Sight) perishes(m *contract.Post) bool {
	o := infer.Of(m)
	return sg.Guess && o.Recovery != nil && !o.Whole && o.Level >= ofi.LevelPersistent && o.Final != nil && o.Final.Err == ofi.OK
}

// receiveOf returns the receive that an entry belongs to, or nil.
func (sg *Sight) receiveOf(entry *infer.Op) *infer.Op {
	if entry != nil && entry.Post != nil && (sg.Guess || !entry.Post.Unsure) {
		return entry.Post
	}
	return nil
}

// deliveryTo returns the entry with which plain receive r is going to end, if that has a message.
func (sg *Sight) deliveryTo(r *contract.Post) *infer.Op {
	if entry := infer.Of(r).Final; !r.Multi() && sg.sees(entry) && (entry.Delivers() || entry.IsNotice()) && sg.receiveOf(entry) != nil {
		return entry
	}
	return nil
}

// sendOf returns the message that an entry delivers, or nil.
func (sg *Sight) sendOf(entry *infer.Op) *infer.Op {
	if entry != nil && (sg.Guess || entry.Named) {
		return entry.Partner
	}
	return nil
}

// Lens returns what a key must tell apart under this sight.
func (sg *Sight) Lens() *contract.Lens {
	return &contract.Lens{Blind: sg.Blind, Label: func(post *contract.Post) uint64 {
		entry := sg.entryOf(post)
		if o := infer.Of(post); post.Call.Op == calls.Recv {
			if entry = sg.deliveryTo(post); len(o.Slices) > 0 && (sg.Guess || !o.Unsure) {
				entry = o
			}
		}
		if entry == nil {
			return 0
		}
		return uint64(entry.ID) + 1
	}}
}

// allows reports whether m may claim r.
func (p *Planner) allows(m, r *contract.Post) bool {
	entry, theirs := p.Sight.entryOf(m), p.Sight.deliveryTo(r)
	switch own := p.Sight.receiveOf(entry); {
	case own != nil:
		return &own.Action == r.Call
	case entry != nil && entry.Context != r.Call.Context:
		return false
	case theirs != nil:
		return entry == nil && p.Sight.sendOf(theirs) == nil && p.mayTellOf(theirs, m, r)
	}
	return true
}

// mayTellOf reports whether an entry that names no message can be that of m in r. One that hides
// the length is wrong whatever its message, and to keep them all away from it would blame the wrong rule.
func (p *Planner) mayTellOf(entry *infer.Op, m, r *contract.Post) bool {
	if entry.Is(calls.Corrupt) {
		return true
	}
	broken := p.State.Misreports(&entry.Action, m, r)
	return broken == 0 || broken == 1<<contract.ErrorDetails && entry.HidesLength()
}

// narrow returns those of the offsets in r that agree with the entry of m.
func (p *Planner) narrow(offsets contract.Span, m, r *contract.Post, cut bool) contract.Span {
	switch entry := p.Sight.entryOf(m); {
	case cut && p.Sight.whole(m), !cut && entry == nil && r.Call.Is(calls.Persistent) && p.Sight.perishes(m):
		return contract.Span{Lo: 1}
	case entry == nil || !r.Multi() || p.State.Jumbled(r):
		return offsets
	case (entry.Err == ofi.ErrTruncated) != cut:
		return contract.Span{Lo: 1}
	case entry.Is(calls.HasOffset):
		return offsets.Intersect(contract.Span{Lo: entry.Offset, Hi: entry.Offset})
	}
	return offsets
}

// awaited reports whether accepting receive r is going to take another message.
func (p *Planner) awaited(r *contract.Post) bool {
	o := infer.Of(r)
	for i := len(o.Slices) - 1; i >= 0; i-- {
		if entry := o.Slices[i]; p.Sight.sees(entry) && p.Sight.receiveOf(entry) != nil && !entry.Done && p.unclaimed(p.Sight.sendOf(entry)) {
			return true
		}
	}
	return p.Sight.deliveryTo(r) != nil
}

// lacksLosses reports whether an accepting buffer seems to hold too few messages for the errors that are to come from it.
func (p *Planner) lacksLosses(receive contract.Handle) bool {
	if !p.Sight.Guess {
		return false
	}
	lacking := -1 // one error may be the buffer's own
	for _, entry := range infer.Of(p.State.Post(receive)).EmptyErrors {
		if !entry.Done && p.Sight.sees(entry) {
			lacking++
		}
	}
	return lacking > 0 && lacking > len(p.those(p.State.Held(receive), func(m *contract.Post) bool { return p.Sight.entryOf(m) == nil }))
}

// unclaimed reports whether a send is known, and is still to be posted or waiting.
func (p *Planner) unclaimed(send *infer.Op) bool {
	h := p.handleOf(send)
	return send != nil && !send.Done || h != 0 && p.State.Post(h).Waiting()
}

// BlindBeyond returns a Blind for runs through these ops and no further.
func BlindBeyond(ops []*infer.Op) func(*contract.Post) bool {
	type owner struct {
		at      calls.Name
		context ofi.Context
	}
	read := map[owner]bool{}
	for _, o := range ops {
		if o.Is(calls.AnyEndpoint | calls.AnyKind) {
			read[owner{calls.Nobody, o.Context}] = true
		} else if o.IsEntry() && !calls.Transmits(o.Kind) || o.Op == calls.Unfilled {
			read[owner{o.Endpoint, o.Context}] = true
		}
	}
	return func(r *contract.Post) bool {
		return !read[owner{r.At, r.Call.Context}] && !read[owner{calls.Nobody, r.Call.Context}]
	}
}
