package repro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// What the calls alone decide. An excuse counts if it arises at any time in the script.

// fits reports whether a receive or a peek may take the message.
func fits(m, r *op) bool {
	return isSend(m) && !transfers(r) && m.peer == r.at && (r.peer == nil || r.peer == m.at) &&
		m.Tag.Present == r.Tag.Present && (m.Tag.Value^r.Tag.Value)&^r.Ignore == 0
}

func (s *script) messagesFor(r *op) []*op { return s.posts(func(m *op) bool { return fits(m, r) }) }

func (s *script) receivesFor(m *op) []*op {
	return s.posts(func(r *op) bool { return isRecv(r) && fits(m, r) })
}

// ahead returns the earlier messages between the same two endpoints.
func (s *script) ahead(m *op) []*op {
	return s.posts(func(o *op) bool { return isSend(o) && o.at == m.at && o.peer == m.peer && o.posted < m.posted })
}

// tooLong reports whether the message can meet a receive that is too short. A multi-receive buffer may always be.
func (s *script) tooLong(m *op) bool {
	return slices.ContainsFunc(s.receivesFor(m), func(r *op) bool { return r.Multi || m.Len > r.Len })
}

// undisturbed reports whether the post is not canceled, and its endpoint stays.
func undisturbed(o *op) bool { return o.canceled == notEver && o.at.gone == notEver }

// hasQuiet reports whether the endpoint has a send whose error need not have its context.
func (s *script) hasQuiet(e *endpoint) bool {
	return s.has(func(o *op) bool { return o.Quiet && o.at == e })
}

// cannotReach reports whether the send's level demands more than a peer that is gone can do.
func cannotReach(m *op) bool { return m.Level >= ofi.LevelDelivery && m.peer.gone < m.posted }

// What the program has seen so far.

// since21 holds for the releases whose fi_domain(3) has a row for a lost peer, and lets no truncation disable an rdm endpoint.
var since21 = is("fi_version() >= FI_VERSION(2, 1)")

// sound holds if the provider is not free to drop its work. The length of the given message, if any, does not count.
func (s *script) sound(but *op) cond {
	nothingTaken := all(each(s.posts(takesAway), failed)...)
	return all(known(!s.has(s.deniable) && len(s.removed) == 0), nothingTaken, s.untruncated(but))
}

// untruncated is sound as far as truncations and the end of a connection go.
func (s *script) untruncated(but *op) cond {
	fitting := all(each(s.posts(isRecv), func(r *op) cond {
		overlong := slices.ContainsFunc(s.messagesFor(r), func(m *op) bool { return m.Len > r.Len && (m != but || s.Connected) })
		return all(known(!overlong), some(known(!r.Multi || len(s.messagesFor(r)) == 0), is("%s.err != FI_ETRUNC", r.name)))
	})...)
	if s.Connected {
		return all(fitting, known(!slices.ContainsFunc(s.Endpoints, func(e *endpoint) bool { return min(e.gone, e.shut) != notEver })))
	}
	return some(known(s.check.hazard()), fitting, since21)
}

func accepted(o *op) cond { return some(known(!doubtful(o)), is("%s.accepted", o.name)) }
func failed(o *op) cond   { return all(known(!injected(o.Call)), is("%s.err", o.name)) }

func ended(o *op) cond {
	if o.Multi {
		return is("%s.released", o.name)
	}
	return all(known(!injected(o.Call)), is("%s.completions", o.name))
}

func succeeded(o *op) cond { return all(ended(o), not(failed(o))) }
func pending(o *op) cond   { return all(known(o.at.gone == notEver), accepted(o), not(ended(o))) }
func open(r *op) cond      { return all(known(undisturbed(r)), pending(r)) }

// marked reports whether the first byte in the receive can tell that it has this message.
func marked(r, m *op) bool { return r.Len > 0 && m.Len > 0 && m.number <= mostMarks }

// mostMarks is how many messages the bytes of a buffer can tell apart.
const mostMarks = 126

