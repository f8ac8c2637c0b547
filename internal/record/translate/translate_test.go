package translate

import (
	"errors"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

func TestOnlyAMessageWithNoEqualInFlightIsNamed(t *testing.T) {
	s, a, b := pair()
	same, other, again := a.inject(1, 0, "same"), a.inject(1, 0, "else"), a.inject(1, 0, "same")
	first, second, third := b.recv(0, 0), b.recv(0, 0), b.recv(0, 0)
	b.read(got(third, again), got(second, other), got(first, same))
	b.read(got(b.recv(0, 0), a.inject(1, 0, "same")))
	o := s.expect(t)
	assert.Equal(t, []history.MsgID{0, 2, 0, 4}, o.names())
	assert.Equal(t, Summary{
		Provider: "fake", Version: "2.6", Processes: 2, Jobs: 1, Clocks: 1, Transfers: 4, Messages: 4, NotJudged: []Omission{}, Gaps: []string{},
		Received: true, Unclosed: []string{"rank 0", "rank 1"},
	}, *o.Summary)
}

func TestFaultsAreFoundOnOneClockOrTwo(t *testing.T) {
	for name, offsets := range map[string][]int64{"one clock": nil, "ahead": {hour}, "behind": {-hour}} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair(offsets...)
			older, younger := b.recv(anyone, 0), b.recv(0, 0)
			one, two := a.inject(1, 0, "1"), a.inject(1, 0, "2")
			b.read(got(younger, one), got(older, two))
			assert.Contains(t, s.judge(t).rules, "match-order")

			s, a, b = pair(offsets...)
			b.read(with(got(b.recv(0, 0), a.inject(1, 0, "good")), func(e *hook.Entry) { e.Digest = digest("evil") }))
			a.read(got(a.recv(1, 0), b.inject(0, 0, "reply")))
			assert.Contains(t, s.expect(t, "payload").text, `"corrupt":true`)
		})
	}
}

func TestAWriteBeforeTheEntryIsTheProgramsFault(t *testing.T) {
	for _, after := range []hook.Digest{digest("next"), {State: hook.Unmapped}} {
		s, a, b := pair()
		first, second := a.send(1, 0, "once"), a.send(1, 0, "next")
		b.read(got(b.recv(0, 0), second))
		b.read(got(b.recv(0, 0), second))
		a.read(with(sent(first), func(e *hook.Entry) { e.Digest = after }), sent(second))
		s.expect(t, "owned-buffer")
	}
}

func TestAWriteIsFoundThoughTheReadSeemsToStartAtOnce(t *testing.T) {
	s, a, _ := pair()
	send := a.send(1, 0, "once")
	a.read(with(sent(send), func(e *hook.Entry) { e.Digest = digest("next") })).Start = send.End + 1
	s.expect(t, "owned-buffer")
}

func TestBytesThatTheProgramMayHaveChangedAreNotJudged(t *testing.T) {
	t.Run("the sender never read its entry", func(t *testing.T) {
		s, a, b := pair()
		b.read(with(got(b.recv(0, 0), a.send(1, 0, "good")), func(e *hook.Entry) { e.Digest = digest("evil") }))
		assert.Equal(t, []Omission{{"the bytes of a message", 1, unsureSource}}, s.expect(t).NotJudged)
	})
	t.Run("two receives had one buffer", func(t *testing.T) {
		s, a, b := pair()
		first, second := b.recv(0, 0), b.recv(0, 0)
		second.Buffer = first.Buffer
		a.inject(1, 0, "1")
		last := a.inject(1, 0, "2")
		b.read(got(first, last), got(second, last))
		assert.Equal(t, []Omission{{"the bytes of a message", 2, unsureTarget}}, s.expect(t).NotJudged)
	})
}

func TestAnEntryMayBeLoggedBeforeItsPost(t *testing.T) {
	s, a, b := pair()
	for range 2 {
		send, recv := a.send(1, 0, "x"), b.recv(0, 0)
		recv.Buffer = 8
		for r, read := range map[*rank]*hook.Read{a: a.read(sent(send)), b: b.read(got(recv, send))} {
			last := len(r.records) - 1
			r.records[last-1].Base().End, read.Thread = read.End+1, 2
			slices.Reverse(r.records[last-1:])
		}
	}
	o := s.expect(t)
	assert.Equal(t, []history.MsgID{0, 1, 0, 2}, o.names())
	assert.Empty(t, o.NotJudged)
}

