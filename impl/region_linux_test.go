package impl_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// tell sends a region's name as a message's tag and data, and hear receives one.
func tell(ep ofi.Endpoint, to ofi.Addr, r ofi.Region) {
	check(ep.Send(nil, ofi.Send{To: to, Tag: ofi.Some(r.Remote().Key), Data: ofi.Some(r.Remote().Addr), Inject: true, Quiet: true}))
}

func hear(ep ofi.Endpoint) ofi.Remote {
	check(ep.Recv(nil, ofi.Recv{Filter: ofi.Filter{Tag: ofi.Some[uint64](0), Ignore: ^uint64(0)}}))
	entry := next(ep)
	return ofi.Remote{Key: entry.Tag.Value, Addr: entry.Data.Value}
}

func next(ep ofi.Endpoint) ofi.Entry {
	var entries [1]ofi.Entry
	must(ep.Read(context.Background(), entries[:]))
	return entries[0]
}

// lender lends A a direct region and a relayed one, and makes no more calls.
func lender(ep ofi.Endpoint, _ ofi.Addr) {
	for _, buf := range [][]byte{must(ep.(ofi.Allocator).Alloc(16, ofi.SharedMemory)), make([]byte, 16)} {
		tell(ep, "A", must(ep.(ofi.RMA).Register(buf, ofi.Register{Access: readWrite})))
	}
	ready()
}

const writerSize = 16 << 10

// writer puts to B's region until that fails, each time with one new word throughout, and tells B how it ended.
func writer(ep ofi.Endpoint, _ ofi.Addr) {
	ready()
	at, result := hear(ep), ofi.OK
	sources := [][]byte{bytes.Repeat([]byte{1}, writerSize), bytes.Repeat([]byte{2}, writerSize)}
	for i := 0; result == ofi.OK; i++ {
		check(ep.(ofi.RMA).Put(sources[i%2], ofi.Put{To: "B", At: at}))
		result = next(ep).Err
	}
	fmt.Println(result)
}

const additions = 3000

// adder adds to a word of B's, and checks that what it fetches rises.
func adder(ep ofi.Endpoint, _ ofi.Addr) {
	ready()
	at, least := hear(ep), uint64(0)
	for done := 0; done < additions; {
		op := ofi.Atomic{To: "B", At: at, Fn: ofi.FetchSum, Operand: 1}
		if done%2 == 1 {
			op.Fn, op.Compare, op.Operand = ofi.CompareSwap, least, least+1
		}
		check(ep.(ofi.Atomics).Atomic(op))
		entry := next(ep)
		if entry.Err != ofi.OK || entry.Old.Value < least {
			panic(fmt.Sprint(entry, least))
		}
		if least = entry.Old.Value; op.Fn == ofi.FetchSum || least == op.Compare {
			done, least = done+1, least+1
		}
	}
	check(ep.Send(nil, ofi.Send{To: "B", Inject: true, Quiet: true}))
}

func TestAtomicsAreAtomicAcrossProcessesAndPaths(t *testing.T) {
	w := newWorld(t, impl.Options{})
	b := w.endpoint("B", oneSided)
	buf := b.alloc(8, ofi.SharedMemory)
	direct := b.register(buf, readWrite)
	var relayed ofi.Region
	for range 1024 { // the last finds the table full
		relayed = b.register(buf, readWrite)
	}
	regions := []ofi.Region{direct, relayed, direct}
	for i := range regions {
		w.start("adder", ofi.Addr(strconv.Itoa(i))).awaitReady().proceed()
		b.recv(0, ofi.Recv{})
	}
	for i, r := range regions {
		tell(b, ofi.Addr(strconv.Itoa(i)), r)
	}
	for range regions {
		must(b.Read(w.context(), make([]ofi.Entry, 1)))
	}
	require.Equal(t, word(3*additions), look(direct, 8))
}

func TestAKilledTargetFailsTheVeryNextTransfer(t *testing.T) {
	w := newUnwatchedWorld(t) // so that A cannot hear of the death by the bell
	a := w.endpoint("A", oneSided)
	b := w.start("lender", "B").awaitReady()
	direct, relayed := hear(a), hear(a)
	a.put(word(1), ofi.Put{At: direct})
	require.Equal(t, []ofi.Entry{putDone}, a.alone())
	b.kill()
	a.put(word(1), ofi.Put{At: direct})
	a.get(8, ofi.Get{At: direct})
	a.put(word(1), ofi.Put{At: relayed})
	require.Equal(t, []ofi.Entry{done(ofi.EntryPut, ofi.ErrPeerGone), done(ofi.EntryGet, ofi.ErrPeerGone)}, a.alone())
}

func TestAKilledTargetFailsARelayedTransfer(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a := w.endpoint("A", oneSided)
	b := w.start("lender", "B").awaitReady()
	direct, relayed := hear(a), hear(a)
	a.get(8, ofi.Get{At: relayed})
	a.put(word(1), ofi.Put{At: direct, Inject: true, Quiet: true})
	b.kill()
	a.expect(done(ofi.EntryGet, ofi.ErrPeerGone))
	a.expectEvent(ofi.EventError, "B")
	require.Equal(t, ofi.Count{Errors: 1}, must(a.Counter(ofi.CountWrite).Read()))
}

// stopHalfway stops a writer at a moment when it has written part of a put, and checks that it tears no word.
func stopHalfway(w *world, c *child, r ofi.Region) {
	w.until("a put that is half done", func() bool {
		require.NoError(w.t, c.Process.Signal(syscall.SIGCONT))
		time.Sleep(100 * time.Microsecond)
		for word := range slices.Chunk(look(r, writerSize), 8) {
			require.Equal(w.t, 8, bytes.Count(word, word[:1]))
		}
		require.NoError(w.t, c.Process.Signal(syscall.SIGSTOP))
		for errors.Is(unix.Waitid(unix.P_PID, c.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil), unix.EINTR) {
			continue
		}
		seen := look(r, writerSize)
		return seen[0] != seen[writerSize-1]
	})
}

