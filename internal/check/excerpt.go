package check

import (
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// excerpt is a few ops of a long history, chosen so that any run of the whole,
// with the rest struck out, is a run of the excerpt. If it has none, nor has the whole.
//
// A message can be struck out with the receive that it claimed. So an excerpt
// keeps such pairs whole, with the life of their endpoints, and is judged by a
// profile without the rules that count what was struck out.
type excerpt struct {
	*infer.Pairer
	profile contract.Profile
	target  *infer.Op
	kept    map[*infer.Op]*infer.Op // the copy of each
	ghosts  []*infer.Op
	// flawless says that no finding has forgiven any post, and denials that one which is struck out may have been denied.
	flawless, denials bool
}

// refutedInExcerpt reports the target's breach if the ops that it speaks of are enough to prove it.
func (w *walk) refutedInExcerpt(target *infer.Op, move *plan.Move, breaches []*contract.Breach) bool {
	if len(breaches) == 0 {
		return false
	}
	breach := contract.Gravest(breaches)
	suspects := []*infer.Op{move.Message, move.Receive}
	for _, note := range breach.Notes {
		post := note.(*infer.Op)
		if suspects = append(suspects, post); post.Partner != nil {
			suspects = append(suspects, post.Partner.Post) // even if that is only imagined
		}
	}
	if breach.Rule == contract.Slices && target.Post != nil {
		for _, slice := range target.Post.Slices[max(0, len(target.Post.Slices)-128):] {
			suspects = append(suspects, slice.Partner)
		}
	}
	refuted := !contract.Misuses.Has(breach.Rule) && w.refutes(target, suspects)
	if refuted {
		w.report(target, breach)
	}
	return refuted
}

// refutes reports whether the excerpt around some posts has runs up to the target, and none that takes it.
func (w *walk) refutes(target *infer.Op, suspects []*infer.Op) bool {
	x := excerpt{Pairer: w.schedule.Pairer, profile: w.Profile, target: target, kept: map[*infer.Op]*infer.Op{}, flawless: len(w.Findings) == 0}
	ops := x.cut(suspects, w.tape.Names())
	if ops == nil {
		return false
	}
	p, last := plan.New(contract.New(x.profile, w.tape.Names(), true), w.Stop), x.kept[target]
	p.State.Partial, p.State.Overrun, p.State.Denials = true, x.MayDisable(target.Op == calls.Idle), x.denials
	if _, proved := exhaust(p, ops, last, contract.Misuses, 1); !proved {
		return false
	}
	last.Excused = contract.AllRules
	run, _ := exhaust(p, ops, last, contract.Misuses, 1)
	return run != nil
}

// cut returns the excerpt's ops, or nil if the target may depend on what would be struck out.
func (x *excerpt) cut(suspects []*infer.Op, names *calls.Names) []*infer.Op {
	p := &x.profile
	p.MaxGap, p.ReleaseWhenFull, p.CreditsReturn = contract.AnyGap, false, false
	p.EndOfStream = p.EndOfStream && x.target.Op != calls.Idle // a message that is struck out may hold up the mark
	if x.Guessing || !x.keepTarget() {
		return nil
	}
	for _, post := range suspects {
		if post != nil && (post.Op.Transfers() || len(post.Deliveries()) > 0) {
			x.keepPost(post)
		}
	}
	// A receive with no message in it comes last: whether it may have had one depends on the rest.
	for _, post := range suspects {
		if post != nil {
			x.keepPost(post)
		}
	}
	x.keepDeniable()
	for o := range x.kept {
		switch {
		case o.IsPost() && x.MayBeUndefined(o):
			return nil
		case o.IsPost() && o.Op.OneSided():
			if !x.keepRegions(o) || x.target.Op == calls.Idle && (x.mayHoldUp(o.Endpoint) || x.mayHoldUp(o.To)) {
				return nil
			}
		case o.Op != calls.Send || !o.IsPost():
		case x.mayBeBlocked(o) || x.mayBeRejected(o):
			return nil
		case o.Delivery() == nil:
			x.addGhost(o)
		}
	}
	if !x.keepLives(names) {
		return nil
	}
	ops := slices.AppendSeq(x.ghosts, maps.Values(x.kept))
	ops = slices.DeleteFunc(ops, func(o *infer.Op) bool { return o.Start > x.target.End })
	slices.SortStableFunc(ops, func(a, b *infer.Op) int { return a.ID - b.ID })
	for i, o := range ops[1:] {
		if before := ops[i]; o.Part > 0 && before.SameCall(o) {
			o.Previous = before
		}
	}
	return ops
}

func (x *excerpt) keep(ops ...*infer.Op) {
	for _, o := range ops {
		if o != nil && x.kept[o] == nil {
			c := infer.NewOp(&o.Action)
			c.ID, c.To, c.Excused, x.kept[o] = o.ID, o.To, o.Excused, c
			if c.Op == calls.Open && c.Extra.Bound != nil && c.Extra.Bound.AV != calls.Nobody {
				bound := *c.Extra.Bound
				bound.AV, bound.Source = calls.Nobody, false // the inserts are struck out
				c.Extra = &calls.Extra{Config: c.Extra.Config, Bound: &bound}
			}
		}
	}
}

func (x *excerpt) keepTarget() bool {
	t := x.target
	switch x.keep(t); {
	case t.Delivers(), t.Kind == ofi.EntryNotice:
		return t.Named && x.keepPost(t.Partner)
	case t.IsEntry():
		return t.Post != nil && !t.Post.Unsure && (calls.Transmits(t.Kind) || t.Kind == ofi.EntryRelease || !x.mayHoldStranger(t.Post)) &&
			x.keepPost(t.Post)
	case t.Op == calls.Read:
		return t.Result != ofi.ErrTimeout || !x.profile.OrderedEntries
	case t.Op == calls.Events:
		return t.Event != ofi.EventError
	case t.Op == calls.Idle, t.Op == calls.Unfilled:
		return true
	case t.Op == calls.Insert:
		x.keep(slices.Collect(x.Changes(t.Object))...)
		return true
	case t.Op.Posts(), t.Op == calls.Finish, t.Op == calls.Connect:
		return t.Result != ofi.ErrAgain && !t.Is(calls.Reserved) && (t.Result == ofi.OK || x.Endpoint(t.Endpoint).Bound().AV == calls.Nobody)
	}
	return false
}

// keepPost keeps a post with all that became of it, if that is known, and reports whether it is.
func (x *excerpt) keepPost(post *infer.Op) bool {
	if post.Op == calls.Recv && !post.Is(calls.Multi) && len(post.Deliveries()) > 0 {
		return post.Final.Named && x.keepPost(post.Final.Partner)
	}
	if post.Op == calls.Recv {
		return (post.Is(calls.Multi) || !x.mayHoldStranger(post)) && x.keepReceive(post)
	}
	// Where its entry cannot be told, or waits for a commit, a send stays outstanding. Only that entry or a debt can show it.
	vague := post.Unsure || post.Is(calls.Quiet) || post.Level == ofi.LevelCommit
	shows := x.target == post.Final || x.target.Op == calls.Idle || x.target.Op == calls.Read && !x.target.IsEntry()
	to, entry := x.Endpoint(post.To), post.Delivery()
	switch {
	case post.Tangled || post.Unsure && x.Endpoint(post.Endpoint).Cancels || vague && shows:
		return false
	case post.Op.OneSided():
		if post.Notifies() && (entry == nil && to.NamelessNotices || entry != nil && !entry.Named) {
			if entry = nil; x.target.Op == calls.Idle || x.target.IsNotice() { // only these can show a notice that is left out
				return false
			}
		}
	case entry == nil && (to.Nameless || to.Tainted || to.FailedReceive || to.Leaky || to.Reserves):
		return false
	case entry != nil && (!entry.Named || entry.Post == nil || !x.keepReceive(entry.Post)):
		return false
	}
	if x.keep(post, post.Cancel); !vague {
		x.keep(post.Final)
	}
	delete(x.kept, x.unlessTarget(entry)) // it may have been kept as a bare release
	x.keep(entry)
	return true
}

func (x *excerpt) unlessTarget(o *infer.Op) *infer.Op {
	if o == x.target {
		return nil
	}
	return o
}

func (x *excerpt) keepReceive(r *infer.Op) bool {
	if r.Unsure || r.Tangled || r.Is(calls.Reserved) {
		return false
	}
	fresh := r.Final != nil && x.kept[r.Final] == nil
	if x.keep(r, r.Cancel, r.Final); fresh && r.Is(calls.Multi) {
		release := x.kept[r.Final]
		release.Kind, release.Err, release.Msg = ofi.EntryRelease, ofi.OK, 0
	}
	return true
}

// mayHoldStranger reports whether a message outside the excerpt may have claimed a receive with no entry to show for it.
func (x *excerpt) mayHoldStranger(r *infer.Op) bool {
	e := x.Endpoint(r.To)
	return e.Nameless || e.Tainted || x.Unnamed(r.To, func(send *infer.Op) bool {
		return x.kept[send] == nil && send.Start <= x.target.End && send.Fits(&r.Action)
	}) != nil
}

// mayBeBlocked reports whether the target is an idle, at which a message outside the excerpt may hold up this one.
func (x *excerpt) mayBeBlocked(send *infer.Op) bool {
	idle, to := x.target, x.Endpoint(send.To)
	if idle.Op == calls.Idle && (send.Final == nil || !send.Final.Precedes(idle)) && x.mayHoldUp(send.Endpoint) {
		return true
	}
	if entry := send.Delivery(); idle.Op != calls.Idle || x.profile.NoHeadOfLine || entry != nil && entry.Precedes(idle) {
		return false
	}
	return to.Nameless || to.Tainted || to.LastDelivery >= idle.Start || x.Unnamed(send.To, func(other *infer.Op) bool {
		return x.kept[other] == nil && other.Endpoint == send.Endpoint && !idle.Precedes(other) && (!send.Precedes(other) || !x.InOrder(send))
	}) != nil
}

// mayHoldUp reports whether a message may be waiting at an endpoint at the target, an idle, in the way of what comes behind it.
func (x *excerpt) mayHoldUp(at calls.Name) bool {
	e := x.Endpoint(at)
	return x.MayHoldAcks(e) || !x.profile.NoHeadOfLine && e.LastDelivery >= x.target.Start
}

// keepDeniable keeps the transfers that may have been denied, where that can do harm. If it cannot, any may have been.
func (x *excerpt) keepDeniable() {
	suspects, all := x.Suspects(x.target.End)
	if x.profile.ExactAccess || len(suspects) == 0 {
		return
	}
	x.denials = !all || !x.flawless || slices.ContainsFunc(suspects, func(o *infer.Op) bool { return !o.IsPost() || x.kept[o] == nil && !x.keepPost(o) })
}

// keepRegions keeps those that a transfer may have met, and reports whether they are known, and few.
func (x *excerpt) keepRegions(transfer *infer.Op) bool {
	const few = 64
	regions, all := x.RegionsFor(transfer)
	regions = slices.DeleteFunc(regions, func(o *infer.Op) bool { return o.Start > x.target.End })
	x.keep(regions...)
	return all && len(regions) <= few
}

// mayBeRejected reports whether a send may have failed at a receive outside the excerpt.
func (x *excerpt) mayBeRejected(send *infer.Op) bool {
	from := x.Endpoint(send.Endpoint)
	refuted := send.Final != nil && send.Final.Err == ofi.OK && !send.Unsure || x.target.Op == calls.Idle && !from.FailedSend && !from.Ending
	return !x.profile.TruncationIsHarmless && send.Delivery() == nil && !refuted && x.Endpoint(send.To).MayTruncate()
}

// addGhost stands in for the receives outside the excerpt that a message with no entry
// may have claimed. It is a buffer as old as any of them, in nobody's way, that can fit or cut the message.
func (x *excerpt) addGhost(send *infer.Op) {
	e := x.Endpoint(send.To)
	anytime := e.Sloppy || e.Peer != calls.Nobody && (e.Ending || x.Endpoint(e.Peer).Ending)
	var oldest *infer.Op
	for r := range x.Unended() {
		if r.Op == calls.Recv && r.To == send.To && x.kept[r] == nil && (r.Unsure || send.Fits(&r.Action)) {
			if anytime = anytime || r.Unsure; oldest == nil || r.ID < oldest.ID {
				oldest = r
			}
		}
	}
	if anytime && len(e.Milestones) > 0 {
		oldest = e.Milestones[0]
	}
	if oldest == nil {
		return
	}
	ghost := infer.NewOp(&calls.Action{
		Op: calls.Recv, Start: oldest.Start, End: oldest.End, Endpoint: send.To, Peer: send.Endpoint, Context: ^ofi.Context(0),
		Tag: send.Tag, Len: max(send.Len, 1), Flags: calls.Multi | send.Flags&calls.Tagged,
	})
	ghost.ID, ghost.To, ghost.Excused, ghost.Edit().Pardoned = oldest.ID, send.To, contract.AllRules, true
	x.ghosts = append(x.ghosts, ghost)
}

// keepLives keeps the milestones of the endpoints concerned, for their effect alone. It reports
// false if something that is struck out may have broken a connection, passed a limit on peers, or begun a batch.
func (x *excerpt) keepLives(names *calls.Names) bool {
	concerned := map[calls.Name]bool{}
	for o := range x.kept {
		for _, name := range [...]calls.Name{o.Endpoint, o.To, o.Peer} {
			concerned[name], concerned[x.Endpoint(name).Peer] = true, true
		}
	}
	for name := 1; x.target.Op == calls.Idle && name <= names.Len(); name++ {
		concerned[calls.Name(name)] = true
	}
	for name := range concerned {
		e := x.Endpoint(name)
		if e.Batches && x.target.Op == calls.Idle || e.Peer != calls.Nobody && e.MayTruncate() && !x.profile.TruncationIsHarmless {
			return false
		}
		for _, o := range e.Milestones {
			if o.Op == calls.Open && o.Extra.Config.MaxPeers > 0 && x.target.Result == ofi.ErrInvalid {
				return false
			}
			if x.keep(o); o != x.target {
				x.kept[o].Excused = contract.AllRules
			}
		}
	}
	return true
}
