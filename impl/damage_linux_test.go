package impl_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// The layout of a link with the default sizes, as shm makes it.
const (
	headerSize = 64
	headersAt  = 1 << 10
	acksAt     = 17 << 10
)

// onlyLink opens the file of a world's only link. It has no name once attached, but its sender holds it open.
func (w *world) onlyLink() *os.File {
	w.t.Helper()
	w.turn()
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(w.t, err)
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, w.dir) && strings.HasSuffix(target, ".draft (deleted)") {
			file, err := os.OpenFile(path, os.O_RDWR, 0)
			require.NoError(w.t, err)
			w.t.Cleanup(func() { file.Close() })
			return file
		}
	}
	require.FailNow(w.t, "no link is open")
	return nil
}

func overwrite(offset int64, data []byte) func(*os.File) error {
	return func(f *os.File) error { return second(f.WriteAt(data, offset)) }
}

func TestADamagedLinkFailsOnlyItsPeer(t *testing.T) {
	for name, damage := range map[string]func(*os.File) error{
		"emptied":        func(f *os.File) error { return f.Truncate(0) },
		"cut to a page":  func(f *os.File) error { return f.Truncate(4096) },
		"stream cut off": func(f *os.File) error { return f.Truncate(160 << 10) },
		"zeroed":         overwrite(0, make([]byte, 32<<10)),
		"random":         overwrite(0, payload(32<<10, 1)),
		"status":         overwrite(128, payload(8, 1)),
		"produced":       overwrite(384, payload(8, 1)),
		"headers":        overwrite(headersAt, payload(16<<10, 1)),
		"acks":           overwrite(acksAt, payload(4<<10, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, impl.Options{})
			a, b := w.pair(ofi.Config{})
			guarded := make([]byte, streamed+2)
			require.NoError(t, b.Recv(guarded[1:streamed+1], ofi.Recv{Context: 2}))
			a.send(payload(streamed, 1), ofi.Send{To: "B", Context: 1, Level: ofi.LevelMatch})
			link := w.onlyLink()
			require.NoError(t, damage(link))
			_, _ = b.Poll(nil) // before A writes its own words again

			// Whichever side finds the damage says io; the other may hear only that it has hung up.
			results := []ofi.Errno{a.entry().Err, b.entry().Err}
			require.Contains(t, results, ofi.ErrIO)
			require.NotContains(t, results, ofi.OK)
			require.Zero(t, guarded[0]|guarded[streamed+1])
			require.ErrorIs(t, a.Send(nil, quiet), ofi.ErrPeerGone)
			require.ErrorIs(t, b.Send(nil, ofi.Send{To: "A"}), ofi.ErrPeerGone)

			c := w.endpoint("C", ofi.Config{})
			for to, e := range map[ofi.Addr]*endpoint{"A": a, "B": b} {
				e.recv(1, ofi.Recv{})
				c.send([]byte{1}, ofi.Send{To: to})
				require.Equal(t, ofi.Entry{Kind: ofi.EntryRecv, Len: 1, Source: "C"}, e.entry())
			}
		})
	}
}

func TestEveryCallSurvivesAShrunkLink(t *testing.T) {
	type scene struct {
		a, b    *endpoint
		receipt ofi.Receipt
	}
	for name, call := range map[string]func(scene) error{
		"short send": func(s scene) error { return s.a.Send(nil, quiet) },
		"long send":  func(s scene) error { return s.a.Send(make([]byte, eager), ofi.Send{To: "B"}) },
		"cancel":     func(s scene) error { return s.a.Cancel(1) },
		"close":      func(s scene) error { return s.a.Close() },
		"commit":     func(s scene) error { return s.b.Commit(s.receipt) },
		"poll":       func(s scene) error { return second(s.b.Poll(make([]ofi.Entry, 1))) },
		"read":       func(s scene) error { return second(s.b.Read(ended(), make([]ofi.Entry, 1))) },
		"peek":       func(s scene) error { return second(s.b.Peek(ofi.Filter{})) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, impl.Options{})
			a, b := w.pair(ofi.Config{})
			a.send(nil, ofi.Send{To: "B", Context: 1, Level: ofi.LevelCommit})
			b.recv(0, ofi.Recv{})
			s := scene{a, b, b.entryWithReceipt().Receipt}
			require.NoError(t, w.onlyLink().Truncate(0))
			if err := call(s); strings.HasSuffix(name, "send") {
				require.ErrorIs(t, err, ofi.ErrPeerGone)
			}
			b.expectEvent(ofi.EventError, "A")
			if name != "close" {
				require.ErrorContains(t, b.Send(nil, ofi.Send{To: "A"}), "shrunk")
			}
		})
	}
}

