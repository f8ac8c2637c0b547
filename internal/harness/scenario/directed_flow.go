package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// These families are about credits, sleeping, and the ways in which an endpoint ends.

const smallQueue = 4

func (c *catalogue) smallQueues() worker.Limits {
	limits := c.limits
	limits.TxSize, limits.RxSize = smallQueue, smallQueue
	return limits
}

func times(n int, step Step) []Step { return slices.Repeat(steps(step), n) }

func (c *catalogue) credits() {
	for _, n := range c.few() {
		sends := times(smallQueue+1, send(epA, epB, n))
		c.addWith(c.smallQueues(), "credits", "spend-"+bytesLabel(n),
			slices.Concat(steps(credits(epA)), sends, steps(credits(epA), drain(), idle(), credits(epA)), sends, steps(drain()))...)
	}
	receives := times(smallQueue+1, recv(epB, 8))
	c.addWith(c.smallQueues(), "credits", "receives",
		slices.Concat(steps(credits(epB)), receives, times(2, send(epA, epB, 8)), steps(idle(), credits(epB)), receives)...)
	c.addWith(c.smallQueues(), "credits", "two-targets",
		slices.Concat(steps(send(epA, epB, 8), credits(epA)), times(2, send(epA, epC, 8)), times(2, send(epA, epB, 8)), steps(drain()))...)
}

// singleSlots have queues of 1, which starve a provider that takes a second slot for a message's own parts.
func (c *catalogue) singleSlots() {
	limits := c.limits
	defer func() { c.limits = limits }()
	c.limits.TxSize = 1
	for _, n := range c.sizes {
		c.add("single-slot", bytesLabel(n), recv(epB, n), send(epA, epB, n))
	}
	// The messages are short from here on: with one slot to receive in, a long one may crawl, which is slow to confirm.
	c.limits.RxSize = 1
	plain, message := recv(epB, 256), send(epA, epB, 8)
	c.add("single-slot", "unexpected", message, pollAll(), plain)
	// Each kind of receive meets a full queue.
	c.add("full-queue", "plain", plain, plain, message)
	c.add("full-queue", "tagged", plain.tag(1), plain.tag(1), message.tag(1))
	c.add("full-queue", "multi", plain, plain.multi(), message)
}

// refusals make the same post three times, with idles between, when the endpoint has nothing else to do.
func (c *catalogue) refusals() {
	if c.strict {
		return // there the first refusal breaks a promise
	}
	thrice := func(post Step) []Step { return steps(post, idle(), post, idle(), post) }
	for _, n := range c.few() {
		size, message, buffer := bytesLabel(n), send(epA, epB, n), recv(epB, n)
		posts := slices.Concat(thrice(buffer), thrice(message))
		c.add("again", "at-first-"+size, posts...)
		c.addWith(c.smallQueues(), "again", "after-full-queues-"+size,
			slices.Concat(times(smallQueue+1, buffer), times(smallQueue+1, message), steps(idle()), posts)...)
	}
}

func (c *catalogue) wakeUps() {
	sleep, message := read(epB, 1).blocking(), send(epA, epB, 8)
	c.add("wake-read", "placed", recv(epB, 8), message.level(ofi.LevelPersistent), sleep)
	c.add("wake-read", "message", recv(epB, 8), sleep, message)
	c.add("wake-read", "error", recv(epB, 4), sleep, message)
	c.add("wake-read", "cancel", recv(epB, 8).context(1), sleep, cancel(epB, 1))
	c.add("wake-read", "canceled", recv(epB, 8).context(1), cancel(epB, 1), sleep)
	c.add("wake-read", "receive", message, pollAll(), sleep, recv(epB, 8))
	c.add("wake-read", "two-readers", recv(epB, 8), recv(epB, 8), sleep, sleep, message, message)
	n := c.few()[1]
	c.add("wake-read", "both-sides", recv(epB, n), sleep, read(epA, 1).blocking(), send(epA, epB, n))
	c.add("wake-read", "death", send(epA, epB, n), poll(epA), read(epA, 1).blocking(), crash(epB))

	full := times(smallQueue, message)
	c.addWith(c.smallQueues(), "wake-wait", "free", waitTx(epA, 1), waitRx(epA, smallQueue))
	c.addWith(c.smallQueues(), "wake-wait", "tx", slices.Concat(full, steps(waitTx(epA, 2).blocking(), drain(), idle()), full[:2])...)
	c.addWith(c.smallQueues(), "wake-wait", "rx", slices.Concat(times(smallQueue, recv(epB, 8)), steps(waitRx(epB, 1).blocking(), message))...)
}

// warmUp has the pair exchange a message, since many providers connect on the first.
func warmUp() []Step { return steps(recv(epB, 1), send(epA, epB, 1), pollAll()) }

func (c *catalogue) deaths() {
	for _, n := range slices.Concat(c.huge, c.few()) {
		size, message := bytesLabel(n), send(epA, epB, n)
		c.add("kill-receiver", "unmatched-"+size, message, pollAll(), crash(epB))
		c.add("kill-receiver", "under-way-"+size, append(warmUp(), recv(epB, n), message, crash(epB))...)
		c.add("kill-sender", "unmatched-"+size, message, pollAll(), crash(epA), recv(epB, n))
		if n == c.huge[0] && c.connected() {
			continue
		}
		c.add("kill-sender", "mid-call-"+size, append(warmUp(), recv(epB, n),
			message.thread(1), poll(epA).thread(1), poll(epB).thread(2), crash(epA).thread(3).after(time.Millisecond))...)
		c.add("kill-sender", "others-go-on-"+size, recv(epB, n), recv(epB, n), message, read(epB, 1), crash(epA), send(epC, epB, 8))
	}
	c.add("kill-receiver", "delivery", send(epA, epB, 8).level(ofi.LevelDelivery), recv(epA, 8), crash(epB))
	c.add("kill-receiver", "quiet", send(epA, epB, 1).inject().quiet(), crash(epB))
	c.add("kill-receiver", "send-after", append(warmUp(), crash(epB), send(epA, epB, 8), idle(), send(epA, epB, 8))...)
}

