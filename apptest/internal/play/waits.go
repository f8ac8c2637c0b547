package play

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
)

// waitWords says what the runtime's states mean, by their prefix.
var waitWords = [][2]string{
	{"sync.Mutex", "waits for a mutex"},
	{"sync.RWMutex", "waits for a mutex"},
	{"sync.WaitGroup", "waits for a WaitGroup"},
	{"sync.Cond", "waits on a Cond"},
	{"chan receive", "waits to receive from a channel"},
	{"chan send", "waits to send on a channel"},
	{"select", "waits in a select"},
	{"sleep", "sleeps"},
	{"IO wait", "waits for real input or output"},
	{"runnable", "spins"},
}

// callOf returns the call that g is in, or nil.
func (r *run) callOf(g bubble.Goroutine) *call {
	if i := slices.IndexFunc(r.calls, func(c *call) bool { return c.goid == g.ID }); i >= 0 {
		return r.calls[i]
	}
	return nil
}

// waits says who waits for what.
func (r *run) waits() []string { return append(r.waiters(), r.outstanding()...) }

// waiters has a line for each of the application's goroutines.
func (r *run) waiters() (lines []string) {
	for _, g := range r.bubble.Goroutines() {
		source := sourceOf(g.Frames(), 3)
		if source == "" {
			continue // one of ours
		}
		what := g.State
		if c := r.callOf(g); c != nil {
			what = c.waiting()
		} else if i := slices.IndexFunc(waitWords, func(w [2]string) bool { return strings.HasPrefix(g.State, w[0]) }); i >= 0 {
			what = waitWords[i][1]
		}
		lines = append(lines, fmt.Sprintf("%v %s (%s)", r.goroutine(g.ID), what, source))
	}
	return lines
}

var awaited = map[string]string{
	"Read": "an entry", "ReadEvents": "an event", "Accept": "a peer to connect", "Connect": "its peer to listen",
	"Wait": "credits", "Counter.Wait": "its threshold",
}

func (c *call) waiting() string {
	if c.ctx == nil {
		return "keeps calling " + c.name()
	}
	return fmt.Sprintf("waits in %s for %s", c.name(), awaited[c.method])
}

// mostListed bounds a list of posts.
const mostListed = 8

// outstanding says where the posts are that anything may be waiting for.
func (r *run) outstanding() (lines []string) {
	for _, post := range r.provider.Unfinished() {
		if post.Outstanding() || post.Underway() {
			if len(lines) == mostListed {
				return append(lines, "and more posts")
			}
			lines = append(lines, fmt.Sprintf("%v is %s", post, post.Whereabouts()))
		}
	}
	return lines
}

// stranded says which transfers an endpoint is about to leave unfinished.
func (r *run) stranded(c *call, verb string) {
	for _, post := range r.provider.Unfinished() {
		if post.Underway() && (post.Endpoint == c.endpoint || post.Peer == c.endpoint) {
			where := post.Whereabouts()
			c.remarks = append(c.remarks, func() string { return fmt.Sprintf("%v was %s when %s %s", post, where, c.endpoint, verb) })
		}
	}
}
