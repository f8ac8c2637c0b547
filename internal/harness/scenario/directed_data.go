package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// These families are about messages and their buffers.

// pile lets entries pile up in a provider that makes progress by itself.
const pile = 5 * time.Millisecond

func (c *catalogue) exchanges() {
	for _, n := range c.sizes {
		// The small message behind must not overtake.
		c.addBothOrders("exchange", bytesLabel(n), steps(recv(epB, n), recv(epB, n+8)), steps(send(epA, epB, n), send(epA, epB, 8)))
	}
	for _, n := range c.few() {
		c.addBothOrders("exchange", "shared-"+bytesLabel(n), steps(recv(epB, n)), steps(send(epA, epB, n).shared()))
	}
	for _, n := range []int{c.hello.InjectSize, 1, c.hello.InjectSize + 1} {
		if n <= c.hello.InjectSize || c.strict {
			c.addBothOrders("inject", bytesLabel(n), steps(recv(epB, n), recv(epB, n)),
				steps(send(epA, epB, n).inject(), send(epA, epB, n).inject().quiet()))
		}
	}
	if !c.strict {
		for _, n := range c.few() {
			c.addBothOrders("inject", "quiet-"+bytesLabel(n), steps(recv(epB, n)), steps(send(epA, epB, n).quiet()))
		}
	}
}

// unnamedPosts have context 0, which may repeat.
func (c *catalogue) unnamedPosts() {
	for _, n := range c.few() {
		size, message, buffer := bytesLabel(n), send(epA, epB, n).context(noContext), recv(epB, n).context(noContext)
		c.addBothOrders("no-context", size, steps(buffer, recv(epB, n)), steps(message, message))
		c.add("no-context", "truncated-"+size, recv(epB, n/2).context(noContext), message)
	}
	c.add("no-context", "inject", recv(epB, 1).context(noContext), send(epA, epB, 1).inject().context(noContext))
}

// deliveries poll only the sender, so that a success comes before the receiver has had a turn if it can.
func (c *catalogue) deliveries() {
	for _, n := range c.sizes {
		if message := send(epA, epB, n).level(ofi.LevelDelivery); !c.strict {
			c.add("ready-buffer", bytesLabel(n), append(warmUp(), recv(epB, n), message, poll(epA))...)
		}
	}
	for _, n := range c.few() {
		if message := send(epA, epB, n).level(ofi.LevelDelivery); !c.strict {
			c.add("ready-buffer", "tagged-"+bytesLabel(n), append(warmUp(), recv(epB, n).tag(1), message.tag(1), poll(epA))...)
			c.add("ready-buffer", "multi-"+bytesLabel(n), append(warmUp(), recv(epB, n+128).multi(), message, poll(epA))...)
		}
	}
}

// levels holds back whatever each level waits for. What the sender is told meanwhile shows the level.
func (c *catalogue) levels() {
	for _, n := range c.few() {
		for _, level := range slices.Backward(allLevels) {
			message, variant := send(epA, epB, n).level(level), fmt.Sprintf("%v-%dB", level, n)
			c.add("level", variant, message, pollAll(), recv(epB, n), pollAll(), drain())
			if !c.connected() {
				c.add("level-then-death", variant, recv(epB, n), message, poll(epA), crash(epA))
			}
		}
		for _, level := range []ofi.Level{ofi.LevelPersistent, ofi.LevelCommit} {
			variant := fmt.Sprintf("%v-%dB", level, n)
			message := send(epA, epB, n).level(level)
			c.add("persistence", variant, recv(epB, n).persistent(), message, pollAll(), drain(), pollAll(), crash(epB))
			c.add("persistence", variant+"-multi", recv(epB, 3*n+128).persistent().multi(), message, message, pollAll(), crash(epB))
		}
	}
}

