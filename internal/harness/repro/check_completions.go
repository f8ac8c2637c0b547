package repro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// The checks of whether and how an operation ends.

const errorText = "fi_strerror(c.err)"

func endsOnce(s *script) {
	for _, o := range s.ops {
		s.failAtCompletion(all(about(o), ended(o), some(known(!o.Multi), releases)), o.name+" ended a second time")
	}
}

func contextIsKnown(s *script) {
	owned := some(each(s.ops, func(o *op) cond { return all(about(o), accepted(o)) })...)
	// An error need not belong to a post.
	judged := some(success, all(known(!s.has(func(o *op) bool { return o.Quiet })), is("op")))
	judged = all(judged, some(known(!s.has(isAccess)), not(is("c.flags & FI_REMOTE_WRITE"))))
	s.failAtCompletion(all(judged, not(owned)), "a completion with op_context %p, which is no accepted post's", "c.op_context")
	s.failAtCompletion(all(about(s.posts(isSend)...), is("c.flags & FI_RECV")), "FI_RECV for a send")
	s.failAtCompletion(all(about(s.posts(isRecv)...), is("c.flags & FI_SEND")), "FI_SEND for a receive")
}

func errorHasOwner(s *script) {
	surplus := always
	if quiet := len(s.posts(func(o *op) bool { return o.Quiet })); quiet > 0 { // each may own one
		s.declare("int unowned")
		surplus = is("++unowned > %d", quiet)
	}
	s.failAtCompletion(all(not(success), is("!op"), surplus), "%s, with no op_context", errorText)
}

func staysQuiet(s *script) {
	for _, m := range s.posts(func(o *op) bool { return o.Quiet }) {
		s.failAtCompletion(all(about(m), success), "a completion for "+m.name)
	}
	s.failAtCompletion(all(known(s.has(func(o *op) bool { return injected(o.Call) })), is("!op"), success, is("c.flags & FI_SEND")),
		"a completion for a send that has no context")
}

func quietSendFails(s *script) {
	for _, m := range s.posts(func(o *op) bool { return o.Quiet && cannotReach(o) && o.at.gone == notEver && !s.Connected }) {
		s.declare("int errors[PEERS]")
		s.onCompletion("errors[p] += c.err != 0;")
		s.failAtIdle(all(accepted(m), since21, is("!errors[%s]", m.at.Name)), "no error for "+m.name)
	}
}

func reachesLevel(s *script) {
	for _, m := range s.posts(isSend) {
		switch receives := s.receivesFor(m); {
		case cannotReach(m):
			s.failAtCompletion(all(about(m), success), m.name+" succeeded, though "+m.peer.Name+" had gone")
		case m.Level != ofi.LevelMatch:
		case len(receives) == 0:
			s.failAtCompletion(all(about(m), success), m.name+" succeeded, though no receive fits it")
		case receives[0].posted > m.posted:
			s.failAfter(receives[0].posted-1, succeeded(m), m.name+" succeeded before a receive was posted for it")
		}
	}
}

func rejectedSendFails(s *script) {
	for _, later := range s.posts(isSend) {
		for _, m := range s.ahead(later) {
			for _, r := range s.receivesFor(later) {
				lost := all(known(fits(m, r) && !m.Quiet && undisturbed(m)), accepted(m), not(failed(m)), s.sound(m), s.unseen(m))
				s.failAtIdle(all(s.took(r, later), lost), fmt.Sprintf("%s neither came nor failed, and %s took %s", m.name, r.name, later.name))
			}
		}
	}
}

func deliveryIsPlaced(s *script) {
	for _, m := range s.posts(func(o *op) bool { return o.Level == ofi.LevelDelivery && undisturbed(o) && o.peer.gone == notEver }) {
		receives := s.receivesFor(m)
		ready := some(each(receives, func(r *op) cond {
			uncontested := each(s.messagesFor(r), func(other *op) cond { return some(known(other == m), s.seen(other)) })
			return all(known(r.posted < m.posted), open(r), all(uncontested...))
		})...)
		missing := all(each(receives, func(r *op) cond {
			if r.Multi {
				return all(known(marked(r, m) && m.Len <= r.Len && len(s.messagesFor(r)) == 1), not(s.took(r, m)))
			}
			return all(known(marked(r, m) && m.Len <= r.Len), is("memcmp(%s, %s, %s)", r.buf, m.buf, m.length()))
		})...)
		s.failAtCompletion(all(about(m), success, s.sound(nil), ready, missing), m.name+" succeeded, and its bytes are not in the posted buffer")
	}
}

