package scenario

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// In these B is the target. Each scenario asks only for the features that its steps use.

const (
	word = calls.WordSize
	// someData needs all 64 bits.
	someData = 0x8877665544332211
)

func (c *catalogue) oneSided() {
	c.putsAndGets()
	c.regionKeys()
	c.denials()
	c.deregistrations()
	c.remoteData()
	c.orders()
	c.fences()
	c.atomics()
	c.counts()
	c.failedCounts()
	c.countWaits()
	c.lostTargets()
}

func (c *catalogue) putsAndGets() {
	for _, n := range c.sizes {
		m := register(epB, "m", n+2*word)
		write, back := put(epA, m, word, n).level(ofi.LevelDelivery).context(1), get(epA, m, word, n).context(2)
		c.add("put", bytesLabel(n), m, lookAround(m), write, await(write), lookAt(write), back, await(back),
			put(epA, m, word-1, n), idle(), lookAround(m))
	}
	for _, n := range c.few() {
		m := register(epB, "m", n).shared()
		write := put(epA, m, 0, n).shared().level(ofi.LevelDelivery).context(1)
		c.add("put", "shared-"+bytesLabel(n), m, lookAround(m), write, await(write), lookAt(write), get(epA, m, 0, n).shared(), idle(), lookAround(m))

		m = register(epB, "m", n)
		c.add("put", "stored-"+bytesLabel(n), m, store(m, 0, n), store(m, n/2, 1), get(epA, m, 0, n), idle(), store(m, 0, n), lookAround(m))
		c.add("put", "race-"+bytesLabel(n), m, put(epA, m, 0, n).thread(1), put(epC, m, 0, n).thread(2), get(epC, m, 0, n).thread(2),
			lookAround(m).thread(3), idle(), lookAround(m), get(epA, m, 0, n))
	}
	m := register(epB, "m", c.hello.InjectSize+word)
	c.add("put", "inject", m, put(epA, m, 0, c.hello.InjectSize).inject(), put(epA, m, c.hello.InjectSize, word).inject().quiet(), idle(), lookAround(m))
}

func (c *catalogue) regionKeys() {
	m, n, o := register(epB, "m", word), register(epB, "n", word), register(epB, "o", word)
	c.add("keys", "three", m, n, put(epA, m, 0, word), put(epA, n, 0, word), idle(), lookAround(m), lookAround(n),
		deregister(epB, "m"), o, put(epA, o, 0, word), idle(), lookAround(m), lookAround(n), lookAround(o))
}

// A denial is a way to be denied: a region, what else comes first, and what is wrong with the transfer.
type denial struct {
	name  string
	setUp []Step
	spoil func(Step) Step
}

func denialsAt(m Step) []denial {
	same := func(s Step) Step { return s }
	return []denial{
		{"key", steps(m), Step.badKey},
		{"bounds", steps(m), func(s Step) Step { s.Offset = m.Len - s.Len + word; return s }},
		{"rights", steps(m.rights(ofi.RemoteRead)), same},
		{"closed", steps(m, deregister(m.Endpoint, m.Region)), same},
	}
}

// denials ends each scenario with a good put, which shows whether the pair has recovered.
func (c *catalogue) denials() {
	m, good := register(epB, "m", 4*word), register(epB, "good", word)
	for _, d := range denialsAt(m) {
		for _, t := range []struct {
			name string
			Step
		}{
			{"put", put(epA, m, 0, 2*word)},
			{"delivery", put(epA, m, 0, 2*word).level(ofi.LevelDelivery)},
			{"get", get(epA, m, 0, 2*word)},
			{"fetch", atomicOp(epA, m, 0, ofi.FetchSum, 1)},
			{"notice", put(epA, m, 0, 2*word).data(someData)},
		} {
			// Connected endpoints check access as the others do.
			if d.name == "key" || !c.connected() && t.name != "notice" || !c.hello.Has(worker.FeatureRDM) {
				setUp := d.setUp
				if d.name == "rights" && t.name == "get" {
					setUp = steps(m.rights(ofi.RemoteWrite))
				}
				c.add("denial", d.name+"-"+t.name, slices.Concat(steps(good), setUp, steps(lookAround(m), d.spoil(t.Step), idle(), lookAround(m),
					put(epA, good, 0, word), idle(), lookAround(good)))...)
			}
		}
	}
	denied := put(epA, m, 0, word).level(ofi.LevelDelivery).badKey().context(1)
	c.add("denial", "then-at-once", m, denied, await(denied), put(epA, m, word, word).level(ofi.LevelDelivery), idle(), lookAround(m))
	c.add("denial", "then-inject", m, denied, await(denied), put(epA, m, word, word).inject().quiet(), idle(), lookAround(m))
	big := register(epB, "m", c.few()[1])
	c.add("denial", "long", big, lookAround(big), put(epA, big, word, big.Len).level(ofi.LevelDelivery), idle(), lookAround(big),
		get(epA, big, 0, big.Len).badKey())
	// An order keeps a provider from copying directly, so that the target has to deny.
	c.addWith(ordered(c.limits, ofi.OrderRAW), "denial", "ordered-get", m, get(epA, m, 0, 2*word).badKey())
	c.add("denial", "quiet", m, put(epA, m, 0, word).inject().quiet().badKey(), put(epA, m, word, word), idle(), lookAround(m))
}

