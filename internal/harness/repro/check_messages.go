package repro

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/history"
)

// The checks of which message goes where, and of its bytes.

// pairs calls back with each receive and each message that fits it.
func (s *script) pairs(with func(r, m *op)) {
	for _, r := range s.posts(isRecv) {
		for _, m := range s.messagesFor(r) {
			with(r, m)
		}
	}
}

func messageIsIntact(s *script) {
	for _, r := range s.posts(isRecv) {
		data, messages := r.buf, s.messagesFor(r)
		if r.Multi {
			data += " + " + offset(r)
		}
		sent := each(messages, func(m *op) cond {
			return all(is("c.len == %s", m.length()), some(known(m.Len == 0), is("holds(%s, c.len, %d)", data, m.number)))
		})
		s.failAtCompletion(all(delivers(r), inside(r), not(some(sent...))), "%zu bytes in "+r.name+" that no send held", "c.len")
		fewer := each(messages, func(m *op) cond { return is("c.len <= %s", m.length()) })
		s.failAtCompletion(all(about(r), truncated, not(some(fewer...))), "len %zu for "+r.name+", which no message has", "c.len")
	}
	for _, m := range s.posts(isSend) {
		receives := s.receivesFor(m)
		if len(receives) > 1 || slices.ContainsFunc(receives, isMulti) {
			s.declare(fmt.Sprintf("int seen[%d]", len(s.posts(isSend))+1))
			here := each(receives, func(r *op) cond {
				return all(some(delivers(r), all(known(!r.Multi), about(r), truncated)), s.brings(r, m))
			})
			s.failAtCompletion(all(some(here...), is("seen[%d]++", m.number)), m.name+" was received twice")
		}
		s.overwrite(m)
	}
}

// overwritten is the byte that fills a buffer that has come back. No message has it.
const overwritten = "127"

// overwrite reuses a buffer as soon as it comes back, as an application may. What it returns holds once it has.
func (s *script) overwrite(o *op) cond {
	if o.Len == 0 {
		return never
	}
	statement := fmt.Sprintf("memset(%s, %s, %d); /* it has come back */", o.buf, overwritten, o.Len)
	if o.Inject {
		s.after(o.posted, guard(some(known(!doubtful(o)), is("!ret")), statement))
		return accepted(o)
	}
	// An error may overtake the messages in a multi-receive buffer.
	last := some(known(!o.Multi), all(releases, success, not(failed(o))))
	s.onCompletion(guard(all(about(o), last), statement))
	if slices.ContainsFunc(s.made, func(c made) bool { return c.time == o.at.gone && c.Op == history.Close }) {
		s.after(o.at.gone, statement)
		return always
	}
	return all(ended(o), some(known(!o.Multi), not(failed(o))))
}

func handsAreOff(s *script) {
	for _, o := range s.posts(func(o *op) bool { return isSend(o) || isRecv(o) || o.Op == history.Get }) {
		content := "-1"
		if isSend(o) {
			content = strconv.Itoa(min(o.number, mostMarks))
		}
		if back := s.overwrite(o); back.equals(always) {
			content = overwritten
		} else if !back.equals(never) {
			content = fmt.Sprintf("%v ? %s : %s", back, overwritten, content)
		}
		s.after(len(s.steps)-1, fmt.Sprintf("check_buffer(%q, %s, %d, %s);", o.buf, o.buf, o.Len, content))
		s.tests++
	}
}

func tagIsTheSenders(s *script) {
	s.pairs(func(r, m *op) {
		if !m.Tag.Present {
			return
		}
		// An error entry holds 0 for what the provider does not know.
		told := some(delivers(r), all(known(s.tooLong(m)), about(r), truncated, is("c.tag")))
		s.failAtCompletion(all(told, s.brings(r, m), is("c.tag != %#x", m.Tag.Value)), "tag %#llx for "+m.name, "(unsigned long long)c.tag")
		s.failAtCompletion(all(delivers(r), s.brings(r, m), is("!(c.flags & FI_TAGGED)")), "no FI_TAGGED for "+m.name)
	})
}

