//go:build libfabric

package repro

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var scenarios = flag.Int("scenarios", 40, "random scenarios on which to try every check")

func (w world) hello() worker.Hello {
	h := hello()
	h.Release, h.InjectSize, h.MaxLen = w.release(), 64, 8<<10
	h.Features = slices.DeleteFunc(worker.AllFeatures(), func(f worker.Feature) bool {
		return slices.Contains([]worker.Feature{
			worker.FeatureLevelCommit, worker.FeatureLevelPersistent, worker.FeaturePersistent, worker.FeatureFinish,
			worker.FeatureShared, worker.FeatureTryClose, worker.FeatureWait,
		}, f)
	})
	if w.oneSided {
		h.Features = append(h.Features, worker.OneSidedFeatures()...)
	}
	if w.detailed {
		h.Features = append(h.Features, worker.FeatureEntryTag, worker.FeatureEntrySource)
	} else {
		h.Settings["rdm.caps"] = strings.TrimSuffix(h.Settings["rdm.caps"], " | FI_SOURCE")
	}
	return h
}

// find returns the first directed scenario that shows the fault or the hazard in the world, shrunk.
// It tries many seeds, since the simulator's habits may hide it from one.
func (w world) find(t *testing.T, symptom scenario.Symptom) Case {
	runner := w.runner(t)
	for seed := range uint64(20) {
		for _, s := range scenario.Directed(w.hello()) {
			s.Seed = seed
			outcome, err := runner.Run(t.Context(), s)
			if err != nil {
				t.Fatal(err)
			}
			if slices.Index(outcome.Symptoms(), symptom) != 0 && !slices.Contains(outcome.Hazards(), symptom) {
				continue
			}
			outcome = runner.Shrink(t.Context(), outcome, symptom)
			finding := linearizability.Finding{Message: outcome.Note(symptom).Message}
			if symptom.Hazard == "" {
				findings := outcome.Result.Findings
				finding = findings[slices.IndexFunc(findings, func(f linearizability.Finding) bool { return f.Rule == symptom.Rule })]
			}
			return Case{outcome.History, outcome.Scenario, w.hello(), symptom.String(), finding.Message, finding.Implied, ""}
		}
	}
	t.Fatal("no scenario finds it")
	return Case{}
}

// From a seeded fault to its finding to its program, which must show with the fault and never without.
func TestProgramsTellAFaultFromItsCure(t *testing.T) {
	// What these do, the libfabric profile allows or cannot ask for.
	legal := []string{"commits-for-the-application", "hides-pending-sends", "omits-truncated-source", "wait-sleeps-on-free-credits", "ignores-persistent", "leaks-credits", "flushes-only-sends"}
	// The stand-in has no reservations, no table, and no wait that sleeps on a counter.
	legal = append(legal, "only-peeks", "never-reuses-an-index", "sleeps-through-errors")
	tried := map[refmodel.Rule]bool{}
	for _, fault := range faults.All() {
		if !slices.Contains(scenario.ProviderRules(history.Libfabric), fault.Rule) || slices.Contains(legal, fault.Name) || testing.Short() && tried[fault.Rule] {
			continue
		}
		tried[fault.Rule] = true
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			faulty := world{wrap: fault.Wrap, detailed: strings.Contains(fault.Name, "promised"), oneSided: fault.Rule >= refmodel.RemoteData}
			c := faulty.find(t, scenario.Symptom{Rule: fault.Rule})
			programs, err := New(c)
			if err != nil {
				t.Fatal(err)
			}
			if testing.Short() {
				programs = programs[:1]
			}
			for _, program := range programs {
				binary := compileForStandIn(t, program.Source)
				faulty.wantShown(t, binary, program, c.Scenario.Seed)
				wantSilence(t, binary, program.Source, world{detailed: faulty.detailed})
			}
		})
	}
}

// renamer gives each peek's answer this source.
type renamer struct {
	ofi.Provider
	source ofi.Addr
}

type renamed struct {
	ofi.Endpoint
	source ofi.Addr
}

func (r renamer) Open(name ofi.Addr, config ofi.Config) (ofi.Endpoint, error) {
	endpoint, err := r.Provider.Open(name, config)
	return renamed{endpoint, r.source}, err
}

func (r renamed) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	found, err := r.Endpoint.Peek(filter)
	found.Source = r.source
	return found, err
}

func TestPeekMayNameNoSourceButNoWrongOne(t *testing.T) {
	t.Parallel()
	naming := func(source ofi.Addr) world {
		return world{detailed: true, wrap: func(p ofi.Provider) ofi.Provider { return renamer{p, source} }}
	}
	program := programsOf(t, caseOf(t, "peek", "peek"))[0]
	binary := compileForStandIn(t, program.Source)
	naming("A").wantShown(t, binary, program, 0)
	wantSilence(t, binary, program.Source, naming(""))
}