func (c *catalogue) deregistrations() {
	for _, n := range c.few() {
		m := register(epB, "m", n)
		c.add("deregister", "under-put-"+bytesLabel(n), m, put(epA, m, 0, n), deregister(epB, "m"), lookAround(m), idle(), lookAround(m))
		c.add("deregister", "under-get-"+bytesLabel(n), m, store(m, 0, n), get(epA, m, 0, n), deregister(epB, "m"))
	}
}

func (c *catalogue) remoteData() {
	for _, n := range append(c.few(), 0) {
		m := register(epB, "m", n+word)
		write := put(epA, m, 0, n).data(someData)
		c.add("data", "notice-"+bytesLabel(n), m, write, awaitNotice(epB), lookAt(write), put(epA, m, n, word).data(0), put(epA, m, n, word))
		c.addBothOrders("data", "send-"+bytesLabel(n), steps(recv(epB, n), recv(epB, n), recv(epB, n)),
			steps(send(epA, epB, n).data(someData), send(epA, epB, n), send(epA, epB, n).data(0)))
	}
	c.add("data", "peek", send(epA, epB, word).tag(1).data(someData), idle(), peek(epB).tag(1), recv(epB, word).tag(1))
}

// orders has a long transfer go first, since a short one is likeliest to overtake that. Each asks for its own bit alone.
func (c *catalogue) orders() {
	for _, n := range c.few() {
		m := register(epB, "m", n+word)
		long, short, message := put(epA, m, 0, n), put(epA, m, n-word, word), recv(epB, word).context(1)
		add := func(name string, bits ofi.Order, then ...Step) {
			c.addWith(ordered(c.limits, bits), "order", name+"-"+bytesLabel(n), append(steps(m), then...)...)
		}
		add("waw", ofi.OrderWAW, long, short, idle(), lookAround(m))
		add("raw", ofi.OrderRAW, long, get(epA, m, n-word, word))
		add("war", ofi.OrderWAR, get(epA, m, 0, n), short)
		add("rma", ofi.OrderRMAWAW|ofi.OrderRMARAW, long, short, get(epA, m, 0, n), idle(), lookAround(m))
		add("saw", ofi.OrderSAW, message, long, send(epA, epB, word), await(message), lookAt(long))
		add("notice", ofi.OrderWAW, long, put(epA, m, n, word).data(someData), awaitNotice(epB), lookAt(long))
	}
	m := register(epB, "m", word)
	c.addWith(ordered(c.limits, ofi.OrderAtomicRAW|ofi.OrderAtomicWAR), "order", "atomic", m,
		atomicOp(epA, m, 0, ofi.Sum, 1), atomicOp(epA, m, 0, ofi.FetchSum, 2), atomicOp(epA, m, 0, ofi.Sum, 4), idle(), lookAround(m))
}

func (c *catalogue) fences() {
	for _, n := range c.few() {
		m := register(epB, "m", n+word)
		long, flag, message := put(epA, m, 0, n), put(epA, m, n, word).fence().level(ofi.LevelDelivery).context(1), recv(epB, word).context(1)
		c.add("fence", "flush-"+bytesLabel(n), m, long, flag, await(flag), lookAt(long))
		c.add("fence", "send-"+bytesLabel(n), m, message, long, send(epA, epB, word).fence().level(ofi.LevelDelivery), await(message), lookAt(long))
		c.add("fence", "bytes-"+bytesLabel(n), m, long, put(epA, m, n-word, word).fence(), get(epA, m, 0, n).fence(), idle(), lookAround(m))
	}
}