func TestPeeksAreJoinedWithTheirAnswers(t *testing.T) {
	s, a, b := pair()
	miss := b.post(hook.FiTRecvMsg, anyone, 0, hook.FlagPeek)
	b.read(hook.Entry{Post: miss.ID, Context: miss.Context, Err: hook.ENoMsg})
	kept, dropped := a.inject(1, 0, "kept"), a.inject(1, 0, "dropped")
	for _, m := range []*hook.Post{kept, dropped} {
		peek := b.post(hook.FiTRecvMsg, anyone, 0, hook.FlagPeek|hook.FlagClaim)
		b.read(got(peek, m))
		claim := b.post(hook.FiTRecvMsg, 77, 0, hook.FlagClaim)
		if claim.Context, claim.Len = peek.Context, 64; m == dropped {
			claim.Flags |= hook.FlagDiscard
		}
		b.read(got(claim, m))
	}
	o := s.expect(t)
	peeks := o.of(history.Peek)
	require.Len(t, peeks, 3)
	assert.Equal(t, ofi.ErrAgain, peeks[0].Result)
	assert.Equal(t, 4, peeks[1].Found.Len)
	assert.Greater(t, peeks[1].End-peeks[1].Start, int64(100), "it runs until its answer")
	assert.Len(t, o.of(history.Discard), 1)
	assert.Equal(t, []history.MsgID{1}, o.names())
}

func TestEveryFormatOfQueue(t *testing.T) {
	for format, want := range map[hook.CQFormat]history.MsgID{hook.FormatContext: 0, hook.FormatMsg: 1, hook.FormatData: 1, hook.FormatTagged: 1} {
		s, a, b := pair()
		b.cq.Format = format
		send := a.inject(1, 5, "x")
		send.Flags, send.Data = send.Flags|hook.FlagRemoteCQData, 1<<40|9
		e := got(b.recv(0, 5), send)
		e.Data = 9
		if format < hook.FormatTagged {
			e.Tag = 0
		}
		if format < hook.FormatData {
			e.Data = 0
		}
		if format < hook.FormatMsg {
			e.Len, e.Flags = 0, 0
		}
		b.read(e)
		assert.Equal(t, []history.MsgID{want}, s.expect(t).names(), format)
	}
}

func TestDataWithoutItsFlagIsOneFinding(t *testing.T) {
	s := newScript(3)
	var sends []*hook.Post
	for i, r := range s.ranks[:2] {
		send := r.inject(2, 0, "same")
		send.Flags, send.Data = send.Flags|hook.FlagRemoteCQData, uint64(i)
		sends = append(sends, send)
	}
	r := s.ranks[2]
	r.read(with(got(r.recv(1, 0), sends[1]), func(e *hook.Entry) { e.Flags &^= hook.FlagRemoteCQData }))
	s.expect(t, "remote-data")
}

func TestAPeekWithoutTheFlagIsJudgedByItsData(t *testing.T) {
	script := func(shown uint64) *script {
		s, a, b := pair()
		send := a.inject(1, 0, "x")
		send.Flags, send.Data = send.Flags|hook.FlagRemoteCQData, 7
		b.read(with(got(b.post(hook.FiTRecvMsg, anyone, 0, hook.FlagPeek), send), func(e *hook.Entry) { e.Flags, e.Data = hook.FlagRecv, shown }))
		return s
	}
	assert.Equal(t, []Omission{{"FI_REMOTE_CQ_DATA on the answer to a peek", 1, unflagged}}, script(7).expect(t).NotJudged)
	script(8).expect(t, "remote-data")
}

