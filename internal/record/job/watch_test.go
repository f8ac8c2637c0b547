package job

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// A habit changes a process's activity from one look to the next.
type habit func(a *hook.Activity, look int)

func polls(a *hook.Activity, look int) { a.Polls, a.LastPoll = a.Polls+1, int64(look) }

func computes(*hook.Activity, int) {}

func inside(f hook.Function) habit {
	return func(a *hook.Activity, _ int) { a.Inside = []hook.Call{{Function: f, Start: 7}} }
}

func until(last int, first, then habit) habit {
	return func(a *hook.Activity, look int) {
		if look <= last {
			first(a, look)
		} else {
			then(a, look)
		}
	}
}

// watch looks ten times a second at a poller and another process, for a hang of one second.
func watch(other habit) (hang *Hang, looks int, told []string) {
	host, _ := os.Hostname()
	w := watcher{after: time.Second, tell: func(text string) { told = append(told, text) }}
	a := hook.Activity{Process: hook.Process{Host: host, PID: -1}, Alive: true, Endpoints: 1}
	b := a
	b.Rank = 1
	for ; hang == nil && looks < 100; looks++ {
		polls(&a, looks)
		other(&b, looks)
		hang = w.see(map[string]hook.Activity{"a": a, "b": b}, time.Unix(0, 0).Add(time.Duration(looks)*100*time.Millisecond))
	}
	return hang, looks - 1, told
}

func TestAHangIsEveryonePollingInVain(t *testing.T) {
	moves := func(a *hook.Activity, _ int) { a.Moves++ }
	dies := func(a *hook.Activity, _ int) { a.Alive = false }
	for name, c := range map[string]struct {
		other          habit
		looks, waiting int
	}{
		"polls":                   {polls, 10, 2},
		"blocks in a read":        {inside(hook.FiCQSRead), 10, 2},
		"has closed its endpoint": {func(a *hook.Activity, _ int) { a.Endpoints = 0 }, 10, 2},
		"moves for a while":       {until(30, moves, polls), 40, 2},
		"computes for a while":    {until(30, computes, polls), 40, 2},
		"dies":                    {until(7, polls, dies), 18, 1},
	} {
		hang, looks, _ := watch(c.other)
		require.NotNil(t, hang, name)
		assert.Equal(t, c.looks, looks, name)
		assert.Len(t, hang.Waiting, c.waiting, name)
		assert.Equal(t, int64(looks), hang.Waiting["a"], name)
		assert.Empty(t, hang.Stuck, name)
	}
}

func TestAJobThatMayBeAtWorkGoesOn(t *testing.T) {
	for want, other := range map[string]habit{
		"not all are polling: rank 1":      computes,
		"polling: rank 1":                  func(a *hook.Activity, _ int) { a.Alive, a.Host = false, "another host" },
		"recording of rank 1 (pid -1) has": func(a *hook.Activity, _ int) { a.Polls, a.Stopped = a.Polls+1, 1 },
	} {
		hang, _, told := watch(other)
		assert.Nil(t, hang, want)
		require.Len(t, told, 1, want)
		assert.Contains(t, told[0], want)
	}
}

func TestAProcessWhoseLogIsLostKeepsTheJobGoing(t *testing.T) {
	hang, _, _ := watch(until(3, polls, func(a *hook.Activity, _ int) { *a = hook.Activity{Alive: true} }))
	assert.Nil(t, hang)
}

func TestACallThatDoesNotReturnIsStuck(t *testing.T) {
	hang, _, _ := watch(inside(hook.FiCQRead))
	require.NotNil(t, hang)
	assert.Equal(t, map[string]int64{"b": 7}, hang.Stuck)
}

func TestTimeSpentSuspendedIsNoHang(t *testing.T) {
	w := watcher{after: time.Second}
	a := hook.Activity{Process: hook.Process{PID: -1}, Alive: true, Endpoints: 1}
	for hours := range 3 {
		a.Polls++
		assert.Nil(t, w.see(map[string]hook.Activity{"a": a}, time.Unix(3600*int64(hours), 0)))
	}
}

func TestAJobThatOnlyListensGoesOn(t *testing.T) {
	for _, all := range []bool{true, false} {
		w := watcher{after: time.Second, tell: func(string) {}}
		var hang *Hang
		for look := range 30 {
			a := hook.Activity{Process: hook.Process{PID: -1}, Alive: true, Endpoints: 1, Polls: uint64(look), Listening: true}
			b := a
			b.Listening = all
			hang = w.see(map[string]hook.Activity{"a": a, "b": b}, time.Unix(int64(look), 0))
		}
		assert.Equal(t, all, hang == nil)
	}
}
