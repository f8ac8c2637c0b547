package translate

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

const (
	counterObject hook.Object = iota + 200
	regionObject

	key          = 7
	regionBuffer = 1 << 30
)

func word(n uint64) []hook.Sample {
	return []hook.Sample{{Bytes: binary.LittleEndian.AppendUint64(nil, n)}}
}

// lend registers one word that holds 0, and that the user vouches for.
func (r *rank) lend() *hook.Region {
	r.NoStores = true
	region := &hook.Region{
		Call: r.call(hook.FiMRReg, domainObject), New: regionObject, Plain: true, Buffer: regionBuffer, Len: 8, Key: key,
		Access: hook.FlagRemoteRead | hook.FlagRemoteWrite, Samples: word(0),
	}
	r.log(region)
	return region
}

// transfer posts to the word of rank 1.
func (r *rank) transfer(f hook.Function, flags hook.Flags) *hook.Post {
	p := r.post(f, 1, 0, flags)
	p.Len, p.Transfer = 8, &hook.Transfer{Ranges: []hook.Range{{Len: 8, Key: key}}}
	return p
}

func (r *rank) put(n uint64, flags hook.Flags) *hook.Post {
	p := r.transfer(hook.FiWriteMsg, flags|hook.FlagDeliveryComplete)
	p.Transfer.Samples, p.Digest = word(n), hook.Digest{Hash: n, State: hook.Taken}
	return p
}

func (r *rank) atomic(op hook.AtomicOp, operand uint64) *hook.Post {
	p := r.transfer(hook.FiFetchAtomic, 0)
	p.Transfer.Op, p.Transfer.Datatype, p.Transfer.HasOperands, p.Transfer.Operand = op, hook.Uint64, true, operand
	return p
}

func (r *rank) look(n uint64) {
	r.log(&hook.Look{Call: r.call(0, regionObject), Len: 8, Samples: word(n)})
}

func (r *rank) counter(kinds hook.Flags) *hook.Open {
	o := &hook.Open{Call: r.call(hook.FiCntrOpen, domainObject), New: counterObject}
	r.log(o, &hook.Bind{Call: r.call(hook.FiBind, epObject), Bound: counterObject, Flags: kinds})
	return o
}

func (r *rank) counts(n uint64) {
	r.log(&hook.Count{Call: r.call(hook.FiCntrRead, counterObject), Value: n})
}

func done(p *hook.Post) hook.Entry {
	return hook.Entry{Post: p.ID, Context: p.Context, Flags: hook.FlagRMA, Digest: p.Digest}
}

func fetched(p *hook.Post, n uint64) hook.Entry {
	return with(done(p), func(e *hook.Entry) { e.Fetched = word(n) })
}

func notice() hook.Entry {
	return hook.Entry{Flags: hook.FlagRemoteWrite | hook.FlagRemoteCQData, Len: 8, Source: anyone}
}

func (o outcome) reasons() (all []reason) {
	for _, omission := range o.NotJudged {
		all = append(all, omission.Why)
	}
	return all
}

// A put is shown by a byte, a notice and two counters. Whatever leaves it out must leave those out too.
func TestAPutThatIsLeftOutTakesItsTracesAlong(t *testing.T) {
	for why, spoil := range map[reason]func(a, b *rank, region *hook.Region, put *hook.Post){
		"":         func(_, _ *rank, _ *hook.Region, _ *hook.Post) {},
		unlogged:   func(_, _ *rank, _ *hook.Region, put *hook.Post) { put.Transfer = nil },
		oddRegion:  func(_, _ *rank, region *hook.Region, _ *hook.Post) { region.Len = 1 << 63 },
		otherClock: func(a, _ *rank, _ *hook.Region, _ *hook.Post) { a.Clock = "another" },
		unreliable: func(a, _ *rank, _ *hook.Region, _ *hook.Post) { a.ep.ResourceManagement = false },
		unrecorded: func(_, _ *rank, _ *hook.Region, put *hook.Post) { put.Addr = 9 },
	} {
		s, a, b := pair()
		a.counter(hook.FlagWrite)
		b.counter(hook.FlagRemoteWrite)
		region, put := b.lend(), a.put(5, hook.FlagRemoteCQData)
		a.read(done(put))
		b.read(notice())
		b.look(5)
		a.counts(1)
		b.counts(1)
		spoil(a, b, region, put)
		o := s.expect(t)
		if why == "" {
			assert.Equal(t, []int{1, 1, 2, 2, 0}, []int{o.OneSided, len(o.of(history.Look)), len(o.of(history.Count)), len(o.of(history.Read)), len(o.NotJudged)})
		} else {
			assert.Contains(t, o.NotJudged, Omission{"fi_writemsg", 1, why})
			assert.Zero(t, o.OneSided, why)
		}
	}
}

