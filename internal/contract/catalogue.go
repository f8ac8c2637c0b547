package contract

import "fmt"

// basis is a rule's standing in the libfabric man pages.
type basis uint8

const (
	stated basis = iota
	implied
	strictOnly
)

type ruleInfo struct {
	name      string
	basis     basis
	manPage   string
	statement string
}

var catalogue = [...]ruleInfo{
	Once: {name: "once", basis: implied, manPage: "fi_msg(3), DESCRIPTION",
		statement: "A post ends in one final entry at most, whether it succeeds or fails."},
	KnownContext: {name: "known-context", manPage: "fi_cq(3), COMPLETION FIELDS",
		statement: "An entry has the kind and context of a post that its endpoint accepted. A refused post leaves no trace."},
	Quiet: {name: "quiet", manPage: "fi_msg(3), fi_inject",
		statement: "A quiet send never reports success. Under libfabric it still reports failure."},
	Level: {name: "level", manPage: "fi_cq(3), COMPLETION EVENT SEMANTICS",
		statement: "A send succeeds no sooner than its message reaches the stage that its level names."},
	Completes: {name: "completes", basis: implied, manPage: "fi_domain(3), Resource Management",
		statement: "By idle, a message that fits a posted receive has been received, and its send has ended."},
	ErrorCause: {name: "error-cause", basis: implied, manPage: "fi_cq(3), fi_cq_readerr",
		statement: "Only a truncation, a cancel, a broken connection or a gone peer can cause an error."},
	LateError: {name: "late-error", basis: strictOnly,
		statement: "When a peer goes without matching a send that can no longer fail, an error event says so by idle."},
	PeerGone: {name: "peer-gone", basis: implied, manPage: "fi_domain(3), Resource Management",
		statement: "By idle, the sends to a peer that closed or died have ended."},
	CallResult: {name: "call-result", manPage: "fi_msg(3), RETURN VALUE",
		statement: "A call is refused only for a reason, and with the result that names that reason."},
	Payload: {name: "payload", manPage: "fi_msg(3), fi_send",
		statement: "What is received is what one send held when it was posted, and it is received once."},
	HandsOff: {name: "hands-off", manPage: "fi_endpoint(3), fi_close",
		statement: "The provider writes nowhere but in outstanding receives, and leaves a buffer alone once it is handed back."},
	Persistence: {name: "persistence", manPage: "fi_cq(3), COMPLETION EVENT SEMANTICS",
		statement: "A message in a persistent buffer survives its receiver once a persistent or commit send has succeeded."},
	MatchOrder: {name: "match-order", basis: implied, manPage: "fi_msg(3), fi_recv",
		statement: "Receives are taken oldest first, and one sender's messages compete for them in the order sent."},
	EntryOrder: {name: "entry-order", basis: strictOnly,
		statement: "One sender's messages are reported in the order in which they matched, errors included."},
	Truncation: {name: "truncation", basis: implied, manPage: "fi_cq(3), COMPLETION FIELDS",
		statement: "A receive ends truncated exactly when its message is longer than its room."},
	ErrorDetails: {name: "error-details", manPage: "fi_cq(3), COMPLETION FIELDS",
		statement: "A truncated entry counts the bytes kept and lost. Under strict it also gives the source and the offset."},
	Peek: {name: "peek", basis: implied, manPage: "fi_tagged(3), FLAGS",
		statement: "Peek describes the waiting message that its filter would get next from that sender, and does not miss one that an idle has shown."},
	Cancel: {name: "cancel", manPage: "fi_endpoint(3), fi_cancel",
		statement: "Cancel hits one outstanding post, which then ends once. An unmatched receive ends canceled by idle."},
	Slices: {name: "slices", manPage: "fi_msg(3), FLAGS",
		statement: "Messages lie inside a multi-receive buffer in the order matched, without overlap, each with its own entry."},
	Release: {name: "release", basis: implied, manPage: "fi_cq(3), COMPLETION FLAGS",
		statement: "A multi-receive buffer is released once, only for a cause, and by idle if it is full or canceled."},
	ReleaseLast: {name: "release-last", basis: implied, manPage: "fi_cq(3), COMPLETION FLAGS",
		statement: "No entry for a multi-receive buffer is read after its release."},
	CreditPromise: {name: "credit-promise", manPage: "fi_endpoint(3), fi_tx_size_left",
		statement: "After an answer of n credits, none of the next n posts gives again."},
	CreditReturn: {name: "credit-return", basis: implied, manPage: "fi_msg(3), NOTES",
		statement: "A post is not refused for ever. Under strict, every finished post has given its credit back by idle."},
	Wake: {name: "wake", manPage: "fi_cq(3), fi_cq_sread",
		statement: "A sleeper wakes when what it waits for is there: an entry, or under strict its credits."},
	CloseDrains: {name: "close-drains", basis: strictOnly, manPage: "fi_endpoint(3), fi_close",
		statement: "A connectionless close gives ok only once its messages have arrived, and gives ok when nothing is left to wait for."},
	ShutdownFlush: {name: "shutdown-flush", manPage: "fi_cm(3), fi_shutdown",
		statement: "The entries of the posts that a shutdown cancels are there when it returns. Under strict it ends them all, and the other side's by idle."},
	ShutdownEvent: {name: "shutdown-event", basis: implied, manPage: "fi_cm(3), fi_shutdown",
		statement: "The other side of a broken connection hears of it once, after the break and by idle."},
	EndOfStream: {name: "end-of-stream", basis: strictOnly,
		statement: "After finish the peer gets one end event, behind every message."},

	OwnedBuffer: {name: "owned-buffer", manPage: "fi_endpoint(3), fi_close",
		statement: "Leave a posted buffer alone until its final entry, the return of an inject call, or close."},
	ContextInUse: {name: "context-in-use", basis: strictOnly,
		statement: "Give each outstanding post of an endpoint its own context, or none."},
	PendingSends: {name: "pending-sends", basis: strictOnly, manPage: "fi_cm(3), fi_shutdown",
		statement: "Let the sends on a connection end before you shut it down or close it."},

	Returns: {name: "returns", basis: implied, manPage: "fi_cq(3), fi_cq_read",
		statement: "A call that does not block returns, and no call kills the caller's process."},

	RemoteData: {name: "remote-data", manPage: "fi_cq(3), COMPLETION FIELDS",
		statement: "A send's CQ data is on its receive entry and on a peek, and a send with none gives none."},
	Reserve: {name: "reserve", manPage: "fi_tagged(3), FLAGS",
		statement: "A message that a peek has reserved goes to the reserved receive with that context, or is discarded, and to no other."},
	SharedQueue: {name: "shared-queue", basis: implied, manPage: "fi_endpoint(3), fi_ep_bind",
		statement: "An entry goes to the queue that is bound to its endpoint and direction."},
	Address: {name: "address", manPage: "fi_av(3), fi_av_insert",
		statement: "A table gives out its lowest free index, and a removed peer can be inserted again."},
	More: {name: "more", manPage: "fi_msg(3), FLAGS",
		statement: "A post with more is owed all that any post is, once a later one lacks the flag or is refused."},

	ReservePair: {name: "reserve-pair", manPage: "fi_tagged(3), FLAGS",
		statement: "Post a reserved receive, or discard, only with a context under which a message is reserved."},
	AddressInUse: {name: "address-in-use", manPage: "fi_av(3), fi_av_remove",
		statement: "Post only with a peer that is present, insert it once, and remove it only when its posts have ended."},
	MoreFollows: {name: "more-follows", manPage: "fi_msg(3), FLAGS",
		statement: "Follow a post that has more with one that has not, before you wait for it."},

	RegionKey: {name: "region-key", manPage: "fi_mr(3), fi_mr_reg",
		statement: "No two open regions of a domain with remote rights share a key."},
	RegionGuard: {name: "region-guard", manPage: "fi_domain(3), Resource Management",
		statement: "A denied transfer reads no byte, changes none and gives no signal. No transfer changes a byte outside its range."},
	AccessError: {name: "access-error", manPage: "fi_domain(3), Resource Management",
		statement: "A denied get or fetch never succeeds, nor does a denied put or sum at delivery. By idle it has failed."},
	PutLevel: {name: "put-level", manPage: "fi_cq(3), COMPLETION EVENT SEMANTICS",
		statement: "A put or sum that succeeds at delivery has landed, and so has any get or fetch that succeeds."},
	RemoteBytes: {name: "remote-bytes", basis: implied, manPage: "fi_rma(3), DESCRIPTION",
		statement: "Each byte that a get or a look sees was written there, and had not been overwritten before it began."},
	Lands: {name: "lands", basis: implied, manPage: "fi_domain(3), Progress Models",
		statement: "By idle, each put, get and atomic has landed, unless it has a cause to fail, and has had the entry that it is owed."},
	Atomicity: {name: "atomicity", manPage: "fi_atomic(3), DESCRIPTION",
		statement: "The atomics on one word act one at a time, and each once. A fetch returns the value just before its own step."},
	DataOrder: {name: "data-order", manPage: "fi_endpoint(3), Max RMA Ordered Size",
		statement: "Two transfers to one target act on a shared byte in the order posted, if the pair has the bit and both are below its limit."},
	SignalOrder: {name: "signal-order", manPage: "fi_cq(3), TARGET COMPLETION SEMANTICS",
		statement: "With saw a send's signal, and with waw a put's notice, means that the earlier puts and sums have landed."},
	Fence: {name: "fence", manPage: "fi_rma(3), FLAGS",
		statement: "A fenced transfer, and each after it, acts behind all before it. At delivery, its success or signal means that they have landed."},
	Count: {name: "count", manPage: "fi_cntr(3), DESCRIPTION",
		statement: "Each accepted post adds 1 to its counter, once, by idle: to the value if it succeeds, and else to the errors."},
	CountLevel: {name: "count-level", manPage: "fi_cntr(3), DESCRIPTION",
		statement: "A transfer counts no sooner than it could succeed, or at its target than it could give a signal."},
	CountWait: {name: "count-wait", manPage: "fi_cntr(3), fi_cntr_wait",
		statement: "A wait on a counter succeeds only at its threshold, fails only with an error, and does not time out when its threshold is owed."},

	RegionInUse: {name: "region-in-use", manPage: "fi_endpoint(3), fi_close",
		statement: "Do not deregister the region that holds the buffer of an outstanding post."},
}

func (r Rule) info() ruleInfo {
	if int(r) >= len(catalogue) {
		return ruleInfo{name: fmt.Sprintf("Rule(%d)", uint8(r))}
	}
	return catalogue[r]
}

func (r Rule) String() string { return r.info().name }

// Statement says what the rule demands.
func (r Rule) Statement() string { return r.info().statement }

// ManPage names the libfabric man page and section that bear on the rule, or is "".
func (r Rule) ManPage() string { return r.info().manPage }

// Implied reports whether the man pages only imply the rule.
func (r Rule) Implied() bool { return r.info().basis == implied }

// StrictOnly reports whether the man pages lack the rule.
func (r Rule) StrictOnly() bool { return r.info().basis == strictOnly }
