package hook

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEverySendAndReceive(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, provider string) {
		r := scenario(t, provider, "messages", int(FormatTagged)).run()
		r.requireDelivered(t, 12)
		hashes := map[uint64]bool{}
		for i, send := range r.sends() {
			assert.Equal(t, FiSend+Function(i), send.Function)
			assert.Equal(t, [7]byte{byte(i), byte(i + 1), byte(i + 2), byte(i + 3), byte(i + 4), byte(i + 5), byte(i + 6)}, send.Digest.Head)
			hashes[send.Digest.Hash] = true

			injected, hasData := i%6 >= 4, slices.Contains([]int{2, 3, 5}, i%6)
			assert.Equal(t, injected, send.Flags.Has(FlagInject), send.Function)
			assert.Equal(t, !injected, send.Flags.Has(FlagCompletion), send.Function)
			assert.Equal(t, hasData, send.Flags.Has(FlagRemoteCQData), send.Function)
			assert.Equal(t, i%6 == 2, send.Flags.Has(FlagDeliveryComplete), send.Function)
			if !injected {
				assert.Equal(t, send.Digest, r.entry(t, send).Digest)
				assert.EqualValues(t, 1, send.Context)
			}

			recv := r.receives()[i]
			e := r.entry(t, recv)
			assert.Equal(t, FiRecv+Function(i/6*3+i%3), recv.Function)
			assert.Equal(t, []uint64{40, 64, 40, 2, 2}, []uint64{send.Len, recv.Len, e.Len, recv.Context, e.Context})
			assert.Equal(t, []Addr{1, AddrUnspec}, []Addr{send.Addr, recv.Addr})
			assert.NotEqual(t, send.Buffer, recv.Buffer)
			if hasData {
				assert.Equal(t, []uint64{77, 77}, []uint64{send.Data, e.Data})
			}
			if assert.Equal(t, i >= 6, send.Function.Tagged()) && i >= 6 {
				assert.Equal(t, []uint64{5, 4, 3, 5}, []uint64{send.Tag, recv.Tag, recv.Ignore, e.Tag})
			}
		}
		assert.Len(t, hashes, 12)

		last := r.Started
		for _, record := range r.records {
			c := record.Base()
			assert.True(t, last <= c.Start && c.Start <= c.End && c.End <= r.Exited, "%+v", c)
			assert.Equal(t, r.PID, c.Thread)
			last = c.Start
		}
	})
}

func TestObjectsAndAddresses(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, provider string) {
		r := scenario(t, provider, "messages", int(FormatData)).run()
		var opened, closed []Object
		var functions []Function
		for _, o := range calls[*Open](r) {
			opened, functions = append(opened, o.New), append(functions, o.Function)
		}
		// Nothing of the fabric that rxm opens for itself.
		require.Equal(t, []Function{FiFabric, FiDomain, FiAVOpen, FiEndpoint, FiCQOpen, FiCQOpen, FiEndpoint, FiCQOpen, FiCQOpen}, functions)
		for _, c := range calls[*Call](r, FiClose) {
			closed = append(closed, c.Object)
		}
		assert.ElementsMatch(t, opened, closed)

		opens := calls[*Open](r)
		av, a, tx, rx := opens[2], opens[3], opens[4], opens[5]
		assert.Equal(t, AVTable, av.AVType)
		assert.Equal(t, FormatData, tx.Format)
		assert.Equal(t, provider, a.Provider)
		assert.GreaterOrEqual(t, a.FabricVersion, Version(1<<16|17))
		assert.Equal(t, EndpointRDM, a.Type)
		assert.True(t, a.Caps.Has(FlagTagged) && a.TxSize > 0 && a.RxSize > 0 && a.InjectSize >= 40 && a.MaxLen > a.InjectSize && a.CQDataSize >= 4, "%+v", a)
		for i, want := range []Bind{{Bound: tx.New, Flags: FlagSend}, {Bound: rx.New, Flags: FlagRecv}, {Bound: av.New}} {
			got := calls[*Bind](r)[i]
			want.Call = got.Call
			assert.Equal(t, want, *got)
			assert.Equal(t, a.New, got.Object)
		}
		assert.Len(t, calls[*Option](r, FiGetOpt), 2)

		names, inserts := calls[*Address](r, FiGetName), calls[*Address](r, FiAVInsert)
		require.Len(t, names, 4, "the hook's question and the program's, for each endpoint")
		require.Len(t, inserts, 2)
		for i, name := range names {
			assert.NotEmpty(t, name.Bytes)
			assert.Equal(t, name.Bytes, inserts[i/2].Bytes)
			assert.EqualValues(t, i/2, inserts[i/2].Index)
		}
		if provider != sockets {
			assert.EqualValues(t, 1, calls[*Address](r, FiAVRemove)[0].Index)
		}
	})
}

