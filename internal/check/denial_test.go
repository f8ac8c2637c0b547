package check_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/refmodel"
)

// oneSidedLines are the words of the stories below. B's region has key 7, and nothing has key 8.
var oneSidedLines = map[string]string{
	"rdm":        `{"op":"open","ep":"A"}{"op":"open","ep":"B"}`,
	"msg":        `{"op":"open","ep":"A","type":"msg"}{"op":"open","ep":"B","type":"msg"}{"op":"connect","ep":"A","to":"B"}`,
	"cached":     `{"op":"open","ep":"A"}{"op":"open","ep":"B","mr_cache":true}`,
	"selective":  `{"op":"open","ep":"A"}{"op":"open","ep":"B","rx_selective":true}`,
	"rx_cq_data": `{"op":"open","ep":"A"}{"op":"open","ep":"B","rx_cq_data":true}`,
	"domain":     `{"op":"open","ep":"A"}{"op":"open","ep":"B","domain":"d"}`,

	"register":           `{"op":"register","ep":"B","mr":"m","key":7,"len":64,"access":["remote_read","remote_write"]}`,
	"register-write":     `{"op":"register","ep":"B","mr":"m","key":7,"len":64,"access":["remote_write"]}`,
	"register-in-domain": `{"op":"register","domain":"d","mr":"m","key":7,"len":64,"access":["remote_read"]}`,
	"register-at-A":      `{"op":"register","ep":"A","mr":"m","key":7,"len":64,"access":["remote_read"]}`,
	"deregister":         `{"op":"deregister","ep":"B","mr":"m"}`,

	"get":         `{"op":"get","ep":"A","to":"B","ctx":1,"key":7,"addr":56,"len":8}`,
	"get-overrun": `{"op":"get","ep":"A","to":"B","ctx":1,"key":7,"addr":57,"len":8}`,
	"get-nothing": `{"op":"get","ep":"A","to":"B","ctx":1,"key":8,"addr":0,"len":0}`,
	"get-parts":   `{"op":"get","ep":"A","to":"B","ctx":1,"len":16,"parts":[{"key":7,"addr":0,"len":8},{"key":8,"addr":0,"len":8}]}`,
	"get-bad":     `{"op":"get","ep":"A","to":"B","ctx":1,"key":8,"addr":0,"len":8}`,
	"got":         `{"op":"read","ep":"A","entries":[{"kind":"get","ctx":1}]}`,
	"put-done":    `{"op":"read","ep":"A","entries":[{"kind":"put","ctx":1}]}`,
	"denied":      `{"op":"read","ep":"A","entries":[{"kind":"get","ctx":1,"err":"denied"}]}`,
	"inject-bad":  `{"op":"put","ep":"A","to":"B","key":8,"addr":0,"len":8,"inject":true,"quiet":true}`,
	"put-bad":     `{"op":"put","ep":"A","to":"B","ctx":1,"key":8,"addr":0,"len":8}`,
	"event":       `{"op":"events","ep":"A","events":[{"kind":"error","peer":"B"}]}`,
	"broken":      `{"op":"events","ep":"B","events":[{"kind":"shutdown"}]}`,

	"put1":        `{"op":"put","ep":"A","to":"B","key":7,"addr":0,"len":8,"inject":true,"quiet":true,"data":1}`,
	"put2":        `{"op":"put","ep":"A","to":"B","key":7,"addr":8,"len":8,"inject":true,"quiet":true,"data":2}`,
	"notice1":     `{"op":"read","ep":"B","entries":[{"kind":"notice","len":8,"data":1}]}`,
	"notice2":     `{"op":"read","ep":"B","entries":[{"kind":"notice","len":8,"data":2}]}`,
	"notice1-in9": `{"op":"read","ep":"B","entries":[{"kind":"notice","ctx":9,"len":8,"data":1}]}`,

	"send":        `{"op":"send","ep":"A","to":"B","ctx":2,"len":8}`,
	"send-failed": `{"op":"read","ep":"A","entries":[{"kind":"send","ctx":2,"err":"io"}]}`,
	"recv":        `{"op":"recv","ep":"B","ctx":9,"len":8}`,
	"A-dies":      `{"op":"crash","ep":"A"}`,
	"B-dies":      `{"op":"crash","ep":"B"}`,
	"idle":        `{"op":"idle"}`,
}

