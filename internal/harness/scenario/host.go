package scenario

import (
	"context"
	"time"

	"github.com/ofispec/ofispec/internal/harness/worker"
)

// A host is a hired worker, with the endpoints that live and die with it.
type host struct {
	worker.Worker
	// index is the place in the scenario of its first endpoint.
	index     int
	endpoints []*endpoint
	// spare calls off the kill that follows the end of the run's context, and reports whether that was in time.
	spare func() bool
}

// grace is how long workers have to finish their calls and reset once the run's context has ended.
const grace = 200 * time.Millisecond

// afterGrace returns a context that ends a grace later than ctx.
func afterGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, end := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, end) })
	return late, func() { stop(); end() }
}

// hire returns nil, and ends the run, if there is no worker to be had.
func (s *session) hire(index int) *host {
	w, err := s.crew.hire(s.ctx, index)
	if err != nil {
		s.abort(err)
		return nil
	}
	kill := func() { _ = w.Kill(s.ctx) } // the run ends with the context's error in any case
	return &host{Worker: w, index: index, spare: context.AfterFunc(s.overdue, kill)}
}

func (s *session) dismiss(h *host, reusable bool) {
	s.crew.dismiss(s.ctx, h.index, h.Worker, h.spare() && reusable)
}
