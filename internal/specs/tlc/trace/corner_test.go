package trace_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// corner is a part of the libfabric profile that takes too many steps for a
// careless walk to reach. Its walks draw their calls from a few lines.
type corner struct {
	name string
	// goal is the rule that a walk must break, or the note that it must earn.
	goal         string
	old          bool
	setUp, lines string
}

const (
	threeEndpoints = `{"op":"open","ep":"A"}
		{"op":"open","ep":"B","min_multi_recv":8}
		{"op":"open","ep":"C"}`
	connection = `{"op":"open","ep":"A","type":"msg"}
		{"op":"open","ep":"B","type":"msg"}
		{"op":"connect","ep":"A","to":"B"}`

	// everyCorner has the lines that all corners share. The model answers a read that has no result.
	everyCorner = `{"op":"idle"}
		{"op":"idle"}
		{"op":"read","ep":"A"}
		{"op":"read","ep":"B"}
		{"op":"read","ep":"B"}`

	deliveries = `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"recv","ep":"B","ctx":2,"len":8,"more":true}
		{"op":"recv","ep":"B","ctx":3,"len":16,"multi":true}
		{"op":"send","ep":"A","to":"B","ctx":4,"len":8,"msg":1,"level":"delivery"}
		{"op":"send","ep":"A","to":"B","ctx":5,"len":12,"msg":2,"level":"delivery"}
		{"op":"read","ep":"A","entries":[{"kind":"send","ctx":4}]}
		{"op":"read","ep":"A","entries":[{"kind":"send","ctx":5}]}
		{"op":"unfilled","ep":"B","ctx":1}
		{"op":"unfilled","ep":"B","ctx":3}
		{"op":"cancel","ep":"B","ctx":1}
		{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"err":"canceled"}]}`
	buffers = `{"op":"recv","ep":"B","ctx":1,"len":24,"multi":true}
		{"op":"recv","ep":"B","ctx":2,"len":4118,"multi":true}
		{"op":"send","ep":"A","to":"B","ctx":3,"len":16,"msg":1}
		{"op":"send","ep":"A","to":"B","ctx":4,"len":15,"msg":2}
		{"op":"send","ep":"C","to":"B","len":32,"msg":3,"quiet":true}
		{"op":"read","ep":"C"}
		{"op":"read","ep":"B","entries":[{"kind":"release","ctx":1}]}
		{"op":"read","ep":"B","entries":[{"kind":"release","ctx":2}]}
		{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"err":"truncated","len":8,"olen":7,"msg":2,"release":true}]}`
	overruns = `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"recv","ep":"B","ctx":2,"len":8}
		{"op":"send","ep":"A","to":"B","ctx":3,"len":12,"msg":1}
		{"op":"send","ep":"A","to":"B","ctx":4,"len":8,"msg":2}
		{"op":"read","ep":"A","entries":[{"kind":"send","ctx":3,"err":"io"}]}
		{"op":"read","ep":"A","entries":[{"kind":"send","ctx":4,"err":"io"}]}`
	bystander = `
		{"op":"send","ep":"C","to":"B","ctx":5,"len":8,"msg":3}
		{"op":"send","ep":"A","to":"C","ctx":6,"len":8,"msg":4}
		{"op":"recv","ep":"C","ctx":7,"len":8}
		{"op":"read","ep":"C"}`
	answers = `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"recv","ep":"A","ctx":2,"len":8,"tag":1}
		{"op":"send","ep":"A","to":"B","ctx":3,"len":8,"msg":1}
		{"op":"send","ep":"B","to":"A","ctx":4,"len":8,"msg":2,"tag":1}
		{"op":"peek","ep":"A","ctx":5,"tag":1,"reserve":true,"found":{"len":8}}
		{"op":"read","ep":"A","entries":[{"kind":"send","err":"io"}]}
		{"op":"read","ep":"B","entries":[{"kind":"recv","err":"io"}]}`
	departures = `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":1}
		{"op":"send","ep":"A","to":"B","len":8,"msg":2,"quiet":true,"level":"delivery"}
		{"op":"close","ep":"B"}
		{"op":"peek","ep":"B","found":{"len":8}}`
)

