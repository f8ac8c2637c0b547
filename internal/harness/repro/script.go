package repro

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// A script is what is particular to one program: its calls and its tests, as C.
// A call is written as CALL(endpoint, call) if it must succeed, and as TRY if not.
type script struct {
	setup
	variant
	check     check
	Endpoints []*endpoint
	ops       []*op
	// order is the bits that it asks for, beyond that of messages.
	order        ofi.Order
	regions      []*region
	looks        []look
	stores       []*op
	writes       int // counts the puts and the stores
	counterCalls []counterCall
	removed      []*endpoint
	insertions   []insertion
	// memories are the conditions that it keeps from an earlier time: see asOf.
	memories []string
	// steps are the statements of main. A time is an index in them.
	steps []string
	// made has the time of each line of the history that became a step.
	made  []made
	idles []int
	// atCompletion are the statements that see each completion c, of op, at endpoint p.
	atCompletion []string
	Variables    []string
	// tests counts the ways in which the check can fail.
	tests int
}

type made struct {
	history.Call
	time int
}

// notEver is the time of what does not happen.
const notEver = math.MaxInt

type endpoint struct {
	// Name is a C identifier.
	Name string
	plan scenario.Endpoint
	// gone is when it is closed or killed, and shut when it calls fi_shutdown.
	gone, shut int
	// sleeps says that it has a blocking read.
	sleeps bool
	// free holds the indices that removes have left in its table.
	free []int
}

// mostPosts is far above what a finding has once it is shrunk, unless it takes a full queue.
const mostPosts = 40

// scriptOf follows the scenario, which says who polls when, and takes from the
// history which of its calls were made.
func scriptOf(c Case, setup setup, check check, v variant) (*script, error) {
	s := &script{setup: setup, variant: v, check: check, Endpoints: endpointsOf(c.Scenario), order: orderOf(c)}
	lines, rest := pair(c.Scenario.Steps, c.History.Calls)
	addUnfinished(c.Scenario.Steps, lines)
	for i, step := range c.Scenario.Steps {
		if step.Pause > 0 {
			s.add("usleep(%d);", step.Pause.Microseconds())
		}
		switch {
		case lines[i] != nil:
			if err := s.call(*lines[i], step); err != nil {
				return nil, err
			}
		case step.Op == "drain":
			rest = s.drain(rest, lines[i:])
		default:
			s.wait(step)
		}
	}
	s.idle()
	s.writePosts()
	if check.write != nil {
		if len(s.ops) > mostPosts && !strings.HasPrefix(check.rule, "credit-") {
			return nil, fmt.Errorf("the tests of %d posts against each other would not make a short program", len(s.ops))
		}
		check.write(s)
		return s, nil
	}
	for _, e := range s.Endpoints {
		if e.gone == notEver && s.Exact { // as a worker does
			s.add("close_endpoint(%s);", e.Name)
		}
	}
	return s, nil
}

var capital = regexp.MustCompile(`^[A-Z]$`)

// endpointsOf keeps the usual names, and replaces all if one could be more than a name.
func endpointsOf(plan scenario.Scenario) (list []*endpoint) {
	odd := slices.ContainsFunc(plan.Endpoints, func(e scenario.Endpoint) bool { return !capital.MatchString(string(e.Name)) })
	for i, e := range plan.Endpoints {
		name := string(e.Name)
		if odd {
			name = fmt.Sprintf("E%d", i+1)
		}
		list = append(list, &endpoint{Name: name, plan: e, gone: notEver, shut: notEver})
	}
	return list
}

// endpoint is nil for no name.
func (s *script) endpoint(name ofi.Addr) *endpoint {
	if i := slices.IndexFunc(s.Endpoints, func(e *endpoint) bool { return e.plan.Name == name }); i >= 0 {
		return s.Endpoints[i]
	}
	return nil
}

// home is the endpoint after which e's process is named.
func (s *script) home(e *endpoint) *endpoint {
	if e.plan.With == "" {
		return e
	}
	return s.home(s.endpoint(e.plan.With))
}

// add returns the time of the new step.
func (s *script) add(format string, args ...any) int {
	s.steps = append(s.steps, fmt.Sprintf(format, args...))
	return len(s.steps) - 1
}

// after puts a statement right behind the step of that time.
func (s *script) after(time int, statement string) {
	s.steps[time] = strings.TrimSpace(s.steps[time] + "\n" + statement)
}

func (s *script) declare(variable string) {
	if !slices.Contains(s.Variables, variable) {
		s.Variables = append(s.Variables, variable)
	}
}

const (
	briefly   = "progress(BRIEF_MS);"
	untilIdle = "progress(NEVER_MS);"
)

