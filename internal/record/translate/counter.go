package translate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A counter is judged only if the history has all that it counts.
type counter struct {
	name   string
	domain *domain
	// dropped is why it is not.
	dropped reason
	// latest holds the last read, read of errors, and wait.
	latest [3]*hook.Count
}

// countFlags are the flags that bind a counter, by what it then counts.
var countFlags = [...]hook.Flags{
	ofi.CountSend: hook.FlagSend, ofi.CountRecv: hook.FlagRecv, ofi.CountWrite: hook.FlagWrite, ofi.CountRead: hook.FlagRead,
	ofi.CountRemoteWrite: hook.FlagRemoteWrite, ofi.CountRemoteRead: hook.FlagRemoteRead,
}

// drop and judgedName take a counter that may be nil.
func (c *counter) drop(why reason) {
	if c != nil {
		c.dropped = cmp.Or(c.dropped, why)
	}
}

func (c *counter) judgedName() string {
	if c == nil || c.dropped != "" {
		return ""
	}
	return c.name
}

func (s *surveyor) openCounter(o *hook.Open) {
	c := &counter{name: numbered(s.name+" counter", len(s.counters)+1), domain: s.domains[o.Object]}
	if s.counters[o.New], s.world.oneSided = c, true; o.Bytes {
		c.drop(oddCounter)
	}
}

// bindCounter takes only what a history can say: an endpoint has one counter of a kind, and a region one, from the start.
func (s *surveyor) bindCounter(b *hook.Bind, c *counter) {
	if r := s.exposed[b.Object]; r != nil {
		d := s.domains[r.Object]
		if old := d.counters[r.New]; old != nil || b.Flags != hook.FlagRemoteWrite || s.lastMove > r.End {
			old.drop(oddCounter)
			c.drop(oddCounter)
		}
		d.counters[r.New] = c
		return
	}
	h, rest := s.handles[b.Object], b.Flags
	for kind, flag := range countFlags {
		e := h.tx
		if flag.Has(hook.FlagRecv | hook.FlagRemoteRead | hook.FlagRemoteWrite) {
			e = h.rx
		}
		switch {
		case !b.Flags.Has(flag):
		case e == nil || e.firstSend != 0 || e.counters[kind] != nil && e.counters[kind] != c:
			c.drop(oddCounter)
			e.dropCounters(oddCounter, ofi.CountKind(kind))
		default:
			e.counters[kind], rest = c, rest&^flag
		}
	}
	if rest != 0 || h.endpoint() == nil {
		c.drop(oddCounter)
	}
}

// dropCounters takes an endpoint that may be nil.
func (e *endpoint) dropCounters(why reason, kinds ...ofi.CountKind) {
	for _, kind := range kinds {
		if e != nil {
			e.counters[kind].drop(why)
		}
	}
}

func (s *surveyor) count(r *hook.Count) {
	c := s.counters[r.Object]
	if c == nil || !r.Function.Polls() {
		return
	}
	latest := &c.latest[r.Function-hook.FiCntrRead]
	if r.Result == 0 && (*latest == nil && r.Value != 0 || *latest != nil && (*latest).Value != r.Value) {
		s.lastMove = max(s.lastMove, r.End)
	}
	*latest = r
}

// waitResults are those that the contract speaks of.
var waitResults = map[hook.Errno]ofi.Errno{0: ofi.OK, errTimedOut: ofi.ErrTimeout, errAvail: ofi.ErrIO}

// countStep returns nil for a call that is not judged.
func (r *reader) countStep(record *hook.Count) *step {
	c := r.counters[record.Object]
	// sockets can give a positive errno, which is none of them.
	result, known := waitResults[hook.Errno(-record.Result)]
	if c.judgedName() == "" || !known || result != ofi.OK && record.Function != hook.FiCntrWait {
		return nil
	}
	s := r.domainStep(calls.Count, c.domain, &record.Call, &calls.OneSided{Counter: c.name})
	s.at, s.Result = place(record), result
	number := &s.OneSided.Value
	if f := record.Function; f == hook.FiCntrReadErr || f == hook.FiCntrAddErr || f == hook.FiCntrSetErr {
		number = &s.OneSided.Errors
	}
	switch *number = ofi.Some(record.Value); record.Function {
	case hook.FiCntrWait:
		s.Op = calls.CountWait
	case hook.FiCntrAdd, hook.FiCntrAddErr:
		s.Op = calls.CountAdd
	case hook.FiCntrSet, hook.FiCntrSetErr:
		s.Op = calls.CountSet
	}
	return s
}

func (r *reader) count(record *hook.Count) {
	r.lastCount = r.now
	if s := r.countStep(record); s != nil {
		r.emit(s)
	} else if c := r.counters[record.Object]; c != nil && c.dropped != "" {
		r.world.omit(record.Function.String(), c.dropped)
	}
}

// mayHaveCounted reports whether a counter may have told the program that a post had ended, before its entry did.
// Its buffer is then the program's again.
func (r *reader) mayHaveCounted(p *post) bool {
	kind := ofi.CountWrite
	if p.Function.Sends() {
		kind = ofi.CountSend
	} else if p.Function.Fetches() {
		kind = ofi.CountRead
	}
	return r.lastCount > p.Start && p.step.endpoint.counters[kind] != nil
}

// standingCounts returns what the counters that a hung process kept polling were telling it at the end.
func (r *reader) standingCounts() (steps []*step) {
	// The hook logs such a poll whenever the wait has doubled, so the last lies in its second half.
	since := max(r.lastMove, r.lastControl)
	recent := since + (r.Waiting-since)/3
	for _, object := range slices.Sorted(maps.Keys(r.counters)) {
		for _, record := range r.counters[object].latest {
			if record == nil || r.Waiting == 0 || record.End < recent {
				continue
			}
			if s := r.countStep(record); s != nil {
				s.Note, steps = "as it had been since the job hung", append(steps, s)
			}
		}
	}
	return steps
}
