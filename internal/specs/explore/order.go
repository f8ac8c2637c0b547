package explore

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// orderer holds the bounds of Order.tla.
type orderer struct {
	*driver
	bits  ofi.Order // that both sides have
	limit int
	looks []sight
}

// spansNamed gives the first cell and the number of cells.
var spansNamed = map[string][2]int{"x": {1, 1}, "y": {2, 1}, "xy": {1, 2}, "none": {1, 0}}

// order drives Order.tla.
func order(d *driver) {
	tx, rx := d.bits("TxOrder"), d.bits("RxOrder")
	o := orderer{driver: d, bits: tx & rx, limit: d.number("Limit", 0, 3)}
	spans, fenced := d.words("Spans", "x", "y", "xy"), d.numbers("Fenced", 1, maxTransfers)
	fenceLevels := d.transferLevels(ofi.LevelInject, ofi.LevelDelivery)
	firsts, laters := d.words("Firsts", "put", "notify", "get", "send"), d.words("Laters", "put", "notify", "get", "send")
	d.openRemote(map[ofi.Addr]history.Terms{a: orderTerms(tx, o.limit*d.cellSize()), b: orderTerms(rx, o.limit*d.cellSize())})
	d.lend(2, history.OneSided{Remote: ofi.Remote{Key: goodKey}, Access: anyRight})
	d.awaitSends(1)
	o.looks = d.offerLooks(2, d.written())

	for t := range upTo(d.sends) {
		kinds, levels := laters, []ofi.Level{ofi.LevelInject}
		if t == 1 {
			kinds = firsts
		}
		if slices.Contains(fenced, t) {
			levels = fenceLevels
		}
		for _, kind := range kinds {
			for _, level := range levels {
				o.offer(t, kind, level, spans, slices.Contains(fenced, t))
			}
		}
	}
	d.offerIdle()
	o.rules()

	d.witness(d.sends > 1 && slices.Contains(firsts, "put") && !slices.Equal(laters, []string{"send"}), "LaterLandsFirst", func(s *state) bool {
		return s.sent > 1 && s.send(2).landed() && s.send(2).call().Op != history.Send && !s.send(1).landed()
	})
	weak := !d.strict && slices.Contains(fenced, 2) && slices.Contains(fenceLevels, ofi.LevelInject) && len(spans) > 1
	d.witness(weak && d.sends > 1 && slices.Contains(firsts, "put") && slices.Contains(laters, "get"), "WeakFenceShowsOldBytes", func(s *state) bool {
		return s.sent > 1 && s.send(1).isPut() && s.send(2).call().Op == history.Get && s.send(2).succeeded() && s.transfer(1).touched == 0
	})
}

func (o orderer) offer(t int, kind string, level ofi.Level, spans []string, fence bool) {
	if kind == "send" {
		spans = []string{"none"}
	}
	for _, span := range spans {
		first, cells := spansNamed[span][0], spansNamed[span][1]
		call := o.transferOf(t, kind, first, cells)
		call.Level, call.Fence, call.Quiet = level, fence, !fence && kind != "get"
		post := o.offerTransfer(call, label(kind, t, span, level), o.describeTransfer(&call))
		if kind == "send" {
			post.and(func(s *state) bool { return s.everySend(func(m *sendLog) bool { return m.call().Op != history.Send }) })
		}
		o.offerOutcomes(post, cells, o.written(), ofi.ErrDenied)
		o.offerSignal(post, 1)
	}
}

// span returns the cells of a transfer, counting from 0.
func (o orderer) span(m *sendLog) (lo, hi int) {
	if m.call().OneSided == nil {
		return 0, 0
	}
	lo = int(m.call().OneSided.Remote.Addr) / o.cellSize()
	return lo, lo + m.call().Len/o.cellSize()
}

func (o orderer) has(bit string) bool {
	return o.strict || o.bits&(orderBits[bit]|orderBits["rma_"+bit]) != 0
}

func (o orderer) byBit(u, t *sendLog) bool {
	return o.has(bitName(!u.isPut(), !t.isPut())) && (o.strict || max(u.call().Len, t.call().Len) < o.limit)
}

// kept reports whether nobody can see t act before u on a cell that they share.
func (o orderer) kept(s *state, u, t *sendLog) bool {
	uLo, uHi := o.span(u)
	tLo, tHi := o.span(t)
	for c := max(uLo, tLo); c < min(uHi, tHi); c++ {
		first, second := int(s.transfer(u.number()).brought[c-uLo]), int(s.transfer(t.number()).brought[c-tLo])
		var swapped bool
		switch {
		case u.isPut() && t.isPut():
			swapped = t.landed() && s.sees(o.looks, func(cells []int) bool { return cells[c] == u.number() })
		case u.isPut():
			swapped = t.succeeded() && second == 0
		case t.isPut():
			swapped = u.succeeded() && first == t.number()
		default:
			swapped = t.succeeded() && first != 0 && second == 0
		}
		if swapped {
			return false
		}
	}
	return true
}

func (o orderer) visible(s *state, u *sendLog) bool {
	lo, hi := o.span(u)
	return u.landed() && (!u.isPut() || !s.sees(o.looks, func(cells []int) bool { return slices.Contains(cells[lo:hi], 0) }))
}

func (o orderer) rules() {
	heard := func(s *state, m *sendLog) bool { return s.transfer(m.number()).signals > 0 }
	// rule demands something of each transfer with each later one.
	rule := func(name string, holds func(s *state, u, t *sendLog) bool) {
		o.invariants[name] = func(s *state) bool {
			return s.everySend(func(u *sendLog) bool {
				return s.everySend(func(t *sendLog) bool { return t.number() <= u.number() || holds(s, u, t) })
			})
		}
	}
	rule("DataOrder", func(s *state, u, t *sendLog) bool { return !o.byBit(u, t) || o.kept(s, u, t) })
	rule("SignalOrder", func(s *state, u, t *sendLog) bool {
		vouches := t.isPut() && o.byBit(u, t) || !t.isPut() && o.has("saw")
		return !heard(s, t) || !u.isPut() ||
			(!vouches || o.visible(s, u)) && (!o.strict || !u.signals() || !t.isPut() || heard(s, u))
	})
	rule("Fence", func(s *state, u, t *sendLog) bool {
		return s.everySend(func(f *sendLog) bool {
			if !f.call().Fence || f.number() <= u.number() || f.number() > t.number() {
				return true
			}
			firm := o.strict || f.call().Level == ofi.LevelDelivery
			return o.kept(s, u, t) && (!firm || !f.succeeded() && !heard(s, t) || o.visible(s, u))
		})
	})
	o.endsAtIdle()
}