func (c *catalogue) atomics() {
	for _, m := range steps(register(epB, "m", 2*word), register(epB, "m", 2*word).shared()) {
		memory := map[bool]string{true: "-shared"}[m.Shared]
		one := func(fn ofi.AtomicFn, operand uint64) Step { return atomicOp(epA, m, 0, fn, operand) }
		sum := one(ofi.Sum, 5).level(ofi.LevelDelivery).context(1)
		c.add("atomic", "values"+memory, m, lookAround(m), sum, await(sum), lookAt(sum), one(ofi.FetchSum, ^uint64(0)), idle(),
			one(ofi.CompareSwap, 9).compare(5), idle(), one(ofi.CompareSwap, someData).compare(4), idle(), one(ofi.FetchSum, 0), idle(), lookAround(m))
		for _, rival := range []ofi.Addr{epA, epC} {
			var tickets []Step
			for range 3 {
				tickets = append(tickets, one(ofi.FetchSum, 1).thread(1), atomicOp(rival, m, 0, ofi.FetchSum, 1).thread(2))
			}
			c.add("atomic", fmt.Sprintf("tickets-%s%s", rival, memory), slices.Concat(steps(m), tickets, steps(idle(), lookAround(m)))...)
		}
		c.add("atomic", "lock"+memory, m, one(ofi.CompareSwap, 1).thread(1), atomicOp(epC, m, 0, ofi.CompareSwap, 2).thread(2), idle(), lookAround(m))
	}
}

// countsAt reads those of an endpoint's counters that the worker has.
func (c *catalogue) countsAt(ep ofi.Addr, kinds ...ofi.CountKind) (readings []Step) {
	for _, kind := range kinds {
		if c.hello.Has(worker.CountFeature(kind)) {
			readings = append(readings, counterOf(ep, kind.String()))
		}
	}
	return readings
}

// addCounted reads the counters as soon as the calls are made, and after an idle.
func (c *catalogue) addCounted(variant string, readings []Step, first ...Step) {
	if len(readings) > 0 {
		c.add("count", variant, slices.Concat(first, readings, steps(idle()), readings)...)
	}
}

// counts gives each kind a different number to reach.
func (c *catalogue) counts() {
	m := register(epB, "m", 2*word)
	write, back, fetch := put(epA, m, 0, word), get(epA, m, 0, word), atomicOp(epA, m, word, ofi.FetchSum, 1)
	c.addCounted("messages", slices.Concat(c.countsAt(epA, ofi.CountSend, ofi.CountRecv), c.countsAt(epB, ofi.CountRecv)),
		recv(epB, word), recv(epB, word), send(epA, epB, word), send(epA, epB, word).inject().quiet())
	for _, side := range []struct {
		name     string
		readings []Step
	}{
		{"local", c.countsAt(epA, ofi.CountWrite, ofi.CountRead)},
		{"remote", c.countsAt(epB, ofi.CountRemoteWrite, ofi.CountRemoteRead)},
	} {
		for _, reading := range side.readings {
			c.addCounted(reading.Counter, steps(reading), m, write, write, back)
		}
		c.addCounted(side.name+"-quiet", side.readings, m, write, write.inject().quiet())
		c.addCounted(side.name+"-atomics", side.readings, m, atomicOp(epA, m, word, ofi.Sum, 1), fetch, atomicOp(epA, m, word, ofi.CompareSwap, 1))
	}
	c.addCounted("region", steps(counterOf(epB, "m")), m.counted(), register(epB, "n", word), write, back, put(epA, register(epB, "n", word), 0, word))
	for _, n := range c.few() {
		m = register(epB, "m", n)
		write = put(epA, m, 0, n)
		c.add("count", "level-"+bytesLabel(n), m, write.level(ofi.LevelDelivery), counterOf(epA, ofi.CountWrite.String()).until(1), lookAt(write))
		c.add("count", "remote-level-"+bytesLabel(n), m, write, counterOf(epB, ofi.CountRemoteWrite.String()).until(1), lookAt(write))
		c.add("count", "region-level-"+bytesLabel(n), m.counted(), write, counterOf(epB, "m").until(1), lookAt(write))
	}
	for _, sends := range c.countsAt(epA, ofi.CountSend) {
		c.addCounted("add-and-set", steps(sends), sends.plus(3, 1), sends, sends.setTo(1, 0), recv(epB, word), send(epA, epB, word), sends.plus(4, 0))
	}
}

