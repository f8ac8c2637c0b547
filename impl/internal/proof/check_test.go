package proof

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl/internal/interleave"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// privateStep gives a moment to a call that touches nothing shared.
var privateStep = interleave.Access{Name: "private"}

// checker runs scenarios, and judges each distinct history once.
type checker struct {
	// racesPass lets a seeded bug go on until it does harm.
	racesPass bool

	runs, kills int
	judged      map[uint64]bool
	// outcomes holds each result, entry and event that some run had, such as "A close timeout".
	outcomes map[string]bool

	memory  arena
	seed    maphash.Seed
	places  []int
	history history.History
}

func newChecker() *checker {
	return &checker{judged: map[uint64]bool{}, outcomes: map[string]bool{}, seed: maphash.MakeSeed()}
}

// check runs every schedule of a scenario in which the victims, and no others, are killed.
// It returns the first failure.
func (c *checker) check(ctx context.Context, sc *scenario, victims string) *failure {
	defer func() { shm.Hook = nil }()
	for search := new(interleave.Search); search.Next(); {
		if ctx.Err() != nil {
			return &failure{"incomplete", fmt.Sprintf("stopped after %d runs", c.runs)}
		}
		w := newWorld(sc, search, &c.memory)
		if !w.run(victims) && w.failure == nil {
			continue
		}
		if c.runs++; victims != "" {
			c.kills++
		}
		if first, second, found := search.Race(); found && !c.racesPass {
			w.fail(dataRace, "nothing orders %q and %q", w.describe(first), w.describe(second))
		}
		// The run stands for all that are equivalent to it. Those differ in which
		// calls overlap, so judge the extremes: each process as early as it can be.
		for i := 0; i < len(w.processes) && (i == 0 || w.failure == nil); i++ {
			c.judge(ctx, w, i)
		}
		if w.failure != nil {
			w.failure.detail += c.story(w)
			return w.failure
		}
	}
	return nil
}

func newWorld(sc *scenario, search *interleave.Search, memory *arena) *world {
	memory.used = 0
	w := &world{scenario: sc, search: search, memory: memory}
	shm.Hook = w.access
	add := func(name, label ofi.Addr) {
		p := &process{world: w, index: len(w.processes), name: name, label: label, alerts: sc.alerts}
		p.home, p.calls = &home{process: p}, make([]timedCall, 0, 12)
		w.processes = append(w.processes, p)
	}
	add("A", "A")
	add("B", "B")
	if sc.c != nil {
		add(cmp.Or(sc.nameOfC, "C"), "C")
	}
	for _, p := range w.processes {
		if p.name == p.label {
			p.open()
		}
	}
	if sc.setUp != nil {
		sc.setUp(w.processes[0], w.processes[1])
	}
	return w
}

// run reports false if the search cut the run short as a repeat.
func (w *world) run(victims string) bool {
	var threads []func()
	for i, play := range []script{w.scenario.a, w.scenario.b, w.scenario.c}[:len(w.processes)] {
		p := w.processes[i]
		p.mortal = strings.Contains(victims, string(p.label))
		threads = append(threads, func() {
			if play(p); p.mortal {
				p.die()
			}
			w.swap(nil)
			w.search.Raise(&p.finished)
		})
	}
	w.phase = scheduled
	if !w.search.Run(threads...) {
		return false
	}
	w.phase = after
	if w.failure == nil {
		w.settle()
	}
	return true
}

// settle ends a run with an idle, at which the oracle asks for all that is owed.
func (w *world) settle() {
	live := slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.endpoint == nil || p.home.gone })
	if w.scenario.afterwards != nil {
		w.scenario.afterwards(w.processes[0], w.processes[1])
	}
	// A streamed message moves for some turns with no entry to show for it.
	const quietRounds = 4
	for quiet := 0; quiet < quietRounds; quiet++ {
		for _, p := range live {
			if p.home.news.Raised() {
				p.home.alert()
			}
			for _, read := range []func() int{p.poll, p.pollEvents} {
				if read() > 0 {
					quiet = -1
				} else {
					p.calls = p.calls[:len(p.calls)-1] // the idle says as much
				}
			}
		}
	}
	observer := w.processes[0]
	observe := func(c history.Call) {
		c.Start, c.End = w.tick(), w.tick()
		observer.calls = append(observer.calls, timedCall{c, after})
	}
	observe(history.Call{Op: history.Idle})
	for _, p := range live {
		p.credits()
		p.survey()
	}
	if b := w.processes[1]; !b.killed {
		for _, r := range w.regions {
			if !r.reused {
				b.look(r)
			}
		}
	}
	for _, p := range w.processes {
		if p.home.gone && len(p.home.stores) > 0 {
			observer.recover(p)
		}
		if p.strayed() {
			w.fail(wildAccess, "a word next to a region of %s's has changed", p.label)
		}
		for _, b := range p.posts {
			if b.strayed() {
				observe(history.Call{Op: history.Stray, Endpoint: p.label, Context: b.context})
			}
		}
	}
}

