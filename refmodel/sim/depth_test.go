package sim_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

var depth = flag.Int("depth", 10_000, "how many posts are outstanding in each backlog")

// backlog is a script that has n posts outstanding at once. Message i holds the
// number i, and its posts have the context i, counting from 1.
type backlog struct {
	name       string
	kind       ofi.EndpointType
	strictOnly bool
	run        func(*deep)
}

var backlogs = []backlog{
	{"posted", rdm, false, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{})
		d.requireDelivered()
	}},
	{"unexpected", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{})
		d.Settle()
		d.recvAll(plain)
		d.requireDelivered()
	}},
	{"unread", rdm, false, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{})
		d.Settle()
		d.requireDelivered()
	}},
	{"tags-posted", rdm, false, func(d *deep) {
		for i := d.n; i > 0; i-- {
			d.recvOne(i, masked(i))
		}
		d.sendAll(ofi.Send{Tag: tagged})
		d.requireDelivered()
	}},
	{"tags-unexpected", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{Tag: tagged})
		for i := d.n; i > 0; i-- {
			d.recvOne(i, masked(i))
		}
		d.requireDelivered()
	}},
	{"wildcards-before-tags", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{Tag: tagged})
		d.recvAll(func(i int) ofi.Recv {
			if i > d.n/2 {
				return masked(i)
			}
			return ofi.Recv{Filter: ofi.Filter{Tag: tagged, Ignore: ^uint64(0)}}
		})
		d.requireDelivered()
	}},
	{"peeked-one-by-one", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{Tag: tagged})
		d.Settle()
		for i := 1; i <= d.n; i++ {
			_, err := d.b.Peek(masked(d.n + 1).Filter)
			require.ErrorIs(d.t, err, ofi.ErrAgain)
			d.retry(func() error { _, err := d.b.Peek(masked(i).Filter); return err })
			d.recvOne(i, masked(i))
			d.collect(0, i)
		}
		d.requireDelivered()
	}},
	{"persistent", rdm, false, func(d *deep) {
		for i := 1; i <= d.n; i++ {
			d.recvOne(i, ofi.Recv{Persistent: true})
			d.sendOne(i, ofi.Send{Level: ofi.LevelPersistent})
		}
		d.requireDelivered()
		d.crash("B")
		found, err := d.Recover("B")
		require.NoError(d.t, err)
		require.Len(d.t, found, d.n)
	}},
	{"slices-one", rdm, false, func(d *deep) { d.requireSliced(256 * d.n) }},
	{"slices-many", rdm, false, func(d *deep) { d.requireSliced(256) }},
	{"slices-behind-unwanted", rdm, true, func(d *deep) {
		c := d.open("C", rdm)
		for range d.n {
			d.retry(func() error { return c.Send(nil, ofi.Send{To: "B", Tag: tagged}) })
		}
		d.length = 100
		d.requireSliced(250)
	}},
	{"canceled-receives", rdm, false, func(d *deep) {
		d.recvAll(plain)
		for i := d.n; i > 0; i-- {
			d.retry(func() error { return d.b.Cancel(ofi.Context(i)) })
		}
		d.collect(0, d.n)
		d.requireEach(d.received, func(e ofi.Entry) bool { return e.Err == ofi.ErrCanceled })
	}},
	{"canceled-without-contexts", rdm, false, func(d *deep) {
		for range d.n {
			d.recv(8, ofi.Recv{})
		}
		for len(d.received) < d.n {
			d.retry(func() error { return d.b.Cancel(0) })
			d.pollBoth()
		}
		require.False(d.t, slices.ContainsFunc(d.received, func(e ofi.Entry) bool { return e.Err != ofi.ErrCanceled }))
		require.Empty(d.t, d.rest(d.b))
	}},
	{"canceled-sends", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{Level: ofi.LevelMatch})
		for i := d.n; i > 0; i-- {
			d.retry(func() error { return d.a.Cancel(ofi.Context(i)) })
		}
		d.collect(d.n, 0)
		d.requireEach(d.sent, func(e ofi.Entry) bool { return e.Err != ofi.OK })
	}},
	{"dead-peer", rdm, false, func(d *deep) {
		d.sendAll(ofi.Send{Level: ofi.LevelMatch})
		d.crash("B")
		owned := slices.DeleteFunc(d.rest(d.a), func(e ofi.Entry) bool { return e.Context == 0 && e.Err == ofi.ErrIO })
		d.requireEach(owned, func(e ofi.Entry) bool { return e.Err != ofi.OK })
	}},
	{"late-errors", rdm, true, func(d *deep) {
		d.sendAll(ofi.Send{})
		d.Settle()
		d.crash("B")
		for range d.n {
			if entry := d.next(d.a); entry.Err == ofi.OK {
				require.Equal(d.t, []ofi.Event{{Kind: ofi.EventError, Peer: "B"}}, d.events(d.a))
			}
		}
		require.Empty(d.t, d.rest(d.a))
	}},
	{"commits", rdm, true, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{Level: ofi.LevelCommit})
		d.collect(0, d.n)
		require.Empty(d.t, d.sent)
		for _, entry := range slices.Backward(d.received) {
			require.NoError(d.t, d.b.Commit(entry.Receipt))
		}
		d.requireDelivered()
	}},
	{"end-behind-unread", msg, true, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{})
		require.NoError(d.t, d.a.Finish())
		require.Equal(d.t, []ofi.Event{{Kind: ofi.EventEnd}}, d.events(d.b))
		d.requireBuffersFull()
	}},
	{"try-close", rdm, true, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{})
		d.retry(d.a.TryClose)
		d.requireEach(d.rest(d.b), func(e ofi.Entry) bool { return e.Err == ofi.OK })
		d.requireBuffersFull()
	}},
	{"shutdown", msg, true, func(d *deep) {
		d.recvAll(plain)
		d.sendAll(ofi.Send{Tag: tagged, Level: ofi.LevelMatch})
		for err := d.a.Shutdown(); !errors.Is(err, ofi.ErrPendingSends); err = d.a.Shutdown() {
			require.Error(d.t, err)
		}
		d.collect(d.n, d.n)
		d.requireEach(d.sent, func(e ofi.Entry) bool { return e.Err != ofi.OK })
		d.requireEach(d.received, func(e ofi.Entry) bool { return e.Err != ofi.OK })
	}},
}