// failedCounts reads every local counter, to see which one an error moves.
func (c *catalogue) failedCounts() {
	m := register(epB, "m", word)
	local := c.countsAt(epA, ofi.CountSend, ofi.CountWrite, ofi.CountRead)
	c.addCounted("denied-put", local, m, put(epA, m, 0, word).level(ofi.LevelDelivery).badKey())
	c.addCounted("denied-get", local, m, get(epA, m, 0, word).badKey())
	c.addCounted("canceled", c.countsAt(epB, ofi.CountSend, ofi.CountRecv), recv(epB, word).context(1), cancel(epB, 1))
	c.addCounted("truncated", c.countsAt(epB, ofi.CountSend, ofi.CountRecv), recv(epB, 1), send(epA, epB, word))
}

func (c *catalogue) countWaits() {
	m := register(epB, "m", word)
	write, writes, receives := put(epA, m, 0, word), counterOf(epA, ofi.CountWrite.String()), counterOf(epB, ofi.CountRecv.String())
	c.add("count-wait", "met", m, write, writes.waitFor(2), idle(), writes.waitFor(1), writes.waitFor(1).timeout(5), writes.waitFor(2))
	c.add("count-wait", "timeout", receives.waitFor(1).timeout(5))
	// A does not poll, so the wait comes before the entry.
	c.add("count-wait", "denied", m, write.level(ofi.LevelDelivery).badKey(), poll(epB), writes.waitFor(1))
	c.add("count-wait", "woken", m, writes.waitFor(1).blocking(), write)
	c.add("count-wait", "woken-by-message", recv(epB, word), receives.waitFor(1).blocking(), send(epA, epB, word))
	c.add("count-wait", "woken-by-denial", m, writes.waitFor(1).blocking(), write.level(ofi.LevelDelivery).badKey())
	c.add("count-wait", "woken-by-cancel", recv(epB, word).context(1), receives.waitFor(1).blocking(), cancel(epB, 1))
	c.add("count-wait", "woken-by-add", receives.waitFor(1).blocking(), receives.plus(0, 1))
}

func (c *catalogue) lostTargets() {
	n := c.few()[1]
	m := register(epB, "m", n)
	write := put(epA, m, 0, n).level(ofi.LevelDelivery)
	c.add("lost-target", "killed", m, write, get(epA, m, 0, n), crash(epB), idle(), write)
	c.add("lost-target", "closed", m, write, idle(), closing(epB), lookAround(m), write, idle(), lookAround(m))
	c.add("lost-target", "initiator", m, lookAround(m), write, crash(epA), idle(), lookAround(m))
}

// reservations has a second message wait behind the first, for whoever must not get that.
func (c *catalogue) reservations() {
	for _, n := range c.few() {
		both, find, take := steps(send(epA, epB, n).tag(1), send(epA, epB, n-1).tag(1), idle()), peek(epB).tag(1), recv(epB, n).tag(1)
		add := func(name string, then ...Step) {
			c.add("reserve", name+"-"+bytesLabel(n), slices.Concat(both, then)...)
		}
		add("take", find.reserving(1), find, take, pollAll(), take.reserved(1))
		add("discard", find.reserving(1), discard(epB, 1), take, idle(), find)
		add("discard-at-once", find.discarding(), take, idle(), find)
	}
}

// tables sends to each peer after its insert, to see that the index reaches it.
func (c *catalogue) tables() {
	exchange := steps(recv(epB, word), recv(epC, word), send(epA, epB, word), send(epA, epC, word), idle())
	c.add("table", "again", slices.Concat(exchange, steps(remove(epA, epB), insert(epA, epB)), exchange)...)
	c.add("table", "swapped", slices.Concat(steps(remove(epA, epB), remove(epA, epC), insert(epA, epC), insert(epA, epB)), exchange)...)
}