// neighbours share a process, where a provider may take short cuts through the other's memory.
func (c *catalogue) neighbours() {
	add := func(variant string, steps ...Step) {
		c.addScript("one-process", variant, script(c.limits, steps...).together())
	}
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epB, n)
		add("send-to-closed-"+size, append(warmUp(), closing(epB), message)...)
		add("expected-"+size, recv(epB, n), message)
		add("unexpected-"+size, message, pollAll(), recv(epB, n))
		add("close-sender-"+size, append(warmUp(), message, pollAll(), closing(epA), recv(epB, n))...)
		add("close-receiver-"+size, append(warmUp(), message, pollAll(), closing(epB))...)
	}
}

// soliloquies have an endpoint send to itself.
func (c *catalogue) soliloquies() {
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epA, n)
		c.addBothOrders("self", size, steps(recv(epA, n), recv(epA, n+8)), steps(message, send(epA, epA, 8)))
		c.addBothOrders("self", "delivery-"+size, steps(recv(epA, n).tag(1)), steps(message.tag(1).level(ofi.LevelDelivery)))
		c.addBothOrders("self", "source-"+size, steps(recv(epA, n).from(epA), recv(epA, n).from(epB)), steps(send(epB, epA, n), message))
	}
}

func (c *catalogue) closes() {
	for _, n := range slices.Concat(c.huge, c.sizes) {
		size, message := bytesLabel(n), send(epA, epB, n)
		// The worker overwrites the source as soon as close returns.
		c.add("close-sender", "expected-"+size, recv(epB, n), message, closing(epA))
		c.add("close-sender", "unexpected-"+size, message, pollAll(), closing(epA), recv(epB, n))
	}
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epB, n)
		c.add("close-receiver", "unmatched-"+size, message, pollAll(), closing(epB))
		c.add("close-receiver", "under-way-"+size, append(warmUp(), recv(epB, n), message, closing(epB))...)
		for _, level := range []ofi.Level{ofi.LevelDelivery, ofi.LevelTransmit} {
			c.add("send-to-closed", fmt.Sprintf("%v-%s", level, size), append(warmUp(), idle(), closing(epB), message.level(level))...)
		}
		c.add("try-close", "early-"+size, message, closing(epA).try(), recv(epB, n))
		c.add("try-close", "after-idle-"+size, recv(epB, n), message, idle(), closing(epA).try())
		c.add("close-sender", "after-idle-"+size, recv(epB, n), message, idle(), closing(epA))
	}
	// A later peer may be given what the provider kept of the closed one, while its message still waits.
	c.add("close-sender", "successor", send(epA, epB, 8), idle(), closing(epA), idle(), send(epC, epB, 8), idle(), recv(epB, 8), recv(epB, 8))
	if c.strict {
		c.add("refusals", "closed", closing(epA), send(epA, epB, 8), recv(epA, 8), read(epA, 1), events(epA), closing(epA))
		c.add("refusals", "no-connection", shutdown(epA), finish(epA), recv(epB, 8), send(epA, epB, 8))
	}
}

func (c *catalogue) shutdowns() {
	c.add("shutdown", "receives", recv(epA, 8), recv(epA, 8), recv(epB, 8), shutdown(epA), read(epA, 1))
	// The second read finds the queue empty at the latest, and no canceled entry may follow that.
	drained := times(2, read(epA, pollBatch))
	c.add("shutdown-entries", "receives", slices.Concat(warmUp(), steps(recv(epA, 8), recv(epA, 8), shutdown(epA)), drained)...)
	c.add("shutdown-entries", "send", slices.Concat(warmUp(), steps(send(epA, epB, c.few()[1]), shutdown(epA)), drained)...)
	c.add("shutdown", "multi", recv(epA, 256).multi(), recv(epB, 256).multi(), send(epB, epA, 8), pollAll(), shutdown(epA))
	c.add("shutdown", "both", recv(epA, 8), recv(epB, 8), shutdown(epA).thread(1), shutdown(epB).thread(2))
	c.add("shutdown", "posts-after", shutdown(epA), send(epA, epB, 8), recv(epA, 8), idle(), send(epB, epA, 8), recv(epB, 8))
	c.add("shutdown", "message-after", recv(epA, 8), shutdown(epA), send(epB, epA, 8))
	c.add("shutdown", "close", recv(epB, 8), closing(epA))
	c.add("shutdown", "then-close", recv(epB, 8), shutdown(epA), idle(), closing(epA))
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epB, n)
		c.add("shutdown", "by-receiver-"+size, message, pollAll(), shutdown(epB))
		c.add("shutdown", "by-sender-"+size, recv(epB, n), message, poll(epA), shutdown(epA))
		c.addBothOrders("finish", size, steps(recv(epB, n)), steps(message, finish(epA), send(epA, epB, 8), events(epB)))
	}
	if c.strict {
		held := send(epA, epB, 8).level(ofi.LevelDelivery)
		c.add("pending-sends", "shutdown", held, shutdown(epA).regardless())
		c.add("pending-sends", "close", held, closing(epA).regardless())
	}
}
