package scenario

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// panicky is a simulator that panics in one place.
type panicky struct {
	*sim.Provider
	place string
}

func (p panicky) pass(place string) {
	if place == p.place {
		panic("oops")
	}
}

func (p panicky) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	p.pass("open " + string(name[:1]))
	ep, err := p.Provider.Open(name, cfg)
	if p.place == "connect" {
		ep = neverConnects{ep}
	}
	return ep, err
}

func (p panicky) Recover(name ofi.Addr) ([]ofi.Recovered, error) {
	p.pass("recover")
	return p.Provider.Recover(name)
}

func (p panicky) Settle() {
	p.pass("settle")
	p.Provider.Settle()
}

type neverConnects struct{ ofi.Endpoint }

func (neverConnects) Connect(context.Context, ofi.Addr) error { panic("oops") }

func TestEveryBreakdownIsNotedOnACrashLine(t *testing.T) {
	connected := worker.Limits{Type: worker.EndpointType(ofi.Connected)}
	for _, c := range []struct {
		place, note string
		scenario    Scenario
	}{
		{"open B", "crash: B: open panicked", script(connected)},
		{"connect", "crash: A: connect panicked", script(connected)},
		{"recover", "crash: B: recover panicked", script(worker.Limits{}, recv(epB, 8).persistent(), crash(epB))},
		{"settle", "crash: A: settle panicked", script(worker.Limits{}, crash(epA))},
	} {
		t.Run(c.place, func(t *testing.T) {
			r := Runner{Target: InProcess(fullHello, func(seed uint64) Local {
				return LocalOf(panicky{sim.New(refmodel.Strict(), seed), c.place})
			})}
			outcome, err := r.Run(t.Context(), c.scenario)
			require.NoError(t, err)
			require.NoError(t, outcome.History.Validate())
			assert.Equal(t, []Symptom{{Failure: worker.Crash}}, outcome.Symptoms(), outcome.Describe())
			noted := slices.DeleteFunc(slices.Clone(outcome.History.Calls), func(line history.Call) bool {
				return line.Op != history.Crash || !strings.HasPrefix(line.Note, c.note)
			})
			assert.Len(t, noted, 1, outcome.Describe())
		})
	}
}

func TestEndpointsOfOneProcessDieTogether(t *testing.T) {
	r := simulated(false, func(ep ofi.Endpoint, _ *sim.Provider) ofi.Endpoint { return brittle{ep, func() { panic("oops") }} })
	for _, cause := range steps(crash(epB), finish(epB)) {
		s := script(worker.Limits{}, recv(epC, 8), cause)
		s.Endpoints[1].With = epA
		outcome, err := r.Run(t.Context(), s)
		require.NoError(t, err)
		require.Empty(t, outcome.Result.Findings, outcome.Describe())
		var dead []ofi.Addr
		for _, call := range outcome.History.Calls {
			if call.Op == history.Crash {
				dead = append(dead, call.Endpoint)
			}
		}
		assert.Equal(t, []ofi.Addr{epA, epB}, dead, outcome.Describe())
	}
}
