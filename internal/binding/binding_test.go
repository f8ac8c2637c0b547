//go:build libfabric

package binding

import (
	"bytes"
	"context"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/binding/strict"
	"github.com/ofispec/ofispec/ofi"
)

// These tests keep to what every provider does well, and so can run in this
// process. They check the translation; the providers are tested by conform.

func TestMain(m *testing.M) { os.Exit(strict.Run(m.Run)) }

type pair struct {
	*testing.T
	a, b *Endpoint
	// read holds what each endpoint has returned and the test has not yet asked for.
	read map[*Endpoint][]ofi.Entry
}

func openPair(t *testing.T, name string, opts Options, cfg ofi.Config) *pair {
	opts.LateSetopt = SetoptIsLate()
	provider, err := New(name, opts)
	require.NoError(t, err)
	t.Cleanup(provider.Close)
	open := func() *Endpoint {
		ep, err := provider.Open(cfg)
		require.NoError(t, err)
		t.Cleanup(func() {
			if !ep.closed {
				require.NoError(t, ep.Close())
			}
		})
		return ep
	}
	introduce := func(to *Endpoint, name ofi.Addr, ep *Endpoint) {
		address, err := ep.Address()
		require.NoError(t, err)
		require.NoError(t, to.AddPeer(name, address))
	}
	p := &pair{T: t, a: open(), b: open(), read: map[*Endpoint][]ofi.Entry{}}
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

// until polls both sides, since progress is manual.
func (p *pair) until(done func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(100 * time.Microsecond) {
		require.True(p, time.Now().Before(deadline), "nothing happened")
		for _, ep := range []*Endpoint{p.a, p.b} {
			var entries [4]ofi.Entry
			n, err := ep.Poll(entries[:])
			require.NoError(p, err)
			p.read[ep] = append(p.read[ep], entries[:n]...)
		}
	}
}

func (p *pair) send(text string, opts ofi.Send) {
	buf := []byte(text)
	opts.To = "B"
	var err error
	p.until(func() bool { err = p.a.Send(buf, opts); return ofi.ErrnoOf(err) != ofi.ErrAgain })
	require.NoError(p, err)
}

func (p *pair) next(ep *Endpoint) ofi.Entry {
	p.until(func() bool { return len(p.read[ep]) > 0 })
	entry := p.read[ep][0]
	p.read[ep] = p.read[ep][1:]
	return entry
}

func eachConnectionless(t *testing.T, cfg ofi.Config, test func(*pair)) {
	for _, name := range []string{"shm", "tcp;ofi_rxm", "sockets", "strict"} {
		t.Run(name, func(t *testing.T) { test(openPair(t, name, Options{Literal: true}, cfg)) })
	}
}

func TestTaggedMessageIsPeekedThenReceived(t *testing.T) {
	eachConnectionless(t, ofi.Config{}, func(p *pair) {
		if !p.a.provider.Peeks() {
			p.Skip("it has no FI_PEEK")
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

		buf := make([]byte, 8)
		require.NoError(p, p.b.Recv(buf, ofi.Recv{Context: 2, Filter: filter}))
		require.Equal(p, ofi.Entry{Kind: ofi.EntryRecv, Context: 2, Len: 5, Source: "A", Tag: tag}, p.next(p.b))
		require.Equal(p, "hello", string(buf[:5]))
		require.Equal(p, ofi.Entry{Kind: ofi.EntrySend, Context: 1}, p.next(p.a))
	})
}

// sockets gives the buffer's start for a message that found no room. It also overruns the buffer, hence the spare bytes.
func TestAnErrorThatPlacedNothingHasNoOffset(t *testing.T) {
	p := openPair(t, "sockets", Options{}, ofi.Config{MinMultiRecv: 16})
	for _, n := range []int{50, 70, 10} {
		p.send(strings.Repeat("x", n), ofi.Send{Context: 1, Level: ofi.LevelDelivery})
		p.next(p.a)
	}
	require.NoError(t, p.b.Recv(make([]byte, 256)[:100], ofi.Recv{Context: 7, Multi: true}))
	entry := p.next(p.b)
	for entry.Err == ofi.OK {
		entry = p.next(p.b)
	}
	require.Equal(t, ofi.Entry{Kind: ofi.EntryRecv, Context: 7, Err: ofi.ErrTruncated, Overflow: 10}, entry)
}

// Every provider's own minimum is above 8, and would release the buffer after one message.
func TestMinimumOfMultiReceiveTakesEffect(t *testing.T) {
	eachConnectionless(t, ofi.Config{MinMultiRecv: 8}, func(p *pair) {
		require.NoError(p, p.b.Recv(make([]byte, 16), ofi.Recv{Context: 7, Multi: true}))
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
		require.NoError(p, p.b.Recv(make([]byte, 8), ofi.Recv{Context: 3}))
		require.NoError(p, p.b.Cancel(3))
		entry := p.next(p.b)
		require.Equal(p, ofi.Entry{Kind: ofi.EntryRecv, Context: 3, Err: ofi.ErrCanceled}, entry)
	})
}

func TestBlockingReadGivesUp(t *testing.T) {
	for _, name := range []string{"shm", "sockets"} {
		p := openPair(t, name, Options{Literal: true}, ofi.Config{})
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
			require.NoError(t, p.b.Recv(make([]byte, 8), ofi.Recv{Context: 2}))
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
	big := make([]byte, p.a.Config().InjectSize+1)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "B", Inject: true}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "stranger"}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{}), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.Send(big, ofi.Send{To: "B", Level: ofi.LevelCommit}), ofi.ErrUnsupported)
	require.ErrorIs(t, p.a.Shutdown(), ofi.ErrInvalid)
	require.ErrorIs(t, p.a.AddPeer("C", "not hex"), ofi.ErrInvalid)
}

