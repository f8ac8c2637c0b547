package soak

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// flood is either side of a soak of the short cuts. It sends small quiet messages as fast as credits
// allow, and polls for the peer's in a window of receives that is at times too narrow for them.
type flood struct {
	ep             ofi.Endpoint
	peer           ofi.Addr
	round          uint32
	sent, received uint64
	posted         uint64
	inbox          [floodWindow][floodLen]byte
	scratch        [floodLen]byte
}

const floodWindow, floodLen = 64, 200

// drop returns the message with some number. One in sixteen is too long for its header.
func (f *flood) drop(number uint64) []byte {
	words := 1 + int(number%6)
	if number%16 == 15 {
		words = floodLen / 8
	}
	message := f.scratch[:0]
	for range words {
		message = binary.LittleEndian.AppendUint64(message, uint64(f.round)<<40|number)
	}
	return message
}

// pour sends a burst, and reports whether the peer has gone.
func (f *flood) pour() (gone bool, err error) {
	for range floodWindow {
		err := f.ep.Send(f.drop(f.sent), ofi.Send{To: f.peer, Inject: true, Quiet: true})
		if errors.Is(err, ofi.ErrAgain) || errors.Is(err, ofi.ErrPeerGone) {
			return errors.Is(err, ofi.ErrPeerGone), nil
		} else if err != nil {
			return false, err
		}
		f.sent++
	}
	return false, nil
}

// drink checks the messages that one poll brings, and returns how many.
func (f *flood) drink() (int, error) {
	for room := 1 + f.received/1024%floodWindow; f.posted < f.received+room; f.posted++ {
		if err := f.ep.Recv(f.inbox[f.posted%floodWindow][:], ofi.Recv{Context: ofi.Context(f.posted)}); err != nil {
			return 0, err
		}
	}
	var entries [floodWindow]ofi.Entry
	n, err := f.ep.Poll(entries[:])
	for _, e := range entries[:n] {
		if got := f.inbox[f.received%floodWindow][:e.Len]; e.Err != ofi.OK || uint64(e.Context) != f.received || !bytes.Equal(got, f.drop(f.received)) {
			return 0, fmt.Errorf("message %d of round %d is %+v, with the bytes %x", f.received, f.round, e, got)
		}
		f.received++
	}
	return n, err
}

func floodForever(o orders) error {
	provider, err := o.provider()
	if err != nil {
		return err
	}
	f := &flood{peer: survivorName, round: o.Round}
	if f.ep, err = provider.Open(victimName, ofi.Config{}); err != nil {
		return err
	}
	_, err = os.Stdout.WriteString(".")
	for began := time.Now(); err == nil && time.Since(began) < 2*hangAfter; {
		if _, err = f.pour(); err == nil {
			_, err = f.drink()
		}
	}
	return err
}

func TestFloodSoak(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-soak-") //nolint:usetesting // it must be on a tmpfs
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	var received uint64
	for round := range uint32(*kills) {
		// The survivor answers the flood with its own in every other round. In the rest it trails the stream.
		received += survive(t, orders{Dir: dir, Round: round, Flood: true}, round%2 == 0)
	}
	t.Logf("%d kills, %d messages received", *kills, received)
}

// survive kills a victim in mid-flood, and returns how many messages had come from it.
func survive(t *testing.T, o orders, answers bool) uint64 {
	provider, err := impl.New(impl.Options{Dir: o.Dir, SingleGoroutine: o.Round/2%2 == 1})
	require.NoError(t, err)
	f := &flood{peer: victimName, round: o.Round}
	f.ep, err = provider.Open(survivorName, ofi.Config{})
	require.NoError(t, err)
	victim := startChild(t, o)
	defer victim.kill()

	killAfter, killed := 1+rand.Uint64N(5000), false
	for began, gone := time.Now(), false; ; {
		if !killed && f.received >= killAfter {
			killed = true
			require.NoError(t, victim.cmd.Process.Kill())
		}
		n, err := f.drink()
		require.NoError(t, err)
		if gone && n == 0 {
			break
		}
		if answers || killed {
			gone, err = f.pour()
			require.NoError(t, err)
		}
		if gone && !killed || time.Since(began) > hangAfter {
			victim.kill() // it may have a complaint
			t.Fatalf("round %d has stopped after %d messages; the victim is taken for dead: %v", o.Round, f.received, gone)
		}
	}
	require.NoError(t, f.ep.Close())
	return f.received
}