func TestNullContexts(t *testing.T) {
	untie := func(e *hook.Entry) { *e = hook.Entry{Source: anyone, Offset: -1} }
	script := func(entries int) *script {
		s, a, b := pair()
		a.cq.Format = hook.FormatContext
		for range 2 {
			a.recv(anyone, 0).Context, a.send(1, 0, "x").Context = 0, 0
			b.inject(0, 0, "y")
		}
		for range entries {
			a.read(with(hook.Entry{}, untie))
		}
		return s
	}
	assert.Len(t, script(4).expect(t).names(), 4)
	assert.NotEmpty(t, script(5).judge(t).rules)
}

func TestWhatAnEndpointBeyondTheContractReceivesIsNotJudged(t *testing.T) {
	for why, change := range map[reason]func(*rank){
		unreliable:    func(r *rank) { r.ep.Type = hook.EndpointDgram },
		otherBuffers:  func(r *rank) { r.ep.PrefixSize = 16 },
		quietReceives: func(r *rank) { r.recv(anyone, 0).Flags = 0 },
	} {
		s, a, b := pair()
		change(b)
		a.inject(1, 0, "lost")
		send := a.send(1, 0, "seen")
		b.read(got(b.recv(0, 0), send))
		a.read(sent(send))
		a.read(got(a.recv(1, 0), b.inject(0, 0, "judged")))
		o := s.expect(t)
		assert.Contains(t, o.NotJudged, Omission{"fi_tsend", 1, why})
		assert.Equal(t, []history.MsgID{1}, o.names())
	}
}

// A buffer's release is judged by the minimum that held when it was posted, and not at all if that is in doubt.
func TestTheMinimumOfAMultiReceiveBuffer(t *testing.T) {
	const low, high = 64, 1 << 16
	for name, c := range map[string]struct {
		before, after []uint64
		rules         []string
		inDoubt       bool
	}{
		"raised":        {before: []uint64{low, high}},
		"lowered":       {before: []uint64{high, low}, rules: []string{"release"}},
		"told late":     {after: []uint64{low}, rules: []string{"release"}},
		"changed later": {before: []uint64{low}, after: []uint64{high}, inDoubt: true},
		"never told":    {inDoubt: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair()
			set := func(values []uint64) {
				for _, value := range values {
					b.log(&hook.Option{Call: b.call(hook.FiSetOpt, epObject), MinMultiRecv: value})
				}
			}
			set(c.before)
			buffer := b.recv(anyone, 0)
			buffer.Len, buffer.Flags = high, buffer.Flags|hook.FlagMultiRecv
			set(c.after)
			b.read(with(got(buffer, a.inject(1, 0, "short")), func(e *hook.Entry) { e.Offset, e.Flags = 0, e.Flags|hook.FlagMultiRecv }))
			o := s.expect(t, c.rules...)
			assert.Equal(t, c.inDoubt, slices.Contains(o.NotJudged, Omission{"fi_tinject", 1, unsureMinimum}))
		})
	}
}

func TestScalableEndpoints(t *testing.T) {
	const tx0, tx1, rx0, rx1, secondQueue = 10, 11, 12, 13, 14
	s, a, b := pair()
	for _, r := range s.ranks {
		r.ep.Function, r.records[2].(*hook.Open).RxCtxBits = hook.FiScalableEP, 1
		r.records = slices.Delete(r.records, 3, 4) // its contexts have the queues
		r.log(&hook.Open{Call: r.call(hook.FiCQOpen, 0), New: secondQueue, Format: hook.FormatTagged})
		for i, object := range []hook.Object{tx0, tx1, rx0, rx1} {
			context := *r.ep
			context.Call, context.New, context.Index = r.call([]hook.Function{hook.FiTxContext, hook.FiRxContext}[i/2], epObject), object, i%2
			r.log(&context, &hook.Bind{Call: r.call(hook.FiBind, object), Bound: []hook.Object{cqObject, secondQueue}[i%2]})
		}
	}
	first, second := a.send(1|1<<63, 0, "1"), a.send(1|1<<63, 0, "2")
	first.Object, second.Object = tx0, tx1
	for _, send := range []*hook.Post{second, first} {
		recv := b.recv(0, 0)
		recv.Object, b.read(got(recv, send)).Object = rx1, secondQueue
	}
	a.read(sent(first))
	a.read(sent(second)).Object = secondQueue
	for _, object := range []hook.Object{tx0, tx1, rx0, rx1, epObject} {
		b.bare(hook.FiClose, object)
	}
	o := s.expect(t)
	assert.Equal(t, ofi.Addr("rank 1/2"), o.of(history.Send)[0].Peer)
	assert.Equal(t, []history.MsgID{2, 1, 0, 0}, o.names())
	assert.Len(t, o.of(history.Close), 2)
}