func wantSilence(t *testing.T, binary string, source []byte, worlds ...world) {
	t.Helper()
	seeds := uint64(8)
	if testing.Short() || sleeps(source) {
		seeds = 2
	}
	for _, w := range worlds {
		for seed := range seeds {
			if status, output := w.run(t, binary, seed); status != 0 {
				t.Fatalf("it gives %d on a correct provider (%+v, seed %d):\n%s\n%s", status, w, seed, output, source)
			}
		}
	}
}

// The stand-in injects 64 bytes, as if the finding came from a provider that injects more.
func TestAnInjectIsShortenedToFit(t *testing.T) {
	c := caseOf(t, "overrun", "hands-off")
	for i := range c.History.Calls {
		if call := &c.History.Calls[i]; call.Op == history.Send {
			call.Inject, call.Len = true, 100
		}
	}
	for i := range c.Scenario.Steps {
		if step := &c.Scenario.Steps[i]; step.Is(history.Send) {
			step.Len = 100
		}
	}
	for _, program := range programsOf(t, c) {
		if status, output := (world{}).run(t, compileForStandIn(t, program.Source), 0); status != 0 || !strings.Contains(output, "got: nothing against that") {
			t.Errorf("it gives %d:\n%s", status, output)
		}
	}
}

// A check must hold for whatever calls a finding may come with, and whatever freedoms a provider takes.
func TestNoCheckBlamesACorrectProvider(t *testing.T) {
	count := *scenarios
	if testing.Short() {
		count = 4
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			source := world{oneSided: seed%4 >= 2}
			plan := scenario.Random(source.hello(), seed)
			if directed := scenario.Directed(source.hello()); seed%2 == 1 {
				directed = slices.DeleteFunc(directed, func(s scenario.Scenario) bool { return source.oneSided && s.Endpoints[0].Caps == 0 })
				plan = directed[int(seed/2*7)%len(directed)]
			}
			plan.Steps = plan.Steps[:min(len(plan.Steps), mostPosts/2)] // a drain may double the posts
			outcome, err := source.runner(t).Run(t.Context(), plan)
			if err != nil {
				t.Fatal(err)
			}
			variants := variantsOf(plan)
			for i, check := range bundles() {
				worlds := []world{{}, {old: true}}
				if (i+int(seed))%2 == 0 {
					worlds = []world{{detailed: true}}
				}
				source := scriptFor(t, Case{History: outcome.History, Scenario: plan, Hello: worlds[0].hello()}, check, variants[(i+int(seed/2))%len(variants)]).source("")
				wantSilence(t, compileForStandIn(t, source), source, worlds...)
			}
		})
	}
}

// bundles puts the checks of all the rules into as few as can share a script.
func bundles() []check {
	// These change the calls or the buffers.
	apart := []string{"known-context", "credit-promise", "wake", "hands-off", "payload"}
	byRule := map[string][]check{}
	for _, c := range checks {
		if c.write == nil || c.hazard() {
			continue
		}
		rule := "once"
		if slices.Contains(apart, c.rule) {
			rule = c.rule
		}
		if !slices.ContainsFunc(byRule[rule], func(other check) bool { return other.expected == c.expected }) {
			byRule[rule] = append(byRule[rule], c)
		}
	}
	var list []check
	for _, rule := range append(apart, "once") {
		list = append(list, check{rule: rule, expected: "every rule", write: func(s *script) {
			for _, c := range byRule[rule] {
				c.write(s)
			}
		}})
	}
	return list
}

func TestEveryCheckCompilesClean(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles some three hundred programs")
	}
	for _, name := range []string{"overrun", "connected"} {
		everyCheck(t, name, func(c check, source []byte) {
			t.Run(name+"/"+c.rule, func(t *testing.T) {
				t.Parallel()
				compile(t, source, nil, "-c")
			})
		})
	}
}

// A hazard's program must show on a provider that takes the freedom, and on none that does not.
// The simulator never holds an acknowledgement back, so ack-behind is left to TestRealProviders.
func TestHazards(t *testing.T) {
	wild := world{old: true}
	for _, kind := range []linearizability.NoteKind{"error-first", "unowned-error", "lost-after-truncation", "silent-peer"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			program := programsOf(t, wild.find(t, scenario.Symptom{Hazard: kind}))[0]
			binary := compileForStandIn(t, program.Source)
			wild.wantShown(t, binary, program, 0)
			wantSilence(t, binary, program.Source, world{tame: true})
		})
	}
}

// wantShown tries many seeds, since the simulator's habits may hide a departure from one run.
func (w world) wantShown(t *testing.T, binary string, program Program, first uint64) {
	t.Helper()
	var status int
	var output string
	for seed := first; seed < first+200; seed++ {
		if status, output = w.run(t, binary, seed); status == 1 && strings.Contains(output, "expected: "+program.Expected+"\ngot: ") {
			return
		}
	}
	t.Errorf("it never shows:\n%s\n%s", output, program.Source)
}