func TestFormats(t *testing.T) {
	t.Parallel()
	for format := FormatContext; format <= FormatTagged; format++ {
		r := scenario(t, rxm, "messages", int(format)).run()
		send, e := r.sends()[9], r.entry(t, r.receives()[9])
		assert.Equal(t, send.Digest.Head, e.Digest.Head)
		assert.Equal(t, format >= FormatMsg, e.Digest == send.Digest && e.Len == 40 && e.Flags.Has(FlagRecv), format)
		assert.Equal(t, format >= FormatData, e.Data == 77, format)
		assert.Equal(t, format >= FormatTagged, e.Tag == 5, format)
	}
}

func TestSourcesAreDigestedAgain(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		payloads   Payloads
		size       int
		seesMiddle bool
	}{{Sampled, 24, true}, {Sampled, 1000, true}, {Sampled, 16 << 10, true}, {Sampled, 1<<20 + 3, false}, {Whole, 1<<20 + 3, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := newJob(t, c.payloads, built(t, scenarios), rxm, "sources", fmt.Sprint(c.size)).run()
			r.requireDelivered(t, 5)
			var changed []bool
			for _, send := range r.sends()[:4] {
				again := r.entry(t, send).Digest
				assert.Equal(t, Taken, again.State)
				changed = append(changed, again.Hash != send.Digest.Hash)
			}
			assert.Equal(t, []bool{false, true, true, c.seesMiddle}, changed)
			assert.Equal(t, Unmapped, r.entry(t, r.sends()[4]).Digest.State)
		})
	}
}

func TestNoPayloads(t *testing.T) {
	t.Parallel()
	r := newJob(t, NoPayloads, built(t, scenarios), rxm, "sources", "1000").run()
	assert.Equal(t, NoPayloads, r.Payloads)
	require.Len(t, r.sends(), 5)
	for _, p := range calls[*Post](r) {
		assert.Zero(t, p.Digest)
		for _, e := range r.entries(p.ID) {
			assert.Zero(t, e.Digest)
		}
	}
}

func TestTruncationCancelAndClaim(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{rxm, sockets} {
		r := scenario(t, provider, "errors", 0).run()
		sends, receives := r.sends(), r.receives()

		cut := r.entry(t, receives[len(receives)-1])
		assert.Equal(t, ETrunc, cut.Err)
		if provider == sockets { // rxm 1.17 keeps no bytes
			assert.EqualValues(t, 24, cut.Overflow)
			assert.Equal(t, sends[1].Digest.Head, cut.Digest.Head)
		}

		assert.EqualValues(t, 4, calls[*Cancel](r)[0].Context)
		assert.Equal(t, ECanceled, r.entry(t, receives[0]).Err)
		assert.Zero(t, r.entry(t, receives[0]).Digest)

		misses, found, claim := receives[1:len(receives)-3], receives[len(receives)-3], receives[len(receives)-2]
		assert.True(t, len(misses) > 0 && len(misses) <= 8, "%d of 100 are logged", len(misses))
		for _, miss := range misses {
			assert.Equal(t, ENoMsg, r.entry(t, miss).Err)
		}
		assert.Equal(t, FlagPeek|FlagClaim|FlagCompletion, found.Flags)
		assert.Less(t, found.Start, found.End)
		assert.EqualValues(t, 40, r.entry(t, found).Len)
		assert.Zero(t, r.entry(t, found).Digest)
		assert.Equal(t, sends[0].Digest, r.entry(t, claim).Digest)
		assert.Empty(t, r.entries(0))
	}
}

func TestMultiReceive(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{rxm, sockets} {
		r := scenario(t, provider, "slices", 0).run()
		assert.EqualValues(t, 20, calls[*Option](r, FiSetOpt)[0].MinMultiRecv)
		slices := r.entries(r.receives()[0].ID)
		require.Len(t, slices, 3)
		for i, e := range slices {
			assert.EqualValues(t, 40*i, e.Offset)
			assert.Equal(t, r.sends()[i].Digest, e.Digest)
		}
	}
}

func TestEntriesOfEqualContextsAreNotGuessed(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "contexts", 0).run()
	sends := r.sends()
	assert.Equal(t, []Flags{0, 0, FlagCompletion}, []Flags{sends[0].Flags, sends[1].Flags, sends[2].Flags})
	require.Len(t, r.entries(0), 2)
	assert.Zero(t, r.entries(0)[1].Digest)
	assert.Equal(t, sends[2].Digest, r.entry(t, r.receives()[2]).Digest)
	assert.Equal(t, sends[2].Digest, r.entry(t, sends[2]).Digest)
}

