package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// A shutdown that need not end every post still queues, before it returns, the
// entries of those that it cancels. So none can come once the queue has been empty.

// drainsQueue reports whether an empty read at e now changes what it may read later.
func (s *State) drainsQueue(e *Endpoint) bool { return e.Live() && e.shut && !s.FlushOnBreak }

// drain notes that a read found its queues empty, or that an idle did.
func (s *State) drain(e *Endpoint, read *calls.Action) {
	if s.drainsQueue(e) {
		e = s.editEndpoint(e.Name)
		e.sendsDrained = e.sendsDrained || e.serves(read, ofi.EntrySend)
		e.receivesDrained = e.receivesDrained || e.serves(read, ofi.EntryRecv)
	}
}

// mayCancelLate judges an entry of post p by the shutdown that found p outstanding.
func (j *judge) mayCancelLate(p *Post) {
	drained := j.e.receivesDrained
	if calls.Transmits(j.a.Kind) {
		drained = j.e.sendsDrained
	}
	if j.a.Err == ofi.ErrCanceled && drained && p.Is(flushed) && !p.Is(Canceled|Forgiven|Undefined) {
		j.breaks(ShutdownFlush, "%v read canceled for %v, after its queue had been empty since its shutdown%v. "+
			"The entry had to be there when shutdown returned, or never come.", j.e, p, j.e.endedAt)
	}
}
