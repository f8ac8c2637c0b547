package hook

import (
	"context"
	"fmt"
	"sync"
	"testing"
)

var standIn = sync.OnceValues(func() (string, error) { return link("standin", "standin.c", "-ldl") })

// RecordStandIn and RecordScenario are for the tests that judge a log, and so cannot be in this package.
func RecordStandIn(t *testing.T, fault string, noStores bool) *Log {
	t.Helper()
	return newJob(t, Sampled, built(t, standIn), fault, built(t, library)).vouch(noStores).run().Log
}

func RecordScenario(t *testing.T, provider, name string) *Log {
	t.Helper()
	return scenario(t, provider, name, 0).vouch(true).run().Log
}

var (
	perturbing  = sync.OnceValues(func() (string, error) { return BuildPerturbing(context.Background(), work) })
	assumptions = sync.OnceValues(func() (string, error) { return link("assumptions", "assumptions.c", libfabric...) })
)

// PerturbAssumption and PerturbScenario return the log of a program of assumptions.c or scenarios.c, and how it failed.
func PerturbAssumption(t *testing.T, p Perturbation, provider, name string) (*Log, error) {
	t.Helper()
	return perturb(t, p, built(t, assumptions), provider, name)
}

func PerturbScenario(t *testing.T, p Perturbation, provider, name, number string) (*Log, error) {
	t.Helper()
	return perturb(t, p, built(t, scenarios), provider, name, number)
}

func perturb(t *testing.T, p Perturbation, program string, args ...string) (*Log, error) {
	t.Helper()
	j := newJobWith(t, Settings{Library: built(t, perturbing), Perturbation: &p, NoStores: true}, program, args...)
	err := j.Run()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &j.stderr)
	}
	return j.log().Log, err
}

func (j *job) vouch(noStores bool) *job {
	if noStores {
		j.Env = append(j.Env, "OFISPEC_RECORD_NO_STORES=1")
	}
	return j
}
