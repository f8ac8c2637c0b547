package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Source is where a generator gets its choices.
type Source interface {
	// IntN returns a number from 0 to n-1, each as likely as the others.
	IntN(n int) int
}

// Random returns the scenario that the seed stands for.
func Random(hello worker.Hello, seed uint64) Scenario {
	s := Generate(hello, rand.New(rand.NewPCG(seed, 0x6f666973706563)))
	s.Name = fmt.Sprintf("random/%d", seed)
	return s
}

// Generate draws a scenario. It first draws how likely each kind of step is, and
// leaves many kinds out: with an even mix no queue would ever fill or run dry.
func Generate(hello worker.Hello, source Source) Scenario {
	g := &generator{Source: source, hello: hello, strict: hello.Profile == history.Strict, posted: map[ofi.Addr][]ofi.Context{}}
	s := Scenario{Name: "random", Seed: uint64(g.IntN(1 << 16)), Endpoints: g.drawEndpoints()}
	g.drawHabits()
	for length := 4 + g.IntN(pick(g, 12, 30, 60)); len(s.Steps) < length; {
		g.late = len(s.Steps) > length/3
		switch {
		case g.chance(g.threads):
			s.Steps = append(s.Steps, g.threadGroup()...)
		case g.chance(g.idles):
			s.Steps = append(s.Steps, pick(g, idle(), idle(), pollAll(), drain()))
		default:
			s.Steps = append(s.Steps, g.step())
		}
	}
	body := len(s.Steps)
	s.Steps = append(s.Steps, drain())
	if g.chance(30) || g.persistent > 0 {
		s.Steps = append(s.Steps, g.epilogue()...)
	}
	// This comes last, so that a seed's messages do not depend on what else the worker has.
	if slices.ContainsFunc(worker.OneSidedFeatures(), func(f worker.Feature) bool { return hello.Has(f) }) && g.chance(50) {
		s = g.weave(s, body)
	}
	return s.taggedFor(hello)
}

// epilogue asks the questions whose answers are fixed only after an idle.
func (g *generator) epilogue() []Step {
	g.late = true
	list := steps(idle())
	for range 1 + g.IntN(4) {
		if step := pick(g, credits(g.anyone()), g.wait(), g.filtered(peek(g.receiver())), g.ending()); g.supports(step) {
			list = append(list, step)
		}
	}
	if g.uses(worker.FeaturePersistent, g.persistent) {
		list = append(list, crash(g.favourite))
	}
	return append(list, drain())
}

type generator struct {
	Source
	hello  worker.Hello
	strict bool

	names     []ofi.Addr
	favourite ofi.Addr
	connected bool
	actions   []action
	levels    []ofi.Level
	sizes     []int
	// Percentages.
	focus, tags, sources, multi, injects, persistent, shared, reuse, unnamed, self, threads, idles int

	late        bool // endpoints may now end
	lastContext ofi.Context
	posted      map[ofi.Addr][]ofi.Context
}

type action struct {
	weight int
	draw   func() Step
}

func (g *generator) chance(percent int) bool { return percent > 0 && g.IntN(100) >= 100-percent }

func pick[T any](source Source, choices ...T) T { return choices[source.IntN(len(choices))] }

func (g *generator) drawEndpoints() (endpoints []Endpoint) {
	g.connected = !g.hello.Has(worker.FeatureRDM) || g.hello.Has(worker.FeatureMsg) && g.chance(30)
	g.names = []ofi.Addr{epA, epB}
	kind := ofi.Connected
	if !g.connected {
		g.names, kind = append(g.names, epC, epD)[:pick(g, 2, 2, 3, 3, 4)], ofi.Connectionless
	}
	for _, name := range g.names {
		endpoints = append(endpoints, Endpoint{Name: name, Limits: worker.Limits{
			Type:   worker.EndpointType(kind),
			TxSize: pick(g, 0, 16, 4, 2, 1), RxSize: pick(g, 0, 16, 4, 2), MinMultiRecv: pick(g, 16, 64, 1, 0),
		}})
	}
	if !g.connected && g.uses(worker.FeatureSlots, 15) {
		endpoints[len(endpoints)-1].With = epA
	}
	return endpoints
}