// took holds if the receive surely has the message.
func (s *script) took(r, m *op) cond {
	delivered := succeeded(r)
	if m.Len > r.Len {
		delivered = is("%s.err == FI_ETRUNC", r.name)
	}
	switch {
	case r.Multi:
		return all(known(marked(r, m)), is("memchr(%s, %d, %d) != NULL", r.buf, m.number, r.Len))
	case len(s.messagesFor(r)) == 1:
		return delivered
	case m.Len == 0:
		alone := !slices.ContainsFunc(s.messagesFor(r), func(other *op) bool { return other != m && other.Len == 0 })
		return all(known(alone), delivered, is("%s[0] == 0", r.buf))
	default:
		return all(known(marked(r, m)), delivered, is("%s[0] == %d", r.buf, m.number))
	}
}

func (s *script) seen(m *op) cond {
	return some(each(s.receivesFor(m), func(r *op) cond { return s.took(r, m) })...)
}

// unseen holds if surely no receive has the message.
func (s *script) unseen(m *op) cond {
	return all(each(s.receivesFor(m), func(r *op) cond {
		untouched := is("!%s.completions", r.name)
		switch {
		case r.Multi && marked(r, m):
			return all(not(failed(r)), not(s.took(r, m)))
		case !r.Multi && m.Len > r.Len:
			return some(untouched, not(failed(r)))
		case marked(r, m):
			return some(untouched, all(not(failed(r)), is("%s[0] != %d", r.buf, m.number)))
		default:
			return untouched
		}
	})...)
}

// safe holds if nothing but a receive can have become of the message.
func (s *script) safe(m *op) cond {
	unrejected := some(known(!s.tooLong(m)), all(known(!m.Quiet), succeeded(m)))
	return all(known(undisturbed(m) && m.peer.gone == notEver), unrejected, accepted(m), s.sound(nil))
}

// owed holds at idle if the message has no excuse for being lost, or for being held up on its way to that receive or peek.
func (s *script) owed(m, r *op) cond {
	arrived := all(known(m.Level >= ofi.LevelTransmit), ended(m))
	unblocked := all(each(s.ahead(m), func(o *op) cond { return some(known(fits(o, r) && isRecv(r)), s.seen(o)) })...)
	return all(
		known(m.canceled == notEver && (!m.Quiet || !s.tooLong(m))), accepted(m), not(failed(m)), s.sound(m),
		some(all(known(m.at.gone == notEver), unblocked), arrived))
}

// What the completion c says.

func about(ops ...*op) cond {
	return some(each(ops, func(o *op) cond { return all(known(!injected(o.Call)), is("op == &%s", o.name)) })...)
}

var (
	success   = is("!c.err")
	truncated = is("c.err == FI_ETRUNC")
	releases  = is("c.flags & FI_MULTI_RECV")
)

// delivers holds if the completion tells of a whole message, and not just of a release.
func delivers(r *op) cond {
	return all(about(r), success, some(known(!r.Multi), is("c.flags & FI_RECV")))
}

// offset is where the completion puts its message in a multi-receive buffer.
func offset(r *op) string { return fmt.Sprint("offset", r.number) }

// inside holds if the message begins in the buffer.
func inside(r *op) cond { return some(known(!r.Multi), is("%s < %d", offset(r), r.Len)) }

// begins holds if the completion's message has that one's first byte.
func begins(r, m *op) cond {
	if r.Multi {
		return all(known(marked(r, m)), is("c.len"), inside(r), is("%s[%s] == %d", r.buf, offset(r), m.number))
	}
	return all(known(marked(r, m)), is("%s[0] == %d", r.buf, m.number))
}

// brings holds if the completion's message, whole or truncated, is surely that one.
func (s *script) brings(r, m *op) cond {
	return some(known(len(s.messagesFor(r)) == 1), begins(r, m))
}

// How a check states a departure. The arguments of got are C expressions.

func (s *script) departure(c cond, got string, args ...string) string {
	if !c.equals(never) {
		s.tests++
	}
	return guard(c, fmt.Sprintf("VERDICT(1, %s);", strings.Join(append([]string{`"` + got + `"`}, args...), ", ")))
}

func (s *script) failAtCompletion(c cond, got string, args ...string) {
	s.onCompletion(s.departure(c, got, args...))
}

func (s *script) failAfter(time int, c cond, got string, args ...string) {
	s.after(time, s.departure(c, got, args...))
}

func (s *script) failAtIdle(c cond, got string, args ...string) {
	s.failAfter(len(s.steps)-1, c, got, args...)
}

func (s *script) onCompletion(statement string) {
	s.atCompletion = append(s.atCompletion, when(statement != "", statement)...)
}