// judge gives the oracle the run's history as it is when one process hurries.
func (c *checker) judge(ctx context.Context, w *world, hurried int) {
	c.places = w.search.Hurried(hurried, c.places)
	calls := c.history.Calls[:0]
	for _, p := range w.processes {
		if p.retried {
			c.outcomes[string(p.label)+" deregister again"] = true
		}
		for _, t := range p.calls {
			if t.phase == scheduled {
				t.Start, t.End = int64(c.places[t.Start]), int64(c.places[t.End])
			}
			const phaseLength = 10 * maxSteps
			t.Start, t.End = t.Start+int64(t.phase)*phaseLength, t.End+int64(t.phase)*phaseLength
			if t.Unreturned {
				t.End = 0
			}
			calls = append(calls, t.Call)
		}
	}
	c.history = history.History{Profile: history.Strict, Timed: true, Calls: calls}
	key := c.key(calls)
	if w.failure == nil && c.judged[key] {
		return
	}
	slices.SortStableFunc(calls, func(a, b history.Call) int { return cmp.Compare(a.Start, b.Start) })
	c.judged[key] = true
	c.noteOutcomes(calls)
	result, err := linearizability.Check(ctx, &c.history, linearizability.Options{})
	if err != nil {
		w.fail("bad history", "%v", err)
	} else if result.Verdict == linearizability.Unknown {
		w.fail("unknown", "%s", result.Reason)
	}
	for _, f := range result.Findings {
		// Some scenarios shut down with sends outstanding on purpose.
		if f.Rule != refmodel.PendingSends {
			w.fail(f.Rule.String(), "%s", f.Message)
		}
	}
}

// key is equal for histories with the same calls and results, of which the same ones overlap.
func (c *checker) key(calls []history.Call) uint64 {
	var h maphash.Hash
	h.SetSeed(c.seed)
	type summary struct {
		op                    history.Op
		result                ofi.Errno
		unreturned, try       bool
		endpoint, peer        ofi.Addr
		context               ofi.Context
		msg                   history.MsgID
		credits               ofi.Credits
		endedBefore, elements int
	}
	for i := range calls {
		call := &calls[i]
		s := summary{call.Op, call.Result, call.Unreturned, call.Try, call.Endpoint, call.Peer, call.Context, call.Msg, call.Credits, 0, 0}
		for j := range calls {
			if !calls[j].Unreturned && calls[j].End < call.Start {
				s.endedBefore = s.endedBefore*31 + j + 1
			}
		}
		s.elements = len(call.Entries) + len(call.Events) + len(call.Recovered)
		maphash.WriteComparable(&h, s)
		for _, e := range call.Entries {
			if e.Content != nil {
				_, _ = h.Write(e.Content.Bytes)
			}
			e.Content = nil
			maphash.WriteComparable(&h, e)
		}
		if x := call.OneSided; x != nil {
			_, _ = h.Write(x.Content.Bytes)
			maphash.WriteComparable(&h, [...]ofi.Optional[uint64]{x.Value, x.Errors})
		}
		writeAll(&h, call.Events)
		writeAll(&h, call.Recovered)
	}
	return h.Sum64()
}

func writeAll[T comparable](h *maphash.Hash, values []T) {
	for _, v := range values {
		maphash.WriteComparable(h, v)
	}
}

func (c *checker) noteOutcomes(calls []history.Call) {
	for _, call := range calls {
		note := func(what, how fmt.Stringer) {
			c.outcomes[string(call.Endpoint)+" "+what.String()+" "+how.String()] = true
		}
		if !call.Unreturned && call.Op != history.Idle {
			note(call.Op, call.Result)
		}
		for _, e := range call.Entries {
			c.outcomes[string(call.Endpoint)+" "+e.Kind.String()+" entry "+e.Err.String()] = true
		}
		for _, e := range call.Events {
			note(call.Op, e.Kind)
		}
		if len(call.Recovered) > 0 {
			c.outcomes[string(call.Endpoint)+" recover some"] = true
		}
	}
}

// story tells a failed run: its steps, and its history, which `ofispec check` can read.
func (c *checker) story(w *world) string {
	var text strings.Builder
	text.WriteString("\n\nsteps:\n")
	for _, e := range w.search.Events() {
		if e.To != 0 || e.Name == "wait" {
			fmt.Fprintf(&text, "%*s%s\n", 2+24*e.Thread, "", w.describe(e))
		}
	}
	text.WriteString("\nhistory:\n")
	if err := history.Write(&text, &c.history); err != nil {
		text.WriteString(err.Error())
	}
	return text.String()
}

func (w *world) describe(e interleave.Event) string {
	text := fmt.Sprintf("%s: %s", w.processes[e.Thread].label, e.Name)
	for _, s := range w.segments {
		if s.object == e.Object {
			text += fmt.Sprintf(" %s's %s at %d", s.owner.label, s.kind, e.From)
		}
	}
	return text
}
