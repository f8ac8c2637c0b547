package worker

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// puppet is a provider and its endpoint, whose part the test plays by hand.
type puppet struct {
	ofi.Endpoint
	buffers   map[ofi.Context][]byte
	refusal   error
	ready     chan []ofi.Entry
	reading   chan struct{}
	committed ofi.Receipt
}

func newPuppet() *puppet {
	return &puppet{buffers: map[ofi.Context][]byte{}, ready: make(chan []ofi.Entry, 1), reading: make(chan struct{}, 1)}
}

func (p *puppet) Open(ofi.Addr, ofi.Config) (ofi.Endpoint, error) { return p, nil }
func (p *puppet) Config() ofi.Config                              { return history.DefaultConfig() }
func (p *puppet) Close() error                                    { return nil }
func (p *puppet) Commit(r ofi.Receipt) error                      { p.committed = r; return nil }
func (p *puppet) Send(b []byte, o ofi.Send) error                 { p.buffers[o.Context] = b; return p.refusal }
func (p *puppet) Recv(b []byte, o ofi.Recv) error                 { p.buffers[o.Context] = b; return p.refusal }
func (p *puppet) Poll(entries []ofi.Entry) (int, error)           { return copy(entries, <-p.ready), nil }

// Read returns the first slice of buffer 1, once it is interrupted.
func (p *puppet) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	p.reading <- struct{}{}
	<-ctx.Done()
	return copy(entries, []ofi.Entry{slice(0, 8)}), nil
}

type rig struct {
	*puppet
	t      *testing.T
	worker *Local
}

func newRig(t *testing.T) rig {
	r := rig{puppet: newPuppet(), t: t}
	r.worker = NewLocal(r.puppet, nil)
	t.Cleanup(func() { r.worker.Release(true) })
	r.do(Request{Op: OpOf(history.Open), Endpoint: "A"})
	return r
}

func (r rig) do(req Request) Reply {
	reply, err := r.worker.Start(req).Wait(time.Minute)
	require.NoError(r.t, err)
	return reply
}

func (r rig) read(entry ofi.Entry) Entry {
	r.ready <- []ofi.Entry{entry}
	return r.do(Request{Op: OpOf(history.Read)}).Entries[0]
}

func (r rig) stray() []ofi.Context { return r.do(Request{Op: Audit}).Stray }

func slice(offset, length int) ofi.Entry {
	return ofi.Entry{Kind: ofi.EntryRecv, Context: 1, Offset: ofi.Some(offset), Len: length}
}

func TestPayloadsAreToldApart(t *testing.T) {
	for msg := history.MsgID(1); msg <= MaxMsg; msg++ {
		payload := make([]byte, 3*period)
		writePayload(payload, msg)
		for _, n := range []int{1, 2, period, period + 1, len(payload)} {
			found, corrupt := identify(payload[:n])
			require.Equal(t, msg, found)
			require.False(t, corrupt)
		}
		for shift := 1; shift < period; shift++ {
			_, corrupt := identify(payload[shift:][:2])
			require.True(t, corrupt, "message %d shifted by %d", msg, shift)
		}
		require.Less(t, slices.Max(payload), byte(returnedFill))
		payload[len(payload)-2] ^= 1
		_, corrupt := identify(payload)
		require.True(t, corrupt)
	}
}

func TestOddEntriesRaiseNoFalseAlarm(t *testing.T) {
	with := func(e ofi.Entry, edit func(*ofi.Entry)) ofi.Entry { edit(&e); return e }
	for name, c := range map[string]struct {
		entry   ofi.Entry
		msg     history.MsgID
		corrupt bool
	}{
		"whole":               {entry: slice(60, 40), msg: 7},
		"one byte":            {entry: slice(60, 1), msg: 7},
		"no bytes":            {entry: slice(60, 0)},
		"runs past the end":   {entry: slice(60, math.MaxInt), msg: 7},
		"starts past the end": {entry: slice(120, 10)},
		"negative offset":     {entry: slice(-1, 10)},
		"negative length":     {entry: slice(60, -1)},
		"no offset":           {entry: with(slice(0, 40), func(e *ofi.Entry) { e.Offset.Present = false })},
		"unknown context":     {entry: with(slice(0, 40), func(e *ofi.Entry) { e.Context = 9 })},
		"canceled":            {entry: with(slice(0, 40), func(e *ofi.Entry) { e.Err = ofi.ErrCanceled })},
		"truncated":           {entry: with(slice(60, 40), func(e *ofi.Entry) { e.Err = ofi.ErrTruncated }), msg: 7},
		"never written":       {entry: slice(0, 1), corrupt: true},
		"misplaced":           {entry: slice(61, 8), corrupt: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 100, Multi: true})
			writePayload(r.buffers[1][60:], 7)
			entry := r.read(c.entry)
			assert.Equal(t, c.msg, entry.Msg)
			assert.Equal(t, c.corrupt, entry.Corrupt)
			assert.Equal(t, c.entry, entry.Recorded().Entry, "the entry is passed on as it came")
			assert.Empty(t, r.stray())
		})
	}
}

