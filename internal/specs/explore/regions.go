package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// keeper holds the bounds of Regions.tla.
type keeper struct {
	*driver
	regions int
	extras  []string
	looks   []sight
}

var (
	rightsNamed = map[string]ofi.Access{"read": ofi.RemoteRead, "write": ofi.RemoteWrite, "both": anyRight}
	cellsOfAim  = map[string]int{"inside": 1, "overrun": 2, "stray": 1, "empty": 0}
)

// regions drives Regions.tla.
func regions(d *driver) { keepRegions(d) }

// keepRegions is regions, and returns B's looks.
func keepRegions(d *driver) []sight {
	k := keeper{driver: d, regions: d.number("Regions", 1, maxRegions), extras: d.words("Extras", "early", "deregister", "cache")}
	kinds, aims := d.words("Kinds", "put", "notify", "quiet", "get"), d.words("Aims", "inside", "overrun", "stray", "empty")
	rights, levels := d.words("Rights", "read", "write", "both"), d.transferLevels(ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery)
	d.assume(d.strict || k.regions == 1, "in libfabric, Regions must be 1")
	d.assume(d.strict || d.sends == 1 || !slices.Contains(kinds, "quiet"), "in libfabric a quiet put's error may have any context, so it needs Transfers=1")
	d.assume(!k.has("cache") || slices.Equal(rights, []string{"both"}) && !slices.Contains(aims, "overrun"), "cache needs Rights=both, and no overrun")
	d.openRemote(map[ofi.Addr]history.Terms{a: {}, b: {MRCache: k.has("cache")}})
	d.startsAt = func(*history.Call) stage { return copied }
	// No transfer can reach this one. It lets B look at the others' memory, and past its end.
	d.lend(2, history.OneSided{At: ofi.Some[uint64](0)})
	k.looks = d.offerLooks(2, d.written())

	for r := range upTo(k.regions) {
		k.offerRegion(r, rights)
	}
	for t := range upTo(d.sends) {
		for _, kind := range kinds {
			for _, aim := range aims {
				for _, level := range levelsFor(kind, levels) {
					k.offer(t, kind, aim, level)
				}
			}
		}
	}
	d.offerWarning()
	d.offerIdle()
	k.rules()

	aimed := func(aim string) bool {
		return slices.Contains(aims, aim) && (slices.Contains(kinds, "put") || slices.Contains(kinds, "notify"))
	}
	writable := !slices.Equal(rights, []string{"read"})
	closes := k.has("deregister") && aimed("inside") && writable
	some := func(expected bool, name string, is func(s *state, m *sendLog, t *transferLog) bool) {
		d.witness(expected, name, func(s *state) bool {
			return s.someSend(func(m *sendLog) bool { return is(s, m, s.transfer(m.number())) })
		})
	}
	some((aimed("stray") || aimed("overrun")) && slices.Contains(levels, ofi.LevelInject), "DeniedPutSucceeds", func(s *state, m *sendLog, t *transferLog) bool {
		return !t.welcome && m.succeeded() && s.isIdle() && (d.strict || s.remote.told == 0)
	})
	some(closes, "DeniedPutWrote", func(_ *state, m *sendLog, t *transferLog) bool { return m.isPut() && m.failed() && t.touched != 0 })
	some(!d.strict && writable && aimed("overrun"), "OverrunWritesInside", func(_ *state, _ *sendLog, t *transferLog) bool { return !t.welcome && t.touched != 0 })
	some(!d.strict && writable && aimed("inside") && aimed("stray") && d.sends > 1, "NeighbourIsLost", func(_ *state, m *sendLog, t *transferLog) bool {
		return !t.unwelcome && m.marks.has(lost)
	})
	d.witness(!d.strict && closes, "WriteAfterDeregister", func(s *state) bool { return !s.standsStill(k.looks) })
	some(!d.strict && slices.Contains(kinds, "get") && slices.Contains(aims, "inside") && slices.Contains(rights, "write"), "GetWithoutTheRight",
		func(s *state, m *sendLog, _ *transferLog) bool {
			return !m.isPut() && m.succeeded() && m.call().Len > 0 && s.remote.regions[0].rights == ofi.RemoteWrite
		})
	d.witness(k.regions > 1 && k.has("deregister"), "KeyIsReused", func(s *state) bool { return s.remote.regions[1].key == goodKey })
	return k.looks
}

func (k keeper) has(extra string) bool { return slices.Contains(k.extras, extra) }