// eachBacklog calls f with a name and a script for each backlog in each profile.
func eachBacklog(f func(name string, run func(t testing.TB, seed uint64))) {
	for _, b := range backlogs {
		for _, profile := range []history.ProfileName{history.Strict, history.Libfabric} {
			if profile == history.Strict || !b.strictOnly {
				f(fmt.Sprint(b.name, "/", profile), func(t testing.TB, seed uint64) { b.run(newDeep(t, profile, seed, b.kind)) })
			}
		}
	}
}

func TestDeepBacklogs(t *testing.T) {
	var seed uint64
	eachBacklog(func(name string, run func(testing.TB, uint64)) {
		seed++
		t.Run(name, func(t *testing.T) { run(t, seed) })
	})
}

func BenchmarkBacklogs(b *testing.B) {
	eachBacklog(func(name string, run func(testing.TB, uint64)) {
		b.Run(name, func(b *testing.B) {
			for seed := uint64(0); b.Loop(); seed++ {
				run(b, seed)
			}
		})
	})
}

// deep is a pair with room for n posts, and the entries that each side has read.
type deep struct {
	*pair
	n              int
	length         int      // of each message
	buffers        [][]byte // by context
	sent, received []ofi.Entry
}

func newDeep(t testing.TB, name history.ProfileName, seed uint64, kind ofi.EndpointType) *deep {
	return &deep{pair: newPairOn(t, simulator(t, name, seed), kind, *depth, *depth), n: *depth, length: 8, buffers: make([][]byte, *depth+1)}
}

var tagged = ofi.Some[uint64](0)

func plain(int) ofi.Recv { return ofi.Recv{} }

