package impl_test

import (
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// deep is a receiver, B, and two senders, A and C, whose queues can hold some depth of posts and a few more.
type deep struct {
	a, b, c *endpoint
	depth   int
	entries []ofi.Entry
}

func newDeep(w *world, depth int) *deep {
	cfg := ofi.Config{TxSize: depth + 16, RxSize: depth + 16, Caps: ofi.CapFence}
	return &deep{w.endpoint("A", cfg), w.endpoint("B", cfg), w.endpoint("C", cfg), depth, make([]ofi.Entry, 64)}
}

// up and down count from 1 to the depth, and back.
func (d *deep) up(do func(i uint64)) {
	for i := range d.depth {
		do(uint64(i + 1))
	}
}

func (d *deep) down(do func(i uint64)) { d.up(func(i uint64) { do(uint64(d.depth+1) - i) }) }

// take reads n entries, which must have some result.
func (d *deep) take(e *endpoint, n int, result ofi.Errno) {
	for n > 0 {
		got := must(e.Poll(d.entries[:min(n, len(d.entries))]))
		for _, entry := range d.entries[:got] {
			if entry.Err != result {
				e.w.t.Fatalf("%+v should be %v", entry, result)
			}
		}
		if n -= got; got == 0 {
			e.w.turn()
		}
	}
}

func (d *deep) post(i uint64, filter ofi.Filter) {
	check(d.b.Recv(nil, ofi.Recv{Context: ofi.Context(i), Filter: filter}))
}

func exact(tag uint64, from ofi.Addr) ofi.Filter { return ofi.Filter{Tag: ofi.Some(tag), From: from} }

func (d *deep) receivesInReverse(from ofi.Addr) {
	d.up(func(i uint64) { d.post(i, exact(i, from)) })
	d.down(func(i uint64) { check(d.a.Send(nil, tagged(i))) })
	d.take(d.b, d.depth, ofi.OK)
}

func (d *deep) messagesInReverse(from ofi.Addr, peek bool) {
	d.up(func(i uint64) { check(d.a.Send(nil, tagged(i))) })
	d.b.w.turn()
	d.down(func(i uint64) {
		if peek {
			must(d.b.Peek(exact(i, from)))
		}
		d.post(i, exact(i, from))
	})
	d.take(d.b, d.depth, ofi.OK)
}

// cancelSends cancels sends in reverse, and lets their receiver see each cancel by itself.
func (d *deep) cancelSends(context func(i uint64) ofi.Context) {
	d.up(func(i uint64) { check(d.a.Send(nil, ofi.Send{To: "B", Context: context(i), Level: ofi.LevelMatch})) })
	d.down(func(i uint64) {
		check(d.a.Cancel(context(i)))
		d.take(d.a, 1, ofi.ErrCanceled)
	})
}

func ownContext(i uint64) ofi.Context { return ofi.Context(i) }

// BenchmarkDepth works through queues from the wrong end. A linear cost gives 10 x-small.
func BenchmarkDepth(b *testing.B) {
	long := make([]byte, 16<<10+1)
	for _, test := range []struct {
		name string
		work func(d *deep)
	}{
		{"receives", func(d *deep) { d.receivesInReverse("") }},
		{"receives-from", func(d *deep) { d.receivesInReverse("A") }},
		{"receives-and-masks", func(d *deep) {
			for i := range uint64(8) {
				d.post(1, ofi.Filter{Tag: ofi.Some((i + 1) << 32), Ignore: 0xff})
			}
			d.receivesInReverse("")
			for range 8 {
				check(d.b.Cancel(1))
			}
			d.take(d.b, 8, ofi.ErrCanceled)
		}},
		{"receives-untagged-from", func(d *deep) {
			d.up(func(i uint64) { d.post(i, ofi.Filter{From: []ofi.Addr{"A", "C"}[2*(int(i)-1)/d.depth]}) })
			for _, sender := range []*endpoint{d.c, d.a} {
				for range d.depth / 2 {
					check(sender.Send(nil, quiet))
				}
				d.take(d.b, d.depth/2, ofi.OK)
			}
		}},
		{"messages", func(d *deep) { d.messagesInReverse("", false) }},
		{"messages-from", func(d *deep) { d.messagesInReverse("A", false) }},
		{"messages-peeked", func(d *deep) { d.messagesInReverse("", true) }},
		{"messages-two-tags", func(d *deep) {
			d.up(func(i uint64) { check(d.a.Send(nil, tagged(2*(i-1)/uint64(d.depth)))) })
			d.b.w.turn()
			d.down(func(i uint64) { d.post(i, exact(2*(i-1)/uint64(d.depth), "")) })
			d.take(d.b, d.depth, ofi.OK)
		}},
		{"cancel-receives", func(d *deep) {
			d.up(func(i uint64) { d.post(i, ofi.Filter{}) })
			d.down(func(i uint64) { check(d.b.Cancel(ofi.Context(i))) })
			d.take(d.b, d.depth, ofi.ErrCanceled)
		}},
		{"cancel-sends", func(d *deep) { d.cancelSends(ownContext) }},
		{"cancel-sends-one-context", func(d *deep) { d.cancelSends(func(uint64) ofi.Context { return 1 }) }},
		{"fence", func(d *deep) {
			// One in ten is long, and stays with its sender until the fence takes it in.
			d.up(func(i uint64) {
				check(d.a.Send(long[:len(long)*int(i%10/9)], ofi.Send{To: "B"}))
			})
			check(d.a.Send(nil, ofi.Send{To: "B", Fence: true}))
			d.take(d.a, d.depth, ofi.OK)
			for range d.depth + 1 {
				check(d.b.Recv(long, ofi.Recv{}))
			}
			d.take(d.b, d.depth+1, ofi.OK)
			d.take(d.a, 1, ofi.OK)
		}},
	} {
		b.Run(test.name, func(b *testing.B) {
			bySize(b, 1600, 16_000, func(b *testing.B, depth int) func() {
				d := newDeep(newWorld(b, impl.Options{}), depth)
				return func() { test.work(d) }
			})
		})
	}
}

func TestACancelCostsItsReceiverTheSameAtAnyDepth(t *testing.T) {
	accessesEach := func(depth int) int {
		d, accesses := newDeep(newUnwatchedWorld(t), depth), 0
		watchAccesses(func(shm.Op, int) { accesses++ }, func() { d.cancelSends(ownContext) })
		return accesses / depth
	}
	require.LessOrEqual(t, accessesEach(1000), accessesEach(100)+1)
}

func TestCancelsThatOverrunTheirLogAreHeeded(t *testing.T) {
	d := newDeep(newWorld(t, impl.Options{}), 100)
	d.up(func(i uint64) { d.a.send(nil, ofi.Send{To: "B", Context: ownContext(i), Level: ofi.LevelMatch}) })
	// B makes no call meanwhile.
	d.down(func(i uint64) { check(d.a.Cancel(ownContext(i - 1))) })
	d.up(func(i uint64) {
		result := ofi.ErrCanceled
		if i == 100 {
			result = ofi.OK
			d.post(1, ofi.Filter{})
		}
		d.a.expect(sent(ownContext(i), result))
	})
}
