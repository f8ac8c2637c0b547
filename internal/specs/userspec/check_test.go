package userspec

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
	"github.com/ofispec/ofispec/linearizability"
)

func check(t *testing.T, path string, settings ...string) (*Report, error) {
	t.Helper()
	t.Parallel()
	s, err := Load(path, "")
	require.NoError(t, err)
	for _, setting := range settings {
		require.NoError(t, s.Set(setting))
	}
	return s.Check(t.Context(), tlctest.Tool(t), 1, nil)
}

func checkText(t *testing.T, body string) (*Report, error) {
	t.Helper()
	return check(t, filepath.Join(folder(t, map[string]string{"M.tla": module("M", body), "M.cfg": "INIT Init NEXT Next"}), "M.tla"))
}

func text(r *Report) string {
	var out strings.Builder
	r.Write(&out)
	return out.String()
}

// A fabric that always went on to end the sends would pass this protocol.
func TestAProtocolThatCountsOnAnEarlyEntryDeadlocks(t *testing.T) {
	report, err := check(t, "testdata/Swap.tla")
	require.NoError(t, err)
	assert.Equal(t, linearizability.Violation, report.Verdict)
	assert.Contains(t, text(report), `
   5.   (The provider stalls. The send of message 1 need not end until b reads it. The send of message 2 need not end until a reads it.)
  No step is possible.
  At the end, pc = (a :> 2 @@ b :> 2)
`)
}

func TestAnAcknowledgementMayWaitBehindAMessage(t *testing.T) {
	report, err := check(t, "testdata/Behind.tla")
	require.NoError(t, err)
	assert.Contains(t, text(report), "stalls. The send of message 1 need not end until message 2 has a receive.")
	assert.Equal(t, []string{"a = 2", "b = 4"}, report.End)
}

// A fabric that always offered both outcomes would let a spec pick the one that it waits for.
func TestTheProviderChoosesHowASendToAClosedPeerEnds(t *testing.T) {
	for awaited, want := range map[string]string{"sent": "will fail, as it may once b has closed", "send failed": "will succeed, though b has closed"} {
		t.Run(awaited, func(t *testing.T) {
			report, err := check(t, "testdata/Bye.tla", "Awaited="+awaited)
			require.NoError(t, err)
			assert.Contains(t, text(report), "(The send of message 1 "+want+".)\n  No step is possible.")
		})
	}
}

func TestACloseTellsWhatItLoses(t *testing.T) {
	state := func(open, lost string) tlc.State {
		return tlc.State{Text: `fabric = [stalled |-> FALSE, receives |-> <<>>, open |-> <<TRUE, ` + open + `>>, messages |-> <<<<` + lost + `>>, <<>>>>]`}
	}
	const message = `[from |-> 1, context |-> 1, to |-> 2, lost |-> `
	story := tell([]tlc.State{state("TRUE", ""), state("TRUE", message+"FALSE]"), state("FALSE", message+"TRUE]")})
	assert.Equal(t, "2 closes, and loses message 1.", story[1].Text)
}

func TestAnErrorComesWithItsPlaceAndItsStory(t *testing.T) {
	_, err := check(t, "testdata/Mishaps.tla")
	assert.ErrorContains(t, err, `is not a level: inject, transmit, delivery or match"
  at Mishaps.tla:13:29
after these steps:
   1. 2 posts receive 1.                                          pc = 2
   2. 1 sends <<"a, b", {1, 2}>> to 2 at level match: message 1.  pc = 3
   3. 1 closes.                                                   pc = 4
   4.   (Message 1 claims receive 1, is lost: it had not left 1, which has closed.)
   5. 2 reads that receive 1 failed.                              pc = 5
   6. 2 sends 0 to 1 at level match: message 2, which is lost.    pc = 6
   7. 2 reads that the send of message 2 failed.                  pc = 7
   8. Script                                                      pc = 8`)
}

func TestAParseErrorNamesItsLine(t *testing.T) {
	_, err := checkText(t, "VARIABLES x,, y")
	assert.ErrorContains(t, err, `Encountered "," at line 2, column 13`)
}

func TestNoStateIsNoPass(t *testing.T) {
	report, err := checkText(t, "VARIABLE x\nInit == x \\in {}\nNext == x' = x")
	require.NoError(t, err)
	assert.Equal(t, linearizability.Unknown, report.Verdict)
}

func TestALoopIsToldByItsSteps(t *testing.T) {
	trace := []tlc.State{{Text: "fabric = 0"}, {Action: "Up", Text: "fabric = 1"}, {Action: "Up", Text: "fabric = 2"}}
	for loop, want := range []string{"before step 1, for ever.", "before step 2, for ever.", "Nothing more has to happen."} {
		var report Report
		report.fill(&tlc.Result{Outcome: tlc.LivenessBroken, Trace: trace, Loop: loop})
		assert.Contains(t, text(&report), "2. Up  fabric = 2\n")
		assert.Contains(t, report.Moral, want)
	}
}