func TestAShrunkRegionFailsItsSender(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	source, region := a.alloc(streamed, ofi.SharedMemory), filepath.Join(w.dir, "A.ep", "1.mem")
	for _, want := range []ofi.Errno{ofi.OK, ofi.ErrIO} {
		a.send(source, ofi.Send{To: "B"})
		b.recv(streamed, ofi.Recv{})
		require.Equal(t, want, b.entry().Err)
		require.NoError(t, os.Chmod(region, 0o600))
		require.NoError(t, os.Truncate(region, 0))
	}
}

func TestADamagedKnockOrBellLosesNothing(t *testing.T) {
	for name, damage := range map[string]func(*os.File) error{
		"knock":   func(f *os.File) error { return f.Truncate(0) },
		"knock ":  overwrite(0, payload(8, 1)),
		"bell":    func(f *os.File) error { return second(f.Write(payload(3, 1))) },
		"bell   ": func(f *os.File) error { return second(f.Write(payload(100_001, 1))) },
	} {
		w := newWorld(t, impl.Options{})
		a, b := w.pair(ofi.Config{})
		file, err := os.OpenFile(filepath.Join(w.dir, "B.ep", strings.TrimSpace(name)), os.O_WRONLY, 0)
		require.NoError(t, err)
		require.NoError(t, damage(file))
		require.NoError(t, file.Close())
		b.recv(0, ofi.Recv{})
		a.send(nil, quiet)
		b.expect(received(0, 0))
	}
}

func TestAnotherLayoutVersionIsRefused(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	card := filepath.Join(w.dir, "B.ep", "card")
	original, err := os.ReadFile(card)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(card, bytes.Replace(original, []byte("card\x02"), []byte("card\x01"), 1), 0o600))
	require.ErrorContains(t, a.Send(nil, quiet), "another layout version: 1")

	require.NoError(t, os.WriteFile(card, original, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "B.ep", "7.future.link"), []byte("ofi.link\x03\x00\x00\x00\x00\x00\x00\x00"), 0o600))
	a.send(nil, quiet)
	b.expectEvent(ofi.EventError, "future")
	b.recv(0, ofi.Recv{})
	b.expect(received(0, 0))
}

func TestNamesStayInTheirDirectory(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a := w.endpoint("A", ofi.Config{})
	for _, name := range []ofi.Addr{"", ".", "..", "../x", "/tmp/x", "a/b", "a\x00b", "a b", "é", ofi.Addr(strings.Repeat("x", 65))} {
		for _, err := range []error{second(w.Open(name, ofi.Config{})), a.Send(nil, ofi.Send{To: name}), second(w.Recover(name)), w.Discard(name)} {
			require.ErrorIs(t, err, ofi.ErrInvalid, "%q", name)
		}
	}
	longest := ofi.Addr(strings.Repeat("x", 64))
	w.endpoint(longest, ofi.Config{}).send(nil, ofi.Send{To: "A"})
	a.recv(0, ofi.Recv{})
	require.Equal(t, longest, a.entry().Source)
}

