package repro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// A counter is one of an endpoint's kinds, or a region's. In C it is NAME_cntr[endpoint].
type counter struct {
	s      *script
	at     *endpoint
	name   string
	region *region
}

func (s *script) counter(e *endpoint, name string) counter {
	if r := s.region(e, name); r != nil {
		return counter{s, e, r.mem(), r}
	}
	return counter{s, e, name, nil}
}

func (c counter) part(part string) string { return fmt.Sprintf("%s_%s[%s]", c.name, part, c.at.Name) }

// reading names the variable with the last value or errors that were read.
func (c counter) reading(number string) string {
	c.s.declare(fmt.Sprintf("ssize_t %s_%s[PEERS]", c.name, number))
	return c.part(number)
}

// remote reports whether it counts the transfers of peers.
func (c counter) remote() bool { return c.region != nil || strings.HasPrefix(c.name, "remote_") }

// counts reports whether the post is one of its own.
func (c counter) counts(o *op) bool {
	kind := o.Op.String()
	switch {
	case c.region != nil:
		return o.region == c.region && !fetches(o.Call)
	case fetches(o.Call):
		kind = "read"
	case isAccess(o):
		kind = "write"
	}
	return o.at == c.at && c.name == kind || o.peer == c.at && c.name == "remote_"+kind
}

// A counterCall is a step that reads a counter, waits on it or changes it.
type counterCall struct {
	counter
	op            history.Op
	value, errors int
	time          int
	// deferred says that it is a blocking wait, which only the check of waits makes, at the end.
	deferred bool
}

// waitSlice is the timeout of the worker's calls for a wait that has none.
const waitSlice = 20

func (s *script) onCounter(e *endpoint, op history.Op, step scenario.Step) {
	c := s.counter(e, step.Counter)
	change := func(function string, n uint64) string {
		return fmt.Sprintf("CALL(%s, fi_cntr_%s(%s, %d));", e.Name, function, c.part("cntr"), n)
	}
	var calls []string
	deferred := step.Block && s.check.write != nil
	switch op {
	case history.Count:
		s.readCounter(c)
		return
	case history.CountWait:
		timeout := step.Timeout
		if step.Block && timeout == 0 {
			timeout = waitSlice
		}
		calls = when(!deferred, c.wait(int(step.Value), timeout))
	case history.CountAdd:
		calls = append(when(step.Value != 0, change("add", step.Value)), when(step.Errors != 0, change("adderr", step.Errors))...)
	default:
		calls = []string{change("set", step.Value), change("seterr", step.Errors)}
	}
	s.counterCalls = append(s.counterCalls, counterCall{c, op, int(step.Value), int(step.Errors), s.add("%s", strings.Join(calls, "\n")), deferred})
}

func (c counter) wait(threshold, timeout int) string {
	return fmt.Sprintf("TRY(%s, fi_cntr_wait(%s, %d, %d));", c.at.Name, c.part("cntr"), threshold, timeout)
}

// lasts reports whether the counter is still open at the end.
func (c counter) lasts() bool {
	return c.at.gone == notEver && (c.region == nil || c.region.closed == notEver)
}

func (s *script) readCounter(c counter) {
	read := func(number, function string) string {
		return fmt.Sprintf("%s = TRY(%s, %s(%s));", c.reading(number), c.at.Name, function, c.part("cntr"))
	}
	time := s.add("%s\n%s", read("value", "fi_cntr_read"), read("errors", "fi_cntr_readerr"))
	s.counterCalls = append(s.counterCalls, counterCall{counter: c, op: history.Count, time: time})
}

// CounterKinds are those that some endpoint asked for. In a program each has them all.
func (s *script) CounterKinds() (kinds []string) {
	for kind := range len(ofi.CountKinds{}) {
		asked := slices.ContainsFunc(s.Endpoints, func(e *endpoint) bool { return e.plan.Config().Counters[kind] })
		kinds = append(kinds, when(asked, ofi.CountKind(kind).String())...)
	}
	return kinds
}

// optionalCaps are the capabilities that the scenario asked for beyond those of messages.
func (s *script) optionalCaps() flags {
	caps := s.Endpoints[0].plan.Config().Caps
	events := caps&ofi.CapRegionCounters != 0 || slices.ContainsFunc(s.CounterKinds(), func(kind string) bool { return counter{name: kind}.remote() })
	return slices.Concat(when(caps&ofi.CapRMA != 0 || events, "FI_RMA"), when(caps&ofi.CapAtomics != 0, "FI_ATOMIC"),
		when(caps&ofi.CapFence != 0, "FI_FENCE"), when(events, "FI_RMA_EVENT"))
}