func TestSourceIsOverwrittenAsSoonAsAllowed(t *testing.T) {
	r := newRig(t)
	held := func(post ofi.Context) bool { return isPayload(r.buffers[post], history.MsgID(post)) }
	r.do(Request{Op: OpOf(history.Send), Context: 1, Msg: 1, Len: 300})
	r.do(Request{Op: OpOf(history.Send), Context: 2, Msg: 2, Len: 8, Inject: true})
	r.do(Request{Op: OpOf(history.Send), Context: 3, Msg: 3, Len: 8, Quiet: true})
	assert.Equal(t, []bool{true, false, true}, []bool{held(1), held(2), held(3)})

	r.read(ofi.Entry{Context: 1})
	r.read(ofi.Entry{Context: 3, Err: ofi.ErrIO})
	assert.Equal(t, []bool{false, true}, []bool{held(1), held(3)})

	r.do(Request{Op: OpOf(history.Close)})
	assert.False(t, held(3))
	assert.Empty(t, r.stray())
}

func TestStrayWritesAreReportedOnce(t *testing.T) {
	at := func(buf []byte, i int) *byte { return (*byte)(unsafe.Add(unsafe.Pointer(&buf[0]), i)) }
	for name, misbehave := range map[string]func(rig){
		"before":      func(r rig) { *at(r.buffers[1], -1) = 0 },
		"just behind": func(r rig) { *at(r.buffers[1], 100) = 0 },
		"far behind":  func(r rig) { *at(r.buffers[1], 500) = 0 },
		"after entry": func(r rig) { r.read(slice(0, 0)); r.buffers[1][99] = 0 },
		"after close": func(r rig) { r.do(Request{Op: OpOf(history.Close)}); r.buffers[1][0] = 0 },
		"into a source": func(r rig) {
			r.do(Request{Op: OpOf(history.Send), Context: 1, Msg: 1, Len: 8})
			r.buffers[1][7] = 0
			r.read(ofi.Entry{Context: 1})
		},
		"after a refusal": func(r rig) {
			r.refusal = ofi.ErrAgain
			r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 8})
			r.buffers[1][0] = 0
			r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 8})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 100})
			misbehave(r)
			assert.Equal(t, []ofi.Context{1}, r.stray())
			assert.Empty(t, r.stray())
		})
	}
}

func TestSecondEntryIsNotCalledCorrupt(t *testing.T) {
	r := newRig(t)
	r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 8})
	writePayload(r.buffers[1], 5)
	entry := slice(0, 8)
	entry.Receipt = 77
	assert.EqualValues(t, 5, r.read(entry).Msg)
	assert.False(t, r.read(entry).Corrupt)

	r.do(Request{Op: OpOf(history.Commit), Msg: 5})
	assert.EqualValues(t, 77, r.committed)
}

func TestReleaseSparesASliceThatAnotherThreadHolds(t *testing.T) {
	r := newRig(t)
	r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 16, Multi: true})
	writePayload(r.buffers[1][:8], 5)
	slow := r.worker.Start(Request{Op: OpOf(history.Read), Block: true})
	<-r.reading
	r.read(ofi.Entry{Kind: ofi.EntryRelease, Context: 1})
	r.do(Request{Op: Interrupt})

	reply, err := slow.Wait(time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, 5, reply.Entries[0].Msg)
	assert.True(t, isFilled(r.buffers[1], returnedFill))
}

func TestLocalBreakdownsAreTyped(t *testing.T) {
	r := newRig(t)
	var failure *Failure
	_, err := r.worker.Start(Request{Op: OpOf(history.Read)}).Wait(time.Millisecond)
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, Hang, failure.Kind)
	close(r.ready)

	_, err = r.worker.Start(Request{Op: OpOf(history.Finish)}).Wait(time.Minute) // the puppet has no Finish
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, Crash, failure.Kind)
	assert.Contains(t, failure.Stderr, "Finish")
}

func TestUnfilledSeesAnyByteOfAnOutstandingReceive(t *testing.T) {
	r := newRig(t)
	empty := func(post ofi.Context) bool { return r.do(Request{Op: OpOf(history.Unfilled), Context: post}).Empty }
	r.do(Request{Op: OpOf(history.Recv), Context: 1, Len: 8})
	assert.True(t, empty(1))
	assert.False(t, empty(2), "there is no such receive")
	r.buffers[1][7] = 1
	assert.False(t, empty(1))
}

func TestSendsWithNoContextComeBackTogether(t *testing.T) {
	r := newRig(t)
	r.do(Request{Op: OpOf(history.Send), Len: 8, Msg: 1})
	first := r.buffers[0]
	r.do(Request{Op: OpOf(history.Send), Len: 8, Msg: 2})
	second := r.buffers[0]

	r.read(ofi.Entry{Kind: ofi.EntrySend})
	r.read(ofi.Entry{Kind: ofi.EntrySend, Err: ofi.ErrIO}) // it may belong to neither
	assert.True(t, isPayload(first, 1) && isPayload(second, 2), "either may still be lent")
	r.read(ofi.Entry{Kind: ofi.EntrySend})
	assert.True(t, isFilled(first, returnedFill) && isFilled(second, returnedFill))
}

func TestAReceiveWithNoContextIsToldFromASend(t *testing.T) {
	r := newRig(t)
	r.do(Request{Op: OpOf(history.Recv), Len: 8})
	writePayload(r.buffers[0], 5)
	r.do(Request{Op: OpOf(history.Send), Len: 8, Msg: 1})
	assert.Equal(t, history.MsgID(5), r.read(ofi.Entry{Kind: ofi.EntryRecv, Len: 8}).Msg)
	assert.True(t, isPayload(r.buffers[0], 1))
}
