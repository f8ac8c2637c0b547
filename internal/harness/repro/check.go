package repro

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// A moment is when a check runs. It is the condition under which the C library calls it.
type moment string

const (
	atCompletion moment = "AT_COMPLETION"
	atIdle       moment = "AT_IDLE"
	atPost       moment = "AT_POST"
	atReturn     moment = "AT_RETURN"
	atWake       moment = "AT_WAKE"
	// atBreakdown needs no function: every program sees a hang or a crash.
	atBreakdown moment = "BREAKDOWN"
)

// function is the name under which the library calls the check.
func (m moment) function() string {
	return strings.ToLower(strings.Replace(string(m), "AT", "check", 1))
}

// A check is one clause of a rule.
type check struct {
	rule string
	// wording picks the clause by the finding's message. A rule's last clause has none.
	wording string
	// function is in c/checks.c.in.
	function string
	when     moment
	expected string
}

var checks = []check{
	{"once", "", "ends_once", atCompletion, "an operation completes once"},
	{"known-context", "", "context_is_known", atCompletion, "a completion has the op_context and the direction of an accepted post"},
	{"quiet", "at idle", "quiet_send_fails", atIdle, "a send that fails gives an error, even without FI_COMPLETION"},
	{"quiet", "", "stays_quiet", atCompletion, "a send without FI_COMPLETION gives no completion when it succeeds"},
	{"level", "rejected", "rejected_send_fails", atIdle, "a send whose message was dropped as too long fails"},
	{"level", "unfilled|ready for", "delivery_is_placed", atCompletion,
		"FI_DELIVERY_COMPLETE is reported once the data is in the buffer that was posted for it"},
	{"level", "", "reaches_level", atCompletion, "a send succeeds only once it has got as far as its completion flag says"},
	{"completes", "rejected", "rejected_send_fails", atIdle, "a send whose message was dropped as too long fails"},
	{"completes", `which \S+ has `, "send_completes", atIdle, "a send whose message was received completes"},
	{"completes", "", "message_is_received", atIdle, "a message that fits a posted receive is received"},
	{"error-cause", "", "error_has_cause", atCompletion, "an operation fails only for a cause, and a receive's error names it"},
	{"peer-gone", "", "send_to_gone_peer_ends", atIdle, "a send to a peer that is gone ends, in success or in an error"},
	{"call-result", "", "call_succeeds", atReturn, "a valid call succeeds, or gives -FI_EAGAIN"},

	{"payload", `\btag\b`, "tag_is_the_senders", atCompletion, "a receive's completion has the tag that the message was sent with"},
	{"payload", `\bsource\b`, "source_is_the_sender", atCompletion, "with FI_SOURCE, fi_cq_readfrom names the sender"},
	{"payload", "", "message_is_intact", atCompletion, "a receive gets the bytes and the length of one send, as they were posted"},
	{"hands-off", "", "hands_are_off", atIdle, "the provider writes only inside receive buffers that are still posted"},

	{"match-order", "does not fit", "filter_is_kept", atCompletion, "a receive takes only a message with its tag and source"},
	{"match-order", "", "oldest_matches_first", atIdle, "messages match in the order sent, each with the oldest receive that it fits"},
	{"truncation", "had to be truncated", "error_has_cause", atCompletion, "a receive that is too short fails with FI_ETRUNC"},
	{"truncation", "", "truncation_is_reported", atCompletion, "a receive ends in FI_ETRUNC if its message is too long, and only then"},
	{"error-details", "", "lengths_add_up", atCompletion, "with FI_ETRUNC, len is the bytes kept and olen the bytes lost"},
	{"peek", "found nothing", "peek_finds", atCompletion, "FI_PEEK finds a message that has long been waiting"},
	{"peek", "", "peek_tells_the_truth", atCompletion, "FI_PEEK gives the length, tag and source of the message that a receive would take"},
	{"cancel", "", "canceled_receive_ends", atIdle, "a canceled receive completes"},

	{"slices", "", "slices_are_apart", atCompletion, "the messages in a multi-receive buffer lie inside it, and do not overlap"},
	{"release", "at idle", "buffer_is_released", atIdle, "a multi-receive buffer that is full or canceled is released with FI_MULTI_RECV"},
	{"release", "second", "ends_once", atCompletion, "a multi-receive buffer is released once"},
	{"release", "", "release_has_cause", atIdle, "a multi-receive buffer stays posted while its completions leave it room"},
	{"release-last", "", "release_comes_last", atCompletion, "FI_MULTI_RECV is on the last completion of its buffer"},

	{"credit-promise", "", "credits_are_good", atPost, "as many posts are accepted as fi_tx_size_left or fi_rx_size_left has promised"},
	{"credit-return", "", "refusal_ends", atPost, "a post that has nothing to wait for is accepted in the end"},
	{"wake", "", "reader_wakes", atWake, "fi_cq_sread returns when there is a completion"},
	{"shutdown-flush", "", "shutdown_flushes", atCompletion, "the outstanding operations have ended when fi_shutdown returns"},
	{"shutdown-event", "", "shutdown_is_announced", atIdle, "the peer of a shutdown gets one FI_SHUTDOWN, and nobody gets one without cause"},

	{"hang", "", "", atBreakdown, "every call returns"},
	{"crash", "", "", atBreakdown, "no call ends its process"},

	{"error-first", "", "release_comes_last", atCompletion, "FI_MULTI_RECV is on the last completion of its buffer, even on an error"},
	{"unowned-error", "", "error_has_owner", atCompletion, "an error has the op_context of a post"},
	{"ack-behind", "", "send_completes", atIdle, "a send whose message was received completes, whatever waits in the other direction"},
	{"lost-after-truncation", "", "truncation_is_harmless", atIdle, "a truncation makes no other operation fail or stall"},
	{"silent-peer", "", "send_to_gone_peer_ends", atIdle, "a send to a peer that is gone ends, in success or in an error"},
}

func checkFor(rule, message string) (check, error) {
	for _, c := range checks {
		if c.rule == rule && regexp.MustCompile(c.wording).MatchString(message) {
			return c, nil
		}
	}
	return check{}, fmt.Errorf("no C program can test %q", rule)
}

func (c check) hazard() bool { return linearizability.NoteKind(c.rule).Hazard() }

// authority says where the expectation comes from, as words that lead up to it.
func (c check) authority(implied bool) string {
	var rule refmodel.Rule
	switch {
	case c.hazard():
		return linearizability.NoteKind(c.rule).ManPage() + " allows the provider to do otherwise, but applications tend to assume"
	case rule.UnmarshalText([]byte(c.rule)) != nil || rule.ManPage() == "":
		return "Every application assumes"
	case implied:
		return rule.ManPage() + " implies"
	default:
		return rule.ManPage() + " promises"
	}
}
