package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// When the survivor closes its data region, by the victim's state.
const (
	whileRunning = iota
	whileStopped
	whileBothStopped // a neighbour too
	onceKilled
	closings
)

// withdrawals counts the runs of pages that an endpoint takes back from its peers.
type withdrawals struct {
	host.Host
	host.Home
	pages, ofStores int
}

func (w *withdrawals) Claim(name string, id host.ID, card []byte) (_ host.Home, err error) {
	w.Home, err = w.Host.Claim(name, id, card)
	return w, err
}

func (w *withdrawals) Share(number uint64, size int) (host.Shared, error) {
	buffer, err := w.Home.Share(number, size)
	return countedBuffer{buffer, w}, err
}

func (w *withdrawals) Keep(number uint64, preamble []byte, size int) (host.Store, error) {
	store, err := w.Home.Keep(number, preamble, size)
	return countedStore{store, w}, err
}

type countedStore struct {
	host.Store
	*withdrawals
}

func (s countedStore) Withdraw(page shm.Span) error {
	s.pages++
	s.ofStores++
	return s.Store.Withdraw(page)
}

type countedBuffer struct {
	host.Shared
	*withdrawals
}

func (b countedBuffer) Withdraw(page shm.Span) error {
	b.pages++
	return b.Shared.Withdraw(page)
}

func TestOneSidedSoak(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-soak-") //nolint:usetesting // it must be on a tmpfs
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	kernel := &withdrawals{}
	kernel.Host, err = host.Open(dir)
	require.NoError(t, err)
	// With no grace, every initiator that is caught inside a region is cut off.
	tuning := engine.DefaultTuning()
	tuning.Grace = 0
	ep, err := engine.Open(survivorName, oneSided, engine.Settings{
		Host: kernel, ID: 1, Tuning: tuning,
		DrainContext: func() (context.Context, context.CancelFunc) { return context.WithTimeout(t.Context(), hangAfter) },
	})
	require.NoError(t, err)
	defer ep.Close()

	files, began, cuts, timeouts, turns := openFiles(t), time.Now(), 0, 0, 0
	rng := rand.New(rand.NewPCG(rand.Uint64(), 0))
	deadline, limited := t.Deadline()
	round := uint32(0)
	for ; uint(round) < *kills && (!limited || time.Until(deadline) > 5*time.Second); round++ {
		p, before := &party{ep: ep, peer: victimName}, kernel.pages
		if oneSidedRound(t, p, orders{Dir: dir, Round: round, OneSided: true}, rng) {
			timeouts++
		}
		require.NoError(t, kernel.Discard(victimName))
		if turns += p.turn + int(p.noticed); kernel.pages > before {
			cuts++
		}
	}
	t.Logf("%d kills in %v; %d turns; %d closes cut off an initiator, %d in persistent memory, and %d timed out",
		round, time.Since(began).Round(time.Millisecond), turns, cuts, kernel.ofStores, timeouts)
	require.Equal(t, *kills, uint(round), "out of time; raise -timeout")
	const oneVictim = 8
	require.LessOrEqual(t, openFiles(t), files+oneVictim, "the survivor leaks file descriptors")
	require.NoError(t, ep.Close())
	left, _ := os.ReadDir(dir)
	require.Empty(t, left, "what the dead left was not reclaimed")
}

