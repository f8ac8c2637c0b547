//go:build libfabric

package libfabric_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/binding/strict"
	"github.com/ofispec/ofispec/libfabric"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "server" {
		if err := serveAsChild(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(strict.Run(m.Run))
}

var (
	connectionless = []string{"shm", "tcp;ofi_rxm", "sockets", "strict"}
	connected      = []string{"tcp", "sockets"}
)

func newProvider(t *testing.T, name string, options libfabric.Options) *libfabric.Provider {
	provider, err := libfabric.New(name, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, provider.Close()) })
	return provider
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// station is an endpoint as the applications below use it. They know only package ofi.
type station struct {
	ofi.Endpoint
	ctx context.Context
}

func retry(ctx context.Context, post func() error) error {
	for {
		if err := post(); !errors.Is(err, ofi.ErrAgain) || ctx.Err() != nil {
			return err
		}
		runtime.Gosched()
	}
}

func (s station) send(data []byte, opts ofi.Send) error {
	return retry(s.ctx, func() error { return s.Send(data, opts) })
}

// receive takes one message of that size. It passes over the entries of sends.
func (s station) receive(size int, opts ofi.Recv) ([]byte, ofi.Entry, error) {
	buf := make([]byte, size)
	if err := retry(s.ctx, func() error { return s.Recv(buf, opts) }); err != nil {
		return nil, ofi.Entry{}, err
	}
	for {
		var entry [1]ofi.Entry
		switch _, err := s.Read(s.ctx, entry[:]); {
		case err != nil:
			return nil, entry[0], err
		case entry[0].Err != ofi.OK:
			return nil, entry[0], entry[0].Err
		case entry[0].Kind == ofi.EntryRecv:
			return buf[:entry[0].Len], entry[0], nil
		}
	}
}

// relay passes messages along a route from one goroutine, so no sender is polled while its peer reads.
func relay(ctx context.Context, stations map[ofi.Addr]station, tagged bool, route ...ofi.Addr) error {
	for i, size := range []int{0, 5, 3000, 300_000} {
		var tag ofi.Optional[uint64]
		if tagged && i%2 == 1 {
			tag = ofi.Some(uint64(i))
		}
		for hop := range len(route) - 1 {
			from, to := route[hop], route[hop+1]
			data := bytes.Repeat([]byte{byte(16*i + hop + 1)}, size)
			if err := stations[from].send(data, ofi.Send{To: to, Tag: tag, Quiet: hop == 1}); err != nil {
				return fmt.Errorf("%s sends %d bytes: %w", from, size, err)
			}
			runtime.GC()
			got, entry, err := stations[to].receive(size, ofi.Recv{Filter: ofi.Filter{From: from, Tag: tag}})
			if err != nil || !bytes.Equal(got, data) || entry.Context != 0 {
				return fmt.Errorf("%s got %d of %d bytes, with %+v: %w", to, len(got), size, entry, err)
			}
		}
	}
	return ctx.Err()
}

func openStations(ctx context.Context, p ofi.Provider, typ ofi.EndpointType, names ...ofi.Addr) (map[ofi.Addr]station, error) {
	stations := map[ofi.Addr]station{}
	for _, name := range names {
		ep, err := p.Open(name, ofi.Config{Type: typ})
		if err != nil {
			return nil, err
		}
		stations[name] = station{ep, ctx}
	}
	return stations, nil
}

func ring(ctx context.Context, p ofi.Provider) error {
	stations, err := openStations(ctx, p, ofi.Connectionless, "A", "B", "../C c")
	if err != nil {
		return err
	}
	return relay(ctx, stations, true, "A", "B", "../C c", "../C c", "A")
}

func dialogue(ctx context.Context, p ofi.Provider) error {
	stations, err := openStations(ctx, p, ofi.Connected, "A", "B")
	if err != nil {
		return err
	}
	a, b, greeting := stations["A"], stations["B"], make([]byte, 8)
	if err := errors.Join(retry(ctx, func() error { return b.Recv(greeting, ofi.Recv{Context: 9}) }), b.Listen(), a.Connect(ctx, "B")); err != nil {
		return err
	}
	if peer, err := b.Accept(ctx); err != nil || peer != "A" {
		return fmt.Errorf("accepted %q: %w", peer, err)
	}
	if err := a.send([]byte("hello"), ofi.Send{Context: 1}); err != nil {
		return err
	}
	var entry [1]ofi.Entry
	if _, err := b.Read(ctx, entry[:]); err != nil || entry[0].Context != 9 || string(greeting[:entry[0].Len]) != "hello" {
		return fmt.Errorf("the receive from before the connection gave %+v: %w", entry[0], err)
	}
	return relay(ctx, stations, false, "A", "B", "A")
}

