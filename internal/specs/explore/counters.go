package explore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// teller holds the bounds of Counters.tla.
type teller struct {
	*driver
	counter  string
	owner    ofi.Addr
	readings []sight
	waits    map[ofi.Errno]*move
}

// countersNamed gives the kind of each counter, whose it is, and what it counts. That of a region has no kind.
var countersNamed = map[string]struct {
	kind  ofi.CountKind
	owner ofi.Addr
	op    history.Op
}{
	"send": {ofi.CountSend, a, history.Send}, "recv": {ofi.CountRecv, b, history.Send},
	"write": {ofi.CountWrite, a, history.Put}, "remote_write": {ofi.CountRemoteWrite, b, history.Put},
	"read": {ofi.CountRead, a, history.Get}, "remote_read": {ofi.CountRemoteRead, b, history.Get},
	"region": {owner: b, op: history.Put},
}

// counters drives Counters.tla.
func counters(d *driver) {
	k := teller{driver: d, counter: d.word("Counter", slices.Sorted(maps.Keys(countersNamed))...), waits: map[ofi.Errno]*move{}}
	kinds, strays := d.words("Kinds", "put", "quiet", "get", "send"), d.numbers("Strays", 1, maxTransfers)
	levels := d.transferLevels(ofi.LevelInject, ofi.LevelDelivery)
	if !d.assume(d.strict || len(strays) == 0 || d.sends == 1, "in libfabric, Strays needs Transfers=1") || d.err != nil {
		return
	}
	k.open()
	for t := range upTo(d.sends) {
		for _, kind := range kinds {
			for _, level := range levelsFor(kind, levels) {
				k.offer(t, kind, level, slices.Contains(strays, t))
			}
		}
	}
	k.offerSights()
	extras := d.words("Extras", "add", "set", "refuse")
	k.offerExtras(extras)
	d.offerWarning().and(func(s *state) bool {
		return d.strict && s.someSend(func(m *sendLog) bool { return m.marks.has(denied) && !m.failed() && m.number() > int(s.remote.told) })
	})
	d.offerIdle().also(func(l *log) {
		r := l.edit()
		r.over, r.did = l.sent, r.did&^didAddLately
	})
	k.rules()

	writes := k.counter == "write" && slices.Contains(kinds, "put")
	d.witness(writes, "CountBeforeEntry", func(s *state) bool { return s.send(1).marks.has(counted) && s.send(1).unanswered() })
	d.witness(writes && !d.strict, "EntryBeforeCount", func(s *state) bool { return s.send(1).entries > 0 && !s.send(1).marks.has(counted) })
	d.witness(!d.strict && slices.Contains(extras, "add"), "AddLags", func(s *state) bool {
		return s.remote.did&didAddLately != 0 && s.sees(k.readings, func(n []int) bool { return n[0] == 0 })
	})
	d.witness(writes && d.sends > 1, "SecondCountsFirst", func(s *state) bool { return s.send(2).marks.has(counted) && !s.send(1).marks.has(counted) })
}

func (k *teller) open() {
	terms, region := map[ofi.Addr]history.Terms{a: {}, b: {}}, history.OneSided{Remote: ofi.Remote{Key: goodKey}, Access: anyRight}
	if k.owner = countersNamed[k.counter].owner; k.counter == "region" {
		region.Counter = k.counter
	} else {
		var bound history.Terms
		bound.Counters[countersNamed[k.counter].kind] = k.counter
		terms[k.owner] = bound
	}
	k.openRemote(terms)
	k.movesOnce = true
	k.lend(k.sends, region)
	k.awaitSends(k.sends)
}

func (k teller) offer(t int, kind string, level ofi.Level, stray bool) {
	call := k.transferOf(t, kind, t, 1)
	if call.Level = level; stray && kind != "send" {
		call.OneSided.Remote.Key = badKey
	}
	post := k.offerTransfer(call, label(kind, t, level), k.describeTransfer(&call))
	k.offerOutcomes(post, 0, nil, ofi.ErrDenied)
	for r := range upTo(t) {
		k.offerSignal(post, r)
	}
}

func (k teller) callOf(op history.Op, x history.OneSided) history.Call {
	x.Counter = k.counter
	return history.Call{Op: op, Endpoint: k.owner, OneSided: &x}
}