func (k keeper) offerRegion(r int, rights []string) {
	name := fmt.Sprint("region ", r)
	changed := func(m *move) {
		m.also(func(l *log) {
			for _, sent := range l.sends() {
				if sent.flying() {
					k.ask(l, sent.call())
				}
			}
		}).freezes(k.looks, func(l *log) bool {
			return !slices.ContainsFunc(l.remote.regions[:], func(r regionLog) bool { return r.open })
		})
	}
	for key := range upTo(r) {
		for _, right := range rights {
			changed(k.add(move{
				label: label("register", r, key, right), story: fmt.Sprintf("B registers cell 1 as region %d, with key %d.", r, key),
				call: &history.Call{Op: history.Register, Endpoint: b, Len: k.cellSize(), OneSided: &history.OneSided{
					Region: name, At: ofi.Some[uint64](0), Remote: ofi.Remote{Key: uint64(key)}, Access: rightsNamed[right],
				}},
				when: func(s *state) bool {
					return s.remote.regions[r-1].key == 0 && (r == 1 || s.remote.regions[r-2].key != 0)
				},
				note: func(l *log) { l.edit().regions[r-1] = regionLog{uint8(key), rightsNamed[right], true} },
			}))
		}
	}
	if k.has("deregister") {
		changed(k.add(move{
			label: label("deregister", r), story: fmt.Sprintf("B deregisters region %d.", r),
			call: &history.Call{Op: history.Deregister, Endpoint: b, OneSided: &history.OneSided{Region: name}},
			when: func(s *state) bool { return s.remote.regions[r-1].open },
			note: func(l *log) { l.edit().regions[r-1].open = false },
		}))
	}
}

func (k keeper) offer(t int, kind, aim string, level ofi.Level) {
	call := k.transferOf(t, kind, 1, cellsOfAim[aim])
	if call.Level = level; aim == "stray" || aim == "empty" {
		call.OneSided.Remote.Key = badKey
	}
	post := k.offerTransfer(call, label(kind, t, aim, level), k.describeTransfer(&call))
	post.and(func(s *state) bool { return k.has("early") || s.remote.regions[0].key != 0 }).also(func(l *log) { k.ask(l, &call) })
	k.offerOutcomes(post, min(1, call.Len), k.written(), ofi.ErrDenied, ofi.ErrIO)
	k.offerSignal(post, 0)
}

// ask notes what B's regions now say to a transfer.
func (k keeper) ask(l *log, call *history.Call) {
	need, t := ofi.RemoteWrite, &l.edit().transfers[call.Context-1]
	if call.Op == history.Get {
		need = ofi.RemoteRead
	}
	granted, loose := false, call.Len == 0
	for _, r := range l.remote.regions {
		if uint64(r.key) == call.OneSided.Remote.Key && call.Len == k.cellSize() {
			granted = granted || r.open && r.rights&need != 0
			loose = loose || (r.open || k.has("cache")) && r.rights&(need|ofi.RemoteWrite) != 0
		}
	}
	t.welcome, t.unwelcome = t.welcome || granted || loose && !k.strict, t.unwelcome || !granted
}

func (k keeper) rules() {
	// each demands something of every transfer, and says whether no other can have harmed it.
	each := func(s *state, is func(m *sendLog, t *transferLog, alone bool) bool) bool {
		return s.everySend(func(m *sendLog) bool {
			alone := k.strict || s.everySend(func(other *sendLog) bool { return other == m || !s.transfer(other.number()).unwelcome })
			return is(m, s.transfer(m.number()), alone)
		})
	}
	k.invariants["RegionKey"] = func(s *state) bool {
		first, second := s.remote.regions[0], s.remote.regions[1]
		return (!first.open || !second.open || first.key != second.key) &&
			each(s, func(m *sendLog, t *transferLog, alone bool) bool { return t.unwelcome || !alone || !m.failed() })
	}
	k.invariants["RegionGuard"] = func(s *state) bool {
		return !s.sees(k.looks, func(cells []int) bool { return cells[1] != 0 }) && (!k.strict || s.standsStill(k.looks)) &&
			each(s, func(m *sendLog, t *transferLog, _ bool) bool {
				overruns := !k.strict && m.call().Len > k.cellSize()
				return t.welcome || t.signals == 0 && (overruns || !s.sees(k.looks, func(cells []int) bool { return cells[0] == m.number() }))
			})
	}
	k.invariants["AccessError"] = func(s *state) bool {
		return each(s, func(m *sendLog, t *transferLog, alone bool) bool {
			if t.welcome {
				return !k.strict || t.unwelcome || m.landed() || !s.isIdle()
			}
			sure := m.call().Level == ofi.LevelDelivery
			known := m.failed() || k.strict && m.number() <= int(s.remote.told) || !k.strict && !sure
			return (!sure || !m.succeeded()) && (known || !alone || !s.isIdle())
		})
	}
	k.liveness["EveryTransferEnds"] = leadsTo{to: func(s *state) bool {
		return each(s, func(m *sendLog, _ *transferLog, alone bool) bool {
			return (!m.flying() || m.failed()) && (!alone || !m.unanswered())
		})
	}}
}
