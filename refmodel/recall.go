package refmodel

import (
	"iter"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Recall sharpens a breach by looking at earlier calls, given latest first. A
// state forgets finished posts, so by itself it cannot tell a second entry
// ([Once]) from one that never had a post ([KnownContext]).
func (b *Breach) Recall(past iter.Seq[*history.Call]) *Breach {
	var sharper *Breach
	switch {
	case b.entry == nil:
	case b.Rule == KnownContext:
		sharper = b.recallPost(past)
	case b.Rule == Payload:
		sharper = b.recallMessage(past)
	}
	if sharper == nil {
		return b
	}
	return sharper
}

func tell(rule Rule, format string, args ...any) *Breach {
	return &Breach{Rule: rule, format: format, args: args}
}

func (b *Breach) recallPost(past iter.Seq[*history.Call]) *Breach {
	who, context, isSend := b.call.Endpoint, b.entry.Context, b.entry.Kind == ofi.EntrySend
	var final cite
	var refused *Breach
	for c := range past {
		if c.Endpoint != who {
			continue
		}
		for i := range c.Entries {
			e := &c.Entries[i]
			if e != b.entry && e.Context == context && (e.Kind == ofi.EntrySend) == isSend &&
				(final == 0 || e.Releases()) {
				final = cite(c.Line)
			}
		}
		if c.Context != context || c.Op != history.Send && c.Op != history.Recv || (c.Op == history.Send) != isSend {
			continue
		}
		switch post := cite(c.Line); {
		case c.Result != ofi.OK:
			if refused == nil {
				refused = tell(KnownContext, "%v read an entry for %v %d%v, but that post was refused with %v. "+
					"A refused post has no effect.", who, c.Op, context, post, c.Result)
			}
		case refused != nil && final != 0:
			return refused
		default:
			return b.afterFinal(c, post, final)
		}
	}
	return refused
}

func (b *Breach) afterFinal(c *history.Call, post, final cite) *Breach {
	who, e := c.Endpoint, b.entry
	switch {
	case c.Quiet && e.Err == ofi.OK:
		return tell(Quiet, "%v read a success entry for its quiet send%v, which should give none.", who, post)
	case c.Quiet && final != 0:
		return tell(Once, "%v read a second error entry for its quiet send%v, after an earlier one%v.", who, post, final)
	case c.Quiet:
		return tell(Quiet, "%v read an entry with error %v for its quiet send%v, which had none to give.", who, e.Err, post)
	case !c.Multi && e.Kind == ofi.EntryRelease:
		return nil
	case !c.Multi:
		return tell(Once, "%v read a second entry for %v %d%v, which an earlier entry%v had ended. "+
			"A later failure can only be an event.", who, c.Op, e.Context, post, final)
	case e.Releases():
		return tell(Release, "%v read a second release of buffer %d%v; the first%v had already handed it back.",
			who, e.Context, post, final)
	}
	return tell(ReleaseLast, "%v read a receive for buffer %d%v, which an earlier entry%v had released. "+
		"This entry had to come before the release.", who, e.Context, post, final)
}

func (b *Breach) recallMessage(past iter.Seq[*history.Call]) *Breach {
	who, id := b.call.Endpoint, b.entry.Msg
	for c := range past {
		for i := range c.Entries {
			if e := &c.Entries[i]; e != b.entry && id != 0 && e.Msg == id && e.Kind == ofi.EntryRecv {
				return tell(Payload, "%v received message %d, which an earlier entry%v had delivered. "+
					"Each message is received at most once.", who, id, cite(c.Line))
			}
		}
		switch {
		case c.Op != history.Send || c.Msg != id || id == 0:
		case c.Result != ofi.OK:
			return tell(KnownContext, "%v received message %d, whose send%v was refused with %v. "+
				"A refused post has no effect.", who, id, cite(c.Line), c.Result)
		case c.Peer != "" && c.Peer != who:
			return tell(Payload, "%v received message %d%v, which was sent to %v.", who, id, cite(c.Line), c.Peer)
		}
	}
	return nil
}