func (c *catalogue) truncations() {
	for _, n := range c.sizes {
		if n > 1 {
			c.addBothOrders("truncation", bytesLabel(n), steps(recv(epB, n/2), recv(epB, 64), recv(epB, 64)),
				steps(send(epA, epB, n), send(epA, epB, 8), send(epA, epB, 16)))
		}
	}
	c.addBothOrders("truncation", "no-room", steps(recv(epB, 0), recv(epB, 8)), steps(send(epA, epB, 8), send(epA, epB, 8)))
	// Only with a mask can the tag of the error entry be told from the receive's own.
	c.add("truncation", "masked", recv(epB, 4).tag(0x10).ignore(0xF), send(epA, epB, 8).tag(0x11))
	c.add("truncation-order", "behind-good", recv(epB, 8), recv(epB, 8), recv(epB, 8),
		send(epA, epB, 8), send(epA, epB, 9), send(epA, epB, 8), poll(epB).after(pile))
	for _, level := range allLevels[ofi.LevelDelivery:] {
		c.add("truncation-order", level.String(), recv(epB, 4), send(epA, epB, 8).level(level))
	}
}

func (c *catalogue) multiReceives() {
	// Lengths are in hundredths of the buffer, whose minimum is 16. That of a message
	// which overflows is unique, since an error entry may tell nothing else of it.
	shapes := []struct {
		name    string
		lengths []int
	}{
		{"overflow-then-small", []int{50, 70, 10}},
		{"overflow-last", []int{35, 40, 45}},
		{"under-minimum", []int{30, 30, 30, 5}},
		{"exact", []int{50, 50, 10}},
		{"too-long", []int{120, 10}},
		{"part-used", []int{10, 0, 20}},
	}
	scales := []int{1, 128, 4096}
	if c.connected() {
		scales = scales[:1]
	}
	limits := c.limits
	defer func() { c.limits = limits }()
	for _, scale := range scales {
		c.limits.MinMultiRecv = 16 * scale
		for _, shape := range shapes {
			var sends []Step
			for _, n := range shape.lengths {
				sends = append(sends, send(epA, epB, n*scale))
			}
			buffer, variant := recv(epB, 100*scale).multi(), shape.name+"-"+bytesLabel(100*scale)
			c.addBothOrders("multi", variant, steps(buffer), sends, poll(epA), poll(epB).after(pile))
			if scale == 1 {
				c.addBothOrders("multi-next", variant, steps(buffer, recv(epB, 400).multi()), sends)
			}
		}
	}
	c.limits = limits
	// Far more room stays than any gap between slices could take.
	roomy, small := recv(epB, 64<<10).multi(), send(epA, epB, 8)
	c.addBothOrders("multi-roomy", "small", steps(roomy), steps(small, small), idle(), small)
	c.add("multi-roomy", "unused", append(warmUp(), roomy, idle(), small)...)
	n := c.few()[1]
	c.add("multi-next", "slow-slice", recv(epB, n+72).multi(), send(epA, epB, n), send(epC, epB, 60))
}

func (c *catalogue) matching() {
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epB, n)
		c.addBothOrders("tags", "crossed-"+size, steps(recv(epB, n).tag(2), recv(epB, n).tag(1)), steps(message.tag(1), message.tag(2)))
		c.addBothOrders("tags", "oldest-"+size, steps(recv(epB, n).tag(0x10).ignore(0xF), recv(epB, n).tag(0x11)),
			steps(message.tag(0x11), send(epA, epB, 4).tag(0x11)))
		c.addBothOrders("tags", "unwanted-"+size, steps(recv(epB, 8).tag(2), recv(epB, 8)),
			steps(message.tag(1), send(epA, epB, 8).tag(2), send(epA, epB, 8)), idle(), drain())
		c.addBothOrders("source", size, steps(recv(epB, n).from(epC), recv(epB, n).from(epA)), steps(message, send(epC, epB, n)))
	}
}

// mixedFilters lets receives that name the sender compete with those that do not, which providers tend to keep on separate lists.
func (c *catalogue) mixedFilters() {
	for _, pattern := range []string{"*AA", "A*A", "AA*", "**A", "*A*", "A**"} {
		var posts []Step
		for _, filter := range pattern {
			if posts = append(posts, recv(epB, 8)); filter != '*' {
				posts[len(posts)-1].From = epA
			}
		}
		posts = append(posts, times(len(pattern), send(epA, epB, 8))...)
		variant := strings.ReplaceAll(strings.Join(strings.Split(pattern, ""), "-"), "*", "any")
		c.add("mixed-filters", variant, posts...)
		for i := range posts {
			posts[i] = posts[i].tag(1)
		}
		c.add("mixed-filters-tagged", variant, posts...)
	}
}