func TestAWrongByteNeedsTheUsersWord(t *testing.T) {
	for name, c := range map[string]struct {
		change func(b *rank)
		rules  []string
	}{
		"given":                   {func(*rank) {}, []string{"put-level"}},
		"not given":               {func(b *rank) { b.NoStores = false }, nil},
		"a receive in the region": {func(b *rank) { b.recv(0, 1).Buffer = regionBuffer - 60 }, nil},
		"another domain maps it": {func(b *rank) {
			b.log(&hook.Open{Call: b.call(hook.FiDomain, 0), New: domainObject + 1})
			other := b.lend()
			other.Object, other.New = domainObject+1, regionObject+1
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair()
			b.lend()
			c.change(b)
			a.read(done(a.put(5, 0)))
			b.look(0)
			s.expect(t, c.rules...)
		})
	}
}

func TestABufferIsTheProgramsOnceItsPostHasCounted(t *testing.T) {
	for counted, rules := range map[bool][]string{true: nil, false: {"owned-buffer"}} {
		s, a, b := pair()
		a.counter(hook.FlagWrite | hook.FlagRead)
		b.lend()
		put := a.put(5, 0)
		if counted {
			a.counts(1)
		}
		a.read(with(done(put), func(e *hook.Entry) { e.Digest.Hash++ }))
		b.look(6)
		s.expect(t, rules...)
	}
}

func TestAResultThatMayBeAnothersIsLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		between func(a *rank, get *hook.Post)
		rules   []string
	}{
		"alone":      {func(*rank, *hook.Post) {}, []string{"remote-bytes"}},
		"counted":    {func(a *rank, _ *hook.Post) { a.counts(1) }, nil},
		"one buffer": {func(a *rank, get *hook.Post) { a.transfer(hook.FiRead, 0).Buffer = get.Buffer }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair()
			a.counter(hook.FlagRead)
			b.lend()
			get := a.transfer(hook.FiRead, 0)
			c.between(a, get)
			a.read(fetched(get, 9))
			assert.Equal(t, c.rules == nil, len(s.expect(t, c.rules...).NotJudged) == 1)
		})
	}
}

func TestOnlyAtomicsOnAWordAreFollowed(t *testing.T) {
	s, a, b := pair()
	b.lend()
	a.read(fetched(a.atomic(hook.OpSum, 3), 0))
	a.read(fetched(a.atomic(hook.OpRead, 0), 3))
	swap := a.atomic(hook.OpCSwap, 8)
	swap.Transfer.Compare = 3
	a.read(fetched(swap, 3))
	b.look(8)
	float := a.atomic(hook.OpSum, 1)
	float.Transfer.Datatype = hook.Uint64 + 2
	a.read(fetched(float, 8))
	b.look(99)
	var fns []ofi.AtomicFn
	for _, c := range s.expect(t).of(history.Atomic) {
		fns = append(fns, c.OneSided.Fn)
	}
	assert.Equal(t, []ofi.AtomicFn{ofi.FetchSum, ofi.FetchSum, ofi.CompareSwap, ofi.OtherFetch}, fns)
}

func TestAnAtomicReadNeedsNoRightToWrite(t *testing.T) {
	s, a, b := pair()
	b.lend().Access = hook.FlagRemoteRead
	a.read(fetched(a.atomic(hook.OpRead, 0), 0))
	assert.Equal(t, []reason{atomicRead}, s.expect(t).reasons())
}

func TestTwoRegionsWithOneKey(t *testing.T) {
	for provider, rules := range map[string][]string{"tcp;ofi_rxm": {"region-key"}, "verbs;ofi_rxm": nil} {
		s, _, b := pair()
		b.domain.Provider = provider
		b.lend()
		b.lend().New++
		assert.Equal(t, rules == nil, s.expect(t, rules...).of(history.Open)[1].Binding.MRCache)
	}
}

func TestEntriesThatShareAContextGoByTheirFlags(t *testing.T) {
	for format, flags := range map[hook.CQFormat][2]hook.Flags{
		hook.FormatTagged: {hook.FlagRMA | hook.FlagRead, hook.FlagRMA | hook.FlagWrite}, hook.FormatContext: {},
	} {
		s, a, b := pair()
		a.cq.Format = format
		b.lend()
		a.put(5, 0).Context, a.transfer(hook.FiRead, 0).Context = 0, 0
		a.read(hook.Entry{Flags: flags[0]}, hook.Entry{Flags: flags[1]})
		s.hang()
		o := s.expect(t)
		assert.Len(t, o.of(history.Read)[0].Entries, 2)
		assert.Len(t, o.of(history.Idle), 1)
	}
}

