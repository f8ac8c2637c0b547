package contract

// topics groups the rules as the pages in docs/rules do.
var topics = map[string][]Rule{
	"completion":    {Once, KnownContext, Quiet, Level, Completes, ErrorCause, LateError, PeerGone, CallResult, Returns},
	"buffers":       {Payload, HandsOff, Persistence},
	"matching":      {MatchOrder, EntryOrder, Truncation, ErrorDetails, Peek, Cancel},
	"multi-receive": {Slices, Release, ReleaseLast},
	"credits":       {CreditPromise, CreditReturn, Wake},
	"closing":       {CloseDrains, ShutdownFlush, ShutdownEvent, EndOfStream},
	"queues":        {RemoteData, Reserve, SharedQueue, Address, More},
	"application":   {OwnedBuffer, ContextInUse, PendingSends, ReservePair, AddressInUse, MoreFollows, RegionInUse},
	"regions":       {RegionKey, RegionGuard, AccessError, PutLevel, RemoteBytes, Lands, Atomicity},
	"order":         {DataOrder, SignalOrder, Fence},
	"counters":      {Count, CountLevel, CountWait},
}

// Page returns the path of the page that has the rule's full text.
func (r Rule) Page() string {
	for topic, rules := range topics {
		if SetOf(rules).Has(r) {
			return "docs/rules/" + topic + ".md"
		}
	}
	return ""
}