func TestPlantedLinksAreNotFollowed(t *testing.T) {
	w, elsewhere := newWorld(t, impl.Options{}), newWorld(t, impl.Options{})
	victim := filepath.Join(elsewhere.dir, "card")
	require.NoError(t, os.WriteFile(victim, []byte("precious"), 0o600))
	a, b := w.pair(ofi.Config{})
	for name, target := range map[string]string{
		"planted.ep": elsewhere.dir, "A.keep": elsewhere.dir, "dir": elsewhere.dir,
		"A.ep/1.mem": victim, "B.ep/7.ghost.link": victim,
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(w.dir, name)))
	}
	require.NoError(t, os.Link(victim, filepath.Join(w.dir, "B.ep/8.ghost.link")))
	for i, err := range []error{
		second(a.Alloc(1, ofi.SharedMemory)), second(a.Alloc(1, ofi.PersistentMemory)), second(w.Recover("A")), w.Discard("A"),
		second(w.Open("planted", ofi.Config{})), a.Send(nil, ofi.Send{To: "planted"}),
		second(impl.New(impl.Options{Dir: filepath.Join(w.dir, "dir")})), second(impl.New(impl.Options{Dir: filepath.Join(w.dir, "dir") + "/"})),
	} {
		require.Error(t, err, "call %d", i)
	}
	a.send(nil, quiet)
	b.expectEvent(ofi.EventError, "ghost")
	require.NoError(t, b.Close())
	require.Equal(t, []string{"card"}, elsewhere.files())
	content, err := os.ReadFile(victim)
	require.NoError(t, err)
	require.Equal(t, "precious", string(content))
}

func TestFilesArePrivate(t *testing.T) {
	w := newWorld(t, impl.Options{})
	dir := filepath.Join(w.dir, "new")
	provider, err := impl.New(impl.Options{Dir: dir})
	require.NoError(t, err)
	w.Provider = provider
	a, _ := w.pair(ofi.Config{})
	a.alloc(1, ofi.SharedMemory)
	a.alloc(1, ofi.PersistentMemory)
	a.send(nil, quiet)
	info, err := w.onlyLink().Stat()
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm()&0o077)
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
	require.NoError(t, os.Chmod(dir, 0o777))
	require.ErrorContains(t, second(impl.New(impl.Options{Dir: dir})), "other users can write")
}

func TestADamagedRequestOrAnswerFailsOnlyItsPeer(t *testing.T) {
	const requestAt = 408 << 10
	for name, test := range map[string]struct {
		at     int64
		data   byte
		served bool
	}{
		"count made":   {136 + 3, 1, false},
		"op":           {requestAt, 9, false},
		"notice":       {requestAt + 1, 1, false},
		"position":     {requestAt + 4, 2, false},
		"address":      {requestAt + 16, 4, false},
		"length":       {requestAt + 40, 16, false},
		"done":         {requestAt + 44, 8, false},
		"piece":        {requestAt + 48, 4, false},
		"offset":       {requestAt + 54, 4, false},
		"verdict":      {requestAt + 2, 3, true},
		"count served": {768, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, impl.Options{})
			a, b := w.pair(oneSided)
			buf := heapMemory(b, 24)
			r := b.register(buf[8:16], readWrite)
			a.send(nil, quiet)
			link := w.onlyLink()
			a.atomic(ofi.Atomic{At: r.Remote(), Operand: 1})
			finder, culprit, want := b, ofi.Addr("A"), make([]byte, 24)
			if test.served {
				b.alone()
				finder, culprit = a, "B"
				copy(want[8:], word(1))
			}
			require.NoError(t, overwrite(test.at, []byte{test.data})(link))
			require.NotEqual(t, ofi.OK, a.entry().Err)
			require.ErrorContains(t, finder.Send(nil, ofi.Send{To: culprit}), "corrupt segment")
			require.Equal(t, want, buf)

			c := w.endpoint("C", oneSided)
			c.put(word(1), ofi.Put{At: r.Remote()})
			c.expect(putDone)
		})
	}
}
