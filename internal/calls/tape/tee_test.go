package tape

import (
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
)

// pace is how long a reader takes for each batch, and after how many it stops, if it does.
type pace struct {
	pause   time.Duration
	batches int
}

func (p pace) read(t *testing.T, actions Actions) (lines []int) {
	n := 0
	for batch, err := range actions {
		assert.NoError(t, err)
		time.Sleep(p.pause)
		lines = append(lines, linesOf(batch)...)
		if n++; n == p.batches {
			break
		}
	}
	return lines
}

func linesOf(actions []calls.Action) (lines []int) {
	for i := range actions {
		lines = append(lines, actions[i].Line)
	}
	return lines
}

func TestNeitherSideOfATeeLosesByTheOther(t *testing.T) {
	tape, _, err := Read(written(t, traffic(20_000, 4)))
	require.NoError(t, err)
	defer tape.Close()
	for name, paces := range map[string][2]pace{
		"in step":        {},
		"slow follower":  {{}, {pause: time.Second}},
		"slow leader":    {{pause: 200 * time.Millisecond}, {}},
		"stalled leader": {{pause: time.Hour}, {}},
		"leader stops":   {{batches: 3}, {}},
		"follower stops": {{}, {batches: 3}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got [2][]int
			var leading sync.WaitGroup
			leader, follower := tape.Tee()
			began := time.Now()
			leading.Go(func() { got[0] = paces[0].read(t, leader) })
			if got[1] = paces[1].read(t, follower); paces[1].pause == 0 {
				assert.Less(t, time.Since(began), time.Second, name)
			}
			leading.Wait()
			for i, p := range paces {
				assert.True(t, slices.Equal(p.read(t, tape.Actions()), got[i]), "%s: side %d", name, i)
			}
		})
	}
}

func TestBothSidesOfATeeHearOfALostFile(t *testing.T) {
	tape, _, err := Read(written(t, traffic(1000, 4)), tiny(1000))
	require.NoError(t, err)
	require.NoError(t, tape.Close())
	leader, follower := tape.Tee()
	for _, side := range []Actions{leader, follower} {
		var last error
		for _, last = range side {
			require.Error(t, last)
		}
		assert.ErrorIs(t, last, os.ErrClosed)
	}
}
