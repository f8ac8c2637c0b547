//go:build libfabric

package binding

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
)

const readAndWrite = ofi.RemoteRead | ofi.RemoteWrite

// finish retries a post of A's while it is refused, and returns its entry.
func (p *pair) finish(post func() error) ofi.Entry {
	var err error
	p.until(func() bool { err = post(); return ofi.ErrnoOf(err) != ofi.ErrAgain })
	require.NoError(p, err)
	return p.next(p.a)
}

// Between them these providers want virtual addresses, offsets, their own keys, and local regions that are bound to the endpoint.
func TestPutAndGetKeepEachRegistrationMode(t *testing.T) {
	eachConnectionless(t, ofi.Config{Caps: ofi.CapRMA, Counters: ofi.CountKinds{ofi.CountRead: true}}, func(p *pair) {
		region, err := p.b.Register([]byte("........"), ofi.Register{Access: readAndWrite})
		require.NoError(p, err)
		require.Equal(p, p.a.provider.name == "shm", region.Remote().Addr != 0)
		back, seen := make([]byte, 5), make([]byte, 8)
		require.Equal(p, ofi.Entry{Kind: ofi.EntryPut, Context: 1}, p.finish(func() error {
			return p.a.Put([]byte("put"), ofi.Put{To: "B", At: region.Remote().Plus(2), Context: 1, Level: ofi.LevelDelivery})
		}))
		require.Equal(p, ofi.Entry{Kind: ofi.EntryGet, Context: 2}, p.finish(func() error {
			return p.a.Get(back, ofi.Get{To: "B", At: region.Remote().Plus(1), Context: 2})
		}))
		require.Equal(p, ".put.", string(back))
		require.NoError(p, p.a.Counter(ofi.CountRead).Wait(p.Context(), 1))

		require.NoError(p, region.Close())
		require.ErrorIs(p, region.Close(), ofi.ErrClosed)
		require.NoError(p, region.Look(seen, 0))
		require.Equal(p, "..put...", string(seen))
		require.ErrorIs(p, region.Look(seen, 1), ofi.ErrInvalid)
		_, err = p.b.Register(seen, ofi.Register{Access: readAndWrite}) // for Close to close
		require.NoError(p, err)
	})
}

func TestAnUnfinishedGetKeepsItsBufferAfterClose(t *testing.T) {
	p := openPair(t, "shm", Options{}, ofi.Config{Caps: ofi.CapRMA})
	region, err := p.b.Register(make([]byte, 64), ofi.Register{Access: readAndWrite})
	require.NoError(t, err)
	get, finished, unfinished := ofi.Get{To: "B", At: region.Remote(), Context: 1}, new([64]byte), new([64]byte)
	freed, held := weak.Make(finished), weak.Make(unfinished)
	p.finish(func() error { return p.a.Get(finished[:], get) })
	require.NoError(t, p.a.Get(unfinished[:], get))
	require.NoError(t, p.a.Close())
	runtime.GC()
	require.Nil(t, freed.Value())
	require.NotNil(t, held.Value())
}

func TestARegionsMemoryIsHeldUntilItsEndpointCloses(t *testing.T) {
	p := openPair(t, "shm", Options{}, ofi.Config{Caps: ofi.CapRMA})
	buf := new([64]byte)
	held := weak.Make(buf)
	for range 2 {
		region, err := p.b.Register(buf[:], ofi.Register{Access: readAndWrite})
		require.NoError(t, err)
		require.NoError(t, region.Close())
	}
	runtime.GC()
	require.NotNil(t, held.Value())
	require.NoError(t, p.b.Close())
	runtime.GC()
	runtime.GC() // a Pinner has a finalizer
	require.Nil(t, held.Value())
}

func TestAnApplicationsPutCannotPassTheEndOfARegion(t *testing.T) {
	p := openPair(t, "shm", Options{}, ofi.Config{Caps: ofi.CapRMA})
	buf := []byte("........")
	region, err := p.b.Register(buf[:4], ofi.Register{Access: readAndWrite})
	require.NoError(t, err)
	require.Zero(t, region.Remote().Addr)
	put := ofi.Put{To: "B", At: region.Remote(), Context: 1}
	p.finish(func() error { return p.a.Put([]byte("in"), put) })
	put.At = put.At.Plus(4)
	require.NoError(t, p.a.Put([]byte("out"), put))
	p.b.Progress()
	require.Equal(t, "in......", string(buf))
}

func TestOnlyWhatWasAskedForIsOffered(t *testing.T) {
	p := openPair(t, "tcp;ofi_rxm", Options{}, ofi.Config{Caps: ofi.CapRMA, Order: ofi.OrderWAW | ofi.OrderWAR})
	require.Equal(t, ofi.OrderWAW, p.a.Config().Order&(ofi.OrderWAW|ofi.OrderWAR), "rxm has no FI_ORDER_WAR")
	require.Equal(t, ofi.NoLimit, p.a.Config().Limits.WAW)
	require.Nil(t, p.a.Counter(ofi.CountWrite))
	require.ErrorIs(t, p.a.Atomic(ofi.Atomic{To: "B"}), ofi.ErrUnsupported)
	require.ErrorIs(t, p.a.Send(nil, ofi.Send{To: "B", Data: ofi.Some[uint64](1)}), ofi.ErrUnsupported)
	_, err := p.a.provider.Open(ofi.Config{Caps: ofi.CapRMA | ofi.CapFence})
	require.ErrorIs(t, err, ofi.ErrUnsupported)
}

func TestADenialIsNamedAndCounted(t *testing.T) {
	p := openPair(t, "sockets", Options{Literal: true}, ofi.Config{Caps: ofi.CapRMA, Counters: ofi.CountKinds{ofi.CountWrite: true}})
	writes := p.a.Counter(ofi.CountWrite)
	soon, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, writes.Wait(soon, 1), ofi.ErrTimeout)
	require.Equal(t, ofi.Entry{Kind: ofi.EntryPut, Context: 1, Err: ofi.ErrDenied}, p.finish(func() error {
		return p.a.Put([]byte("put"), ofi.Put{To: "B", At: ofi.Remote{Key: 9}, Context: 1, Level: ofi.LevelDelivery})
	}))
	require.ErrorIs(t, writes.Wait(t.Context(), 1), ofi.ErrIO)
}

func TestAReservedMessageIsReceivedOrDiscarded(t *testing.T) {
	p := openPair(t, "tcp;ofi_rxm", Options{Literal: true}, ofi.Config{})
	filter := ofi.Filter{Tag: ofi.Some[uint64](1)}
	for i, text := range []string{"first", "second"} {
		p.send(text, ofi.Send{Context: 1, Tag: filter.Tag})
		p.until(func() bool { _, err := p.b.Reserve(filter, ofi.Context(i+1)); return err == nil })
	}
	require.NoError(t, p.b.Discard(1))
	require.ErrorIs(t, p.b.Discard(1), ofi.ErrInvalid)
	buf := make([]byte, 6)
	require.NoError(t, p.b.RecvReserved(buf, ofi.Recv{Context: 2}))
	require.Equal(t, ofi.Context(2), p.next(p.b).Context)
	require.Equal(t, "second", string(buf))
}