func TestNoTransferTouchesAClosedRegion(t *testing.T) {
	for name, test := range map[string]struct {
		close  func(*endpoint, ofi.Region) error
		killed bool
		result string
	}{
		"stopped":            {func(_ *endpoint, r ofi.Region) error { return r.Close() }, false, "denied"},
		"stopped, then gone": {func(e *endpoint, _ ofi.Region) error { return e.TryClose() }, false, "peer_gone"},
		"killed":             {func(_ *endpoint, r ofi.Region) error { return r.Close() }, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, impl.Options{})
			b, c := w.endpoint("B", oneSided), w.endpoint("C", oneSided)
			page := os.Getpagesize()
			buf := b.alloc(8+writerSize+2*page, ofi.SharedMemory)
			r, near, far := b.register(buf[8:][:writerSize], readWrite), b.register(buf[:8], readWrite), b.register(buf[len(buf)-8:], readWrite)
			require.NoError(t, near.Store(word(5), 0))
			a := w.start("writer", "A").awaitReady().proceed()
			tell(b, "A", r)
			if stopHalfway(w, a, r); test.killed {
				a.kill()
			}
			before := look(r, writerSize)
			require.NoError(t, test.close(b, r))
			if !test.killed {
				require.NoError(t, a.Process.Signal(syscall.SIGCONT))
				var result string
				require.NoError(t, second(fmt.Fscan(a.stdout, &result)))
				require.Equal(t, test.result, result)
			}
			require.True(t, bytes.Equal(before, look(r, writerSize)))
			if test.result == "peer_gone" {
				return
			}

			// Only a region that shares a page with it, and only after a stop, has to be relayed.
			c.atomic(ofi.Atomic{At: far.Remote(), Fn: ofi.FetchSum})
			c.atomic(ofi.Atomic{At: near.Remote(), Fn: ofi.FetchSum, Operand: 1})
			if test.killed {
				require.Equal(t, []ofi.Entry{fetched(0), fetched(5)}, c.alone())
			} else {
				require.Equal(t, []ofi.Entry{fetched(0)}, c.alone())
				c.expect(fetched(5))
			}
			require.Equal(t, word(6), look(near, 8))

			// The same memory serves again, as a region and as a source.
			again := b.register(buf[8:][:writerSize], readWrite)
			c.put(payload(writerSize, 1), ofi.Put{At: again.Remote()})
			c.expect(putDone)
			got := c.recv(len(buf), ofi.Recv{})
			b.send(buf, ofi.Send{To: "C"})
			c.entry()
			require.True(t, bytes.Equal(payload(writerSize, 1), got[8:][:writerSize]))
		})
	}
}

func TestAPutToMemoryFromAllocIsCopiedOnce(t *testing.T) {
	for _, class := range []ofi.Memory{ofi.SharedMemory, ofi.PersistentMemory} {
		t.Run(class.String(), func(t *testing.T) { putIsCopiedOnce(t, class) })
	}
}

func putIsCopiedOnce(t *testing.T, class ofi.Memory) {
	a, b := newUnwatchedWorld(t).pair(oneSided)
	buf := b.alloc(streamed, class)
	r, writes, elsewhere := b.register(buf, readWrite), 0, 0
	shm.Hook = func(op shm.Op, at unsafe.Pointer, size int) {
		if op == shm.OpRead || op == shm.OpWrite {
			elsewhere += size
		}
		if op == shm.OpStore && size == 8 && binary.NativeEndian.Uint64(unsafe.Slice((*byte)(at), 8)) == 0xabab {
			writes++
		}
	}
	defer func() { shm.Hook = nil }()
	copy(buf, bytes.Repeat(word(0xabab), streamed/8))
	a.put(make([]byte, streamed), ofi.Put{At: r.Remote()})
	require.Equal(t, []ofi.Entry{putDone}, a.alone())
	require.Equal(t, streamed/8, writes)
	require.Less(t, elsewhere, streamed/16)
}

func TestADamagedTableOrRegionFailsOnlyItsPeer(t *testing.T) {
	const slotsAt = 256 + 1024*64
	for name, test := range map[string]struct {
		file   string
		damage func(*os.File) error
	}{
		"table emptied":  {"0.mem", func(f *os.File) error { return f.Truncate(0) }},
		"slot's range":   {"0.mem", overwrite(slotsAt+128+16, word(8))},
		"region emptied": {"1.mem", func(f *os.File) error { return f.Truncate(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, impl.Options{})
			a, b := w.pair(oneSided)
			buf := b.alloc(16, ofi.SharedMemory)
			first, r, heap := b.register(buf[:8], readWrite), b.register(buf[:8], readWrite), b.register(heapMemory(b, 8), readWrite)
			a.put(nil, ofi.Put{At: first.Remote()})
			a.expect(putDone)
			file := must(os.OpenFile(filepath.Join(w.dir, "B.ep", test.file), os.O_RDWR, 0))
			defer file.Close()
			require.NoError(t, test.damage(file))
			a.put(word(1), ofi.Put{At: r.Remote()})
			a.expect(done(ofi.EntryPut, ofi.ErrIO))
			if test.file == "0.mem" {
				require.Equal(t, make([]byte, 16), buf)
			}
			require.NoError(t, second(r.Counter().Read()))
			require.NoError(t, r.Close())
			c := w.endpoint("C", oneSided)
			c.put(word(1), ofi.Put{At: heap.Remote()})
			c.expect(putDone)
		})
	}
}
