package job

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// A watcher tells a hang from a series of looks at a job's processes.
type watcher struct {
	after time.Duration
	tell  func(string)

	lastLook time.Time
	// still is how long nothing has moved, and polled for how much of that everyone has been polling.
	still, polled time.Duration
	watched       map[string]*watched
	told          bool
}

type watched struct {
	hook.Activity
	silent time.Duration // since its last poll
	// inside is for how long each call that should return has not, by its start.
	inside map[int64]time.Duration
}

// see takes in one look, and returns the hang if there is one.
func (w *watcher) see(look map[string]hook.Activity, now time.Time) *Hang {
	// Time for which we were suspended ourselves, as by Ctrl-Z, does not count.
	elapsed := min(now.Sub(w.lastLook), max(w.after/4, lookEvery))
	w.lastLook, w.still, w.polled = now, w.still+elapsed, w.polled+elapsed
	if w.watched == nil {
		w.watched = map[string]*watched{}
	}

	hang := &Hang{After: w.after.String(), Waiting: map[string]int64{}, Stuck: map[string]int64{}}
	var pollers, others []string
	listening := true
	for name, a := range look {
		if a.PID == 0 { // it is just starting, or has said that its log is lost
			w.still, w.polled = 0, 0
			return nil
		} else if a.Stopped != 0 {
			w.tellOnce("a hang cannot be told any more, since the recording of " + describe(a.Process) + " has stopped")
			return nil
		}
		p := w.watched[name]
		if p == nil || a.Moves != p.Moves || a.Alive != p.Alive || a.Alive && suspended(a.PID) {
			p = &watched{Activity: a}
			w.watched[name], w.still, w.polled = p, 0, 0
		}
		if !mayLive(a) {
			continue
		}
		p.update(a, elapsed)
		hang.Waiting[name] = lastSeen(a)
		for start, stuck := range p.inside {
			if stuck >= w.after {
				hang.Stuck[name] = min(start, cmp.Or(hang.Stuck[name], start))
			}
		}
		switch {
		case a.Endpoints == 0: // it can neither get a message nor hold one up
		case p.silent <= w.after/2:
			pollers, listening = append(pollers, name), listening && a.Listening
		default:
			others, w.polled = append(others, describe(a.Process)), 0
		}
	}
	switch {
	case w.still < w.after:
	case len(hang.Stuck) > 0:
		return hang
	case len(pollers) > 0 && w.polled >= w.after:
		if !listening {
			return hang
		}
		w.tellOnce(fmt.Sprintf("nothing has moved for %v, but the job goes on, since only multi-receive buffers are posted", w.after))
	case len(pollers) > 0 && len(others) > 0:
		slices.Sort(others)
		w.tellOnce(fmt.Sprintf("nothing has moved for %v, but the job goes on, since not all are polling: %s", w.after, strings.Join(others, ", ")))
	}
	return nil
}

func (w *watcher) tellOnce(text string) {
	if !w.told {
		w.told = true
		w.tell(text)
	}
}

func (p *watched) update(a hook.Activity, elapsed time.Duration) {
	if p.silent += elapsed; a.Polls != p.Polls {
		p.silent = 0
	}
	inside := map[int64]time.Duration{}
	for _, call := range a.Inside {
		if call.Function.Blocks() {
			p.silent = 0
		} else {
			inside[call.Start] = p.inside[call.Start] + elapsed
		}
	}
	p.Activity, p.inside = a, inside
}

// mayLive allows for a file system whose locks do not reach other hosts.
func mayLive(a hook.Activity) bool {
	host, _ := os.Hostname()
	return a.Alive || a.Host != host && a.Exited == 0
}

// lastSeen returns the latest time that a process has shown on its own clock.
func lastSeen(a hook.Activity) int64 {
	last := max(a.Started, a.LastMove, a.LastPoll)
	for _, call := range a.Inside {
		last = max(last, call.Start)
	}
	return last
}

// writers describes the recorded processes that are still running.
func writers(look map[string]hook.Activity) (alive []string) {
	for _, a := range look {
		if a.Alive {
			alive = append(alive, describe(a.Process))
		}
	}
	slices.Sort(alive)
	return alive
}

func describe(p hook.Process) string {
	if p.PID == 0 {
		return "the writer of " + p.Command
	} else if p.Rank >= 0 {
		return fmt.Sprintf("rank %d (pid %d)", p.Rank, p.PID)
	}
	return fmt.Sprintf("%s (pid %d)", p.Command, p.PID)
}