func TestConnections(t *testing.T) {
	for _, offsets := range [][]int64{nil, {hour}, {-hour}} {
		s, a, b := pair(offsets...)
		for r, peer := range map[*rank]string{a: "1", b: "0"} {
			r.ep.Type, r.records = hook.EndpointMsg, slices.Delete(r.records[:6], 4, 5)
			r.log(&hook.Address{Call: r.call(hook.FiGetPeer, epObject), Bytes: []byte(peer)})
		}
		s.now += 1e6
		b.bare(hook.FiAccept, epObject)
		b.read(got(b.recv(anyone, 0), a.inject(anyone, 0, "x")))
		flushed := a.recv(anyone, 0)
		s.now += 1e6
		b.bare(hook.FiShutdown, epObject)
		a.read(hook.Entry{Post: flushed.ID, Context: flushed.Context, Flags: hook.FlagRecv, Err: hook.ECanceled})
		a.log(&hook.Event{Call: a.call(hook.FiEQRead, 9), Kind: hook.EventShutdown, Subject: epObject})
		o := s.expect(t)
		assert.Equal(t, []int{1, 1, 1}, []int{o.Messages, len(o.of(history.Connect)), len(o.of(history.Events))})
	}
}

func TestAddressesAreReused(t *testing.T) {
	s := newScript(3)
	a := s.ranks[0]
	a.log(&hook.Address{Call: a.call(hook.FiAVRemove, avObject), Index: 1}, &hook.Address{Call: a.call(hook.FiAVRemove, avObject), Index: 2})
	a.log(&hook.Address{Call: a.call(hook.FiAVInsert, avObject), Index: anyone, Bytes: []byte("2")})
	a.inject(1, 0, "x")
	assert.Equal(t, ofi.Addr("rank 2"), s.expect(t).of(history.Send)[0].Peer)
	a.inject(2, 0, "x")
	a.log(&hook.Address{Call: a.call(hook.FiAVRemove, avObject), Index: 1})
	a.inject(1, 0, "x")
	s.expect(t, "address-in-use")
}

func TestAMissingProcessIsAGapAndNoAlarm(t *testing.T) {
	for _, knowsSize := range []bool{true, false} {
		s, a, b := pair()
		a.read(got(a.recv(anyone, 0), b.inject(0, 0, "x")))
		a.read(with(sent(a.send(1, 0, "y")), func(e *hook.Entry) { e.Err = 107 }))
		if s.ranks = s.ranks[:1]; !knowsSize {
			a.Rank, a.Ranks = -1, 0
		}
		s.hang()
		o := s.expect(t)
		assert.NotEmpty(t, o.Gaps)
		assert.Contains(t, o.NotJudged, Omission{"fi_trecv", 1, unrecorded})
		assert.Empty(t, o.of(history.Idle))
	}
}

func TestACutLogEndsTheHistory(t *testing.T) {
	for _, offsets := range [][]int64{nil, {hour}, {-hour}} {
		s, a, b := pair(offsets...)
		b.read(got(b.recv(0, 0), a.inject(1, 0, "kept")))
		a.read(got(a.recv(1, 0), b.inject(0, 0, "reply")))
		whole := len(a.records)
		b.read(got(b.recv(0, 0), a.inject(1, 0, "cut")))
		a.records, a.Stopped, a.Failure = a.records[:whole], s.now+a.offset+50, syscall.ENOSPC
		o := s.expect(t)
		assert.Len(t, o.Gaps, 1)
		assert.Equal(t, []history.MsgID{1, 2}, o.names())
	}
}

