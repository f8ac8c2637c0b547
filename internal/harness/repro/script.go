package repro

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// A script is the part of a program that comes from the scenario.
type script struct {
	setup
	endpoints []scenario.Endpoint
	// names are the endpoints' C identifiers.
	names map[ofi.Addr]string
	posts []post
	steps []statement
	// readers counts the blocking reads, and waits the steps that may take the time that stands for never.
	readers, waits int
	// Whether some step does that.
	cancels, shuts, closes, kills bool
}

type post struct {
	history.Call
	name string
}

// A statement is a line of steps().
type statement struct {
	text string
	// only is the condition without which it is left out, if it has one.
	only string
}

// scriptOf follows the scenario, which says who polls when, and takes from the
// history which of its calls were made.
func scriptOf(c Case, setup setup, check check) (*script, error) {
	s := &script{setup: setup, endpoints: c.Scenario.Endpoints, names: identifiers(c.Scenario.Endpoints)}
	lines, rest := pair(c.Scenario.Steps, c.History.Calls)
	addUnfinished(c.Scenario.Steps, lines)
	for i, step := range c.Scenario.Steps {
		at := s.at(step.Endpoint)
		if step.Pause > 0 {
			s.add("sleep_us(%d);", step.Pause.Microseconds())
		}
		switch {
		case lines[i] != nil:
			if err := s.call(*lines[i]); err != nil {
				return nil, err
			}
		case step.Is(history.Idle):
			s.idle()
		case step.Op == "poll":
			s.add("progress(%s, BRIEF_MS);", at)
		case step.Op == "drain":
			rest = s.drain(rest, lines[i:])
		case step.Is(history.Read) && step.Block && !ended(step.Endpoint, lines[:i]):
			s.readers++
			s.add("CALL(%s, sread_in_thread(%[1]s));", at)
			s.add("sleep_us(BRIEF_MS * 1000);")
		case step.Is(history.Read):
			s.add("read_cq(%s);", at)
		case step.Is(history.Events) && s.connected:
			s.add("read_eq(%s);", at)
		}
	}
	s.idle()
	s.nameContexts(check)
	return s, nil
}

// pair finds the line of each step that made one of the calls below, and returns the receives that are left.
func pair(steps []scenario.Step, calls []history.Call) (lines []*history.Call, rest []history.Call) {
	calls = slices.Clone(calls)
	for _, step := range steps {
		var line *history.Call
		if step.Is(history.Send, history.Recv, history.Peek, history.Cancel, history.Credits, history.Shutdown, history.Close, history.Crash) {
			i := slices.IndexFunc(calls, func(c history.Call) bool {
				return step.Is(c.Op) && c.Endpoint == step.Endpoint && c.Context == step.Context && c.Len == step.Len &&
					(c.Op != history.Crash || !brokeDown(c))
			})
			if i >= 0 {
				line = new(calls[i])
				calls = slices.Delete(calls, i, i+1)
			}
		}
		lines = append(lines, line)
	}
	return lines, slices.DeleteFunc(calls, func(c history.Call) bool { return c.Op != history.Recv || c.Result == ofi.ErrAgain })
}

// addUnfinished makes up the line of a send that the run was still retrying when the history ended.
func addUnfinished(steps []scenario.Step, lines []*history.Call) {
	next := len(lines)
	for next > 0 && lines[next-1] == nil {
		next--
	}
	for i := next; i < len(steps); i++ {
		if line, ok := steps[i].Line(); ok && steps[i].Is(history.Send) && !ended(steps[i].Endpoint, lines) {
			line.Endpoint, line.Line = steps[i].Endpoint, math.MaxInt
			lines[i] = &line
			return
		}
	}
}

var capital = regexp.MustCompile(`^[A-Z]$`)

// identifiers keeps the usual names, and replaces all if one could be more than a name.
func identifiers(endpoints []scenario.Endpoint) map[ofi.Addr]string {
	names := map[ofi.Addr]string{}
	odd := slices.ContainsFunc(endpoints, func(e scenario.Endpoint) bool { return !capital.MatchString(string(e.Name)) })
	for i, e := range endpoints {
		if names[e.Name] = string(e.Name); odd {
			names[e.Name] = fmt.Sprintf("E%d", i+1)
		}
	}
	return names
}

func (s *script) at(endpoint ofi.Addr) string {
	if endpoint == "" {
		return "ALL"
	}
	return "&" + s.names[endpoint]
}

func ended(endpoint ofi.Addr, lines []*history.Call) bool {
	return slices.ContainsFunc(lines, func(c *history.Call) bool {
		return c != nil && c.Endpoint == endpoint && (c.Op == history.Close || c.Op == history.Crash)
	})
}

func (s *script) add(format string, args ...any) { s.addIf("", format, args...) }

func (s *script) addIf(condition, format string, args ...any) {
	s.steps = append(s.steps, statement{fmt.Sprintf(format, args...), condition})
}

func (s *script) idle() {
	waits := []string{"idle();", "progress(ALL, BRIEF_MS);", "sleep_us(PACE_US);"}
	for n := len(s.steps); n > 0 && slices.Contains(waits, s.steps[n-1].text); n-- {
		s.steps = s.steps[:n-1]
	}
	s.waits++
	s.add("idle();")
}

// drain posts the receives that the run made up before the next of the later lines, and returns the others.
func (s *script) drain(receives []history.Call, later []*history.Call) []history.Call {
	next := slices.IndexFunc(later, func(c *history.Call) bool { return c != nil })
	s.add("progress(ALL, BRIEF_MS);")
	for ; len(receives) > 0 && (next < 0 || receives[0].Line < later[next].Line); receives = receives[1:] {
		s.post(receives[0])
	}
	s.add("progress(ALL, BRIEF_MS);")
	return receives
}