// ledger has A write to B's region, add to it and read it back, while B only waits for the notice.
func ledger(ctx context.Context, p ofi.Provider) error {
	cfg := ofi.Config{Caps: ofi.CapRMA | ofi.CapAtomics | ofi.CapData, Counters: ofi.CountKinds{ofi.CountRead: true}, Order: ofi.AllOrders}
	a, errA := p.Open("A", cfg)
	b, errB := p.Open("B", cfg)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	memory, _ := ofi.As[ofi.Allocator](b)
	buf, err := memory.Alloc(16, ofi.SharedMemory)
	if err != nil {
		return err
	}
	lender, _ := ofi.As[ofi.RMA](b)
	region, err := lender.Register(buf, ofi.Register{Access: ofi.RemoteRead | ofi.RemoteWrite})
	if err != nil {
		return err
	}
	rma, _ := ofi.As[ofi.RMA](a)
	atomics, _ := ofi.As[ofi.Atomics](a)
	counting, _ := ofi.As[ofi.Counting](a)
	at, back, seen := region.Remote().Plus(8), make([]byte, 8), make([]byte, 8)
	word := func(value uint64) []byte { return binary.NativeEndian.AppendUint64(nil, value) }
	atomic := func(fn ofi.AtomicFn, operand, compare uint64) func() error {
		return func() error {
			return atomics.Atomic(ofi.Atomic{To: "B", At: at, Context: 1, Fn: fn, Operand: operand, Compare: compare, Level: ofi.LevelDelivery})
		}
	}
	var entry [1]ofi.Entry
	for _, step := range []struct {
		post func() error
		want ofi.Entry
	}{
		{func() error {
			return rma.Put(word(40), ofi.Put{To: "B", At: at, Context: 1, Level: ofi.LevelDelivery, Data: ofi.Some[uint64](7)})
		}, ofi.Entry{Kind: ofi.EntryPut}},
		{atomic(ofi.Sum, 1, 0), ofi.Entry{Kind: ofi.EntryAtomic}},
		{atomic(ofi.FetchSum, 1, 0), ofi.Entry{Kind: ofi.EntryAtomic, Old: ofi.Some[uint64](41)}},
		{atomic(ofi.CompareSwap, 99, 42), ofi.Entry{Kind: ofi.EntryAtomic, Old: ofi.Some[uint64](42)}},
		{func() error { return rma.Get(back, ofi.Get{To: "B", At: at, Context: 1}) }, ofi.Entry{Kind: ofi.EntryGet}},
	} {
		if err := retry(ctx, step.post); err != nil {
			return err
		}
		if _, err := a.Read(ctx, entry[:]); err != nil || entry[0].Err != ofi.OK || entry[0].Kind != step.want.Kind || entry[0].Old != step.want.Old {
			return fmt.Errorf("got %+v for %+v: %w", entry[0], step.want, err)
		}
	}
	if _, err := b.Read(ctx, entry[:]); err != nil || entry[0].Kind != ofi.EntryNotice || entry[0].Data != ofi.Some[uint64](7) {
		return fmt.Errorf("got %+v for the notice: %w", entry[0], err)
	}
	err = errors.Join(counting.Counter(ofi.CountRead).Wait(ctx, 3), region.Close(), region.Look(seen, 8))
	if err != nil || !bytes.Equal(back, word(99)) || !bytes.Equal(seen, word(99)) {
		return fmt.Errorf("the get gave %x, and the region holds %x: %w", back, seen, err)
	}
	return memory.Free(buf)
}

func TestOneApplicationOnSimulatorAndLibfabric(t *testing.T) {
	for name, c := range map[string]struct {
		application func(context.Context, ofi.Provider) error
		providers   []string
	}{"ring": {ring, connectionless}, "dialogue": {dialogue, connected}, "ledger": {ledger, []string{"shm", "tcp;ofi_rxm", "sockets"}}} {
		t.Run(name+"/sim", func(t *testing.T) {
			for seed := range uint64(10) {
				require.NoError(t, c.application(patiently(t), sim.New(refmodel.Libfabric(), seed)), "seed %d", seed)
			}
		})
		for _, provider := range c.providers {
			t.Run(name+"/"+provider, func(t *testing.T) {
				recorder, err := history.NewRecorder(newProvider(t, provider, libfabric.Options{}), t.TempDir())
				require.NoError(t, err)
				require.NoError(t, errors.Join(c.application(patiently(t), recorder), recorder.Close()))

				h, err := recorder.History()
				require.NoError(t, err)
				require.Equal(t, history.Libfabric, h.Profile)
				result, err := linearizability.Check(patiently(t), h, linearizability.Options{})
				require.NoError(t, err)
				require.Equal(t, linearizability.OK, result.Verdict, "%+v", result)
			})
		}
	}
}

// serveAsChild answers one message, from a client that it has never heard of, and dies without closing.
func serveAsChild(name, dir string) error {
	provider, err := libfabric.New(name, libfabric.Options{Dir: dir})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	stations, err := openStations(ctx, provider, ofi.Connectionless, "server")
	if err != nil {
		return err
	}
	server := stations["server"]
	fmt.Println()
	request, entry, err := server.receive(64, ofi.Recv{})
	if err == nil {
		err = server.send(bytes.ToUpper(request), ofi.Send{To: entry.Source})
	}
	_, _ = os.Stdin.Read(make([]byte, 1)) // until the client is done
	return err
}

func TestNamesResolveBetweenProcesses(t *testing.T) {
	for _, name := range []string{"shm", "tcp;ofi_rxm"} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := patiently(t), t.TempDir()
			server := exec.CommandContext(ctx, os.Args[0], "server", name, dir)
			server.Stderr = t.Output()
			done, err := server.StdinPipe()
			require.NoError(t, err)
			ready, err := server.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, server.Start())
			_, err = ready.Read(make([]byte, 1))
			require.NoError(t, err)

			provider := newProvider(t, name, libfabric.Options{Dir: dir})
			stations, err := openStations(ctx, provider, ofi.Connectionless, "client")
			require.NoError(t, err)
			require.NoError(t, stations["client"].send([]byte("hello"), ofi.Send{To: "server"}))
			reply, _, err := stations["client"].receive(64, ofi.Recv{Filter: ofi.Filter{From: "server"}})
			require.NoError(t, err)
			require.Equal(t, "HELLO", string(reply))
			require.NoError(t, errors.Join(done.Close(), server.Wait()))

			late, err := provider.Open("late", ofi.Config{})
			require.NoError(t, err, "the dead are not waited for")
			require.ErrorIs(t, late.Send(nil, ofi.Send{To: "server"}), ofi.ErrPeerGone)
		})
	}
}