func (c *catalogue) peeks() {
	for _, n := range c.few() {
		size, message := bytesLabel(n), send(epA, epB, n)
		c.add("peek", "tagged-"+size, peek(epB).tag(1), message.tag(1), send(epA, epB, 4).tag(1), idle(),
			peek(epB).tag(1), peek(epB).tag(1), peek(epB).tag(2), recv(epB, n).tag(1), idle(), peek(epB).tag(1), drain())
		c.add("peek", "masked-"+size, message.tag(0x11), idle(), peek(epB).tag(0x10).ignore(0xF), drain())
		if !c.connected() {
			c.add("peek", "source-"+size, message.tag(1), send(epC, epB, 4).tag(1), idle(),
				peek(epB).tag(1).from(epC), peek(epB).tag(1).from(epA), drain())
		}
		if c.strict {
			c.add("peek", "untagged-"+size, message, send(epA, epB, 4), idle(), peek(epB), drain())
		}
	}
}

// backlogs send more unwanted bytes than a receiver is likely to store, and then a message that it wants.
func (c *catalogue) backlogs() {
	for _, n := range []int{60, c.longest(8 << 10)} {
		c.add("backlog", bytesLabel(n), append(times(40, send(epA, epB, n).tag(1)),
			send(epA, epB, n).tag(2), recv(epB, n).tag(2), idle(), drain())...)
	}
}

// crossings leave an unwanted message on the way by which an acknowledgement must come back.
// The receiver is polled first, since only then does a history show that the answer is due.
func (c *catalogue) crossings() {
	for _, n := range c.few() {
		for _, level := range []ofi.Level{ofi.LevelDelivery, ofi.LevelTransmit} {
			c.add("crossing", fmt.Sprintf("%v-%dB", level, n), append(warmUp(),
				send(epB, epA, n), pollAll(), recv(epB, 8), send(epA, epB, 8).level(level), poll(epB), idle(), drain())...)
		}
	}
}

func (c *catalogue) cancels() {
	message := send(epA, epB, 8)
	c.add("cancel", "unmatched", append(warmUp(), recv(epB, 8).context(1), cancel(epB, 1))...)
	c.add("cancel", "then-message", recv(epB, 8).context(1), recv(epB, 8), cancel(epB, 1), message)
	c.add("cancel", "second", recv(epB, 8), recv(epB, 8).context(1), cancel(epB, 1), message)
	c.add("cancel", "tagged", recv(epB, 8).tag(1).context(1), cancel(epB, 1), pollAll(), message.tag(1), drain())
	// A provider may keep a list for each kind of filter, and has to search them all.
	unmatched := recv(epB, 8).context(1)
	c.add("cancel-filtered", "masked", unmatched.tag(0x10).ignore(0xF), cancel(epB, 1), pollAll(), message.tag(0x11), drain())
	if !c.connected() {
		c.add("cancel-filtered", "source", unmatched.from(epA), cancel(epB, 1), pollAll(), message, drain())
		c.add("cancel-filtered", "tagged-source", unmatched.from(epA).tag(1), cancel(epB, 1), pollAll(), message.tag(1), drain())
	}
	c.add("cancel", "ended", recv(epB, 8).context(1), message, pollAll(), cancel(epB, 1))
	c.add("cancel-multi", "part-used", recv(epB, 256).multi().context(1), message, pollAll(), cancel(epB, 1))
	c.add("cancel-multi", "unused", append(warmUp(), recv(epB, 256).multi().context(1), cancel(epB, 1))...)
	c.add("cancel-multi", "unread", recv(epB, 256).multi().context(1), message, message, poll(epA), cancel(epB, 1))
	for _, n := range c.few() {
		c.add("cancel", "matched-"+bytesLabel(n), recv(epB, n).context(1), send(epA, epB, n), poll(epA), cancel(epB, 1), drain())
		c.add("cancel", "send-"+bytesLabel(n), send(epA, epB, n).context(1), message, cancel(epA, 1), pollAll(), drain())
	}
}