var corners = []corner{
	{"ready buffer", "level", false, threeEndpoints, deliveries},
	{"ready buffer on a connection", "level", false, connection, deliveries + `
		{"op":"shutdown","ep":"A"}`},
	{"peek", "peek", false, threeEndpoints, `{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"tag":1}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":2,"tag":2,"level":"inject"}
		{"op":"send","ep":"C","to":"B","ctx":3,"len":8,"msg":3,"tag":2,"more":true}
		{"op":"recv","ep":"B","ctx":4,"len":8,"tag":1}
		{"op":"peek","ep":"B","ctx":5,"tag":1,"reserve":true,"found":{"len":8}}
		{"op":"peek","ep":"B","tag":1,"result":"again"}
		{"op":"peek","ep":"B","tag":2,"result":"again"}`},
	{"peek with no order", "peek", false, `{"op":"open","ep":"A","tx_order":[]}
		{"op":"open","ep":"B"}`, `{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"msg":1,"tag":1}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":2,"tag":3}
		{"op":"send","ep":"A","to":"B","ctx":3,"len":8,"msg":3,"tag":2}
		{"op":"recv","ep":"B","ctx":4,"len":8,"tag":3}
		{"op":"cancel","ep":"A","ctx":1}
		{"op":"peek","ep":"B","ctx":5,"tag":2,"reserve":true,"found":{"len":8}}
		{"op":"peek","ep":"B","tag":1,"ignore":2,"result":"again"}`},
	{"again for ever", "credit-return", false, threeEndpoints, `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"result":"again"}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"result":"again"}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"result":"again"}
		{"op":"send","ep":"A","to":"B","ctx":2,"len":8,"msg":1}
		{"op":"send","ep":"C","to":"B","len":8,"msg":2,"quiet":true}
		{"op":"recv","ep":"B","ctx":3,"len":8,"result":"again"}
		{"op":"cancel","ep":"B","ctx":1}`},
	{"canceled entries", "shutdown-flush", false, connection, `{"op":"recv","ep":"B","ctx":1,"len":8}
		{"op":"send","ep":"B","to":"A","ctx":2,"len":8,"msg":1}
		{"op":"send","ep":"A","to":"B","ctx":3,"len":8,"msg":2}
		{"op":"shutdown","ep":"B"}
		{"op":"cancel","ep":"B","ctx":2}
		{"op":"read","ep":"B","result":"again"}
		{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"err":"canceled"}]}
		{"op":"read","ep":"B","entries":[{"kind":"send","ctx":2,"err":"canceled"}]}`},
	{"release with no cause", "release", false, threeEndpoints, buffers},
	{"error first", "error-first", false, threeEndpoints, buffers + `
		{"op":"cancel","ep":"B","ctx":1}`},
	{"reject", "error-cause", false, threeEndpoints, overruns},
	{"reject on a connection", "error-cause", false, connection, overruns},
	{"disabled", "lost-after-truncation", true, threeEndpoints, overruns + bystander},
	{"ack behind", "ack-behind", false, threeEndpoints, answers},
	{"unowned error", "unowned-error", false, threeEndpoints, answers},
	{"silent peer", "silent-peer", true, threeEndpoints, departures},
	{"peek after close", "call-result", false, threeEndpoints, departures},
}

// cornerWalks returns, for each corner, n walks that reach its goal and n that do not.
func cornerWalks(t *testing.T, random *rand.Rand, n int) (samples []sample) {
	const patience = 2000
	for _, c := range corners {
		start, pool := c.parse(t)
		found := map[bool]int{}
		for tries := 0; found[true] < n || found[false] < n; tries++ {
			require.Less(t, tries, patience*n, "the walks of the corner %q do not reach %s", c.name, c.goal)
			h := walkAmong(random, *start, pool, c.goal)
			if reached := c.reachedBy(t, h); found[reached] < n {
				found[reached]++
				samples = append(samples, newSample(t, "corner", c.name, h))
			}
		}
	}
	return samples
}

func (c corner) parse(t *testing.T) (start *history.History, pool []history.Call) {
	parse := func(lines string) *history.History {
		h, _, err := history.Parse(strings.NewReader(`{"ofispec":2,"profile":"libfabric"}` + "\n" + lines))
		require.NoError(t, err, c.name)
		return h
	}
	for line := range strings.Lines(c.lines + "\n" + everyCorner) {
		h := parse(c.setUp + "\n" + line)
		pool = append(pool, h.Calls[len(h.Calls)-1])
	}
	start = parse(c.setUp)
	if start.Version = "2.1"; c.old {
		start.Version = "2.0"
	}
	return start, pool
}

func (c corner) reachedBy(t *testing.T, h *history.History) bool {
	result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	return slices.ContainsFunc(result.Findings, func(f linearizability.Finding) bool { return f.Rule.String() == c.goal }) ||
		slices.ContainsFunc(result.Notes, func(note linearizability.Note) bool { return string(note.Kind) == c.goal })
}

// walkAmong extends h with calls that the model allows. It ends on one that breaks
// the rule named goal, and now and then on one that breaks another.
func walkAmong(random *rand.Rand, h history.History, pool []history.Call, goal string) *history.History {
	profile, _ := refmodel.ProfileOf(h.Profile, h.Version)
	oracle, w := refmodel.NewOracle(profile), walker{Rand: random}
	h.Calls = slices.Clone(h.Calls)
	for _, call := range h.Calls {
		_ = oracle.Observe(call)
	}
	for range 8 + random.IntN(24) {
		call := pick(random, pool...)
		if call.Op == history.Read && call.Entries == nil && call.Result == ofi.OK {
			if answers := oracle.Answers(call); len(answers) > 0 {
				call = w.choose(answers)
			}
		}
		call.Line = 0
		longer := h
		if longer.Calls = append(longer.Calls, call); longer.Validate() != nil {
			continue
		}
		err := oracle.Observe(call)
		if takesEffect(err) {
			h = longer
		} else if breach, ok := errors.AsType[*refmodel.Breach](err); ok && breach.Rule.String() == goal || random.IntN(32) == 0 {
			return &longer
		}
	}
	return &h
}