func TestManyPostsAndBatches(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "burst", 0).run()
	r.requireDelivered(t, 700)
	assert.True(t, slices.ContainsFunc(calls[*Read](r, FiCQReadFrom), func(read *Read) bool { return len(read.Entries) > 1 }))
	assert.Equal(t, Addr(0), r.entry(t, r.receives()[699]).Source)
}

func TestACloseGivesBuffersBack(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "late", 0).run()
	assert.Zero(t, r.entry(t, r.receives()[0]).Digest)
}

func TestAnIdlePollerAddsNothing(t *testing.T) {
	t.Parallel()
	short, long := scenario(t, rxm, "idle", 10), scenario(t, rxm, "idle", 10000)
	many, few := long.run(), short.run()
	readings := len(calls[*Count](many))
	assert.Len(t, many.records, len(few.records)-len(calls[*Count](few))+readings)
	assert.Less(t, readings, 15, "a counter is logged only when the wait has doubled")
	a, err := Watch(short.paths()[0])
	require.NoError(t, err)
	b, err := Watch(long.paths()[0])
	require.NoError(t, err)
	assert.Equal(t, a.Moves, b.Moves)
	assert.GreaterOrEqual(t, b.Polls, uint64(40000))
}

func TestConnections(t *testing.T) {
	t.Parallel()
	r := scenario(t, "tcp", "connected", 0).run()
	r.requireDelivered(t, 1)
	listener, ends, events := calls[*Open](r, FiPassiveEP)[0], calls[*Open](r, FiEndpoint), calls[*Event](r)
	require.Len(t, events, 3)
	assert.Equal(t, []EventKind{EventConnReq, EventConnected, EventConnected}, []EventKind{events[0].Kind, events[1].Kind, events[2].Kind})
	assert.Equal(t, listener.New, events[0].Subject)
	assert.ElementsMatch(t, []Object{ends[0].New, ends[1].New}, []Object{events[1].Subject, events[2].Subject})
	assert.NotZero(t, events[0].Request)
	assert.Equal(t, []uint64{0, events[0].Request}, []uint64{ends[0].Request, ends[1].Request})

	latest := func(f Function, o *Open) (address []byte) {
		for _, a := range calls[*Address](r, f) {
			if a.Object == o.New {
				address = a.Bytes
			}
		}
		require.NotEmpty(t, address)
		return address
	}
	assert.Equal(t, latest(FiGetName, listener), latest(FiConnect, ends[0]))
	assert.Equal(t, latest(FiGetName, ends[0]), latest(FiGetPeer, ends[1]))
	assert.Equal(t, latest(FiGetName, ends[1]), latest(FiGetPeer, ends[0]))
	assert.Len(t, calls[*Call](r, FiListen, FiAccept, FiShutdown), 3)
}

func TestScalableEndpoint(t *testing.T) {
	t.Parallel()
	r := scenario(t, sockets, "scalable", 0).run()
	r.requireDelivered(t, 1)
	whole, second := calls[*Open](r, FiScalableEP)[0], calls[*Open](r, FiRxContext)[1]
	assert.Equal(t, []Object{whole.New, second.New}, []Object{second.Object, r.receives()[0].Object})
	assert.Equal(t, 1, second.Index)
	assert.Equal(t, 2, calls[*Open](r, FiAVOpen)[0].RxCtxBits)
	assert.Equal(t, calls[*Open](r, FiTxContext)[0].New, r.sends()[0].Object)
}

func TestSharedContextAndAlias(t *testing.T) {
	t.Parallel()
	r := scenario(t, sockets, "shared", 0).run()
	r.requireDelivered(t, 1)
	assert.Equal(t, calls[*Open](r, FiSRxContext)[0].New, r.receives()[0].Object)
	assert.Equal(t, calls[*Open](r, FiEPAlias)[0].New, r.sends()[0].Object)
	assert.Equal(t, FlagDeliveryComplete|FlagCompletion, r.sends()[0].Flags)
}

func TestOneSidedCallsAreNamed(t *testing.T) {
	t.Parallel()
	r := scenario(t, sockets, "onesided", 0).run()
	var got, want []Function
	for _, p := range r.accepted(func(Function) bool { return true }) {
		got = append(got, p.Function)
		assert.Equal(t, p.Function == FiWriteData || p.Function == FiInjectWriteData, p.Data == 77, p.Function)
		assert.Equal(t, p.Flags.Has(FlagInject), p.Context == 0, p.Function)
		assert.Equal(t, []Range{{Addr: 8, Len: 8, Key: 9}}, p.Transfer.Ranges, p.Function)
		assert.Equal(t, p.Function.Puts(), len(p.Transfer.Samples) == 1, p.Function)
		assert.Equal(t, p.Function.Atomic(), p.Transfer.HasOperands && p.Transfer.Operand > 0, p.Function)
	}
	for f := FiRead; f <= FiCompareAtomicMsg; f++ {
		want = append(want, f)
	}
	assert.ElementsMatch(t, want, got)
	assert.Len(t, calls[*Count](r, FiCntrWait), len(want))
	assert.Len(t, calls[*Region](r, FiMRReg), 1)
}

