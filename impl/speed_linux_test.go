package impl_test

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// BenchmarkOneMessage is the work for an 8 B message, both sides together, with no cache line to cross.
func BenchmarkOneMessage(b *testing.B) {
	inEachMode(b, func(b *testing.B, w *world) {
		sender, receiver := w.pair(ofi.Config{})
		from, to := sender.Endpoint, receiver.Endpoint
		out, in, entries := make([]byte, 8), make([]byte, 8), make([]ofi.Entry, 1)
		for b.Loop() {
			_ = to.Recv(in, ofi.Recv{})
			_ = from.Send(out, quiet)
			if n, err := to.Poll(entries); n != 1 {
				b.Fatal(n, err)
			}
		}
	})
}

func inEachMode(b *testing.B, run func(*testing.B, *world)) {
	b.Helper()
	b.Run("locked", func(b *testing.B) { run(b, newWorld(b, impl.Options{})) })
	b.Run("single", func(b *testing.B) { run(b, newWorld(b, impl.Options{SingleGoroutine: true})) })
}

// readsAndWrites counts this thread's system calls of the kinds that ring a bell and answer one.
func readsAndWrites(t *testing.T) int {
	t.Helper()
	counts, err := os.ReadFile("/proc/thread-self/io")
	if err != nil {
		t.Skip(err)
	}
	var unused, reads, writes int
	require.NoError(t, second(fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d", &unused, &unused, &reads, &writes)))
	return reads + writes
}

func TestAMessageNeedsNoAllocationOrSystemCall(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	const long = 20_000
	in, entries := b.alloc(long, ofi.PersistentMemory), make([]ofi.Entry, 1)
	exchange := func(out []byte, level ofi.Level) {
		check(b.Recv(in, ofi.Recv{Persistent: level == ofi.LevelPersistent}))
		check(a.Send(out, ofi.Send{To: "B", Level: level}))
		for sent, received := 0, 0; sent+received < 2; sent += must(a.Poll(entries)) {
			if must(b.Poll(entries)) == 1 {
				received++
				check(b.Commit(entries[0].Receipt))
			}
		}
	}
	for _, out := range [][]byte{make([]byte, inline), make([]byte, eager), make([]byte, long), a.alloc(long, ofi.SharedMemory)} {
		for level := range ofi.LevelCommit + 1 {
			many := func() {
				for range 300 {
					exchange(out, level)
				}
			}
			many()
			before := readsAndWrites(t)
			// The average over four batches is rounded down, which excuses a stray allocation by the runtime.
			require.Zero(t, testing.AllocsPerRun(4, many), "%d bytes at %v", len(out), level)
			require.LessOrEqual(t, readsAndWrites(t)-before, 4, "only the counting may read")
		}
	}
}

func TestTheLongestMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs 1 GiB of memory")
	}
	const size = 1 << 30
	// Mapped, so that the source's untouched pages take no memory and the race detector has nothing to shadow.
	mapped := func() []byte {
		buf := must(syscall.Mmap(-1, 0, size+1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON))
		_ = syscall.Madvise(buf, syscall.MADV_HUGEPAGE)
		t.Cleanup(func() { check(syscall.Munmap(buf)) })
		return buf
	}
	out, in := mapped(), mapped()
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	for at := size - 100; at > 0; at -= 50_000_017 {
		fill(out[at:at+100], byte(at))
	}
	require.ErrorIs(t, a.Send(out, ofi.Send{To: "B"}), ofi.ErrInvalid)
	a.send(out[:size], ofi.Send{To: "B"})
	require.NoError(t, b.Recv(in, ofi.Recv{}))
	b.expect(received(0, size))
	require.True(t, bytes.Equal(out, in))
}

// BenchmarkOnePut is the work for a direct 8 B put.
func BenchmarkOnePut(b *testing.B) {
	inEachMode(b, func(b *testing.B, w *world) {
		initiator, target := w.pair(ofi.Config{Caps: ofi.CapRMA})
		r := must(target.Register(target.alloc(8, ofi.SharedMemory), ofi.Register{Access: ofi.RemoteWrite}))
		out, opts := make([]byte, 8), ofi.Put{To: "B", At: r.Remote(), Inject: true, Quiet: true}
		for b.Loop() {
			if err := initiator.Put(out, opts); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestATransferNeedsNoAllocationOrSystemCall(t *testing.T) {
	eachPath(t, func(t *testing.T, a, b *endpoint, memory memoryKind) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		const long = 20_000
		at, buf, entries := b.register(memory(b, long), readWrite).Remote(), make([]byte, long), make([]ofi.Entry, 4)
		many := func() {
			for range 300 {
				check(a.Put(buf[:8], ofi.Put{To: "B", At: at, Data: ofi.Some[uint64](1)}))
				check(a.Get(buf, ofi.Get{To: "B", At: at}))
				check(a.Atomic(ofi.Atomic{To: "B", At: at, Fn: ofi.FetchSum, Fence: true}))
				for n := 0; n < 4; {
					n += must(a.Poll(entries)) + must(b.Poll(entries))
				}
			}
		}
		many()
		before := readsAndWrites(t)
		require.Zero(t, testing.AllocsPerRun(4, many))
		require.LessOrEqual(t, readsAndWrites(t)-before, 4, "only the counting may read")
	})
}