// wait adds a step that reads queues.
func (s *script) wait(step scenario.Step) {
	switch e := s.endpoint(step.Endpoint); {
	case step.Is(history.Idle):
		s.idle()
	case e == nil && step.Op == "poll":
		s.add(briefly)
	case e == nil || e.gone != notEver:
	case step.Op == "poll":
		s.add("progress_only(%s, BRIEF_MS);", e.Name)
	case step.Op == "await":
		if done := s.awaited(e, step); done.equals(never) {
			s.add(briefly)
		} else {
			s.add("UNTIL(%v);", done)
		}
	// A thread keeps no books, so any other check reads without one.
	case step.Is(history.Read) && step.Block && (s.check.write == nil || s.check.rule == "wake"):
		e.sleeps = true
		s.add("CALL(%s, sread_in_thread(%[1]s));\nusleep(BRIEF_MS * 1000);", e.Name)
	case step.Is(history.Read):
		s.add("while (read_cq(%s))\n\tcontinue;", e.Name)
	case step.Is(history.Events) && s.Connected:
		s.add("read_eq(%s);", e.Name)
	}
}

func (s *script) idle() {
	for n := len(s.steps); n > 0 && s.steps[n-1] == briefly; n-- {
		s.steps = s.steps[:n-1]
	}
	if n := len(s.steps); n == 0 || s.steps[n-1] != untilIdle {
		s.idles = append(s.idles, s.add(untilIdle))
	}
}

// drain posts the receives that the run made up before the next of the later lines, and returns the others.
func (s *script) drain(receives []history.Call, later []*history.Call) []history.Call {
	next := slices.IndexFunc(later, func(c *history.Call) bool { return c != nil })
	s.add(briefly)
	for ; len(receives) > 0 && (next < 0 || receives[0].Line < later[next].Line); receives = receives[1:] {
		s.post(receives[0])
	}
	s.add(briefly)
	return receives
}

// call adds the step for a line of the history.
func (s *script) call(call history.Call, step scenario.Step) (err error) {
	e, time := s.endpoint(step.Endpoint), len(s.steps)
	switch call.Op {
	case history.Send, history.Recv, history.Peek:
		if _, known := levelFlags[call.Level]; !known || call.Persistent || call.Op == history.Peek && !call.Tag.Present {
			return fmt.Errorf("libfabric has no call for line %d", call.Line)
		}
		if call.Reserved {
			err = s.claim(call)
		} else {
			s.post(call)
		}
	case history.Discard:
		err = s.claim(call)
	case history.Put, history.Get, history.Atomic:
		err = s.access(call, step)
	case history.Register:
		s.register(e, step)
	case history.Deregister, history.Look, history.Store:
		err = s.onRegion(e, step)
	case history.Count, history.CountWait, history.CountAdd, history.CountSet:
		s.onCounter(e, call.Op, step)
	case history.Insert, history.Remove:
		s.changeTable(call.Op, e, s.endpoint(step.To))
	case history.Cancel:
		targets := s.posts(func(o *op) bool { return o.at == e && o.Context == call.Context && !isPeek(o) && !injected(o.Call) })
		if len(targets) == 0 {
			return nil // the worker makes no call for a context that it never posted
		}
		target := targets[len(targets)-1]
		target.canceled = s.add("TRY(%s, fi_cancel(&ep[%[1]s]->fid, %s));", e.Name, target.context())
	case history.Credits:
		s.declare("ssize_t tx_left[PEERS], rx_left[PEERS]")
		const ask = "%[2]s_left[%[1]s] = TRY(%[1]s, ep[%[1]s]->ops->%[2]s_size_left ? fi_%[2]s_size_left(ep[%[1]s]) : 0);"
		s.add("%s\n%s", fmt.Sprintf(ask, e.Name, "tx"), fmt.Sprintf(ask, e.Name, "rx"))
	case history.Shutdown:
		e.shut = min(e.shut, s.add("TRY(%s, fi_shutdown(ep[%[1]s], 0));", e.Name))
	case history.Close:
		s.leave(e, s.add("close_endpoint(%s);", e.Name))
		if s.lulls {
			s.add(briefly)
		}
	case history.Crash:
		s.add("kill_process(%s);", s.home(e).Name)
		for _, other := range s.Endpoints {
			if s.home(other) == s.home(e) {
				s.leave(other, time)
			}
		}
	}
	s.made = append(s.made, made{call, time})
	return err
}

func (s *script) leave(e *endpoint, time int) {
	e.gone = min(e.gone, time)
	s.declare("int gone[PEERS]")
	s.after(time, fmt.Sprintf("gone[%s] = 1;", e.Name))
}