func oneSidedRound(t *testing.T, p *party, o orders, rng *rand.Rand) (timedOut bool) {
	class, closing := classes[o.Round/closings%5%3], int(o.Round%closings)
	require.NoError(t, p.lend(class))
	victim := startChild(t, o)
	defer victim.kill()
	began := time.Now()
	stepUntil := func(done func() bool) {
		for !done() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			err := p.step(func(entries []ofi.Entry) (int, error) { return p.ep.Read(ctx, entries) })
			if cancel(); !errors.Is(err, ofi.ErrTimeout) {
				require.NoError(t, err, "round %d", o.Round)
			}
			require.Less(t, time.Since(began), hangAfter, "round %d hangs", o.Round)
		}
	}
	var near *neighbour
	if closing == whileBothStopped {
		near = startNeighbour(t, p, o)
		defer near.kill()
		stepUntil(near.adds())
		near.stopInside(near.word, func() { stepUntil(near.adds()) })
	}
	require.NoError(t, p.introduce())
	turns := 1 + rng.Uint64N(20)
	stepUntil(func() bool { return p.noticed >= turns && p.turn > 0 || p.failure != ofi.OK })
	require.Equal(t, ofi.OK, p.failure, "round %d: a live peer was taken for dead", o.Round)
	pause(time.Duration(rng.Int64N(int64(50 * time.Microsecond))))

	switch closing {
	case whileStopped:
		victim.stop()
	case whileBothStopped:
		victim.stopInside(p.data, func() {
			noticed := p.noticed
			stepUntil(func() bool { return p.noticed > noticed })
		})
	case onceKilled:
		victim.kill()
	}
	closeWhileWriting(t, p, func() {
		// Only a neighbour can stand in the way for good.
		if timedOut = true; closing != whileBothStopped {
			return
		}
		if near.resume(); rng.IntN(2) == 0 {
			near.kill()
			closing = whileStopped
		}
	})
	if closing == whileBothStopped {
		near.resume()
		stepUntil(near.adds())
	}
	if near != nil {
		near.kill()
		require.NoError(t, near.word.Close())
	}
	if class.Value == ofi.PersistentMemory {
		keepInTheRegion(t, p, stepUntil)
	}
	closed := slices.Clone(p.memory[dataAt:])
	if closing != onceKilled {
		victim.resume()
		var denied atomic.Bool
		go func() {
			_, _ = victim.dots.Read(make([]byte, 1))
			denied.Store(true)
		}()
		stepUntil(denied.Load)
		victim.kill()
	}

	// One turn may have been under way. The next must fail.
	stepUntil(func() bool { return p.outstanding == 0 })
	turn := p.turn
	stepUntil(func() bool { return p.outstanding == 0 && (p.turn > turn || p.failure == ofi.ErrPeerGone) })
	require.Equal(t, ofi.ErrPeerGone, p.failure, "round %d: a dead peer has served a transfer", o.Round)
	// A message that no one takes ends only once the victim is buried, and all that it left has been read.
	if p.ep.Send(nil, ofi.Send{To: victimName, Level: ofi.LevelDelivery}) == nil {
		p.outstanding++
	}
	stepUntil(func() bool { return p.outstanding == 0 })
	for n := 1; n > 0; {
		require.NoError(t, p.step(func(entries []ofi.Entry) (_ int, err error) {
			n, err = p.ep.Poll(entries)
			return n, err
		}))
	}

	require.NoError(t, p.sum.Close())
	require.True(t, bytes.Equal(closed, p.memory[dataAt:]), "round %d: a closed region has changed", o.Round)
	for _, guard := range []int{neighbourAt - 8, sumAt - 8, dataAt - 8, lentSize - 8} {
		require.Equal(t, make([]byte, 8), p.memory[guard:][:8], "round %d: a stray write at %d", o.Round, guard)
	}
	for word := range slices.Chunk(closed, 8) {
		if !bytes.Equal(word[:4], word[4:]) {
			t.Fatalf("round %d: the torn word %x", o.Round, word)
		}
	}
	count, err := p.data.Counter().Read()
	require.NoError(t, err)
	require.Equal(t, p.noticed, count.Value, "round %d: the count of puts", o.Round)
	require.GreaterOrEqual(t, binary.NativeEndian.Uint64(p.memory[sumAt:])+1, p.noticed, "round %d: sums were lost", o.Round)
	if class.Value == ofi.PersistentMemory {
		require.True(t, slices.EqualFunc([][]byte{keepsake}, recoverable(t, o.Dir), bytes.Equal), "round %d: a persistent message is lost", o.Round)
	}
	if class.Present {
		require.NoError(t, p.ep.(ofi.Allocator).Free(p.memory))
	}
	return timedOut
}

// closeWhileWriting closes the data region while another goroutine writes to the same page, and must lose nothing.
func closeWhileWriting(t *testing.T, p *party, onTimeout func()) {
	own := (*atomic.Uint64)(unsafe.Pointer(&p.memory[ownAt]))
	var closed atomic.Bool
	writes := make(chan uint64)
	go func() {
		n := uint64(0)
		for writes <- 0; !closed.Load(); n++ {
			own.Add(1)
		}
		writes <- n
	}()
	<-writes
	err := p.data.Close()
	for began := time.Now(); errors.Is(err, ofi.ErrTimeout) && time.Since(began) < hangAfter; err = p.data.Close() {
		onTimeout()
	}
	closed.Store(true)
	require.Equal(t, <-writes, own.Load(), "the application's own writes were lost")
	require.NoError(t, err)
}

var keepsake = bytes.Repeat(stamp(1<<30), maxLen/8)

// keepInTheRegion fills the memory of the closed region with a persistent message, from the survivor to itself.
func keepInTheRegion(t *testing.T, p *party, stepUntil func(func() bool)) {
	require.NoError(t, p.ep.Recv(p.memory[dataAt:][:maxLen], ofi.Recv{Context: keepsakeContext, Persistent: true}))
	require.NoError(t, p.ep.Send(keepsake, ofi.Send{To: survivorName, Context: keepsakeContext}))
	stepUntil(func() bool { return p.keepsakeEntries == 2 })
}

// recoverable returns the messages that the survivor would leave if it died now.
func recoverable(t *testing.T, dir string) (messages [][]byte) {
	paths, err := filepath.Glob(filepath.Join(dir, survivorName+".keep", "*"))
	require.NoError(t, err)
	for _, path := range paths {
		file, err := os.ReadFile(path)
		require.NoError(t, err)
		store, err := shm.DecodeStore(file)
		require.NoError(t, err)
		for _, r := range store.Records {
			messages = append(messages, store.Buffer[r.Offset:][:r.Len])
		}
	}
	return messages
}
