// Package faults holds seeded bugs: small wrappers that make a correct provider
// break one rule of the contract. They exist so that every rule is seen to
// catch something, and only tests import them.
package faults

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Fault is one seeded bug.
type Fault struct {
	Name string
	// Rule is the rule that must catch it. Some runs break other rules as well.
	Rule refmodel.Rule
	// Profile is the profile to run it in and to judge it by.
	Profile history.ProfileName
	// Wrap adds the bug to a correct provider.
	Wrap func(ofi.Provider) ofi.Provider
}

// All returns every fault, in the order of the rules.
func All() []Fault {
	const strict, libfabric = history.Strict, history.Libfabric
	return []Fault{
		{"completes-twice", refmodel.Once, strict, onEntry(completesTwice)},
		{"leaks-context-bit", refmodel.KnownContext, strict, onEntry(leaksContextBit)},
		{"posts-what-it-refuses", refmodel.KnownContext, libfabric, onSend(postsWhatItRefuses)},
		{"ignores-quiet", refmodel.Quiet, strict, onSend(ignoresQuiet)},
		{"completes-early", refmodel.Level, strict, onSend(completesEarly)},
		{"commits-for-the-application", refmodel.Level, strict, onSend(commitsForTheApplication)},
		{"delivers-to-a-bounce-buffer", refmodel.Level, libfabric, onEndpoint(deliversToABounceBuffer)},
		{"delivers-to-the-departed", refmodel.Level, libfabric, onEntry(deliversToTheDeparted)},
		{"does-nothing", refmodel.Completes, strict, onEndpoint(doesNothing)},
		{"forgets-empty-send", refmodel.Completes, libfabric, onSend(forgetsEmptySend)},
		{"takes-slow-peer-for-dead", refmodel.ErrorCause, strict, onEndpoint(takesSlowPeerForDead)},
		{"hides-late-error", refmodel.LateError, strict, onEvent(drops(ofi.EventError))},
		{"never-fails-a-send", refmodel.PeerGone, libfabric, onEntry(neverFailsASend)},
		{"refuses-empty-send", refmodel.CallResult, strict, onSend(refusesEmptySend)},
		{"hides-pending-sends", refmodel.CallResult, strict, onEndpoint(hidesPendingSends)},

		{"reads-inject-source-late", refmodel.Payload, strict, onSend(readsInjectSourceLate)},
		{"reports-the-wanted-tag", refmodel.Payload, strict, onEntry(reportsTheWantedTag)},
		{"omits-promised-tag", refmodel.Payload, libfabric, onEntry(omitsTag)},
		{"omits-promised-source", refmodel.Payload, libfabric, onEntry(omitsSource)},
		{"scrubs-returned-buffer", refmodel.HandsOff, strict, onEndpoint(scrubsReturnedBuffer)},
		{"ignores-persistent", refmodel.Persistence, strict, onRecv(ignoresPersistent)},

		{"stacks-receives", refmodel.MatchOrder, strict, onEndpoint(stacksReceives)},
		{"ignores-source-filter", refmodel.MatchOrder, strict, onRecv(ignoresSourceFilter)},
		{"reads-newest-first", refmodel.EntryOrder, strict, onBacklog(readsNewestFirst)},
		{"hides-truncation", refmodel.Truncation, strict, onEntry(hidesTruncation)},
		{"zeroes-truncated-lengths", refmodel.ErrorDetails, libfabric, onEntry(zeroesTruncatedLengths)},
		{"omits-truncated-source", refmodel.ErrorDetails, strict, onEntry(omitsTruncatedSource)},
		{"peek-counts-the-header", refmodel.Peek, strict, onEndpoint(peekCountsTheHeader)},
		{"peek-never-finds", refmodel.Peek, libfabric, onEndpoint(peekNeverFinds)},
		{"ignores-cancel", refmodel.Cancel, strict, onEndpoint(ignoresCancel)},

		{"omits-offset", refmodel.Slices, strict, onEntry(omitsOffset)},
		{"never-releases", refmodel.Release, libfabric, onEntry(neverReleases)},
		{"releases-after-one-message", refmodel.Release, libfabric, onEndpoint(releasesAfterOneMessage)},
		{"release-overtakes", refmodel.ReleaseLast, libfabric, onBacklog(releaseOvertakes)},

		{"connects-on-first-send", refmodel.CreditPromise, strict, onEndpoint(connectsOnFirstSend)},
		{"promises-the-whole-queue", refmodel.CreditPromise, strict, onEndpoint(promisesTheWholeQueue)},
		{"leaks-credits", refmodel.CreditReturn, strict, onEndpoint(leaksCredits)},
		{"send-queue-stays-full", refmodel.CreditReturn, libfabric, onEndpoint(sendQueueStaysFull)},
		{"receive-queue-stays-full", refmodel.CreditReturn, libfabric, onEndpoint(receiveQueueStaysFull)},
		{"read-misses-queued-entry", refmodel.Wake, strict, onEndpoint(readMissesQueuedEntry)},
		{"wait-sleeps-on-free-credits", refmodel.Wake, strict, onEndpoint(waitSleepsOnFreeCredits)},

		{"drops-message-on-close", refmodel.CloseDrains, strict, onEndpoint(dropsMessageOnClose)},
		{"flushes-only-sends", refmodel.ShutdownFlush, strict, onEndpoint(flushesOnlySends)},
		{"cancels-after-shutdown-returns", refmodel.ShutdownFlush, libfabric, onEndpoint(cancelsAfterShutdownReturns)},
		{"reports-shutdown-twice", refmodel.ShutdownEvent, libfabric, onEvent(reportsShutdownTwice)},
		{"hides-shutdown", refmodel.ShutdownEvent, strict, onEvent(drops(ofi.EventShutdown))},
		{"hides-end", refmodel.EndOfStream, strict, onEvent(drops(ofi.EventEnd))},
		{"takes-shutdown-for-end", refmodel.EndOfStream, strict, onEvent(takesShutdownForEnd)},

		{"keeps-half-the-data", refmodel.RemoteData, strict, onMemoryEntry(keepsHalfTheData)},
		{"drops-notices", refmodel.RemoteData, libfabric, onMemoryEntry(dropsNotices)},
		{"notice-travels-apart", refmodel.RemoteData, libfabric, onMemory(noticeTravelsApart)},
		{"only-peeks", refmodel.Reserve, strict, onEndpoint(onlyPeeks)},
		{"never-reuses-an-index", refmodel.Address, strict, onEndpoint(neverReusesAnIndex)},

		{"gives-one-key", refmodel.RegionKey, strict, onMemory(givesOneKey)},
		{"ignores-rights", refmodel.RegionGuard, libfabric, onMemory(ignoresRights)},
		{"registers-a-line-more", refmodel.RegionGuard, libfabric, onMemory(registersALineMore)},
		{"caches-regions", refmodel.RegionGuard, libfabric, onMemory(cachesRegions)},
		{"hides-denial", refmodel.AccessError, strict, onMemoryEntry(hidesDenial)},
		{"drops-denial", refmodel.AccessError, libfabric, onMemoryEntry(dropsDenial)},
		{"put-succeeds-early", refmodel.PutLevel, libfabric, onPut(putSucceedsEarly)},
		{"reads-inject-put-late", refmodel.RemoteBytes, strict, onPut(readsInjectPutLate)},
		{"gets-whole-words", refmodel.RemoteBytes, libfabric, onMemory(getsWholeWords)},
		{"holds-quiet-puts", refmodel.Lands, libfabric, onPut(holdsQuietPuts)},
		{"fetches-the-new-value", refmodel.Atomicity, libfabric, onMemory(fetchesTheNewValue)},

		{"claims-data-order", refmodel.DataOrder, libfabric, claimsOrder(ofi.OrderRAW | ofi.OrderWAR | ofi.OrderWAW)},
		{"claims-saw", refmodel.SignalOrder, libfabric, claimsOrder(ofi.OrderSAW)},
		{"ignores-fence", refmodel.Fence, libfabric, onPut(ignoresFence)},

		{"does-not-count-inject-writes", refmodel.Count, libfabric, onMemory(doesNotCountInjectWrites)},
		{"remote-counters-stay-0", refmodel.Count, libfabric, onMemory(remoteCountersStay0)},
		{"counts-remote-reads-as-writes", refmodel.Count, libfabric, onMemory(countsRemoteReadsAsWrites)},
		{"counts-every-error-as-a-send", refmodel.Count, libfabric, onMemory(countsEveryErrorAsASend)},
		{"counts-at-the-post", refmodel.CountLevel, libfabric, onMemory(countsAtThePost)},
		{"waits-for-one-less", refmodel.CountWait, strict, onWait(waitsForOneLess)},
		{"sleeps-through-errors", refmodel.CountWait, libfabric, onWait(sleepsThroughErrors)},
	}
}