// sometimes returns a weight for about one scenario in every n, and otherwise zero.
func (g *generator) sometimes(n, most int) int {
	if g.IntN(n) < n-1 {
		return 0
	}
	return 1 + g.IntN(most)
}

func (g *generator) drawHabits() {
	g.favourite, g.focus = pick(g, epB, epA), pick(g, 90, 50, 0)
	g.tags, g.sources, g.multi = g.sometimes(2, 100), g.sometimes(3, 60), g.sometimes(2, 70)
	g.injects, g.persistent, g.shared = g.sometimes(2, 60), g.sometimes(8, 80), g.sometimes(8, 80)
	g.reuse, g.threads, g.idles = g.sometimes(4, 40), g.sometimes(3, 25), g.sometimes(2, 8)
	g.unnamed, g.self = g.sometimes(5, 60), g.sometimes(6, 50)
	for range 1 + g.IntN(3) {
		g.levels = append(g.levels, pick(g, allLevels...))
	}
	if g.persistent > 0 {
		g.levels = append(g.levels, ofi.LevelPersistent)
	}
	rungs := ladder(g.hello)
	for range 1 + g.IntN(4) {
		size := g.IntN(pick(g, 16, 100, 300))
		if g.chance(20) {
			size = rungs[min(g.IntN(len(rungs)), g.IntN(len(rungs)+4))]
		}
		g.sizes = append(g.sizes, size)
	}
	g.actions = []action{
		{10 + g.IntN(40), g.send},
		{5 + g.IntN(40), g.recv},
		{g.IntN(40), func() Step { return read(g.anyone(), pick(g, 1, 2, pollBatch)) }},
		{g.sometimes(2, 6), func() Step { return events(g.anyone()) }},
		{g.sometimes(3, 10), func() Step { return g.filtered(peek(g.receiver())) }},
		{g.sometimes(3, 12), g.cancel},
		{g.sometimes(2, 12), func() Step { s := commit(g.receiver()); s.Newest = g.chance(50); return s }},
		{g.sometimes(3, 10), func() Step { return g.aimed(credits(g.anyone())) }},
		{g.sometimes(4, 6), g.wait},
		{g.sometimes(12, 5), func() Step { return read(g.anyone(), pick(g, 1, pollBatch)).blocking() }},
		{g.sometimes(12, 4), func() Step { return g.wait().blocking() }},
		{g.sometimes(2, 8), g.ending},
	}
}

// supports reports whether the worker can take the step, once it has any tag that it needs.
func (g *generator) supports(step Step) bool {
	return g.hello.Supports(Scenario{Steps: steps(step)}.taggedFor(g.hello).Steps[0].Request)
}

// step draws a step that the worker supports.
func (g *generator) step() Step { return g.oneOf(g.actions) }

func (g *generator) oneOf(actions []action) Step {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	i, lot := 0, g.IntN(total)
	for ; lot >= actions[i].weight; i++ {
		lot -= actions[i].weight
	}
	if step := actions[i].draw(); g.supports(step) {
		return step
	}
	return read(g.anyone(), 1)
}

func (g *generator) threadGroup() (group []Step) {
	for thread := range 2 + g.IntN(2) {
		for range 1 + g.IntN(3) {
			step := g.step().thread(thread + 1)
			if step.Is(history.Crash) {
				step.Pause = time.Duration(g.IntN(200)) * time.Microsecond // to land inside the others' calls
			}
			group = append(group, step)
		}
	}
	return append(group, read(g.anyone(), 1)) // keeps it apart from the next group
}

func (g *generator) anyone() ofi.Addr { return pick(g, g.names...) }

// receiver favours one endpoint, so that messages and receives meet.
func (g *generator) receiver() ofi.Addr {
	if g.chance(g.focus) {
		return g.favourite
	}
	return g.anyone()
}

