package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

func TestCancelSoak(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-soak-") //nolint:usetesting // it must be on a tmpfs
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	var survivors, victims cancelCounts
	reachedAll := func() bool { return survivors.reachedAll() && victims.reachedAll() }
	// Which side wins a race is luck, so a short run may need a few more kills.
	const spareKills = 1000
	var round uint32
	for ; uint(round) < *kills || !reachedAll() && uint(round) < *kills+spareKills; round++ {
		outliveCanceler(t, orders{Dir: dir, Round: round, Cancels: true}, &survivors, &victims)
	}
	t.Logf("%d kills", round)
	survivors.log(t, survivorName)
	victims.log(t, victimName)
	require.True(t, reachedAll(), "some path was never reached")
}

func (c *cancelCounts) log(t *testing.T, side string) {
	t.Logf("the %s: %d bursts longer than the log, and %d kills with its cancels outstanding", side, c.longBursts, c.kills)
	for r := range routes {
		t.Logf("  %-8v  %d sends canceled, and %d cancels too late", r, c.canceled[r], c.tooLate[r])
	}
}

// outliveCanceler kills a victim at a random moment, but only after some whole turns, so that the kill cannot hide a hang.
func outliveCanceler(t *testing.T, o orders, survivors, victims *cancelCounts) {
	provider, err := impl.New(impl.Options{Dir: o.Dir, SingleGoroutine: o.Round/2%2 == 1})
	require.NoError(t, err)
	c := &canceler{peer: victimName, round: o.Round, status: io.Discard, own: survivors, peers: victims}
	require.NoError(t, c.open(provider, survivorName))
	defer c.ep.Close()
	victim := startChild(t, o)
	defer victim.kill()

	var killer sync.WaitGroup
	var killed atomic.Bool
	ctx, cancel := context.WithTimeout(t.Context(), hangAfter)
	defer cancel()
	lastTurn := 2 + rand.Uint32N(6)
	err = c.play(ctx, o.Round%2, func() {
		if c.turn == lastTurn {
			killer.Go(func() {
				pause(rand.N(500 * time.Microsecond))
				killed.Store(true)
				_ = victim.cmd.Process.Kill()
			})
		}
	})
	wasKilled := killed.Load()
	killer.Wait()
	require.NoError(t, err)
	require.True(t, wasKilled, "round %d: a live peer was taken for dead", o.Round)

	status, err := io.ReadAll(victim.dots)
	require.NoError(t, err)
	if bytes.HasSuffix(status, []byte(cancelsBegin)) {
		victims.kills++
	}
	if c.canceling != 0 {
		survivors.kills++
	}
	require.NoError(t, c.ep.Close())
	require.NoError(t, c.ep.(ofi.Allocator).Free(c.shared))
}

func cancelForever(o orders) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangAfter)
	defer cancel()
	provider, err := o.provider()
	if err != nil {
		return err
	}
	c := &canceler{peer: survivorName, round: o.Round, status: os.Stdout, own: new(cancelCounts), peers: new(cancelCounts)}
	if err := c.open(provider, victimName); err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString("."); err != nil {
		return err
	}
	if err := c.play(ctx, 1-o.Round%2, func() {}); err != nil {
		return err
	}
	return errors.New("the survivor was taken for dead")
}
