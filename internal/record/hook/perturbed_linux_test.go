package hook_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/record/hook"
)

var seeds = flag.Uint64("seeds", 1, "perturb each careful program with this many seeds")

const rxm = "tcp;ofi_rxm"

// heavy takes most chances at each of the freedoms.
func heavy(seed uint64, freedoms ...hook.Freedom) hook.Perturbation {
	p := hook.Perturbation{Seed: seed, LongestDelay: 20 * time.Millisecond, Patience: 10 * time.Second}
	for _, f := range freedoms {
		p.Habits[f] = hook.Habit{Percent: 90, Span: 64}
	}
	p.Habits[hook.Refuse].Span = 2
	if p.Habits[hook.DropAtClose].Percent > 0 {
		p.Habits[hook.DropAtClose].Percent = 100
	}
	return p
}

var usual = []hook.Freedom{hook.Refuse, hook.Reorder, hook.ShortRead, hook.Defer, hook.DropAtClose, hook.LatePut}

func TestEachFreedomLegallyBreaksACarelessProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		freedoms []hook.Freedom
		rules    []string
	}{
		"never_retries":        {freedoms: []hook.Freedom{hook.Refuse}},
		"expects_order":        {freedoms: []hook.Freedom{hook.Reorder}},
		"reads_once":           {freedoms: []hook.Freedom{hook.ShortRead}},
		"reuses_at_once":       {freedoms: []hook.Freedom{hook.Defer}, rules: []string{"owned-buffer"}},
		"closes_after_entries": {freedoms: []hook.Freedom{hook.DropAtClose, hook.Defer}},
		"tells_too_soon":       {freedoms: []hook.Freedom{hook.LatePut}},
		"waits_elsewhere":      {freedoms: []hook.Freedom{hook.NoProgress, hook.Defer}},
		"keeps_the_rest":       {freedoms: []hook.Freedom{hook.Scribble}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, err := hook.PerturbAssumption(t, heavy(1, c.freedoms[1:]...), rxm, name)
			require.NoError(t, err, "without %v", c.freedoms[0])
			assert.False(t, log.Taken.Has(c.freedoms[0]))

			p := heavy(1, c.freedoms...)
			if c.freedoms[0] == hook.DropAtClose {
				p.LongestDelay = time.Minute // or a busy machine would let the messages out before the close
			}
			log, err = hook.PerturbAssumption(t, p, rxm, name)
			require.ErrorContains(t, err, "exit status 1: line")
			assert.True(t, log.Taken.Has(c.freedoms[0]))
			j := judge(t, log)
			assert.Equal(t, c.rules, j.rules, j.text)
		})
	}
}

// requireBorne holds a run to be perturbed, legal and successful. The real providers get the lengths of a truncation wrong.
func requireBorne(t *testing.T, log *hook.Log, err error) {
	t.Helper()
	require.NoError(t, err)
	assert.NotZero(t, log.Taken)
	j := judge(t, log)
	assert.Subset(t, []string{"error-details"}, j.rules, j.text)
}

func TestPerturbationKeepsTheProvidersPromises(t *testing.T) {
	t.Parallel()
	all := append([]hook.Freedom{hook.NoProgress}, usual...)
	// Where a case has few freedoms, the others would use up the delays that it is about.
	for name, c := range map[string]struct {
		provider string
		freedoms []hook.Freedom
	}{
		"expects_order":                   {"shm", []hook.Freedom{hook.Reorder}}, // shm has FI_ORDER_STRICT
		"closes_after_transmit":           {rxm, []hook.Freedom{hook.Defer, hook.DropAtClose}},
		"closes_a_bound_queue":            {"sockets", []hook.Freedom{hook.ShortRead}},
		"exits_after_a_put":               {rxm, []hook.Freedom{hook.Defer, hook.LatePut}},
		"tells_after_delivery":            {rxm, all},
		"tells_in_order":                  {rxm, all},
		"sleeps":                          {rxm, all},
		"waits_on_a_descriptor":           {rxm, all},
		"waits_on_a_counter":              {rxm, all},
		"leaves_progress_to_the_provider": {"sockets", all},
		"counts_credits":                  {"sockets", all},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				log, err := hook.PerturbAssumption(t, heavy(seed, c.freedoms...), c.provider, name)
				requireBorne(t, log, err)
			}
		})
	}
}

func TestALateRefusalBecomesAnErrorEntry(t *testing.T) {
	t.Parallel()
	p := heavy(1)
	p.Habits[hook.Defer] = hook.Habit{Percent: 100, Span: 8}
	log, err := hook.PerturbAssumption(t, p, "sockets", "sends_to_nobody")
	require.NoError(t, err)
	assert.True(t, log.Taken.Has(hook.Defer))
}

func TestEveryFunctionGoesThroughPerturbation(t *testing.T) {
	t.Parallel()
	for _, run := range []string{
		rxm + " messages 4", "shm messages 1", rxm + " errors 0", rxm + " slices 0", rxm + " threads 4", rxm + " lenders 0",
		"shm regions 0", "sockets onesided 0", "sockets scalable 0", "tcp connected 0",
	} {
		t.Run(run, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(run)
			for seed := range *seeds {
				log, err := hook.PerturbScenario(t, heavy(seed, usual...), words[0], words[1], words[2])
				requireBorne(t, log, err)
			}
		})
	}
}