func TestRefusalsSayWhy(t *testing.T) {
	for _, c := range []struct {
		provider string
		opts     Options
		want     string
	}{
		{"no-such", Options{}, `no provider "no-such" is available`},
		{"strict", Options{Domain: "nic7"}, `strict has no domain "nic7": fi_getinfo: No data available (-61)`},
		{"strict", Options{Node: "127.0.0.1"}, `strict does not take the node "127.0.0.1": fi_getinfo`},
		{"udp", Options{}, "udp has no reliable endpoints"},
	} {
		_, err := New(c.provider, c.opts)
		require.ErrorContains(t, err, c.want)
		require.ErrorIs(t, err, ofi.ErrUnsupported)
	}
}

func TestNodeFollowsTheAddressFormat(t *testing.T) {
	for _, c := range []struct{ provider, asked, want string }{
		{"sockets", "", "127.0.0.1"},
		{"sockets", "localhost", "localhost"},
		{"sockets", NoNode, ""},
		{"shm", "", "unique"},
		{"shm", "127.0.0.1", "unique"},
		{"shm", "mine", "mine"},
		{"strict", "", ""},
	} {
		p, err := New(c.provider, Options{Node: c.asked, NoWait: true})
		require.NoError(t, err)
		require.Equal(t, c.want, p.Settings()["node"], "%+v", c)
		p.Close()
	}
}

// ofi_rxm takes a large message's descriptors on trust once it is told that there are some.
func TestRegisteredTransfer(t *testing.T) {
	for name, opts := range map[string]Options{"tcp;ofi_rxm": {Register: true}, "strict": {}} {
		p := openPair(t, name, opts, ofi.Config{})
		require.Contains(t, p.a.provider.Settings()["rdm.mr_mode"], "FI_MR_LOCAL")
		sent, got := bytes.Repeat([]byte("0123"), 1<<18), make([]byte, 1<<20)
		require.NoError(t, p.b.Recv(got, ofi.Recv{Context: 2}))
		require.NoError(t, p.b.Recv(make([]byte, 8), ofi.Recv{Context: 3}), "its region must not keep B from closing")
		p.send(string(sent), ofi.Send{Context: 1})
		require.Equal(t, ofi.Entry{Kind: ofi.EntrySend, Context: 1}, p.next(p.a))
		require.Equal(t, len(sent), p.next(p.b).Len)
		require.True(t, bytes.Equal(sent, got))
	}
}

