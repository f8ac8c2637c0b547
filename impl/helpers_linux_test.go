package impl_test

import (
	"context"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// patience bounds every wait that should succeed. It is long so that a loaded machine passes.
const patience = 60 * time.Second

// world is a directory and the endpoints that a test has opened in it.
type world struct {
	ofi.Provider
	ofi.Recoverer
	t    testing.TB
	dir  string
	open []*endpoint
}

func newWorld(t testing.TB, options impl.Options) *world {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-test-") //nolint:usetesting // it must be a tmpfs
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	options.Dir = dir
	if options.SendTimeout == 0 {
		options.SendTimeout = 20 * time.Millisecond
	}
	provider, err := impl.New(options)
	require.NoError(t, err)
	return &world{Provider: provider, Recoverer: provider, t: t, dir: dir}
}

func (w *world) context() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	return ctx
}

type endpoint struct {
	ofi.Endpoint
	ofi.Allocator
	ofi.RMA
	ofi.Atomics
	ofi.Counting
	w *world
}

func (w *world) endpoint(name ofi.Addr, cfg ofi.Config) *endpoint {
	w.t.Helper()
	ep, err := w.Open(name, cfg)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = ep.Close() })
	e := &endpoint{Endpoint: ep, Allocator: ep.(ofi.Allocator), RMA: ep.(ofi.RMA), Atomics: ep.(ofi.Atomics), Counting: ep.(ofi.Counting), w: w}
	w.open = append(w.open, e)
	return e
}

// pair opens A and B, and connects them if their type calls for it.
func (w *world) pair(cfg ofi.Config) (a, b *endpoint) {
	w.t.Helper()
	a, b = w.endpoint("A", cfg), w.endpoint("B", cfg)
	if cfg.Type == ofi.Connected {
		require.NoError(w.t, b.Listen())
		connected, ctx := make(chan error), w.context()
		go func() { connected <- a.Connect(ctx, "B") }()
		peer, err := b.Accept(ctx)
		require.NoError(w.t, <-connected)
		require.NoError(w.t, err)
		require.Equal(w.t, ofi.Addr("A"), peer)
	}
	return a, b
}

// turn lets every endpoint make progress, and reads nothing.
func (w *world) turn() {
	for _, e := range w.open {
		_, _ = e.Poll(nil)
	}
}

// until takes turns until something is so.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	start := time.Now()
	for turns := 0; !done(); turns++ {
		require.Less(w.t, time.Since(start), patience, "waiting for %s", what)
		if w.turn(); turns > 10_000 {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func (w *world) files() []string {
	w.t.Helper()
	entries, err := os.ReadDir(w.dir)
	require.NoError(w.t, err)
	names := []string{}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (e *endpoint) send(buf []byte, opts ofi.Send) {
	e.w.t.Helper()
	require.NoError(e.w.t, e.Send(buf, opts))
}

func (e *endpoint) recv(size int, opts ofi.Recv) []byte {
	e.w.t.Helper()
	buf := make([]byte, size)
	require.NoError(e.w.t, e.Recv(buf, opts))
	return buf
}

func (e *endpoint) alloc(size int, class ofi.Memory) []byte {
	e.w.t.Helper()
	buf, err := e.Alloc(size, class)
	require.NoError(e.w.t, err)
	e.w.t.Cleanup(func() {
		_ = e.Close()
		_ = e.Free(buf)
	})
	return buf
}

// entryWithReceipt returns the next entry.
func (e *endpoint) entryWithReceipt() ofi.Entry {
	e.w.t.Helper()
	var entry [1]ofi.Entry
	e.w.until("an entry", func() bool {
		n, err := e.Poll(entry[:])
		require.NoError(e.w.t, err)
		return n == 1
	})
	return entry[0]
}

// entry returns the next entry, less the receipt, which no test can predict.
func (e *endpoint) entry() ofi.Entry {
	e.w.t.Helper()
	entry := e.entryWithReceipt()
	entry.Receipt = 0
	return entry
}

func (e *endpoint) expect(want ...ofi.Entry) {
	e.w.t.Helper()
	for _, entry := range want {
		require.Equal(e.w.t, entry, e.entry())
	}
}

func (e *endpoint) expectEvent(kind ofi.EventKind, peer ofi.Addr) {
	e.w.t.Helper()
	var event [1]ofi.Event
	e.w.until("an event", func() bool {
		n, err := e.PollEvents(event[:])
		require.NoError(e.w.t, err)
		return n == 1
	})
	require.Equal(e.w.t, ofi.Event{Kind: kind, Peer: peer}, event[0])
}

// expectSilence checks that nothing is to be read, after more turns than any message of these tests needs.
func (e *endpoint) expectSilence() {
	e.w.t.Helper()
	for range 64 {
		e.w.turn()
	}
	entries, events := make([]ofi.Entry, 4), make([]ofi.Event, 4)
	n, err := e.Poll(entries)
	require.NoError(e.w.t, err)
	require.Empty(e.w.t, entries[:n])
	n, err = e.PollEvents(events)
	require.NoError(e.w.t, err)
	require.Empty(e.w.t, events[:n])
}

func sent(context ofi.Context, result ofi.Errno) ofi.Entry {
	return ofi.Entry{Kind: ofi.EntrySend, Context: context, Err: result}
}

// received is the entry of a whole untagged message from A.
func received(context ofi.Context, size int) ofi.Entry {
	return ofi.Entry{Kind: ofi.EntryRecv, Context: context, Len: size, Source: "A"}
}

func fill(buf []byte, seed byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(buf)
	return buf
}

func payload(size int, seed byte) []byte { return fill(make([]byte, size), seed) }

// Sizes that take each of the ways to send a body from ordinary memory.
const (
	inline   = 8
	eager    = 1000
	streamed = 1 << 20
)

var quiet = ofi.Send{To: "B", Inject: true, Quiet: true}
