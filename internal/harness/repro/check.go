package repro

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// A check is one clause of a rule.
type check struct {
	rule string
	// wording picks the clause by the finding's message. A rule's last clause has none.
	wording string
	// write adds the tests to a script. It is nil for a hang or a crash, which every program sees.
	write    func(*script)
	expected string
}

var checks = []check{
	{"once", "", endsOnce, "an operation completes once"},
	{"known-context", "", contextIsKnown, "a completion has the op_context and the direction of an accepted post"},
	{"quiet", "at idle", quietSendFails, "a send that fails gives an error, even without FI_COMPLETION"},
	{"quiet", "", staysQuiet, "a send without FI_COMPLETION gives no completion when it succeeds"},
	{"level", "rejected", rejectedSendFails, "a send whose message was dropped as too long fails"},
	{"level", "unfilled|ready for", deliveryIsPlaced,
		"FI_DELIVERY_COMPLETE is reported once the data is in the buffer that was posted for it"},
	{"level", "", reachesLevel, "a send succeeds only once it has got as far as its completion flag says"},
	{"completes", "rejected", rejectedSendFails, "a send whose message was dropped as too long fails"},
	{"completes", `which \S+ has `, sendCompletes, "a send whose message was received or discarded completes"},
	{"completes", "", messageIsReceived, "a message that fits a posted receive is received"},
	{"error-cause", "", errorHasCause, "an operation fails only for a cause, and a receive's error names it"},
	{"peer-gone", "", sendToGonePeerEnds, "a send to a peer that is gone ends, in success or in an error"},
	{"call-result", "", callSucceeds, "a valid call succeeds, or gives -FI_EAGAIN"},

	{"payload", `\btag\b`, tagIsTheSenders, "a receive's completion has the tag that the message was sent with"},
	{"payload", `\bsource\b`, sourceIsTheSender, "with FI_SOURCE, fi_cq_readfrom names the sender"},
	{"payload", "", messageIsIntact, "a receive gets the bytes and the length of one send, as they were posted"},
	{"hands-off", "", handsAreOff, "the provider writes only inside receive buffers that are still posted"},

	{"match-order", "does not fit", filterIsKept, "a receive takes only a message with its tag and source"},
	{"match-order", "", oldestMatchesFirst, "messages match in the order sent, each with the oldest receive that it fits"},
	{"truncation", "had to be truncated", errorHasCause, "a receive that is too short fails with FI_ETRUNC"},
	{"truncation", "read truncated", truncationHasCause, "a receive ends in FI_ETRUNC only if its message is too long"},
	{"truncation", "", truncationIsReported, "a receive ends in FI_ETRUNC if its message is too long"},
	{"error-details", "", lengthsAddUp, "with FI_ETRUNC, len is the bytes kept and olen the bytes lost"},
	{"peek", "found nothing", peekFinds, "FI_PEEK finds a message that has long been waiting"},
	{"peek", "", peekTellsTheTruth, "FI_PEEK gives the length, tag and source of the message that a receive would take"},
	{"cancel", "", canceledReceiveEnds, "a canceled receive completes"},

	{"slices", "", slicesAreApart, "the messages in a multi-receive buffer lie inside it, and do not overlap"},
	{"release", "at idle", bufferIsReleased, "a multi-receive buffer that is full or canceled is released with FI_MULTI_RECV"},
	{"release", "second", endsOnce, "a multi-receive buffer is released once"},
	{"release", "", releaseHasCause, "a multi-receive buffer stays posted while its completions leave it room"},
	{"release-last", "", releaseComesLast, "FI_MULTI_RECV is on the last completion of its buffer"},

	{"credit-promise", "", creditsAreGood, "as many posts are accepted as fi_tx_size_left or fi_rx_size_left has promised"},
	{"credit-return", "", refusalEnds, "a post that has nothing to wait for is accepted in the end"},
	{"wake", "", readerWakes, "fi_cq_sread returns when there is a completion"},
	{"shutdown-flush", "", shutdownFlushes, "the outstanding operations have ended when fi_shutdown returns"},
	{"shutdown-event", "", shutdownIsAnnounced, "the peer of a shutdown gets one FI_SHUTDOWN, and nobody gets one without cause"},

	{"remote-data", "", dataArrives, "the target gets CQ data once, as it was sent, with FI_REMOTE_CQ_DATA, and after its bytes"},
	{"reserve", "", reservationHolds, "a message that FI_CLAIM or FI_DISCARD has taken goes to no other receive"},
	{"address", "", indexIsLowest, "FI_AV_TABLE gives an insert the lowest index that is free"},

	{"region-key", "", keysDiffer, "each open region of a domain has its own key"},
	{"region-guard", "", deniedHasNoEffect, "a transfer changes only the bytes that an open region lets it"},
	{"access-error", "", deniedFails, "a read, or a write with FI_DELIVERY_COMPLETE, that no region allows ends in an error"},
	{"put-level", "", accessReachesLevel, "a read, or a write with FI_DELIVERY_COMPLETE, succeeds only once it is carried out"},
	{"remote-bytes", "", bytesAreExplained, "a region holds the bytes that were last written to it"},
	{"lands", "", accessCompletes, "a transfer completes, and is carried out if an open region allows it"},
	{"atomicity", "", atomicsAreSerial, "the atomics on a word act one at a time, and each once"},
	{"data-order", "", bytesAreFresh, "transfers act on the bytes that they share in the order that msg_order grants"},
	{"signal-order", "", bytesAreFresh, "a completion at the target comes after the writes that msg_order puts before it"},
	{"fence", "", bytesAreFresh, "a transfer with FI_FENCE stays behind the earlier ones to its peer"},
	{"count", "", countsAddUp, "each operation adds 1 to the counter of its kind, or to its errors if it fails"},
	{"count-level", "", countsComeInTime, "an operation counts as a success no sooner than it could complete as one"},
	{"count-wait", "", waitsEndInTime, "fi_cntr_wait succeeds at its threshold, and fails only for an error"},

	{"hang", "", nil, "every call returns"},
	{"crash", "", nil, "no call ends its process"},

	{"error-first", "", releaseComesLast, "FI_MULTI_RECV is on the last completion of its buffer, even on an error"},
	{"unowned-error", "", errorHasOwner, "an error has the op_context of a post"},
	{"ack-behind", "", sendCompletes, "a send whose message was received completes, whatever waits in the other direction"},
	{"lost-after-truncation", "", truncationIsHarmless, "a truncation makes no other operation fail or stall"},
	{"silent-peer", "", sendToGonePeerEnds, "a send to a peer that is gone ends, in success or in an error"},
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
func (c check) authority(page string, implied bool) string {
	var rule refmodel.Rule
	switch {
	case c.hazard():
		return linearizability.NoteKind(c.rule).ManPage() + " allows the provider to do otherwise, but applications tend to assume"
	case rule.UnmarshalText([]byte(c.rule)) != nil || rule.ManPage() == "":
		return "Every application assumes"
	case implied:
		return cmp.Or(page, rule.ManPage()) + " implies"
	default:
		return cmp.Or(page, rule.ManPage()) + " promises"
	}
}
