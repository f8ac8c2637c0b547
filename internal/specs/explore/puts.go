package explore

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// stored is the value of B's own store.
const stored = 9

// writer holds the bounds of Puts.tla.
type writer struct {
	*driver
	cells  int
	values []int
	extras []string
	looks  []sight
}

// puts drives Puts.tla.
func puts(d *driver) {
	w := writer{driver: d, cells: d.number("Cells", 1, 2), values: append(d.written(), stored), extras: d.words("Extras", "store", "refuse", "unpin")}
	kinds, modes := d.words("Kinds", "put", "notify", "get"), d.words("Modes", "plain", "inject", "quiet")
	levels := d.transferLevels(ofi.LevelInject, ofi.LevelTransmit, ofi.LevelDelivery, ofi.LevelMatch, ofi.LevelPersistent)
	terms := map[ofi.Addr]history.Terms{b: {}}
	for t := range upTo(d.sends) {
		terms[initiator(t)] = history.Terms{}
	}
	d.openRemote(terms)
	d.startsAt = func(call *history.Call) stage { return arrived * stage(bit(call.Op == history.Get)) }
	d.startLog.remote.shown = setOf(0)
	d.lend(w.cells, history.OneSided{Remote: ofi.Remote{Key: goodKey}, Access: anyRight})
	d.setUp(history.Call{Op: history.Register, Endpoint: a, Len: w.cells * d.cellSize(), OneSided: &history.OneSided{Region: "own"}})
	w.looks = d.offerLooks(w.cells, w.values)

	for t := range upTo(d.sends) {
		for _, kind := range kinds {
			if kind == "get" {
				w.offer(t, kind, ofi.LevelInject, "plain")
				continue
			}
			for _, level := range levels {
				for _, mode := range modes {
					w.offer(t, kind, level, mode)
				}
			}
		}
	}
	w.offerExtras()
	d.offerIdle().also(func(l *log) {
		for _, m := range l.sends() {
			l.edit().shown |= set(bit(m.isPut())) << m.number()
		}
	}).freezes(w.looks, func(*log) bool { return true })
	w.rules()

	putting, two := slices.Contains(kinds, "put"), w.cells == 2
	witness := func(expected bool, name string, when func(*state) bool, cells ...int) {
		d.witness(expected && putting, name, func(s *state) bool {
			return when(s) && s.sees(w.looks, func(seen []int) bool { return slices.Equal(seen[:len(cells)], cells) })
		})
	}
	witness(slices.Contains(levels, ofi.LevelTransmit) && !slices.Equal(modes, []string{"quiet"}), "SuccessBeforeAnyByte", func(s *state) bool {
		return s.sent > 0 && s.send(1).succeeded() && s.send(1).isPut() && s.send(1).call().Level == ofi.LevelTransmit
	}, 0)
	witness(two, "LastCellFirst", func(s *state) bool { return s.remote.did&didRefuse == 0 }, 0, 1)
	witness(two && d.sends > 1, "PutsMix", (*state).isIdle, 2, 1)
	witness(!d.strict && slices.Contains(w.extras, "refuse"), "RefusedPutLeavesBytes", func(s *state) bool { return s.sent == 0 }, 1)
}

// initiator returns the endpoint that posts transfer t.
func initiator(t int) ofi.Addr { return ofi.Addr("ACDE"[t-1 : t]) }

func (w writer) offer(t int, kind string, level ofi.Level, mode string) {
	call, name := w.transferOf(t, kind, 1, w.cells), label(kind, t, level, mode)
	call.Endpoint, call.Level, call.Inject, call.Quiet = initiator(t), level, mode != "plain", mode == "quiet"
	if t == 1 {
		call.OneSided.Region = "own"
	}
	if kind == "get" {
		name = label(kind, t)
	}
	post := w.offerTransfer(call, name, w.describeTransfer(&call)).also(thaw)
	if t == 1 {
		post.and(func(s *state) bool {
			return s.remote.did&didUnpin == 0 && (kind != "get" || s.remote.did&didRefuse == 0)
		})
	}
	show := func(l *log) { l.edit().shown |= setOf(t) }
	for _, success := range w.offerOutcomes(post, w.cells, w.values, ofi.ErrDenied) {
		if kind != "get" && w.putRung(&call) == processed {
			success.also(show)
		}
	}
	w.offerSignal(post, 0).also(show)
	wrong := w.offerSignal(post, 0)
	wrong.label += " with other data"
	wrong.entry().Data.Value |= 1 << 63
}

