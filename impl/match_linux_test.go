package impl_test

import (
	"bytes"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func tagged(tag uint64) ofi.Send {
	opts := quiet
	opts.Tag = ofi.Some(tag)
	return opts
}

func TestFiltersChooseTheOldestThatFits(t *testing.T) {
	for _, early := range []bool{true, false} {
		w := newWorld(t, impl.Options{})
		a, b := w.pair(ofi.Config{})
		post := func() {
			b.recv(9, ofi.Recv{Context: 1, Filter: ofi.Filter{From: "C"}})
			b.recv(9, ofi.Recv{Context: 2, Filter: ofi.Filter{Tag: ofi.Some[uint64](0x10), Ignore: 0xf}})
			b.recv(9, ofi.Recv{Context: 3})
			b.recv(9, ofi.Recv{Context: 4, Filter: ofi.Filter{From: "A", Tag: ofi.Some[uint64](0), Ignore: ^uint64(0)}})
		}
		a.send(nil, tagged(0x1f))
		b.recv(0, ofi.Recv{Filter: ofi.Filter{Tag: ofi.Some[uint64](0x1f)}})
		b.entry() // the link now stands, so the short cut for inline messages is tried
		if !early {
			post()
		}
		a.send(make([]byte, 1), tagged(0x1f))
		a.send(make([]byte, 2), quiet)
		a.send(make([]byte, 3), tagged(0x11))
		if early {
			b.expectSilence()
			post()
		}
		first, third := received(2, 1), received(4, 3)
		first.Tag, third.Tag = ofi.Some[uint64](0x1f), ofi.Some[uint64](0x11)
		b.expect(first, received(3, 2), third)
		require.NoError(t, b.Cancel(1))
		b.expect(ofi.Entry{Kind: ofi.EntryRecv, Context: 1, Err: ofi.ErrCanceled})
	}
}

func TestUnwantedMessagesBlockNothing(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{TxSize: 64})
	unwanted := payload(16<<10, 1)
	for range 63 {
		a.send(unwanted, ofi.Send{To: "B", Tag: ofi.Some[uint64](7), Level: ofi.LevelMatch})
	}
	for seed := range byte(200) {
		got := b.recv(eager, ofi.Recv{})
		a.send(payload(eager, seed), ofi.Send{To: "B", Level: ofi.LevelMatch})
		b.expect(received(0, eager))
		a.expect(sent(0, ofi.OK))
		require.Equal(t, payload(eager, seed), got)
	}
	filter := ofi.Filter{Tag: ofi.Some[uint64](7)}
	for range 63 {
		envelope, err := b.Peek(filter)
		require.NoError(t, err)
		require.Equal(t, ofi.Envelope{Source: "A", Len: len(unwanted), Tag: filter.Tag}, envelope)
		got := b.recv(envelope.Len, ofi.Recv{Filter: filter})
		require.Equal(t, ofi.OK, b.entry().Err)
		require.True(t, bytes.Equal(unwanted, got))
	}
	_, err := b.Peek(filter)
	require.ErrorIs(t, err, ofi.ErrAgain)
}

func TestAShortMessageDoesNotOvertakeALongOne(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	b.recv(streamed, ofi.Recv{Context: 1})
	b.recv(inline, ofi.Recv{Context: 2})
	a.send(payload(streamed, 1), ofi.Send{To: "B"})
	_, _ = b.Poll(nil)
	a.send(payload(inline, 2), quiet)
	require.NoError(t, b.Cancel(1), "a claimed receive ends as it would have")
	b.expect(received(1, streamed), received(2, inline))
}

func slice(context ofi.Context, offset, size int, release bool) ofi.Entry {
	entry := received(context, size)
	entry.Offset, entry.Release = ofi.Some(offset), release
	return entry
}

func truncated(entry ofi.Entry, lost int) ofi.Entry {
	entry.Err, entry.Overflow = ofi.ErrTruncated, lost
	return entry
}

func TestMultiReceive(t *testing.T) {
	for name, test := range map[string]struct {
		policy impl.MultiRecvPolicy
		sizes  []int
		want   []ofi.Entry
	}{
		"released under the minimum": {impl.NextBuffer, []int{60, 24, 1, 5},
			[]ofi.Entry{slice(1, 0, 60, false), slice(1, 60, 24, false), slice(1, 84, 1, true), slice(2, 0, 5, false)}},
		"moves on": {impl.NextBuffer, []int{60, 60},
			[]ofi.Entry{slice(1, 0, 60, false), {Kind: ofi.EntryRelease, Context: 1}, slice(2, 0, 60, false)}},
		"truncates in place": {impl.Truncate, []int{60, 60, 5},
			[]ofi.Entry{slice(1, 0, 60, false), truncated(slice(1, 60, 40, true), 20), slice(2, 0, 5, false)}},
		"too long for an unused buffer": {impl.NextBuffer, []int{101},
			[]ofi.Entry{truncated(slice(1, 0, 100, true), 1)}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newWorld(t, impl.Options{MultiRecv: test.policy}).pair(ofi.Config{MinMultiRecv: 16})
			buffers := [][]byte{b.recv(100, ofi.Recv{Context: 1, Multi: true}), b.recv(100, ofi.Recv{Context: 2, Multi: true})}
			for _, size := range test.sizes {
				a.send(payload(size, 1), quiet)
			}
			for _, want := range test.want {
				b.expect(want)
				require.Equal(t, payload(want.Len, 1), buffers[want.Context-1][want.Offset.Value:][:want.Len])
			}
			b.expectSilence()
			require.NoError(t, b.Cancel(2))
			b.expect(ofi.Entry{Kind: ofi.EntryRecv, Context: 2, Err: ofi.ErrCanceled, Release: true})
		})
	}
}

func TestReleaseWaitsForASlowSlice(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	c := w.endpoint("C", ofi.Config{})
	b.recv(streamed+1, ofi.Recv{Context: 1, Multi: true})
	a.send(payload(streamed, 1), ofi.Send{To: "B"})
	_, _ = b.Poll(nil)
	c.send([]byte{1}, quiet)
	fromC := slice(1, streamed, 1, false)
	fromC.Source = "C"
	b.expect(fromC, slice(1, 0, streamed, true))
}

func TestUnreadEntriesHoldSendersBack(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{TxSize: 8, RxSize: 1})
	b.recv(1, ofi.Recv{Context: 1, Multi: true}) // it takes empty messages without end
	accepted := 0
	for ; a.Send(nil, quiet) == nil; accepted++ {
		require.Less(t, accepted, 2000)
		w.turn()
	}
	for range accepted {
		b.expect(slice(1, 0, 0, false))
	}
	b.expectSilence()
}