// masked selects message i alone, under one of three masks.
func masked(i int) ofi.Recv {
	return ofi.Recv{Filter: ofi.Filter{Tag: ofi.Some(uint64(i)), Ignore: uint64(i%3) << 40}}
}

func (d *deep) recvOne(i int, opts ofi.Recv) {
	opts.Context = ofi.Context(i)
	d.buffers[i] = d.recv(8, opts)
}

func (d *deep) recvAll(opts func(int) ofi.Recv) {
	for i := 1; i <= d.n; i++ {
		d.recvOne(i, opts(i))
	}
}

func (d *deep) sendOne(i int, opts ofi.Send) {
	if opts.Context = ofi.Context(i); opts.Tag.Present {
		opts.Tag.Value = uint64(i)
	}
	payload := make([]byte, d.length)
	binary.LittleEndian.PutUint64(payload, uint64(i))
	d.sendBytes(payload, opts)
}

func (d *deep) sendAll(opts ofi.Send) {
	for i := 1; i <= d.n; i++ {
		d.sendOne(i, opts)
	}
}

// pollBoth asks each side for one entry, and reports whether there was any.
func (d *deep) pollBoth() bool {
	var out [2]ofi.Entry
	a, errA := d.a.Poll(out[:1])
	b, errB := d.b.Poll(out[1:])
	require.NoError(d.t, errors.Join(errA, errB))
	d.sent, d.received = append(d.sent, out[:a]...), append(d.received, out[1:1+b]...)
	return a+b > 0
}

// collect polls until each side has read so many entries in all.
func (d *deep) collect(sent, received int) {
	for empty := 0; len(d.sent) < sent || len(d.received) < received; empty++ {
		if d.pollBoth() {
			empty = 0
		} else if empty > 100 {
			d.t.Fatalf("stuck at %d and %d entries", len(d.sent), len(d.received))
		}
	}
}

// requireEach requires one entry for each context, and all of them good.
func (d *deep) requireEach(entries []ofi.Entry, good func(ofi.Entry) bool) {
	require.Equal(d.t, d.n, len(entries))
	seen := make([]bool, d.n+1)
	for _, entry := range entries {
		if entry.Context == 0 || seen[entry.Context] || !good(entry) {
			d.t.Fatalf("a second entry, or a wrong one: %+v", entry)
		}
		seen[entry.Context] = true
	}
}

func (d *deep) requireBuffersFull() {
	for i := 1; i <= d.n; i++ {
		if got := binary.LittleEndian.Uint64(d.buffers[i]); got != uint64(i) {
			d.t.Fatalf("receive %d holds message %d", i, got)
		}
	}
}

func (d *deep) requireDelivered() {
	d.collect(d.n, d.n)
	d.requireEach(d.sent, func(e ofi.Entry) bool { return e.Err == ofi.OK })
	d.requireEach(d.received, func(e ofi.Entry) bool { return e.Err == ofi.OK && e.Len == 8 })
	d.requireBuffersFull()
}

// requireSliced has every message go into multi-receive buffers, the first of
// this size and the others small, and requires that they lie there in the order sent.
func (d *deep) requireSliced(size int) {
	d.sendAll(ofi.Send{})
	for i := 1; i <= d.n; i++ {
		d.buffers[i], size = make([]byte, size), min(size, 256)
		d.retry(func() error { return d.b.Recv(d.buffers[i], ofi.Recv{Context: ofi.Context(i), Multi: true}) })
	}
	d.collect(d.n, d.n)
	slots := slices.DeleteFunc(append(d.received, d.rest(d.b)...), func(e ofi.Entry) bool { return e.Kind == ofi.EntryRelease })
	slices.SortFunc(slots, func(a, b ofi.Entry) int {
		return cmp.Or(cmp.Compare(a.Context, b.Context), a.Offset.Value-b.Offset.Value)
	})
	require.Equal(d.t, d.n, len(slots))
	for i, slot := range slots {
		if got := binary.LittleEndian.Uint64(d.buffers[slot.Context][slot.Offset.Value:]); got != uint64(i+1) {
			d.t.Fatalf("slice %d holds message %d", i+1, got)
		}
	}
}