func (s *script) call(call history.Call) error {
	at, name := s.at(call.Endpoint), s.names[call.Endpoint]
	switch call.Op {
	case history.Send, history.Recv, history.Peek:
		if _, known := levelFlags[call.Level]; !known || call.Persistent || call.Op == history.Peek && !call.Tag.Present {
			return fmt.Errorf("libfabric has no call for line %d", call.Line)
		}
		s.post(call)
	case history.Cancel:
		// The worker makes no call for a context that it never posted.
		for _, p := range slices.Backward(s.posts) {
			if p.Endpoint == call.Endpoint && p.Context == call.Context && p.Op != history.Peek && !injected(p.Call) {
				s.add("CALL(%s, fi_cancel(&%s.ep->fid, &%s));", at, name, p.name)
				s.addIf("READS(canceled)", "note_cancel(&%s);", p.name)
				s.cancels = true
				break
			}
		}
	case history.Credits:
		s.add("CALL(%s, IF_THERE(%[1]s, tx_size_left, fi_tx_size_left(%s.ep)));", at, name)
		s.addIf("READS(credits)", "note_credits(%s, SEND);", at)
		s.add("CALL(%s, IF_THERE(%[1]s, rx_size_left, fi_rx_size_left(%s.ep)));", at, name)
		s.addIf("READS(credits)", "note_credits(%s, RECV);", at)
	case history.Shutdown:
		s.add("CALL(%s, fi_shutdown(%s.ep, 0));", at, name)
		s.addIf("READS(shut)", "note_shutdown(%s);", at)
		s.shuts = true
	case history.Close:
		s.add("CALL(%s, fi_close(&%s.ep->fid));", at, name)
		s.add("closed(%s);", at)
		s.addIf("REUSES", "/* %s's buffers have come back, and closed() has overwritten them. */", name)
		s.addIf("LULLS", "progress(ALL, BRIEF_MS);")
		s.closes = true
	case history.Crash:
		s.add("kill_process(%s);", at)
		s.kills = true
	}
	return nil
}

func (s *script) post(call history.Call) {
	p := post{call, fmt.Sprintf("%v%d", call.Op, 1+s.count(func(p post) bool { return p.Op == call.Op }))}
	s.posts = append(s.posts, p)
	arguments := fmt.Sprintf("msg_of(&%s), %v", p.name, s.flagsOf(call))
	switch {
	case injected(call) && call.Tag.Present:
		arguments = fmt.Sprintf("%s.buf, %[1]s.len, peer_of(&%[1]s), %[1]s.tag", p.name)
	case injected(call):
		arguments = fmt.Sprintf("%s.buf, %[1]s.len, peer_of(&%[1]s)", p.name)
	case call.Tag.Present:
		arguments = "tagged_" + arguments
	}
	s.add("POST(&%s, %s(%s.ep, %s));", p.name, Function(call), s.names[call.Endpoint], arguments)
	if call.Op == history.Send {
		s.addIf("PACED", "sleep_us(PACE_US);")
	}
	if call.Op == history.Peek {
		s.add("await(&%s);", p.name)
	} else if call.Result == ofi.ErrAgain {
		s.waits++
	}
}

// A variant decides what a scenario leaves open.
type variant struct {
	// forks gives the endpoints the processes that they had in the run.
	forks bool
	// lulls lets the peers notice a close before the next step. A run polls them only while a close is slow.
	lulls bool
	// paced gives a provider's own threads time after each send, as the requests to a worker do.
	paced bool
}

// variants returns those that are worth a try, the plainest first.
func (s *script) variants() []variant {
	together := !slices.ContainsFunc(s.endpoints[1:], func(e scenario.Endpoint) bool { return e.With == "" })
	offers := func(only string) bool {
		return slices.ContainsFunc(s.steps, func(step statement) bool { return step.only == only })
	}
	var list []variant
	if !together && !s.kills && !s.closes { // to close a neighbor in the same process has faults of its own
		list = append(list, variant{})
	}
	forks := s.kills || !together
	list = append(list, variant{forks: forks})
	if offers("LULLS") {
		list = append(list, variant{forks: forks, lulls: true})
	}
	if offers("PACED") {
		list = append(list, variant{forks: forks, paced: true})
	}
	return list
}

func (s *script) count(is func(post) bool) (n int) {
	for _, p := range s.posts {
		if is(p) {
			n++
		}
	}
	return n
}

func (s *script) has(is func(post) bool) bool { return slices.ContainsFunc(s.posts, is) }

// overlong reports whether some message may be too long for a receive.
func (s *script) overlong() bool {
	return s.has(func(r post) bool {
		return r.Op == history.Recv && s.has(func(p post) bool { return p.Op == history.Send && (r.Multi || p.Len > r.Len) })
	})
}

// anonymous reports whether the post is made with no context.
func (p post) anonymous() bool { return p.Context == 0 && p.Op != history.Peek && !injected(p.Call) }

// nameContexts gives a context to each post that a check could take for an earlier one that has none either.
func (s *script) nameContexts(check check) {
	for i, p := range s.posts {
		alike := func(q post) bool { return q.Context == 0 && q.Op == p.Op && q.Endpoint == p.Endpoint }
		if check.when != atBreakdown && p.anonymous() && (slices.ContainsFunc(s.posts[:i], alike) || s.has(func(q post) bool { return alike(q) && injected(q.Call) })) {
			s.posts[i].Context = 1
		}
	}
}
