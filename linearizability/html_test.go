package linearizability_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/linearizability"
)

func pageOf(t *testing.T, name, file string) string {
	t.Helper()
	h, _, err := history.Parse(strings.NewReader(file))
	require.NoError(t, err)
	result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, linearizability.WriteHTML(&page, name, h, result))
	return page.String()
}

// pageTraffic is a history of so many messages. The send of message faulty, if any, completes twice.
func pageTraffic(messages, faulty int) string {
	var file strings.Builder
	file.WriteString(`{"op":"open","ep":"A"}` + "\n" + `{"op":"open","ep":"B"}` + "\n")
	for m := 1; m <= messages; m++ {
		fmt.Fprintf(&file, `{"op":"send","ep":"A","to":"B","ctx":%[1]d,"len":8,"msg":%[1]d}
			{"op":"recv","ep":"B","ctx":1,"len":8}
			{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":1,"len":8,"src":"A","msg":%[1]d}]}
			{"op":"read","ep":"A","entries":[{"kind":"send","ctx":%[1]d}]}`+"\n", m)
		if m == faulty {
			fmt.Fprintf(&file, `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":%d}]}`+"\n", m)
		}
	}
	return file.String()
}

// accountedFor adds up the calls that a page shows and those that it says it left out.
func accountedFor(t *testing.T, page string) int {
	total := strings.Count(page, `<div class="row `)
	for _, gap := range regexp.MustCompile(`([\d,]+) calls? not shown`).FindAllStringSubmatch(page, -1) {
		var calls int
		_, err := fmt.Sscan(strings.ReplaceAll(gap[1], ",", ""), &calls)
		require.NoError(t, err)
		total += calls
	}
	return total
}

func TestHTMLShowsThePartAroundAFinding(t *testing.T) {
	page := pageOf(t, "long", pageTraffic(2000, 1000))
	assert.Less(t, len(page), 40_000)
	assert.Contains(t, page, `class="row guilty" id="call-4003"`)
	assert.Equal(t, 8003, accountedFor(t, page))
}

func TestHTMLShowsBothEndsOfALongLegalHistory(t *testing.T) {
	page := pageOf(t, "long", pageTraffic(2000, 0))
	assert.Contains(t, page, `id="call-1"`)
	assert.Contains(t, page, `id="call-8002"`)
	assert.NotContains(t, page, `class="row guilty"`)
	assert.Equal(t, 8002, accountedFor(t, page))
}

func TestHTMLShowsWhereACheckStopped(t *testing.T) {
	h, _, err := history.Parse(strings.NewReader(pageTraffic(2000, 0)))
	require.NoError(t, err)
	var page strings.Builder
	require.NoError(t, linearizability.WriteHTML(&page, "slow", h, linearizability.Result{Verdict: linearizability.Unknown, Checked: 5000, Reason: "out of time"}))
	assert.Contains(t, page.String(), "The check stopped after 5000 of 8002 calls: out of time.")
	assert.Contains(t, page.String(), `id="call-5001"`)
}

func TestHTMLOfACallWithNoLine(t *testing.T) {
	h, _, err := history.Parse(strings.NewReader(pageTraffic(1, 1)))
	require.NoError(t, err)
	for i := range h.Calls {
		h.Calls[i].Line = 0
	}
	result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
	require.NoError(t, err)
	var page strings.Builder
	require.NoError(t, linearizability.WriteHTML(&page, "in memory", h, result))
	assert.Contains(t, page.String(), `class="row guilty" id="call-7"`)
}
