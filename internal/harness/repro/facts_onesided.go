package repro

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// barred reports whether a one-sided transfer must be denied.
func (s *script) barred(o *op) bool {
	if !isAccess(o) || o.Len == 0 {
		return false
	}
	r := o.region
	// A provider may give a closed region's key to a later one, and may let a peer read what it can write.
	reused := slices.ContainsFunc(s.regions, func(other *region) bool { return other.at == r.at && other.opened > r.closed })
	return !reused && (o.badKey || !r.whole().covers(o.span) || r.closed < o.posted || r.access == 0 || o.Op != history.Get && r.access&ofi.RemoteWrite == 0)
}

// deniable reports whether it may be.
func (s *script) deniable(o *op) bool {
	if !isAccess(o) {
		return false
	}
	r, needs := o.region, map[history.Op]ofi.Access{history.Put: ofi.RemoteWrite, history.Get: ofi.RemoteRead, history.Atomic: ofi.RemoteRead | ofi.RemoteWrite}[o.Op]
	return o.badKey || !r.whole().covers(o.span) || r.access&needs != needs || r.closed != notEver && (!s.idleBetween(o.posted, r.closed) || s.has(isSend))
}

func (s *script) idleBetween(from, to int) bool {
	return slices.ContainsFunc(s.idles, func(idle int) bool { return from < idle && idle < to })
}

var polls = regexp.MustCompile(`progress|read_cq|await|UNTIL|POST|RETRY`)

// asOf holds at the time now if c held just before the time then.
func (s *script) asOf(then, now int, c cond) cond {
	if c.equals(always) || c.equals(never) || then > now || !slices.ContainsFunc(s.steps[then:min(now+1, len(s.steps))], polls.MatchString) {
		return c
	}
	key := fmt.Sprint(then, c)
	if !slices.Contains(s.memories, key) {
		s.memories = append(s.memories, key)
		s.declare(fmt.Sprint("int held", len(s.memories)))
		s.after(then-1, fmt.Sprintf("held%d = %v;", len(s.memories), c))
	}
	return is("held%d", slices.Index(s.memories, key)+1)
}

// unharmed holds if neither another's denial nor anything else gives the transfer a cause to fail.
func (s *script) unharmed(o *op) cond {
	spared := each(s.posts(func(d *op) bool { return d != o && s.deniable(d) }), func(d *op) cond {
		apart := s.idleBetween(d.posted, o.posted) || s.idleBetween(o.posted, d.posted) && !s.has(isSend)
		if s.Connected || apart || d.posted > o.posted {
			return known(apart && (!s.Connected || d.posted > o.posted))
		}
		return s.asOf(o.posted, len(s.steps), failed(d))
	})
	return all(known(undisturbed(o) && o.peer.gone == notEver && len(s.removed) == 0), all(spared...), s.untruncated(nil))
}

// unblocked holds if no message that lacks a receive can hold a transfer up.
func (s *script) unblocked() cond { return all(each(s.posts(isSend), s.seen)...) }

// due holds if the transfer must land, and have its entry, by an idle.
func (s *script) due(o *op) cond { return all(known(!s.deniable(o)), accepted(o), s.unharmed(o)) }

// keptBehind holds if a fence or an order bit has the second transfer act on the bytes that they share after the first.
func (s *script) keptBehind(first, second *op) cond {
	if first.at != second.at || first.at == nil || first.posted > second.posted {
		return never
	}
	fenced := s.has(func(f *op) bool {
		return f.Fence && !doubtful(f) && f.at == first.at && f.peer == first.peer && first.posted < f.posted && f.posted <= second.posted
	})
	bit, bits := "waw", ofi.OrderWAW|ofi.OrderRMAWAW
	if fetches(first.Call) {
		bit, bits = "war", ofi.OrderWAR|ofi.OrderRMAWAR
	} else if fetches(second.Call) {
		bit, bits = "raw", ofi.OrderRAW|ofi.OrderRMARAW
	}
	ordered := all(known(s.order&bits != 0), is("limits.max_order_%s_size > %d", bit, max(first.Len, second.Len)))
	return all(s.due(first), s.due(second), not(failed(first)), some(known(fenced), ordered))
}

// landed holds if, by what the program has seen up to that time, the store or the transfer has had all its effect.
func (s *script) landed(w *op, time int) cond {
	switch {
	case w.posted >= time || s.deniable(w):
		return never
	case w.Op == history.Store:
		return always
	case fetches(w.Call):
		return succeeded(w)
	}
	signs := []cond{all(known(w.Level == ofi.LevelDelivery), succeeded(w)), s.noticed(w), s.counted(w, time)}
	if i := slices.IndexFunc(s.idles, func(idle int) bool { return w.posted < idle && idle < time }); i >= 0 {
		signs = append(signs, all(s.due(w), not(failed(w)), s.asOf(s.idles[i]+1, time, s.unblocked())))
	}
	flushed := false
	for _, later := range s.posts(func(o *op) bool { return o.at == w.at && o.peer == w.peer && w.posted < o.posted && o.posted < time }) {
		flush := later.Fence && later.Level == ofi.LevelDelivery && !doubtful(later) && !s.deniable(later)
		flushed = flushed || flush
		var sign cond
		if isSend(later) {
			sign = all(known(flushed || s.order&ofi.OrderSAW != 0), s.seen(later))
		} else if sign = some(known(flushed), all(known(!isAtomic(w)), s.keptBehind(w, later))); !sign.equals(never) {
			sign = all(sign, s.noticed(later))
		}
		signs = append(signs, all(s.due(w), not(failed(w)), some(sign, all(known(flush), succeeded(later)))))
	}
	return some(signs...)
}

// counted holds if a counter that shows the write to have landed has accounted for all of its posts.
func (s *script) counted(w *op, time int) cond {
	var signs []cond
	for _, c := range []counter{{s, w.at, "write", nil}, {s, w.peer, "remote_write", nil}, {s, w.peer, w.region.mem(), w.region}} {
		read := slices.Contains(s.Variables, fmt.Sprintf("ssize_t %s_value[PEERS]", c.name))
		changed := slices.ContainsFunc(s.counterCalls, func(call counterCall) bool {
			return call.counter == c && (call.op == history.CountAdd || call.op == history.CountSet)
		})
		posts := s.posts(func(o *op) bool {
			return (c.counts(o) || c.region != nil && o.region == c.region && isAtomic(o)) && o.posted < time
		})
		signs = append(signs, all(known(read && !changed && (c.remote() || w.Level == ofi.LevelDelivery)), is("%s >= %d", c.part("value"), len(posts))))
	}
	return some(signs...)
}

// tally writes the sum of a number and of 1 for each condition that holds.
func tally(base int, conds []cond) string {
	var terms []string
	for _, c := range conds {
		switch {
		case c.equals(always):
			base++
		case c.equals(never):
		case c.atom == "" || strings.HasPrefix(c.atom, "!"):
			terms = append(terms, c.operand())
		case strings.Contains(c.atom, " "):
			terms = append(terms, "("+c.atom+")")
		default:
			terms = append(terms, "!!"+c.atom)
		}
	}
	return strings.Join(append(when(base != 0 || terms == nil, fmt.Sprint(base)), terms...), " + ")
}