// messageIsReceived counts, since a truncation's completion may not tell which message it took.
func messageIsReceived(s *script) {
	for _, r := range s.posts(isRecv) {
		messages := s.messagesFor(r)
		owed := slices.DeleteFunc(each(messages, func(m *op) cond { return s.owed(m, r) }), never.equals)
		var taken []string
		for _, other := range s.posts(isRecv) {
			rival := (other != r || r.Multi) && slices.ContainsFunc(messages, func(m *op) bool { return fits(m, other) })
			taken = append(taken, when(rival, other.name+".completions")...)
		}
		left := some(owed...)
		if len(taken) > 0 && len(owed) > 0 {
			left = is("%s < (%s)", strings.Join(taken, " + "), tally(0, owed))
		}
		s.failAtIdle(all(open(r), left), r.name+" is still posted, and a message for it was never received")
	}
}

func sendCompletes(s *script) {
	for _, m := range s.posts(func(o *op) bool { return isSend(o) && !o.Quiet && o.peer.gone == notEver }) {
		// Its acknowledgement may wait behind a message that has no receive.
		back := s.posts(func(o *op) bool { return isSend(o) && o.at == m.peer && o.peer == m.at && !s.check.hazard() })
		s.failAtIdle(all(s.seen(m), pending(m), s.sound(nil), all(each(back, s.seen)...)), m.name+" was received, and never completed")
		discarded := each(s.posts(func(o *op) bool { return o.Discard && fits(m, o) && len(s.posts(isSend)) == 1 }), succeeded)
		s.failAtIdle(all(some(discarded...), known(!s.has(s.deniable)), pending(m), s.untruncated(nil)), m.name+" was discarded, and never completed")
	}
}

func errorHasCause(s *script) {
	for _, o := range s.posts(func(o *op) bool { return !isPeek(o) && !s.hasQuiet(o.at) }) {
		if isAccess(o) {
			s.failAtCompletion(all(about(o), not(success), s.due(o)), o.name+" failed with: %s", errorText)
			continue
		}
		causes := []cond{all(known(o.canceled != notEver), some(known(isSend(o)), is("c.err == FI_ECANCELED")))}
		causes = append(causes, known(isSend(o) && (o.peer.gone != notEver || s.tooLong(o))))
		for _, m := range s.messagesFor(o) {
			causes = append(causes, known(!undisturbed(m)), all(known(o.Multi || m.Len > o.Len), truncated))
		}
		s.failAtCompletion(all(about(o), not(success), not(some(causes...)), s.sound(nil)), o.name+" failed with: %s", errorText)
	}
}

func truncationIsHarmless(s *script) {
	messageIsReceived(s)
	sendCompletes(s)
	errorHasCause(s)
}

func sendToGonePeerEnds(s *script) {
	for _, m := range s.posts(func(o *op) bool { return transfers(o) && !o.Quiet && o.peer.gone != notEver && !s.Connected }) {
		s.failAtIdle(all(pending(m), some(known(s.check.hazard()), since21)), m.name+" never ends, though "+m.peer.Name+" is gone")
	}
}

func canceledReceiveEnds(s *script) {
	for _, r := range s.posts(func(o *op) bool { return isRecv(o) && o.canceled != notEver }) {
		s.needCancel(r)
		s.failAtIdle(all(pending(r), s.sound(nil)), r.name+" was canceled, and never ends")
	}
}

// needCancel ends the program if the provider refuses to cancel the post.
func (s *script) needCancel(o *op) {
	s.after(o.canceled, guard(all(is("ret"), is("ret != -FI_ENOENT")), "GIVE_UP(0);"))
}

func callSucceeds(s *script) {
	for _, call := range s.made {
		deserted := slices.ContainsFunc(s.Endpoints, func(e *endpoint) bool { return e.gone <= call.time })
		if call.Result == ofi.OK || call.Result == ofi.ErrAgain || deserted && call.Op != history.Recv {
			continue
		}
		refused := all(is("ret < 0"), is("ret != -FI_EAGAIN"), is("ret != -FI_ENOSYS"), is("ret != -FI_EOPNOTSUPP"),
			some(known(call.Op != history.Cancel), is("ret != -FI_ENOENT")))
		s.failAfter(call.time, all(refused, s.sound(nil)), "%s gave %s", "doing", "fi_strerror(-ret)")
	}
	// A peek has its result in a completion.
	for _, peek := range s.posts(func(o *op) bool { return isPeek(o) && o.Result != ofi.OK && o.Result != ofi.ErrAgain }) {
		stay := !slices.ContainsFunc(s.Endpoints, func(e *endpoint) bool { return e.gone != notEver })
		s.failAtCompletion(all(known(stay), about(peek), not(success), is("c.err != FI_ENOMSG"), s.untruncated(nil)), peek.name+" failed with: %s", errorText)
	}
}

