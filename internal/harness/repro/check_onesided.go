package repro

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// The checks of the entries, notices and counts of one-sided transfers.

func keysDiffer(s *script) {
	for i, r := range s.regions {
		for _, older := range s.regions[:i] {
			s.failAfter(r.opened, all(known(older.at == r.at && older.closed > r.opened), is("%s == %s", older.key(), r.key())), "one key for two open regions")
		}
	}
}

func deniedHasNoEffect(s *script) {
	for _, r := range s.readings() {
		s.checkWritten(r)
	}
	for _, put := range s.posts(s.barred) {
		s.failAtIdle(s.noticed(put), "a completion at the target for "+put.name+", which no region allows")
	}
}

// mustFail reports whether a transfer is denied, and cannot succeed before it is.
func (s *script) mustFail(o *op) bool {
	return s.barred(o) && (fetches(o.Call) || o.Level == ofi.LevelDelivery)
}

func deniedFails(s *script) {
	for _, o := range s.posts(s.mustFail) {
		s.failAtCompletion(all(about(o), success), o.name+" succeeded, though no region allows it")
		s.failAtIdle(all(known(!s.Connected && !o.Quiet), pending(o), s.unharmed(o), s.unblocked()), o.name+", which no region allows, never ends")
	}
}

func accessReachesLevel(s *script) {
	bytesAreFresh(s)
	for _, r := range s.readings() {
		if !r.isLook() {
			s.checkWritten(r)
		}
	}
	for _, o := range s.posts(func(o *op) bool {
		return isAccess(o) && o.Len > 0 && (cannotReach(o) || fetches(o.Call) && o.peer.gone < o.posted)
	}) {
		s.failAtCompletion(all(about(o), success), o.name+" succeeded, though "+o.peer.Name+" had gone")
	}
}

func accessCompletes(s *script) {
	for _, o := range s.posts(func(o *op) bool { return isAccess(o) && !o.Quiet }) {
		// One that may be denied is owed an entry either way, unless that breaks its connection.
		s.failAtIdle(all(known(!s.Connected || !s.deniable(o)), s.unharmed(o), s.unblocked(), pending(o)), o.name+" never completes")
	}
	bytesAreFresh(s)
}

func dataArrives(s *script) {
	const flagged = "c.flags & FI_REMOTE_CQ_DATA"
	for _, r := range s.posts(func(o *op) bool { return isRecv(o) || isPeek(o) }) {
		for _, m := range s.messagesFor(r) {
			its := all(delivers(r), known(len(s.messagesFor(r)) == 1))
			if isRecv(r) {
				its = all(delivers(r), s.brings(r, m))
			}
			s.failAtCompletion(all(its, known(!m.Data.Present), is(flagged)), "FI_REMOTE_CQ_DATA for "+m.name+", which has no data")
			s.failAtCompletion(all(its, known(m.Data.Present), not(is(flagged))), "no FI_REMOTE_CQ_DATA for "+m.name+" in "+r.name)
			s.failAtCompletion(all(its, known(m.Data.Present), is("c.data != %#x", m.Data.Value)), "data %#llx for "+m.name, "(unsigned long long)c.data")
		}
	}
	puts := s.posts(func(o *op) bool { return o.Op == history.Put && o.Data.Present })
	s.failAtCompletion(all(known(s.has(isAccess)), isNotice, not(some(each(puts, noticeOf)...))), "FI_REMOTE_WRITE with data %#llx, which no put has", "(unsigned long long)c.data")
	for _, put := range puts {
		if notices := s.noticed(put); !notices.equals(never) {
			s.failAtCompletion(all(noticeOf(put), is("c.len"), is("c.len != %s", put.length())), "len %zu for "+put.name, "c.len")
			s.failAtIdle(some(is("%v > 1", notices), all(s.due(put), not(failed(put)), s.unblocked(), not(notices))), "%d completions at the target for "+put.name, notices.String())
		}
	}
	if len(puts) > 0 {
		bytesAreFresh(s)
	}
}

// A limit is the least and the most that one of a counter's numbers can be, as C.
type limit struct{ least, most string }

