//go:build libfabric

package libfabric

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// These tests keep to what every provider does well, and so can run in this
// process. They check the translation; the providers are tested by conform.

type pair struct {
	*testing.T
	a, b ofi.Endpoint
	// read holds what each endpoint has returned and the test has not yet asked for.
	read map[ofi.Endpoint][]ofi.Entry
}

func openPair(t *testing.T, name string, opts Options, cfg ofi.Config) *pair {
	provider, err := New(name, opts)
	require.NoError(t, err)
	open := func() ofi.Endpoint {
		ep, err := provider.Open("", cfg)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, ep.Close()) })
		return ep
	}
	introduce := func(to ofi.Endpoint, name ofi.Addr, ep ofi.Endpoint) {
		address, err := ep.(worker.Addresser).Address()
		require.NoError(t, err)
		require.NoError(t, to.(worker.Addresser).AddPeer(name, address))
	}
	p := &pair{T: t, a: open(), b: open(), read: map[ofi.Endpoint][]ofi.Entry{}}
	if cfg.Type == ofi.Connectionless {
		introduce(p.a, "B", p.b)
		introduce(p.b, "A", p.a)
		return p
	}
	require.NoError(t, p.b.Listen())
	introduce(p.a, "B", p.b)
	accepted := make(chan error)
	go func() {
		_, err := p.b.Accept(t.Context())
		accepted <- err
	}()
	require.NoError(t, p.a.Connect(t.Context(), "B"))
	require.NoError(t, <-accepted)
	return p
}

func (p *pair) buffer(size int, content string) []byte {
	buf, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(p, err)
	copy(buf, content)
	return buf
}

// until polls both sides, since progress is manual.
func (p *pair) until(done func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(100 * time.Microsecond) {
		require.True(p, time.Now().Before(deadline), "nothing happened")
		for _, ep := range []ofi.Endpoint{p.a, p.b} {
			var entries [4]ofi.Entry
			n, err := ep.Poll(entries[:])
			require.NoError(p, err)
			p.read[ep] = append(p.read[ep], entries[:n]...)
		}
	}
}

func (p *pair) send(text string, opts ofi.Send) {
	buf := p.buffer(len(text), text)
	opts.To = "B"
	var err error
	p.until(func() bool { err = p.a.Send(buf, opts); return ofi.ErrnoOf(err) != ofi.ErrAgain })
	require.NoError(p, err)
}

func (p *pair) next(ep ofi.Endpoint) ofi.Entry {
	p.until(func() bool { return len(p.read[ep]) > 0 })
	entry := p.read[ep][0]
	p.read[ep] = p.read[ep][1:]
	return entry
}

func eachConnectionless(t *testing.T, cfg ofi.Config, test func(*pair)) {
	for _, name := range []string{"shm", "tcp;ofi_rxm", "sockets"} {
		t.Run(name, func(t *testing.T) { test(openPair(t, name, Options{}, cfg)) })
	}
}

func TestTaggedMessageIsPeekedThenReceived(t *testing.T) {
	eachConnectionless(t, ofi.Config{}, func(p *pair) {
		if strings.HasSuffix(p.Name(), "/shm") && majorVersion() < 2 {
			p.Skip("this shm may take a peek for a receive, and never answer it")
		}
		filter := ofi.Filter{From: "A", Tag: ofi.Some[uint64](0x10), Ignore: 0xf}
		_, err := p.b.Peek(filter)
		require.ErrorIs(p, err, ofi.ErrAgain)

		tag := ofi.Some[uint64](0x12)
		p.send("hello", ofi.Send{Context: 1, Tag: tag})
		var found ofi.Envelope
		p.until(func() bool { found, err = p.b.Peek(filter); return err == nil })
		require.Equal(p, 5, found.Len)
		require.Equal(p, tag, found.Tag)

		buf := p.buffer(8, "")
		require.NoError(p, p.b.Recv(buf, ofi.Recv{Context: 2, Filter: filter}))
		require.Equal(p, ofi.Entry{Kind: ofi.EntryRecv, Context: 2, Len: 5, Source: "A", Tag: tag}, p.next(p.b))
		require.Equal(p, "hello", string(buf[:5]))
		require.Equal(p, ofi.Entry{Kind: ofi.EntrySend, Context: 1}, p.next(p.a))
	})
}

