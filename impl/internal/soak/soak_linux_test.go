package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

var kills = flag.Uint("kills", 40, "how many processes to kill")

// ordersVariable makes this test binary a victim.
const ordersVariable = "OFISPEC_SOAK_ORDERS"

func TestMain(m *testing.M) {
	if text, found := os.LookupEnv(ordersVariable); found {
		var o orders
		err := json.Unmarshal([]byte(text), &o)
		switch {
		case err != nil:
		case o.Neighbour != 0:
			err = addForever(o)
		case o.Flood:
			err = floodForever(o)
		case o.Cancels:
			err = cancelForever(o)
		case o.OneSided:
			err = oneSidedVictim(o)
		default:
			err = victim(o)
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

func TestSoak(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "ofispec-soak-") //nolint:usetesting // it must be on a tmpfs
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	provider, err := impl.New(impl.Options{Dir: dir})
	require.NoError(t, err)
	ep, err := provider.Open(survivorName, ofi.Config{TxSize: 2 * window, RxSize: window})
	require.NoError(t, err)
	defer ep.Close()
	s := &survivor{
		t: t, dir: dir, provider: provider, ep: ep, lastEcho: map[uint32]uint32{},
		inbox: make([]byte, window*maxLen), private: make([]byte, window*maxLen),
	}
	s.shared, err = ep.(ofi.Allocator).Alloc(window*maxLen, ofi.SharedMemory)
	require.NoError(t, err)
	for c := firstRecv; c < firstSend; c++ {
		s.post(c)
	}

	files, began := openFiles(t), time.Now()
	rng := rand.New(rand.NewPCG(rand.Uint64(), 0))
	// Stop short of go test's timeout, which would leave no report and no clean-up.
	deadline, limited := t.Deadline()
	for ; uint(s.kills) < *kills && (!limited || time.Until(deadline) > 5*time.Second); s.kills++ {
		s.kill(s.kills, rng)
	}
	s.report(time.Since(began))
	require.Equal(t, *kills, uint(s.kills), "out of time; raise -timeout")

	// The last victim may not have been buried yet.
	const oneVictim = 8
	require.LessOrEqual(t, openFiles(t), files+oneVictim, "the survivor leaks file descriptors")
	require.NoError(t, ep.Close())
	require.NoError(t, ep.(ofi.Allocator).Free(s.shared))
	require.NoError(t, provider.Discard(victimName))
	left, _ := os.ReadDir(dir) // it may have gone with its last endpoint
	require.Empty(t, left, "what the dead left was not reclaimed")
	require.Positive(t, s.acknowledged)
}

func openFiles(t *testing.T) int {
	files, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(files)
}

// report gives the times as measurements. They depend on the machine, so no test asserts them.
func (s *survivor) report(took time.Duration) {
	s.t.Logf("%d kills in %v; %d before the victim was reached", s.kills, took.Round(time.Millisecond), s.unheard)
	s.t.Logf("%d persistent sends succeeded, of which %d were found only by recovery; %d receives were cut short",
		s.acknowledged, s.onlyRecovered, s.cutShort)
	for m, name := range [...]string{starting: "starting", busy: "busy", asleep: "asleep"} {
		times := slices.Sorted(slices.Values(s.notices[m]))
		if len(times) == 0 {
			continue
		}
		at := func(percent int) time.Duration { return times[(len(times)-1)*percent/100].Round(time.Microsecond) }
		s.t.Logf("kill to error entry, victim %-8s  median %v, 99%% %v, most %v, of %d", name, at(50), at(99), at(100), len(times))
	}
}
