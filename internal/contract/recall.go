package contract

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Vague reports whether [Breach.Recall] may know more. A state forgets finished
// posts, so by itself it cannot tell a second entry from one that never had a post.
func (b *Breach) Vague() bool {
	return b.Action.IsEntry() && (b.Rule == KnownContext || b.Rule == Payload && b.Action.Msg != 0 && len(b.Notes) == 1)
}

// Recall returns a sharper breach from the actions before it, given in order, or else b itself.
func (b *Breach) Recall(past []calls.Action) *Breach {
	switch {
	case !b.Vague():
		return b
	case b.Rule == KnownContext:
		return cmp.Or(b.recallPost(past), b)
	}
	return cmp.Or(b.recallMessage(past), b)
}

func (b *Breach) retell(rule Rule, format string, args ...any) *Breach {
	return Tell(b.Names, rule, b.Action, "%v "+format, append([]any{b.Action.Endpoint}, args...)...)
}

func (b *Breach) recallPost(past []calls.Action) *Breach {
	entry, transmits := b.Action, calls.Transmits(b.Action.Kind)
	var final *calls.Action
	var refused *Breach
	for i := range slices.Backward(past) {
		a := &past[i]
		switch {
		case a.Endpoint != entry.Endpoint || a.Context != entry.Context:
		case a.IsEntry() && calls.Transmits(a.Kind) == transmits && (final == nil || a.Releases()):
			final = a
		case !a.Op.Posts() || a.Op.Transfers() != transmits:
		case a.Result != ofi.OK && refused == nil:
			refused = b.retell(KnownContext, "read an entry for %v %d%v, but that post was refused with %v. A refused post has no effect.",
				a.Op, a.Context, cite(a.Line), a.Result)
		case a.Result != ofi.OK:
		case refused != nil && final != nil:
			return refused
		default:
			return b.afterFinal(a, final)
		}
	}
	return refused
}

func (b *Breach) afterFinal(post, final *calls.Action) *Breach {
	entry, posted, ended := b.Action, cite(post.Line), cite(0)
	if final != nil {
		ended = cite(final.Line)
	}
	switch {
	case final == nil && !post.Is(calls.Quiet) && post.Op.Transfers() && entry.Kind != post.Op.EntryKind() && !entry.Is(calls.AnyKind):
		return b.retell(KnownContext, "read a %v entry with context %d, which is that of %s%v. It had to have that kind.",
			entry.Kind, entry.Context, article(post.Op), posted)
	case post.Is(calls.Quiet) && entry.Err == ofi.OK:
		return b.retell(Quiet, "read a success entry for its quiet %v%v, which should give none.", post.Op, posted)
	case post.Is(calls.Quiet) && final != nil:
		return b.retell(Once, "read a second error entry for its quiet %v%v, after an earlier one%v.", post.Op, posted, ended)
	case post.Is(calls.Quiet):
		return b.retell(Quiet, "read an entry with error %v for its quiet %v%v, which had none to give.", entry.Err, post.Op, posted)
	case !post.Is(calls.Multi) && entry.Kind == ofi.EntryRelease:
		return b
	case !post.Is(calls.Multi):
		return b.retell(Once, "read a second entry for %v %d%v, which an earlier entry%v had ended. A later failure can only be an event.",
			post.Op, entry.Context, posted, ended)
	case entry.Releases():
		return b.retell(Release, "read a second release of buffer %d%v; the first%v had already handed it back.", entry.Context, posted, ended)
	}
	return b.retell(ReleaseLast, "read a receive for buffer %d%v, which an earlier entry%v had released. "+
		"This entry had to come before the release.", entry.Context, posted, ended)
}

func (b *Breach) recallMessage(past []calls.Action) *Breach {
	id := b.Action.Msg
	for i := range slices.Backward(past) {
		a := &past[i]
		switch {
		case a.Msg != id:
		case a.IsEntry() && a.Kind == ofi.EntryRecv:
			return b.retell(Payload, "received message %d, which an earlier entry%v had delivered. Each message is received at most once.",
				id, cite(a.Line))
		case a.Op != calls.Send:
		case a.Result != ofi.OK:
			return b.retell(KnownContext, "received message %d, whose send%v was refused with %v. A refused post has no effect.",
				id, cite(a.Line), a.Result)
		case a.Peer != calls.Nobody && a.Peer != b.Action.Endpoint:
			return b.retell(Payload, "received message %d%v, which was sent to %v.", id, cite(a.Line), a.Peer)
		default:
			return b
		}
	}
	return nil
}