// Every provider's own minimum is above 8, and would release the buffer after one message.
func TestMinimumOfMultiReceiveTakesEffect(t *testing.T) {
	eachConnectionless(t, ofi.Config{MinMultiRecv: 8}, func(p *pair) {
		require.NoError(p, p.b.Recv(p.buffer(16, ""), ofi.Recv{Context: 7, Multi: true}))
		var last ofi.Entry
		for _, offset := range []int{0, 8} {
			p.send("12345678", ofi.Send{Inject: true, Quiet: true})
			last = p.next(p.b)
			require.Equal(p, ofi.Some(offset), last.Offset)
		}
		if !last.Release {
			require.Equal(p, ofi.Entry{Kind: ofi.EntryRelease, Context: 7}, p.next(p.b))
		}
		require.Empty(p, p.read[p.a], "a quiet send has no entry")
	})
}

func TestCancel(t *testing.T) {
	eachConnectionless(t, ofi.Config{}, func(p *pair) {
		require.NoError(p, p.b.Cancel(3), "a miss")
		require.NoError(p, p.b.Recv(p.buffer(8, ""), ofi.Recv{Context: 3}))
		require.NoError(p, p.b.Cancel(3))
		entry := p.next(p.b)
		require.Equal(p, ofi.Entry{Kind: ofi.EntryRecv, Context: 3, Err: ofi.ErrCanceled}, entry)
	})
}

func TestBlockingReadGivesUp(t *testing.T) {
	for _, name := range []string{"shm", "sockets"} {
		p := openPair(t, name, Options{Threads: true}, ofi.Config{})
		ctx, cancel := context.WithTimeout(p.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := p.b.Read(ctx, make([]ofi.Entry, 1))
		require.ErrorIs(p, err, ofi.ErrTimeout)
		require.ErrorIs(p, err, context.DeadlineExceeded)
	}
}

func TestConnectionAndShutdown(t *testing.T) {
	for _, name := range []string{"tcp", "sockets"} {
		t.Run(name, func(t *testing.T) {
			p := openPair(t, name, Options{}, ofi.Config{Type: ofi.Connected})
			require.NoError(t, p.b.Recv(p.buffer(8, ""), ofi.Recv{Context: 2}))
			p.send("hello", ofi.Send{Context: 1, Level: ofi.LevelDelivery})
			require.Equal(t, ofi.Entry{Kind: ofi.EntryRecv, Context: 2, Len: 5}, p.next(p.b))
			require.Equal(t, ofi.Entry{Kind: ofi.EntrySend, Context: 1}, p.next(p.a))

			require.NoError(t, p.a.Shutdown())
			events := []ofi.Event{{Kind: ofi.EventEnd}}
			p.until(func() bool { n, _ := p.b.PollEvents(events); return n > 0 })
			require.Equal(t, ofi.EventShutdown, events[0].Kind)
		})
	}
}

func TestUndefinedCallsAreRefused(t *testing.T) {
	p := openPair(t, "shm", Options{}, ofi.Config{})
	big := p.buffer(p.a.Config().InjectSize+1, "")
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "B", Inject: true}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "stranger"}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "B", Level: ofi.LevelCommit}), ofi.ErrUnsupported)
	require.ErrorIs(t, p.a.Shutdown(), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.(worker.Addresser).AddPeer("C", "not hex"), ofi.ErrInvalid)
}

func TestUnknownProvider(t *testing.T) {
	_, err := New("no-such", Options{})
	require.ErrorContains(t, err, `no provider "no-such"`)
}

func TestOnlyOurDeadRegionsAreRemoved(t *testing.T) {
	dead := exec.Command("true")
	require.NoError(t, dead.Run())
	dir := t.TempDir()
	keep := map[string]bool{
		regionPrefix(dead.Process.Pid) + ":0:0":       false,
		regionPrefix(os.Getpid()) + ":0:0":            true,
		"x" + regionPrefix(dead.Process.Pid) + ":0:0": true,
	}
	for name := range keep {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	removeDeadRegions(dir)
	for name, kept := range keep {
		_, err := os.Stat(filepath.Join(dir, name))
		require.Equal(t, kept, err == nil, name)
	}
}
