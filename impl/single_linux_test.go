package impl_test

import (
	"context"
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

var single = impl.Options{SingleGoroutine: true}

// With no lock, the race detector would see the watcher touch anything but its flag.
func TestSingleEndpointsWakeEachOther(t *testing.T) {
	w := newWorld(t, single)
	a, b := w.pair(ofi.Config{})
	ctx := w.context()
	sizes := []int{inline, eager, streamed}
	play := func(e *endpoint, peer ofi.Addr) error {
		buf, entries := make([]byte, streamed), make([]ofi.Entry, 1)
		for i := range 12 {
			if i%2 == 0 == (peer == "A") {
				doze()
			}
			err := errors.Join(e.Recv(buf, ofi.Recv{}), e.Send(payload(sizes[i%3], 0), ofi.Send{To: peer, Level: ofi.LevelMatch}))
			for range 2 {
				if err = errors.Join(err, second(e.Read(ctx, entries))); err == nil && entries[0].Err != ofi.OK {
					err = entries[0].Err
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	other := inBackground(func() error { return play(b, "A") })
	require.NoError(t, play(a, "B"))
	require.NoError(t, other())
}

func TestASingleSleeperHearsOfACloseOrItsContext(t *testing.T) {
	w := newWorld(t, single)
	a, b := w.pair(ofi.Config{})
	a.send(nil, ofi.Send{To: "B", Context: 1, Level: ofi.LevelMatch})
	entries := make([]ofi.Entry, 1)

	ctx, cancel := context.WithCancel(w.context())
	reading := inBackground(func() error { return second(a.Read(ctx, entries)) })
	doze()
	cancel()
	require.ErrorIs(t, reading(), context.Canceled)

	ctx = w.context()
	reading = inBackground(func() error { return second(a.Read(ctx, entries)) })
	doze()
	require.NoError(t, b.Close())
	require.NoError(t, reading())
	require.Equal(t, sent(1, ofi.ErrPeerGone), entries[0])
}

// clan is more endpoints than one question to the kernel tells of.
const clan = 100

// ancestor opens a clan, whose names are numbers.
func ancestor(ofi.Endpoint, ofi.Addr) {
	provider := must(impl.New(impl.Options{Dir: os.Args[1]}))
	for i := range clan {
		must(provider.Open(ofi.Addr(strconv.Itoa(i)), ofi.Config{}))
	}
	ready()
}

// Between calls no one takes the news, so it piles up.
func TestASingleEndpointHearsOfAllDeathsAtOnce(t *testing.T) {
	w := newWorld(t, single)
	dead, a := w.start("ancestor", "C").awaitReady(), w.endpoint("A", ofi.Config{})
	for i := range clan {
		a.send(nil, ofi.Send{To: ofi.Addr(strconv.Itoa(i)), Level: ofi.LevelMatch})
	}
	dead.kill()
	entries := make([]ofi.Entry, clan)
	require.Equal(t, clan, must(a.Read(w.context(), entries)))
}
