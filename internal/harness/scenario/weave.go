package scenario

import (
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// A weaver draws one-sided steps, to go between those of a scenario of messages.
type weaver struct {
	*generator
	regions  []Step // their registers
	readings []Step // one for each counter
	lengths  []int
	// latest is the last one-sided transfer.
	latest Step
	// Percentages.
	wrong, data, fences, quiet, follow int
}

// weaveContexts is where the contexts of one-sided transfers start, clear of those of messages. None is used twice.
const weaveContexts = 500

// weave rewrites the first body steps of the scenario, and ends it with a look at all regions and counters.
func (g *generator) weave(s Scenario, body int) Scenario {
	w := &weaver{generator: g}
	g.lastContext = weaveContexts
	actions := w.drawHabits()
	var woven []Step
	for range 1 + g.IntN(2) {
		if m := w.register(); g.supports(m) {
			woven = append(woven, m, lookAround(m))
		}
	}
	kept, density := pick(g, 100, 50, 10), pick(g, 30, 50, 65)
	for _, step := range s.Steps[:body] {
		for g.chance(density) && len(woven) < 100 {
			woven = append(woven, w.burst(actions, step.Thread)...)
		}
		if step.Is(history.Send) {
			step = w.flagged(step)
		}
		if !step.Posts() && !step.Is(history.Read) || g.chance(kept) {
			woven = append(woven, step)
		}
		if step.Is(history.Idle) && g.chance(50) {
			woven = append(woven, w.inspection()...)
		}
	}
	s.Steps = slices.Concat(woven, s.Steps[body:], steps(idle()), w.inspection())
	order := pick(g, 0, ofi.AllOrders, ofi.Order(g.IntN(int(ofi.AllOrders))))
	for i, ep := range s.Endpoints {
		if g.hello.Has(worker.FeatureRMA) {
			s.Endpoints[i].Limits = ordered(ep.Limits, order)
		}
	}
	return s.asking()
}

func (w *weaver) drawHabits() []action {
	w.wrong, w.data, w.fences = w.sometimes(3, 25), w.sometimes(2, 50), w.sometimes(3, 40)
	w.quiet, w.follow = w.sometimes(3, 50), w.sometimes(2, 60)
	w.lengths = []int{word, pick(w, w.sizes...), pick(w, w.sizes...)}
	if w.chance(15) {
		w.lengths[1] = pick(w, ladder(w.hello)...)
	}
	counting := w.sometimes(2, 70)
	for _, ep := range w.names {
		for kind := range ofi.CountKind(len(ofi.CountKinds{})) {
			if reading := counterOf(ep, kind.String()); w.supports(reading) && w.chance(counting) {
				w.readings = append(w.readings, reading)
			}
		}
	}
	return []action{
		{5 + w.IntN(40), w.put},
		{w.IntN(25), func() Step { return w.aim(get) }},
		{w.sometimes(2, 50), w.atomic},
		{w.IntN(25), w.look},
		{w.sometimes(3, 10), func() Step { m, offset, n := w.place(); return store(m, offset, n) }},
		{w.IntN(20), func() Step { return read(w.anyone(), pick(w, 1, pollBatch)) }},
		{w.sometimes(3, 4), w.register},
		{w.sometimes(3, 4), func() Step { m, _, _ := w.place(); return deregister(m.Endpoint, m.Region) }},
		{w.sometimes(4, 6), func() Step { return w.after(cancel(w.latest.Endpoint, w.latest.Context)) }},
		{min(3*len(w.readings), 20), w.onCounter},
	}
}

// burst draws one step for a thread, or else perhaps a race, or a transfer and a look at what it has promised.
func (w *weaver) burst(actions []action, thread int) (list []Step) {
	if thread == 0 && w.chance(w.threads) {
		for thread := range 2 + w.IntN(2) {
			list = append(list, w.oneOf(actions).thread(thread+1), w.oneOf(actions).thread(thread+1))
		}
		return append(list, read(w.anyone(), 1))
	}
	earlier, step := w.latest, w.oneOf(actions).thread(thread)
	if thread != 0 || !step.Accesses() || step.Quiet || !w.chance(w.follow) {
		return steps(step)
	}
	sign := await(step)
	if step.Data != nil {
		sign = awaitNotice(step.To)
	}
	if earlier.Op == "" || w.chance(50) {
		earlier = step
	}
	return steps(step, sign, lookAt(earlier))
}

// after returns a step that needs an earlier transfer, if there is one.
func (w *weaver) after(step Step) Step {
	if w.latest.Op == "" {
		return read(w.anyone(), 1)
	}
	return step
}

func (w *weaver) inspection() (list []Step) {
	for _, m := range w.regions {
		list = append(list, lookAround(m))
	}
	return slices.DeleteFunc(append(list, w.readings...), func(step Step) bool { return !w.supports(step) })
}

func (w *weaver) register() Step {
	m := register(w.receiver(), "m"+strconv.Itoa(len(w.regions)+1), slices.Max(w.lengths)+word*w.IntN(3))
	if w.chance(w.wrong) {
		m = m.rights(pick(w, ofi.RemoteRead, ofi.RemoteWrite))
	}
	m.Shared = w.uses(worker.FeatureShared, 40)
	if len(w.readings) > 0 && w.uses(worker.FeatureRegionCounters, 30) {
		m = m.counted()
		w.readings = append(w.readings, counterOf(m.Endpoint, m.Region))
	}
	w.regions = append(w.regions, m)
	return m
}

// place draws a range in a region. Few places are likely, so that transfers meet.
func (w *weaver) place() (m Step, offset, length int) {
	m, length = pick(w, w.regions...), pick(w, w.lengths...)
	room := m.Len - length
	return m, min(pick(w, 0, 0, word, room, w.IntN(room+1)), room), length
}

func (w *weaver) look() Step {
	m, offset, n := w.place()
	return pick(w, lookAround(m), look(m.Endpoint, m.Region, offset, n))
}

// aim draws a transfer, which is now and then one that must be denied.
func (w *weaver) aim(transfer func(from ofi.Addr, region Step, offset, length int) Step) Step {
	m, offset, n := w.place()
	step := transfer(w.peerOf(m.Endpoint), m, offset, n)
	if w.chance(w.wrong) {
		step = pick(w, step.badKey(), step.badKey(), step.in(m.Region, m.Len-step.Len+pick(w, 1, word), step.Len), step.in(m.Region, -word, step.Len))
	}
	step.Fence = w.uses(worker.FeatureFence, w.fences)
	step.Shared = !step.Is(history.Atomic) && w.uses(worker.FeatureShared, w.shared)
	w.lastContext++
	if step = step.context(w.lastContext); w.supports(step) {
		w.latest = step
	}
	return step
}

// flagged may give a send or a put CQ data, and a fence.
func (w *weaver) flagged(step Step) Step {
	if w.uses(worker.FeatureData, w.data) {
		step = step.data(pick(w, 0, uint64(w.IntN(1000)), someData+uint64(w.IntN(1000))))
	}
	step.Fence = w.uses(worker.FeatureFence, w.fences)
	return step
}

func (w *weaver) leveled(step Step) Step {
	if leveled := step.level(min(pick(w, pick(w, w.levels...), ofi.LevelDelivery), ofi.LevelPersistent)); w.supports(leveled) {
		return leveled
	}
	return step
}

func (w *weaver) put() Step {
	step := w.leveled(w.flagged(w.aim(put)))
	if step.Inject = w.uses(worker.FeatureInject, max(w.injects, w.quiet)); step.Inject {
		step.Len = min(step.Len, w.hello.InjectSize)
	}
	step.Quiet = (step.Inject || !w.strict) && w.uses(worker.FeatureQuiet, w.quiet)
	return step
}

func (w *weaver) atomic() Step {
	fn := pick(w, ofi.Sum, ofi.FetchSum, ofi.FetchSum, ofi.CompareSwap)
	step := w.aim(func(from ofi.Addr, m Step, offset, _ int) Step {
		return atomicOp(from, m, min(offset, m.Len-word, word)/word*word, fn, pick[uint64](w, 1, 1, 2, 1<<40, ^uint64(0)))
	})
	switch fn {
	case ofi.CompareSwap:
		step = step.compare(uint64(w.IntN(3)))
	case ofi.Sum:
		step = w.leveled(step)
		step.Quiet = w.uses(worker.FeatureQuiet, w.quiet)
	}
	return step
}

func (w *weaver) onCounter() Step {
	reading, n := pick(w, w.readings...), uint64(1+w.IntN(4))
	if w.chance(70) {
		return pick(w, reading, reading, reading.waitFor(n))
	}
	return pick(w, reading.until(n), reading.waitFor(n).timeout(1), reading.waitFor(n).blocking(), reading.plus(n, uint64(w.IntN(2))), reading.setTo(n-1, 0))
}
