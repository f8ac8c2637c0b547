package check_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

func TestNotes(t *testing.T) {
	const (
		send     = `{"op":"send","ep":"A","to":"B","ctx":1,"len":8,"tag":1}`
		inject   = `{"op":"send","ep":"A","to":"B","len":8,"tag":1,"inject":true,"quiet":true}`
		other    = `{"op":"send","ep":"A","to":"B","len":8,"tag":2,"inject":true,"quiet":true}`
		recv     = `{"op":"recv","ep":"B","ctx":7,"len":8,"tag":1,"from":"A"}`
		idle     = `{"op":"idle"}`
		closeA   = `{"op":"close","ep":"A"}`
		received = `{"op":"read","ep":"B","entries":[{"kind":"recv","ctx":7,"len":8}]}`
	)
	for name, c := range map[string]struct{ lines, notes []string }{
		"all is well":   {[]string{inject, recv, received, closeA, idle}, nil},
		"no idle":       {[]string{recv}, nil},
		"moved later":   {[]string{recv, idle, inject, received}, nil},
		"a finding":     {[]string{inject, recv, idle}, nil},
		"a mere buffer": {[]string{`{"op":"recv","ep":"B","len":8,"multi":true}`, idle}, nil},
		"both send first": {
			[]string{send, `{"op":"send","ep":"B","to":"A","ctx":2,"len":8}`, idle},
			[]string{"stuck [4] A waits for the entry of the 8-byte message with context 1 (line 4). B has no receive", "stuck [5] B waits"},
		},
		"the sender closes": {
			[]string{inject, inject, inject, closeA, recv, received, recv, idle, `{"op":"crash","ep":"B"}`},
			[]string{"lost-at-close [5 7] A's close (line 7) dropped 2 messages", "stuck [5 7 10] B waits for the entry of receive 7 (line 10). It fits"},
		},
		"the receiver closes": {[]string{inject, `{"op":"close","ep":"B"}`}, []string{"lost-at-close [4 5] B's close (line 5) dropped the 8-byte"}},
		"nothing is sent":     {[]string{recv, recv, idle}, []string{"stuck [5] B waits for the entry of receive 7 (line 5), and of 1 before it. No message"}},
		"the wrong tag":       {[]string{other, recv, idle}, []string{"stuck [4 5] B waits for the entry of receive 7 (line 5). No message that fits it is waiting. A has"}},
		"head of line":        {[]string{other, inject, recv, idle}, []string{"stuck [4 5 6] B waits for the entry of receive 7 (line 6). It fits the"}},
		"the second that is dropped": {
			[]string{other, inject, closeA, `{"op":"recv","ep":"B","ctx":6,"len":8,"tag":2}`, recv, idle},
			[]string{"dropped 2 messages", "stuck [5 6 8] B waits for the entry of receive 7 (line 8), and of 1 before it. It fits"},
		},
		"the sender dies":   {[]string{inject, `{"op":"crash","ep":"A"}`, recv, idle}, []string{"which was lost when A died"}},
		"reserved":          {[]string{inject, `{"op":"peek","ep":"B","tag":1,"reserve":true,"found":{"len":8}}`, recv, idle}, []string{"a peek has reserved that"}},
		"left in the queue": {[]string{inject, recv, `{"op":"close","ep":"B"}`, `{"op":"read","cq":"q","entries":[{"kind":"recv","ctx":7,"len":8}]}`}, nil},
		"a timeout":         {[]string{`{"op":"read","ep":"B","result":"timeout","note":"still asleep"}`}, nil},
		"overslept": {
			[]string{recv, inject, `{"op":"read","ep":"B","result":"timeout","note":"` + calls.OversleptNote + ` scenario: {}"}`, received},
			[]string{"overslept [6] the run that wrote this history saw B's read (line 6) sleep through an entry"},
		},
		"harmed by a denial": {
			[]string{
				`{"op":"put","ep":"A","to":"B","ctx":2,"key":1,"addr":0,"len":8}`, send, `{"op":"close","ep":"B"}`,
				`{"op":"read","ep":"A","entries":[{"kind":"put","ctx":2,"err":"denied"}]}`, idle,
			},
			[]string{"lost-at-close", "stuck [5] A waits for the entry of the 8-byte message with context 1 (line 5). Another transfer"},
		},
		"the source has gone": {[]string{recv, closeA, idle}, []string{"stuck [4] B waits for the entry of receive 7 (line 4). It takes messages only from A"}},
	} {
		t.Run(name, func(t *testing.T) {
			tp, _, err := tape.Read(strings.NewReader(`{"ofispec":2}` + "\n" + `{"op":"open","ep":"A"}` + "\n" + `{"op":"open","ep":"B","rx_cq":"q"}` + "\n" + strings.Join(c.lines, "\n")))
			require.NoError(t, err)
			report, _ := check.RunUntil(tp, check.Options{Profile: contract.Profile(refmodel.Libfabric())}, math.MaxInt)
			require.Equal(t, name == "a finding", report.Verdict() != check.OK)
			require.Len(t, report.Notes, len(c.notes), "%v", report.Notes)
			for i, n := range report.Notes {
				require.Contains(t, fmt.Sprint(n.Kind, " ", n.Lines, " ", n.Message), c.notes[i])
			}
		})
	}
}