func thaw(l *log) { l.edit().still = 0 }

func (w writer) offerExtras() {
	if slices.Contains(w.extras, "refuse") {
		call := w.transferOf(1, "put", 1, w.cells)
		call.Result = ofi.ErrAgain
		w.offerExtra(didRefuse, "refused", "A's first attempt at put 1 is refused.", call).and(func(s *state) bool { return s.sent == 0 }).also(thaw)
	}
	if slices.Contains(w.extras, "store") {
		w.offerExtra(didStore, "store", "B writes its own cells.", history.Call{
			Op: history.Store, Endpoint: b, Len: w.cells * w.cellSize(), OneSided: &history.OneSided{Region: lent, Content: w.content(stored)},
		}).also(thaw).also(func(l *log) { l.edit().beforeStore, l.remote.shown = l.remote.shown, l.remote.shown|setOf(stored) })
	}
	if slices.Contains(w.extras, "unpin") {
		w.offerExtra(didUnpin, "unpin", "A deregisters the region that holds the buffer of transfer 1.", history.Call{
			Op: history.Deregister, Endpoint: a, OneSided: &history.OneSided{Region: "own"},
		}).and(func(s *state) bool { return s.sent > 0 })
	}
}

// putRung returns the stage that the success of a put or get waits for.
func (d *driver) putRung(call *history.Call) stage {
	switch level := call.Level; {
	case call.Op == history.Get:
	case level == ofi.LevelInject, level == ofi.LevelMatch && !d.strict:
		return copied
	case level == ofi.LevelTransmit:
		return arrived
	}
	return processed
}

// fresh reports whether a reader that knew of some writes when it began may find a value.
func (w writer) fresh(l *log, value int, knew set) bool {
	overwritten := knew.has(stored) && l.remote.beforeStore.has(value)
	begun := value == 0 || value == stored && l.remote.did&didStore != 0 || value == 1 && l.remote.did&didRefuse != 0 && !w.strict
	for _, m := range l.sends() {
		begun = begun || m.isPut() && m.number() == value
		overwritten = overwritten || knew.has(m.number()) && l.transfer(m.number()).after.has(value)
	}
	return begun && !overwritten
}

func (w writer) rules() {
	unwritten := func(s *state) bool {
		return s.sees(w.looks, func(cells []int) bool { return slices.Contains(cells, 0) })
	}
	w.invariants["PutLevel"] = func(s *state) bool {
		return s.everySend(func(m *sendLog) bool {
			rung := w.putRung(m.call())
			return !m.succeeded() || m.stage >= rung && (!m.isPut() || rung < processed || !unwritten(s))
		})
	}
	w.invariants["RemoteBytes"] = func(s *state) bool {
		stale := func(cells []int) bool {
			return slices.ContainsFunc(cells, func(v int) bool { return !w.fresh(&s.log, v, s.remote.shown) })
		}
		return !s.sees(w.looks, stale) && s.standsStill(w.looks) && s.everySend(func(m *sendLog) bool {
			t := s.transfer(m.number())
			return m.isPut() || !m.succeeded() || !slices.ContainsFunc(t.brought[:w.cells], func(v int8) bool { return !w.fresh(&s.log, int(v), t.after) })
		})
	}
	w.invariants["Lands"] = func(s *state) bool {
		return !s.isIdle() || !s.someSend((*sendLog).unanswered) && (!s.someSend((*sendLog).isPut) || !unwritten(s))
	}
	w.invariants["RemoteData"] = func(s *state) bool {
		return s.everySend(func(m *sendLog) bool {
			if n := s.transfer(m.number()).signals; n > 0 {
				return n == 1 && m.signals() && !unwritten(s)
			}
			return !m.signals() || !s.isIdle()
		})
	}
	w.invariants["RegionInUse"] = func(s *state) bool {
		return s.remote.did&didUnpin == 0 || s.send(1).landed() || s.send(1).isPut() && s.send(1).stage >= copied
	}
	w.endsAtIdle()
}