func creditsAreGood(s *script) {
	for _, o := range s.posts(doubtful) {
		asked := -1
		for _, call := range s.made {
			if call.Op == history.Credits && call.Endpoint == o.Endpoint && call.time < o.posted {
				asked = call.time
			}
		}
		spent := s.posts(func(other *op) bool {
			return other.at == o.at && !isPeek(other) && transfers(other) == transfers(o) && asked < other.posted && other.posted < o.posted
		})
		left := fmt.Sprintf("%s_left[%s]", map[bool]string{true: "tx", false: "rx"}[transfers(o)], o.at.Name)
		s.failAfter(o.posted, all(known(asked >= 0), is("ret == -FI_EAGAIN"), is("%s > %d", left, len(spent)), s.sound(nil)),
			fmt.Sprintf("-FI_EAGAIN for post %d of the %%zd promised", len(spent)+1), left)
	}
}

func refusalEnds(s *script) {
	for _, o := range s.posts(doubtful) {
		earlier := func(other *op) bool { return other.posted < o.posted }
		// done holds if the post is over, or was never accepted.
		done := func(other *op) cond {
			return some(known(!earlier(other)), not(accepted(other)),
				all(some(known(other.Quiet), ended(other)), some(known(!isSend(other)), s.seen(other))))
		}
		finished := each(s.posts(func(other *op) bool { return other.at == o.at && !isPeek(other) && transfers(other) == transfers(o) }), done)
		awaited := each(s.receivesFor(o), func(r *op) cond {
			return all(known(earlier(r) && !r.Multi), open(r), all(each(s.messagesFor(r), done)...))
		})
		s.failAfter(o.posted, all(is("ret == -FI_EAGAIN"), all(finished...), some(known(isRecv(o)), some(awaited...), all(known(isAccess(o)), s.unblocked())), s.sound(nil)),
			"-FI_EAGAIN for "+o.name+", try after try")
	}
}

func readerWakes(s *script) {
	for _, time := range s.idles {
		for _, e := range s.Endpoints {
			found := some(is("TRY(%s, wake(%[1]s))", e.Name), is("progress_only(%s, BRIEF_MS)", e.Name))
			s.failAfter(time, all(known(e.sleeps && e.gone > time), is("TRY(%s, asleep[%[1]s])", e.Name), found),
				e.Name+" slept on, and had a completion once fi_cq_signal woke it")
		}
	}
}

func shutdownFlushes(s *script) {
	for _, e := range s.Endpoints {
		if e.shut == notEver {
			continue
		}
		s.declare("int flushed[PEERS]")
		s.after(e.shut, fmt.Sprintf("%s\nwhile (read_cq(%s))\n\tcontinue;\nflushed[%[2]s] = 1;", guard(is("ret"), "GIVE_UP(0);"), e.Name))
		for _, o := range s.posts(func(o *op) bool { return o.at == e && o.posted < e.shut }) {
			s.failAtCompletion(all(about(o), known(o.canceled == notEver), is("c.err == FI_ECANCELED"), is("flushed[p]")),
				"FI_ECANCELED for "+o.name+", after the CQ had been found empty")
			for _, m := range s.messagesFor(o) {
				s.failAtCompletion(all(known(m.posted > e.shut && isRecv(o)), delivers(o), s.brings(o, m)),
					o.name+" took "+m.name+", which was sent after the shutdown")
			}
		}
	}
}

func shutdownIsAnnounced(s *script) {
	if !s.Connected {
		return
	}
	s.declare("int shutdowns[PEERS]")
	for i, e := range s.Endpoints {
		peer, count := s.Endpoints[1-i], "shutdowns["+e.Name+"]"
		owed := peer.shut != notEver && min(peer.gone, e.shut, e.gone) == notEver && !s.has(s.tooLong)
		if owed {
			s.after(peer.shut, guard(is("ret"), "GIVE_UP(0);"))
		}
		s.failAtIdle(some(is("%s > 1", count), all(is("%s", count), s.sound(nil)), all(known(owed), is("!%s", count))),
			"%d FI_SHUTDOWN events at "+e.Name, count)
	}
}