func TestNotices(t *testing.T) {
	script := func(change func(b *rank), entries ...hook.Entry) *script {
		s, a, b := pair()
		b.lend()
		a.read(done(a.put(5, hook.FlagRemoteCQData)))
		change(b)
		b.read(entries...)
		s.hang()
		return s
	}
	script(func(*rank) {}).expect(t, "remote-data")
	script(func(*rank) {}, hook.Entry{Flags: hook.FlagRemoteWrite}, notice()).expect(t)
	short := with(notice(), func(e *hook.Entry) { e.Len = 3 })
	script(func(*rank) {}, short).expect(t, "remote-data")
	script(func(b *rank) { b.ep.FabricVersion = 1<<16 | 17 }, short).expect(t)
	assert.Equal(t, []reason{noData}, script(func(b *rank) { b.cq.Format = hook.FormatMsg }, notice()).expect(t).reasons())
}

func TestACounterThatAHungJobKeptReading(t *testing.T) {
	for name, c := range map[string]struct {
		kept, bytes bool
		rules       []string
	}{"to the end": {true, false, []string{"count"}}, "only at first": {}, "of bytes": {true, true, nil}} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair()
			a.counter(hook.FlagWrite).Bytes = c.bytes
			b.lend()
			a.read(done(a.put(5, 0)))
			a.counts(0)
			if s.now += hour / 60; c.kept {
				a.counts(0)
			}
			s.hang()
			s.expect(t, c.rules...)
		})
	}
}

func TestOnlyAWaitThatGaveZeroSucceeded(t *testing.T) {
	for result, rules := range map[int][]string{0: {"count-wait"}, 22: nil, -int(errTimedOut): nil} {
		s, a, _ := pair()
		a.counter(hook.FlagWrite)
		wait := &hook.Count{Call: a.call(hook.FiCntrWait, counterObject), Value: 1}
		wait.Result = result
		a.log(wait)
		s.expect(t, rules...)
	}
}

func TestPollsThatTheHookFoldsLeaveNoTrace(t *testing.T) {
	s, a, b := pair()
	b.counter(hook.FlagRecv)
	b.lend()
	peek := b.post(hook.FiTRecvMsg, anyone, 0, hook.FlagPeek)
	b.read(hook.Entry{Post: peek.ID, Context: peek.Context, Err: hook.ENoMsg})
	b.counts(1000)
	refused := a.put(6, 0)
	refused.Result, refused.Transfer = -int(hook.EAgain), nil
	b.look(6)
	assert.Equal(t, []reason{countedPeeks}, s.expect(t).reasons())
}

func TestATargetThatStoppedPollingIsOwedNothing(t *testing.T) {
	s, a, b := pair()
	b.lend()
	a.put(5, 0)
	a.Waiting, b.Waiting, a.Exited, b.Exited = a.read().End, b.call(0, 0).End, 0, 0
	assert.Empty(t, s.expect(t).of(history.Idle))
	s.hang()
	s.expect(t, "lands")
}

func TestOrdersAndLimits(t *testing.T) {
	s, a, b := pair()
	a.ep.TxOrder, a.ep.MaxRAW, a.ep.MaxWAW = 1<<7|1<<33|1<<39, 1<<64-4097, 4096
	require.Equal(t, ofi.Some(ofi.Order(0)), s.expect(t).of(history.Open)[0].Binding.TxOrder, "a job of messages has only sas")
	b.lend()
	terms := s.expect(t).of(history.Open)[0].Binding.Terms
	assert.Equal(t, ofi.Some(ofi.OrderSAW|ofi.OrderRMARAW|ofi.OrderAtomicWAW), terms.TxOrder)
	assert.Equal(t, ofi.OrderLimits{RAW: ofi.NoLimit, WAW: 4096}, terms.Limits)
}

func TestAMessageNamesItsRegion(t *testing.T) {
	for desc, rules := range map[uint64][]string{1: {"region-in-use"}, 2: nil} {
		s, a, _ := pair()
		a.lend().Desc = 1
		send := a.send(1, 0, "hello")
		send.Buffer, send.Desc = regionBuffer, desc
		a.bare(hook.FiClose, regionObject)
		s.expect(t, rules...)
	}
}