// The naive search shares the contract with the checker, so what the contract says of denials and notices is stated here.
func TestWhatEntriesShowOfOneSidedTransfers(t *testing.T) {
	for _, c := range []struct{ story, libfabric, strict string }{
		{"rdm register get got idle", "", ""},
		{"rdm register get idle", "lands", "lands"},
		{"rdm register get put-done", "known-context", "known-context"},
		{"rdm register get denied", "error-cause", "error-cause"},
		{"rdm register get denied deregister", "error-cause", "error-cause"},
		{"rdm register get deregister denied idle", "", ""},
		{"rdm register get deregister got idle", "", ""},
		{"rdm register deregister get got idle", "access-error", "access-error"},
		{"cached register deregister get got idle", "", "access-error"},
		{"rdm get register got idle", "", ""},
		{"rdm get register denied idle", "", ""},
		{"rdm get got register", "access-error", "access-error"},
		{"rdm register get-overrun got", "access-error", "access-error"},
		{"rdm register get-parts got", "access-error", "access-error"},
		{"rdm register-write get got", "", "access-error"},
		{"rdm get-nothing got", "", "access-error"},
		{"rdm get-nothing denied", "", ""},
		{"rdm register-at-A get got", "access-error", "access-error"},
		{"domain register-in-domain get got", "", ""},
		{"rdm register B-dies get got", "put-level", "put-level"},
		{"rdm register get B-dies got", "", ""},
		{"rdm register get B-dies idle", "peer-gone", "peer-gone"},

		{"rdm get-bad idle", "access-error", "access-error"},
		{"rdm inject-bad idle", "", "access-error"},
		{"rdm inject-bad event idle", "", ""},
		{"rdm inject-bad event inject-bad idle", "", "access-error"},
		{"rdm register put1 event", "error-cause", "error-cause"},

		{"rdm send get-bad denied send-failed", "", "error-cause"},
		{"rdm get-bad send denied send-failed", "", "error-cause"},
		{"rdm get-bad denied send send-failed", "error-cause", "error-cause"},
		{"rdm put-bad put-done send send-failed", "", "error-cause"},
		{"rdm put-bad put-done idle send send-failed", "error-cause", "access-error error-cause"},
		{"rdm recv get-bad send denied idle", "", "completes"},
		{"msg get-bad denied broken", "", "shutdown-event"},
		{"msg register get got broken", "shutdown-event", "shutdown-event"},
		{"rdm register send get idle", "", "lands"},

		{"rdm register put1 idle", "remote-data", "remote-data"},
		{"selective register put1 idle", "", ""},
		{"rdm register put1 A-dies idle", "", ""},
		{"rdm register put1 put1 notice1 notice1 idle", "", ""},
		{"rdm register put1 notice1 notice1", "remote-data", "remote-data"},
		{"rdm register put1 notice2 idle", "remote-data", "remote-data"},
		{"rdm register put1 put2 notice2 notice1 idle", "", "signal-order"},
		{"rdm put1 notice1", "region-guard", "region-guard"},
		{"rdm register recv put1 notice1-in9", "remote-data", "remote-data"},
		{"rx_cq_data register put1 idle recv notice1-in9 idle", "", ""},
		{"rx_cq_data register put1 recv idle", "remote-data", "remote-data"},
		{"rx_cq_data register put1 recv notice1", "remote-data", "remote-data"},
	} {
		text := `{"ofispec":2}`
		for word := range strings.FieldsSeq(c.story) {
			require.Contains(t, oneSidedLines, word)
			text += oneSidedLines[word]
		}
		h, _, err := history.Parse(strings.NewReader(strings.ReplaceAll(text, "}{", "}\n{")))
		require.NoError(t, err, c.story)
		tp, err := tape.Of(h)
		require.NoError(t, err, c.story)
		for profile, want := range map[refmodel.Profile]string{refmodel.Libfabric(): c.libfabric, refmodel.Strict(): c.strict} {
			got, _ := check.RunUntil(tp, check.Options{Profile: contract.Profile(profile)}, math.MaxInt)
			var rules []string
			for _, f := range got.Findings {
				rules = append(rules, f.Rule.String())
			}
			assert.Empty(t, got.Stopped, c.story)
			assert.Equal(t, want, strings.Join(rules, " "), "%s (strict: %v)", c.story, profile.ExactAccess)
		}
	}
}