func (k *teller) offerSights() {
	for _, n := range tuples(2, append(k.written(), k.sends+1)) {
		k.readings = append(k.readings, sight{k.add(move{
			label: withValues("reading", n), story: fmt.Sprintf("%s reads its counter: %d, with %d errors.", k.owner, n[0], n[1]),
			call: new(k.callOf(history.Count, history.OneSided{Value: ofi.Some(uint64(n[0])), Errors: ofi.Some(uint64(n[1]))})),
		}), n})
	}
	for _, result := range []ofi.Errno{ofi.OK, ofi.ErrIO, ofi.ErrTimeout} {
		wait := k.callOf(history.CountWait, history.OneSided{Value: ofi.Some(uint64(k.sends))})
		wait.Result = result
		k.waits[result] = k.add(move{label: label("wait", result), story: fmt.Sprintf("%s waits for a count of %d: %v.", k.owner, k.sends, result), call: &wait})
	}
}

func (k teller) offerExtras(extras []string) {
	if slices.Contains(extras, "refuse") {
		empty := k.transferOf(1, "put", 1, 0) // so that it leaves no bytes behind
		empty.Result = ofi.ErrAgain
		k.offerExtra(didRefuse, "refused", "A put of A's is refused.", empty)
	}
	if slices.Contains(extras, "add") {
		add := k.offerExtra(didAdd, "add", "1 is added to the counter.", k.callOf(history.CountAdd, history.OneSided{Value: ofi.Some[uint64](1)}))
		if !k.strict {
			add.also(func(l *log) { l.edit().did |= didAddLately })
		}
	}
	if zero := ofi.Some[uint64](0); slices.Contains(extras, "set") {
		k.offerExtra(didSet, "set", "The counter is set to 0.", k.callOf(history.CountSet, history.OneSided{Value: zero, Errors: zero})).
			and(func(s *state) bool { return s.remote.over == s.sent && s.remote.did&didAddLately == 0 }).
			also(func(l *log) { l.edit().wiped = setOf(int(l.sent)+1) - setOf(1) | set(bit(l.remote.did&didAdd != 0)) })
	}
}

func isStray(m *sendLog) bool {
	return m.call().OneSided != nil && m.call().OneSided.Remote.Key == badKey
}

// many counts the transfers that the counter is to hold, and that satisfy is.
func (k teller) many(s *state, is func(*sendLog) bool) int {
	return s.countSends(func(m *sendLog) bool {
		return m.call().Op == countersNamed[k.counter].op && !s.remote.wiped.has(m.number()) && is(m)
	})
}

func (k teller) rules() {
	local := k.owner == a
	added := func(s *state) int { return int(bit(s.remote.did&didAdd != 0 && !s.remote.wiped.has(0))) }
	good := func(m *sendLog) bool { return !isStray(m) || local && m.succeeded() }
	bad := func(m *sendLog) bool { return local && m.failed() }
	k.invariants["Count"] = func(s *state) bool {
		due := func(is func(*sendLog) bool) int {
			return k.many(s, func(m *sendLog) bool {
				ended := local && m.entries > 0 || k.counter == "recv" && s.transfer(m.number()).signals > 0
				return is(m) && (m.number() <= int(s.remote.over) || k.strict && ended)
			})
		}
		fit, unfit := k.many(s, good), k.many(s, func(m *sendLog) bool { return !good(m) })
		leastValue, leastErrors := added(s)-int(bit(s.remote.did&didAddLately != 0))+due(good), due(bad)
		return !s.sees(k.readings, func(n []int) bool {
			return n[0]+n[1] > fit+unfit+added(s) || n[0] < leastValue || n[1] < leastErrors || n[1] > unfit
		})
	}
	k.invariants["CountLevel"] = func(s *state) bool {
		most := added(s) + k.many(s, func(m *sendLog) bool {
			return m.stage == placed || m.landed() && m.call().Op != history.Send || local && m.call().Level != ofi.LevelDelivery
		})
		return !s.sees(k.readings, func(n []int) bool { return n[0] > most })
	}
	k.invariants["CountWait"] = func(s *state) bool {
		gives := func(result ofi.Errno) bool { return k.waits[result].decided || s.allows(k.waits[result]) }
		owed := k.many(s, func(m *sendLog) bool { return m.number() <= int(s.remote.over) && good(m) })
		return (!gives(ofi.OK) || !s.sees(k.readings, func(n []int) bool { return n[0] < k.sends })) &&
			(!gives(ofi.ErrIO) || k.many(s, isStray) > 0) &&
			(!gives(ofi.ErrTimeout) || owed < k.sends && (!k.strict || k.many(s, bad) == 0))
	}
	k.liveness["CountCatchesUp"] = leadsTo{to: func(s *state) bool {
		return k.many(s, func(m *sendLog) bool { return !m.marks.has(counted) && (local || !isStray(m)) }) == 0
	}}
}