func sourceIsTheSender(s *script) {
	s.pairs(func(r, m *op) {
		s.failAtCompletion(all(known(s.Caps.Has("FI_SOURCE")), delivers(r), s.brings(r, m), is("src != %s", m.at.Name)),
			"source %lld for "+m.name+", where "+m.at.Name+" is %d", "(long long)src", m.at.Name)
	})
}

func filterIsKept(s *script) {
	for _, r := range s.posts(isRecv) {
		for _, m := range s.posts(func(m *op) bool { return isSend(m) && m.peer == r.at && !fits(m, r) }) {
			s.failAtCompletion(all(some(delivers(r), all(known(r.Multi || m.Len > r.Len), about(r), truncated)), some(known(len(s.messagesFor(r)) == 0), begins(r, m))),
				r.name+" took "+m.name+", which does not fit it")
		}
	}
}

func oldestMatchesFirst(s *script) {
	s.pairs(func(r, m *op) {
		for _, older := range s.ahead(m) {
			later := each(s.receivesFor(older), func(other *op) cond { return all(known(other.posted > r.posted), s.took(other, older)) })
			s.failAtIdle(all(known(fits(older, r)), s.took(r, m), some(some(later...), all(s.safe(older), s.unseen(older))), s.sound(nil)),
				fmt.Sprintf("%s took %s, though %s was sent first", r.name, m.name, older.name))
		}
		for _, older := range s.receivesFor(m) {
			s.failAtIdle(all(known(older.posted < r.posted), s.took(r, m), open(older), s.sound(nil)),
				fmt.Sprintf("%s went to %s, though %s was posted first", m.name, r.name, older.name))
		}
	})
}

// exceeds holds if the message is longer than the room that its completion leaves for it.
func exceeds(m, r *op) cond {
	switch {
	case r.Multi:
		return is("%s + %s > %d", offset(r), m.length(), r.Len)
	case m.Inject && m.Len > r.Len:
		return is("(ssize_t)%s > %d", m.length(), r.Len)
	default:
		return known(m.Len > r.Len)
	}
}

func truncationIsReported(s *script) {
	s.pairs(func(r, m *op) {
		s.failAtCompletion(all(delivers(r), inside(r), s.brings(r, m), exceeds(m, r)), "a success in "+r.name+", though "+m.name+" is too long for it")
	})
}

func truncationHasCause(s *script) {
	s.pairs(func(r, m *op) {
		s.failAtCompletion(all(about(r), truncated, inside(r), s.brings(r, m), not(exceeds(m, r))), "FI_ETRUNC in "+r.name+", though "+m.name+" fits")
	})
	// A truncation need not leave a byte by which to tell its message.
	if overlong := len(s.posts(s.tooLong)); overlong < len(s.posts(isSend)) {
		s.declare("int truncations")
		s.failAtCompletion(all(about(s.posts(isRecv)...), truncated, is("++truncations > %d", overlong)), "FI_ETRUNC for a message that fits")
	}
}

func lengthsAddUp(s *script) {
	for _, r := range s.posts(isRecv) {
		adding := each(s.messagesFor(r), func(m *op) cond { return is("c.len + c.olen == %s", m.length()) })
		s.failAtCompletion(all(about(r), truncated, not(all(some(adding...), is("c.olen"), is("c.len <= %d", r.Len)))),
			fmt.Sprintf("len %%zu and olen %%zu for %s, which has %d bytes", r.name, r.Len), "c.len", "c.olen")
	}
}

// unwanted reports whether no receive before the peek fits the message.
func (s *script) unwanted(m, peek *op) bool {
	return !slices.ContainsFunc(s.receivesFor(m), func(r *op) bool { return r.posted < peek.posted })
}

