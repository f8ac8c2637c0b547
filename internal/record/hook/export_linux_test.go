package hook

import (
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

func (j *job) vouch(noStores bool) *job {
	if noStores {
		j.Env = append(j.Env, "OFISPEC_RECORD_NO_STORES=1")
	}
	return j
}