func TestAHangEndsInIdle(t *testing.T) {
	s, a, b := pair(hour)
	b.recv(0, 0)
	a.inject(1, 0, "never comes")
	a.inject(1, 1, "refused").Result = -int(hook.EAgain)
	s.hang()
	b.bare(hook.FiClose, epObject) // as it is stopped
	o := s.expect(t, "completes")
	assert.Len(t, o.Refused, 1)

	b.records = b.records[:len(b.records)-2]
	o = s.expect(t)
	assert.Equal(t, reason(`rank 1 had stopped reading its queue "rank 1 cq"`), o.NotJudged[0].Why)
}

func TestOnlyTheProcessThatHungOrFaultedInsideACallIsBlamed(t *testing.T) {
	script := func() (*script, *rank, *rank) {
		s, a, b := pair()
		a.inject(1, 0, "x").End = 0
		b.read().End = 0
		a.Exited, b.Exited = 0, 0
		return s, a, b
	}
	s, a, _ := script()
	assert.Equal(t, []string{"rank 0", "rank 1"}, s.expect(t).Killed)

	s.Fault = "segmentation fault"
	assert.Contains(t, s.expect(t, "returns").text, "crash: rank 0: segmentation fault in fi_tinject")

	a.records[len(a.records)-1].(*hook.Post).Digest = hook.Digest{State: hook.Unmapped}
	assert.Contains(t, s.expect(t).InFlight, "rank 0 in fi_tinject", "the program gave a bad pointer")

	s, a, _ = script()
	s.Fault = "segmentation fault"
	a.records[len(a.records)-1].Base().End = a.records[len(a.records)-1].Base().Start + 1
	s.expect(t)

	s, a, _ = script()
	s.hang()
	a.Stuck = a.records[len(a.records)-2].Base().Start
	assert.Contains(t, s.expect(t, "returns").text, "hang: rank 0: fi_tinject did not return")
}

func TestAnExitWithAnEndpointOpenIsNamed(t *testing.T) {
	s, a, b := pair()
	b.read(got(b.recv(0, 0), a.inject(1, 0, "x")))
	b.bare(hook.FiClose, epObject)
	o := s.expect(t)
	assert.Equal(t, []string{"rank 0"}, o.Unclosed)
	assert.Empty(t, o.Killed)
}

func TestErrorsEndTheWork(t *testing.T) {
	failure := errors.New("damaged")
	s, _, _ := pair()
	_, err := s.recording().Write(io.Discard, func() error { return failure })
	require.ErrorIs(t, err, failure)

	rec := s.recording()
	rec.Logs[1].Records = func(yield func(hook.Record, error) bool) { yield(nil, failure) }
	_, err = rec.Write(io.Discard, never)
	require.ErrorIs(t, err, failure)
}

func TestAFaultIsNeverLaidOnAPoll(t *testing.T) {
	for name, poll := range map[string]func(*rank) *hook.Call{
		"fi_cq_read":  func(r *rank) *hook.Call { return r.read().Base() },
		"fi_trecvmsg": func(r *rank) *hook.Call { return r.post(hook.FiTRecvMsg, anyone, 0, hook.FlagPeek).Base() },
		"fi_tinject": func(r *rank) *hook.Call {
			r.inject(1, 0, "x").Result = -int(hook.EAgain)
			return r.inject(1, 0, "x").Base()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, _ := pair()
			poll(a).End, a.Exited, s.Fault = 0, 0, "aborted"
			assert.Equal(t, []string{"rank 0 in " + name}, s.expect(t).InFlight)
		})
	}
}

func TestAHangAfterAFreeIsTheProgramsFault(t *testing.T) {
	for _, ends := range []bool{false, true} {
		s, a, b := pair()
		b.recv(0, 0)
		send := a.send(1, 0, "freed")
		a.log(&hook.Touch{Call: a.call(0, epObject), Post: send.ID})
		if ends {
			a.read(with(sent(send), func(e *hook.Entry) { e.Digest = hook.Digest{State: hook.Unmapped} }))
		}
		s.hang()
		o := s.expect(t, "owned-buffer")
		assert.Len(t, o.of(history.Touch), 1)
		assert.Equal(t, []Omission{{"what had to complete before the hang", 1, touchedSource}}, o.NotJudged)
	}
}