func TestContextZero(t *testing.T) {
	eachConnectionless(t, ofi.Config{}, func(p *pair) {
		require.NoError(p, p.b.Recv(make([]byte, 8), ofi.Recv{}))
		p.send("hello", ofi.Send{})
		require.Equal(p, ofi.Entry{Kind: ofi.EntryRecv, Len: 5, Source: "A"}, p.next(p.b))
		require.Equal(p, ofi.Entry{Kind: ofi.EntrySend}, p.next(p.a))
	})
}

func TestPeekPassesASleepingReader(t *testing.T) {
	p := openPair(t, "sockets", Options{Literal: true}, ofi.Config{})
	require.NoError(t, p.b.Recv(make([]byte, 8), ofi.Recv{Context: 2}))
	entries, woke := make([]ofi.Entry, 1), make(chan error)
	go func() {
		_, err := p.b.Read(t.Context(), entries)
		woke <- err
	}()
	for range 5 {
		time.Sleep(time.Millisecond)
		_, err := p.b.Peek(ofi.Filter{Tag: ofi.Some[uint64](1)})
		require.ErrorIs(t, err, ofi.ErrAgain)
	}
	require.NoError(t, p.a.Send([]byte("hello"), ofi.Send{To: "B", Context: 1}))
	require.NoError(t, <-woke)
	require.Equal(t, ofi.Entry{Kind: ofi.EntryRecv, Context: 2, Len: 5, Source: "A"}, entries[0])
}

func TestPeekTellsWhenItTurnsToTheQueue(t *testing.T) {
	p := openPair(t, "sockets", Options{}, ofi.Config{})
	var called []string
	p.b.provider.calling = func(function string) { called = append(called, function) }
	_, err := p.b.Peek(ofi.Filter{Tag: ofi.Some[uint64](1)})
	require.ErrorIs(t, err, ofi.ErrAgain)
	require.Equal(t, []string{"fi_cq_readfrom"}, called)
}

func TestPeekIsOfferedWhereItIsAnswered(t *testing.T) {
	want := map[string]bool{"sockets": true, "tcp;ofi_rxm": true}
	if Version() == "1.17" {
		want["shm"] = false // its fi_shm(7) lists no FI_PEEK
	}
	for name, peeks := range want {
		require.Equal(t, peeks, openPair(t, name, Options{}, ofi.Config{}).a.provider.Peeks(), name)
	}
}

func TestAPeekThatIsTakenForAReceiveFailsAsACall(t *testing.T) {
	if Version() != "1.17" {
		t.Skip("only shm 1.17 truncates a peek")
	}
	p := openPair(t, "shm", Options{}, ofi.Config{})
	tag := ofi.Some[uint64](1)
	p.send("hello", ofi.Send{Context: 1, Tag: tag})
	_, err := p.b.Peek(ofi.Filter{Tag: tag})
	require.Equal(t, ofi.ErrIO, ofi.ErrnoOf(err))
}

func TestBufferIsHeldJustAsLongAsItsPost(t *testing.T) {
	p := openPair(t, "shm", Options{}, ofi.Config{})
	buf := new([64]byte)
	held := weak.Make(buf)
	require.NoError(t, p.b.Recv(buf[:], ofi.Recv{Context: 2}))
	runtime.GC()
	require.NotNil(t, held.Value())
	p.send("hello", ofi.Send{Quiet: true})
	p.next(p.b)
	runtime.GC()
	require.Nil(t, held.Value())

	for range remembered + 100 {
		require.NoError(t, p.b.Recv(make([]byte, 8), ofi.Recv{}))
		require.NoError(t, p.a.Send([]byte("x"), ofi.Send{To: "B", Quiet: true, Inject: true}))
		p.b.Progress()
		p.a.Progress()
	}
	require.Len(t, p.a.posts.byHandle, remembered, "quiet sends must not pile up")
	require.Empty(t, p.a.backlog.entries)
}