func (g *generator) peerOf(ep ofi.Addr) ofi.Addr {
	if !g.connected && g.uses(worker.FeatureSelf, g.self) {
		return ep
	}
	return pick(g, slices.DeleteFunc(slices.Clone(g.names), func(name ofi.Addr) bool { return name == ep })...)
}

// uses draws whether to use a feature, if the worker has it.
func (g *generator) uses(feature worker.Feature, percent int) bool {
	return g.hello.Has(feature) && g.chance(percent)
}

func (g *generator) withContext(step Step) Step {
	if !step.Multi && !step.Persistent && g.uses(worker.FeatureNoContext, g.unnamed) {
		return step
	}
	if earlier := g.posted[step.Endpoint]; len(earlier) > 0 && g.chance(g.reuse) {
		return step.context(pick(g, earlier...)) // the runner drops the step if that is still in use
	}
	g.lastContext++
	g.posted[step.Endpoint] = append(g.posted[step.Endpoint], g.lastContext)
	return step.context(g.lastContext)
}

func (g *generator) send() Step {
	to := g.receiver()
	step := g.withContext(send(g.peerOf(to), to, pick(g, g.sizes...)))
	if leveled := step.level(pick(g, g.levels...)); g.supports(leveled) {
		step = leveled
	}
	if g.uses(worker.FeatureTagged, g.tags) {
		step = step.tag(g.tag())
	}
	if g.uses(worker.FeatureInject, g.injects) {
		step.Inject = true
		if !g.strict || g.chance(90) {
			step.Len = min(step.Len, g.hello.InjectSize)
		}
	}
	step.Quiet = (step.Inject || !g.strict) && g.uses(worker.FeatureQuiet, g.injects)
	step.Shared = g.uses(worker.FeatureShared, g.shared)
	return step
}

func (g *generator) tag() uint64 { return pick[uint64](g, 0, 1, 2, 3, 1<<20|1) }

func (g *generator) recv() Step {
	step := g.filtered(recv(g.receiver(), slices.Max(g.sizes)))
	if g.chance(25) {
		step.Len = max(0, pick(g, g.sizes...)+pick(g, 0, -1, 1, -7))
	}
	// Libfabric defines multi-receive for untagged messages only.
	if (g.strict || step.Tag == nil) && g.uses(worker.FeatureMulti, g.multi) {
		step.Multi, step.Len = true, step.Len*(1+g.IntN(3))+g.IntN(130)
	}
	step.Persistent = g.uses(worker.FeaturePersistent, g.persistent)
	return g.withContext(step)
}

func (g *generator) filtered(step Step) Step {
	if g.uses(worker.FeatureTagged, g.tags) {
		step = step.tag(g.tag()).ignore(pick[uint64](g, 0, 0, 1, 3, 1<<21-1))
	}
	if !g.connected && g.uses(worker.FeatureSource, g.sources) {
		step = step.from(g.peerOf(step.Endpoint))
	}
	return step
}

func (g *generator) cancel() Step {
	ep := g.anyone()
	if posted := g.posted[ep]; len(posted) > 0 {
		return cancel(ep, posted[max(0, len(posted)-1-g.IntN(4))])
	}
	return read(ep, 1)
}

func (g *generator) aimed(step Step) Step {
	if g.chance(30) {
		step.To = g.peerOf(step.Endpoint)
	}
	return step
}

func (g *generator) wait() Step {
	if g.chance(30) {
		return waitRx(g.receiver(), 1+g.IntN(4))
	}
	return g.aimed(waitTx(g.anyone(), 1+g.IntN(4)))
}

func (g *generator) ending() Step {
	ep := g.anyone()
	switch {
	case !g.late:
		return g.send()
	case g.connected:
		return pick(g, shutdown(ep), shutdown(ep), finish(ep), finish(ep), closing(ep), closing(ep).try(), crash(ep))
	default:
		return pick(g, closing(ep), closing(ep).try(), crash(ep))
	}
}