// limitsAt is not ok if a set, a peek or a multi-receive buffer leaves the numbers open.
func (s *script) limitsAt(call counterCall) (value, errors limit, ok bool) {
	c, idle := call.counter, -1
	for _, time := range s.idles {
		if time < call.time {
			idle = time
		}
	}
	posts := s.posts(func(o *op) bool { return c.counts(o) && o.posted < call.time })
	var added, owed ofi.Count
	for _, change := range s.counterCalls {
		if change.counter != c || change.time > call.time || change.op != history.CountAdd && change.op != history.CountSet {
			continue
		}
		if change.op == history.CountSet {
			if len(posts) > 0 && posts[0].posted < change.time {
				return value, errors, false
			}
			added, owed = ofi.Count{}, ofi.Count{}
		}
		if added = (ofi.Count{Value: added.Value + uint64(change.value), Errors: added.Errors + uint64(change.errors)}); change.time < idle {
			owed = added
		}
	}
	var sureValue, maybeValue, sureError, maybeError []cond
	for _, o := range posts {
		good, bad := succeeded(o), failed(o)
		switch {
		case c.remote():
			maybeValue, maybeError = append(maybeValue, always), append(maybeError, not(s.due(o)))
			good, bad = all(s.due(o), s.landed(o, call.time)), never
		case o.Quiet && isSend(o):
			good = all(s.safe(o), s.seen(o))
			fallthrough
		default:
			maybeValue, maybeError = append(maybeValue, all(known(!s.mustFail(o)), not(failed(o)))), append(maybeError, not(succeeded(o)))
			if o.Quiet && isAccess(o) {
				good = all(s.due(o), not(bad), s.unblocked())
			}
		}
		if o.posted < idle {
			sureValue, sureError = append(sureValue, s.asOf(idle+1, call.time, good)), append(sureError, s.asOf(idle+1, call.time, bad))
		}
	}
	open := s.has(func(o *op) bool {
		return c.name == "recv" && o.at == c.at && (isPeek(o) || o.Multi) || c.region != nil && o.region == c.region && isAtomic(o) && fetches(o.Call)
	})
	return limit{tally(int(owed.Value), sureValue), tally(int(added.Value), maybeValue)},
		limit{tally(int(owed.Errors), sureError), tally(int(added.Errors), maybeError)}, !open
}

func countsAddUp(s *script) {
	// A run's reading may have come later than a program's, and a run also reads under a blocking wait.
	for _, call := range s.counterCalls {
		settled := slices.ContainsFunc(s.counterCalls, func(read counterCall) bool {
			return read.counter == call.counter && read.op == history.Count && s.idleBetween(-1, read.time)
		})
		if call.lasts() && !settled {
			s.readCounter(call.counter)
		}
	}
	for _, call := range s.counterCalls {
		if call.op != history.Count {
			continue
		}
		value, errors, ok := s.limitsAt(call)
		for i, l := range []limit{value, errors} {
			number, function := call.part([]string{"value", "errors"}[i]), []string{"fi_cntr_read", "fi_cntr_readerr"}[i]
			got := fmt.Sprintf("%s gave %%zd for %s's %s counter, and ", function, call.at.Name, call.name)
			s.failAfter(call.time, all(known(ok && l.least != "0"), is("%s < %s", number, l.least)), got+"it is owed %d", number, l.least)
			s.failAfter(call.time, all(known(ok), is("%s > %s", number, l.most)), got+"at most %d can have counted", number, l.most)
		}
	}
}

func countsComeInTime(s *script) {
	bytesAreFresh(s)
	for _, call := range s.counterCalls {
		if value, _, ok := s.limitsAt(call); ok && call.op == history.Count {
			s.failAfter(call.time, is("%s > %s", call.part("value"), value.most), "%zd successes are counted, and at most %d can be", call.part("value"), value.most)
		}
	}
}

func waitsEndInTime(s *script) {
	for _, call := range slices.DeleteFunc(slices.Clone(s.counterCalls), func(call counterCall) bool { return call.op != history.CountWait }) {
		if call.deferred && !call.lasts() {
			continue
		} else if call.deferred {
			call.time = s.add("%s", call.wait(call.value, waitSlice))
		}
		// The wait itself lets posts end, but the limits go by the entries, which it does not read.
		value, errors, ok := s.limitsAt(call)
		s.failAfter(call.time, all(known(ok), is("ret == 0"), below(value.most, call.value)), "fi_cntr_wait succeeded below its threshold")
		s.failAfter(call.time, all(known(ok), is("ret == -FI_EAVAIL"), below(errors.most, 1)), "-FI_EAVAIL, though nothing can have failed")
		s.failAfter(call.time, all(known(ok), is("ret == -FI_ETIMEDOUT"), known(value.least != "0" || call.value == 0), is("(int){%s} >= %d", value.least, call.value)), "a timeout, though the threshold is owed")
	}
}

// below compares a tally with a number. A compiler warns of a lone condition in such a place.
func below(tally string, number int) cond {
	if constant, err := strconv.Atoi(tally); err == nil {
		return known(constant < number)
	}
	return cond{atom: fmt.Sprintf("(int){%s} < %d", tally, number)}
}