func TestEveryPartySamplesTheSameBytes(t *testing.T) {
	t.Parallel()
	r := scenario(t, sockets, "regions", 0).run()
	for _, get := range r.accepted(Function.Gets) {
		samples := r.entry(t, get).Fetched
		if get.Len <= 64 {
			assert.Len(t, samples, 1)
			continue
		}
		stride := map[uint64]uint64{65: 512, 3000: 512, 200000: 2048}[get.Len]
		assert.Len(t, samples, 2+int(get.Len/stride))
		for _, s := range samples[1 : len(samples)-1] {
			assert.Zero(t, (get.Transfer.Ranges[0].Addr+s.Offset)%stride)
		}
	}
	assert.Greater(t, len(calls[*Look](r)), 5)
}

func TestNoPayloadsReadsNoRegionOrOperand(t *testing.T) {
	t.Parallel()
	r := newJob(t, NoPayloads, built(t, scenarios), sockets, "regions").run()
	assert.Empty(t, calls[*Look](r))
	assert.Empty(t, calls[*Region](r)[0].Samples)
	for _, p := range r.accepted(Function.OneSided) {
		assert.Empty(t, slices.Concat(p.Transfer.Samples, r.entry(t, p).Fetched))
		assert.Zero(t, p.Transfer.Operand|p.Transfer.Compare|p.Digest.Hash)
	}
}

func TestRefusedPutsAreLoggedOrSaidToBeLost(t *testing.T) {
	t.Parallel()
	posts := calls[*Post](newJob(t, Sampled, built(t, standIn), "refuses", built(t, library)).run())
	require.Len(t, posts, 9)
	assert.Equal(t, []Sample{{Bytes: []byte{7}}}, posts[7].Transfer.Samples)
	assert.Nil(t, posts[8].Transfer)
}

func TestDomainKeepsItsTable(t *testing.T) {
	t.Parallel()
	scenario(t, "tcp", "per_completion", 0).run().requireDelivered(t, 1)
}

func TestOddProvider(t *testing.T) {
	t.Parallel()
	j := newJob(t, Sampled, built(t, func() (string, error) { return link("fake", "fake.c", "-ldl") }), built(t, library))
	j.requireKilled(j.Run())
	r := j.log()
	var got []string
	fromDevice := 0
	for _, record := range r.records[4:] {
		if p, ok := record.(*Post); ok && p.Digest.State == Unmapped {
			fromDevice++
			continue
		}
		c := record.Base()
		line := fmt.Sprint(c.Function, " ", c.Result)
		if a, ok := record.(*Address); ok {
			line += " " + string(a.Bytes)
		}
		got = append(got, line)
	}
	assert.Equal(t, []string{
		"fi_av_insert 2 fake://a\x00", "fi_av_insert 2 fake://b\x00", "fi_av_insert 2 fake://c\x00", "fi_av_insert 2 fake://d\x00",
		"fi_close -16", "fi_barrier 0", "fi_reduce 0", "fi_inject -11", "fi_inject -90", "fi_inject 0",
	}, got)
	assert.Equal(t, 100, fromDevice)
	last := r.records[len(r.records)-1].(*Post)
	assert.False(t, last.Returned())
	assert.Equal(t, "last wo", string(last.Digest.Head[:]))
	assert.Equal(t, "main", new(Symbols).Caller(last.Stack))
}

func TestAPollerLooksAgainAtItsPendingSends(t *testing.T) {
	t.Parallel()
	r := scenario(t, rxm, "freed", 0).run()
	var touched []uint64
	for _, touch := range calls[*Touch](r) {
		touched = append(touched, touch.Post)
	}
	assert.ElementsMatch(t, []uint64{r.sends()[1].ID, r.sends()[2].ID}, touched)
}

func TestAPollerWithOnlyMultiReceivesIsListening(t *testing.T) {
	t.Parallel()
	for number, want := range []bool{true, false, false} {
		j := scenario(t, rxm, "listens", number)
		j.run()
		a, err := Watch(j.paths()[0])
		require.NoError(t, err)
		assert.Equal(t, want, a.Listening, number)
	}
}