func peekTellsTheTruth(s *script) {
	for _, peek := range s.posts(func(o *op) bool { return isPeek(o) && o.claims == nil }) {
		found := each(s.messagesFor(peek), func(m *op) cond {
			behind := each(s.ahead(m), func(o *op) cond { return all(known(fits(o, peek) && s.unwanted(o, peek)), s.safe(o)) })
			source := some(known(!s.Caps.Has("FI_SOURCE")), is("src == %s", m.at.Name), is("src == FI_ADDR_NOTAVAIL"))
			return all(known(m.posted < peek.posted), not(some(behind...)), some(is("c.len == %s", m.length()), all(known(peek.Discard), is("!c.len"))), is("c.tag == %#x", m.Tag.Value), source)
		})
		s.failAtCompletion(all(about(peek), success, not(some(found...))),
			peek.name+" found len %zu, tag %#llx, source %lld", "c.len", "(unsigned long long)c.tag", "(long long)src")
	}
}

func peekFinds(s *script) {
	for _, peek := range s.posts(isPeek) {
		for _, m := range s.messagesFor(peek) {
			settled := slices.ContainsFunc(s.idles, func(idle int) bool {
				return m.posted < idle && idle < peek.posted && !s.has(func(r *op) bool { return isRecv(r) && idle < r.posted && r.posted < peek.posted })
			})
			s.failAtCompletion(all(known(peek.claims == nil && settled && s.unwanted(m, peek)), about(peek), is("c.err == FI_ENOMSG"), s.owed(m, peek)),
				"FI_ENOMSG for "+peek.name+", while "+m.name+" waits")
		}
	}
}

func slicesAreApart(s *script) {
	for _, r := range s.posts(isMulti) {
		placed := all(delivers(r), is("c.len"))
		s.failAtCompletion(all(placed, is("!c.buf")), "no buf for %zu bytes in "+r.name, "c.len")
		outside := some(is("%s > %d", offset(r), r.Len), all(success, is("%s + c.len > %d", offset(r), r.Len)))
		s.failAtCompletion(all(about(r), some(truncated, all(success, is("c.flags & FI_RECV"))), is("c.buf"), outside),
			fmt.Sprintf("%%zu bytes at offset %%zd of %s, which has %d", r.name, r.Len), "c.len", offset(r))
		s.failAtCompletion(all(known(len(s.messagesFor(r)) > 1), placed, is("overlaps(c.buf, c.len)")),
			"the message at offset %zu of "+r.name+" overlaps another", offset(r))
	}
}

// used names the variable that says where the last message in a multi-receive buffer ends.
func (s *script) used(r *op) string {
	name := fmt.Sprint("used", r.number)
	s.declare("size_t " + name)
	s.onCompletion(guard(all(delivers(r), is("c.buf"), is("%s + c.len > %s", offset(r), name)), fmt.Sprintf("%s = %s + c.len;", name, offset(r))))
	return name
}

func bufferIsReleased(s *script) {
	for _, r := range s.posts(isMulti) {
		if r.canceled != notEver {
			s.needCancel(r)
			s.failAtIdle(all(pending(r), s.sound(nil)), r.name+" was canceled, and no completion has FI_MULTI_RECV")
			continue
		}
		used := s.used(r)
		s.failAtIdle(all(pending(r), is("%s", used), is("%s + %d > %d", used, r.at.minimum(), r.Len), s.sound(nil)),
			r.name+" is used up to %zu, and no completion has FI_MULTI_RECV", used)
	}
}

func releaseHasCause(s *script) {
	const alignment = 4095
	for _, r := range s.posts(func(o *op) bool { return o.Multi && undisturbed(o) }) {
		used := s.used(r)
		room := func(length int) cond { return is("%s + %d + %d <= %d", used, alignment, length, r.Len) }
		noCause := each(s.messagesFor(r), func(m *op) cond {
			return all(known(undisturbed(m)), room(r.at.minimum()), some(s.took(r, m), room(m.Len)))
		})
		s.failAtIdle(all(succeeded(r), all(noCause...), s.sound(nil)), fmt.Sprintf("%s was released with %%zu of its %d bytes used", r.name, r.Len), used)
	}
	releaseComesLast(s)
}

func releaseComesLast(s *script) {
	for _, r := range s.posts(isMulti) {
		// Errors are out of band, so a release on one may overtake.
		s.failAtCompletion(all(about(r), ended(r), some(known(s.check.hazard()), not(failed(r)))),
			"a completion for "+r.name+" after the one with FI_MULTI_RECV")
	}
}
