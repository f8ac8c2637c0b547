// Package spec embeds the TLA+ specifications of the contract, lists their
// bounded configurations, and holds what TLC reported for each.
//
// Start with tla/Completion.tla, or with tla/Fabric.tla to build a protocol of your own
// on the contract. To run TLC on a [Model] yourself, write
// [Files] to a directory, and there run
//
//	java -jar tla2tools.jar -config CONFIG MODULE
//
// docs/specs.md says how the specifications are held equal to the Go model.
package spec

import (
	"embed"
	"io/fs"
)

//go:embed tla/*.tla tla/*.cfg
var files embed.FS

//go:embed lock.json
var lock string

// Files returns the modules and their configurations, as one flat directory.
func Files() fs.FS {
	dir, err := fs.Sub(files, "tla")
	if err != nil {
		panic(err) // only an invalid name fails
	}
	return dir
}

// Lock returns TLC's results for the models, as JSON. Only a TLC run writes them.
func Lock() string { return lock }

// Model is one bounded configuration of a specification.
type Model struct {
	// Name is what the ofispec command calls it.
	Name string
	// Module has no extension, and Config has one.
	Module, Config string
	// Breaks is the invariant that a wrong design must break. It is empty for
	// a model that must pass.
	Breaks string
}

// Models returns the configurations: those that must pass, then the wrong designs.
func Models() []Model {
	return []Model{
		{"completion", "MCCompletion", "MCCompletion.cfg", ""},
		{"completion-modes", "MCCompletion", "MCCompletion-modes.cfg", ""},
		{"completion-truncated", "MCCompletion", "MCCompletion-truncated.cfg", ""},
		{"completion-pair", "MCCompletion", "MCCompletion-pair.cfg", ""},
		{"completion-libfabric", "MCCompletion", "MCCompletion-libfabric.cfg", ""},
		{"completion-pair-libfabric", "MCCompletion", "MCCompletion-pair-libfabric.cfg", ""},
		{"completion-ready", "Unfilled", "Unfilled.cfg", ""},
		{"completion-rejected", "MCCompletion", "MCCompletion-rejected.cfg", ""},
		{"close", "MCClose", "MCClose.cfg", ""},
		{"close-quiet", "MCClose", "MCClose-quiet.cfg", ""},
		{"close-libfabric", "MCClose", "MCClose-libfabric.cfg", ""},
		{"close-2.0", "MCClose", "MCClose-2.0.cfg", ""},
		{"shutdown", "MCShutdown", "MCShutdown.cfg", ""},
		{"shutdown-gone", "MCShutdown", "MCShutdown-gone.cfg", ""},
		{"shutdown-pair", "MCShutdown", "MCShutdown-pair.cfg", ""},
		{"shutdown-libfabric", "MCShutdown", "MCShutdown-libfabric.cfg", ""},
		{"shutdown-sender-libfabric", "MCShutdown", "MCShutdown-sender-libfabric.cfg", ""},
		{"credits", "MCCredits", "MCCredits.cfg", ""},
		{"credits-targets", "MCCredits", "MCCredits-targets.cfg", ""},
		{"credits-libfabric", "MCCredits", "MCCredits-libfabric.cfg", ""},
		{"credits-again", "MCCredits", "MCCredits-again.cfg", ""},
		{"credits-by-target", "MCCredits", "MCCredits-by-target.cfg", ""},
		{"credits-by-size", "MCCredits", "MCCredits-by-size.cfg", ""},
		{"multirecv", "MCMultiRecv", "MCMultiRecv.cfg", ""},
		{"multirecv-cancel", "MCMultiRecv", "MCMultiRecv-cancel.cfg", ""},
		{"multirecv-libfabric", "MCMultiRecv", "MCMultiRecv-libfabric.cfg", ""},
		{"multirecv-causes", "MCMultiRecv", "MCMultiRecv-causes.cfg", ""},
		{"matching", "MCMatching", "MCMatching.cfg", ""},
		{"matching-peek", "MCMatching", "MCMatching-peek.cfg", ""},
		{"matching-cancel", "MCMatching", "MCMatching-cancel.cfg", ""},
		{"matching-libfabric", "MCMatching", "MCMatching-libfabric.cfg", ""},
		{"matching-peek-libfabric", "MCMatching", "MCMatching-peek-libfabric.cfg", ""},
		{"matching-unordered", "MCMatching", "MCMatching-unordered.cfg", ""},
		{"matching-overtake", "MCMatching", "MCMatching-overtake.cfg", ""},
		{"reserve", "MCReserve", "MCReserve.cfg", ""},
		{"reserve-data", "MCReserve", "MCReserve-data.cfg", ""},
		{"reserve-narrow", "MCReserve", "MCReserve-narrow.cfg", ""},
		{"reserve-libfabric", "MCReserve", "MCReserve-libfabric.cfg", ""},
		{"queues", "MCQueues", "MCQueues.cfg", ""},
		{"queues-own", "MCQueues", "MCQueues-own.cfg", ""},
		{"queues-batch", "MCQueues", "MCQueues-batch.cfg", ""},
		{"queues-libfabric", "MCQueues", "MCQueues-libfabric.cfg", ""},
		{"addresses", "MCAddresses", "MCAddresses.cfg", ""},
		{"addresses-return", "MCAddresses", "MCAddresses-return.cfg", ""},
		{"addresses-libfabric", "MCAddresses", "MCAddresses-libfabric.cfg", ""},
		{"hazards", "MCHazards", "MCHazards.cfg", ""},
		{"hazards-connected", "MCHazards", "MCHazards-connected.cfg", ""},
		{"hazards-2.0", "MCHazards", "MCHazards-2.0.cfg", ""},
		{"puts", "MCPuts", "MCPuts.cfg", ""},
		{"puts-race", "MCPuts", "MCPuts-race.cfg", ""},
		{"puts-libfabric", "MCPuts", "MCPuts-libfabric.cfg", ""},
		{"puts-race-libfabric", "MCPuts", "MCPuts-race-libfabric.cfg", ""},
		{"puts-refused", "MCPuts", "MCPuts-refused.cfg", ""},
		{"regions", "MCRegions", "MCRegions.cfg", ""},
		{"regions-pair", "MCRegions", "MCRegions-pair.cfg", ""},
		{"regions-keys", "MCRegions", "MCRegions-keys.cfg", ""},
		{"regions-libfabric", "MCRegions", "MCRegions-libfabric.cfg", ""},
		{"regions-cache", "MCRegions", "MCRegions-cache.cfg", ""},
		{"regions-neighbours", "MCRegions", "MCRegions-neighbours.cfg", ""},
		{"order", "MCOrder", "MCOrder.cfg", ""},
		{"order-fence", "MCOrder", "MCOrder-fence.cfg", ""},
		{"order-libfabric", "MCOrder", "MCOrder-libfabric.cfg", ""},
		{"order-bits", "MCOrder", "MCOrder-bits.cfg", ""},
		{"order-fence-libfabric", "MCOrder", "MCOrder-fence-libfabric.cfg", ""},
		{"order-after-fence", "MCOrder", "MCOrder-after-fence.cfg", ""},
		{"atomics", "MCAtomics", "MCAtomics.cfg", ""},
		{"atomics-libfabric", "MCAtomics", "MCAtomics-libfabric.cfg", ""},
		{"atomics-three", "MCAtomics", "MCAtomics-three.cfg", ""},
		{"atomics-limit", "MCAtomics", "MCAtomics-limit.cfg", ""},
		{"counters", "MCCounters", "MCCounters.cfg", ""},
		{"counters-recv", "MCCounters", "MCCounters-recv.cfg", ""},
		{"counters-set", "MCCounters", "MCCounters-set.cfg", ""},
		{"counters-libfabric", "MCCounters", "MCCounters-libfabric.cfg", ""},
		{"counters-add", "MCCounters", "MCCounters-add.cfg", ""},
		{"counters-denied", "MCCounters", "MCCounters-denied.cfg", ""},
		{"counters-remote", "MCCounters", "MCCounters-remote.cfg", ""},
		{"counters-region", "MCCounters", "MCCounters-region.cfg", ""},
		{"counters-target", "MCCounters", "MCCounters-target.cfg", ""},
		{"fabric", "MCFabric", "MCFabric.cfg", ""},
		{"fabric-libfabric", "MCFabric", "MCFabric-libfabric.cfg", ""},
		{"fabric-levels", "MCFabric", "MCFabric-levels.cfg", ""},
		{"fabric-levels-libfabric", "MCFabric", "MCFabric-levels-libfabric.cfg", ""},
		{"fabric-three", "MCFabric", "MCFabric-three.cfg", ""},
		{"fabric-ordered", "MCFabric", "MCFabric-ordered.cfg", ""},
		{"fabric-unordered", "MCFabric", "MCFabric-unordered.cfg", ""},

		{"two-completions", "TwoCompletions", "TwoCompletions.cfg", "Once"},
		{"best-effort-close", "BestEffortClose", "BestEffortClose.cfg", "CloseDrains"},
		{"shutdown-as-end", "ShutdownAsEnd", "ShutdownAsEnd.cfg", "ShutdownEndsStream"},
		{"delivery-as-durable", "DeliveryAsDurable", "DeliveryAsDurable.cfg", "DeliverySurvives"},
		{"early-reuse", "EarlyReuse", "EarlyReuse.cfg", "Payload"},
		{"summed-credits", "SummedCredits", "SummedCredits.cfg", "CreditPromise"},
		{"errors-overtake", "ErrorsOvertake", "ErrorsOvertake.cfg", "NoRepostOverUnread"},
		{"shared-error-source", "SharedErrorSource", "SharedErrorSource.cfg", "RightSource"},
		{"flag-after-data", "FlagAfterData", "FlagAfterData.cfg", "FlagMeansData"},
		{"get-as-flush", "GetAsFlush", "GetAsFlush.cfg", "GetFlushes"},
		{"count-as-prefix", "CountAsPrefix", "CountAsPrefix.cfg", "FirstAreDone"},
		{"free-after-deregister", "FreeAfterDeregister", "FreeAfterDeregister.cfg", "FreedIsUntouched"},
	}
}

// Refinements returns the configurations of the transport's own protocols,
// tla/Ring.tla and tla/Gate.tla: those that must keep the contract, then the
// seeded bugs. Only TLC checks them.
func Refinements() []Model {
	return []Model{
		{"ring", "MCRing", "MCRing.cfg", ""},
		{"ring-stream", "MCRing", "MCRing-stream.cfg", ""},
		{"ring-close", "MCRing", "MCRing-close.cfg", ""},
		{"ring-laps", "MCRing", "MCRing-laps.cfg", ""},
		{"ring-pair", "MCRing", "MCRing-pair.cfg", ""},
		{"ring-two-streams", "MCRing", "MCRing-two-streams.cfg", ""},
		{"ring-eager", "MCRing", "MCRing-eager.cfg", ""},
		{"ring-direct", "MCRing", "MCRing-direct.cfg", ""},
		{"ring-cancel", "MCRing", "MCRing-cancel.cfg", ""},
		{"ring-cancel-log", "MCRing", "MCRing-cancel-log.cfg", ""},
		{"ring-cancel-reuse", "MCRing", "MCRing-cancel-reuse.cfg", ""},
		{"gate", "MCGate", "MCGate.cfg", ""},
		{"gate-pair", "MCGate", "MCGate-pair.cfg", ""},

		{"ring-publish-before-copy", "MCRing", "MCRing-publish-before-copy.cfg", "Payload"},
		{"ring-missed-wake-up", "MCRing", "MCRing-missed-wake-up.cfg", "Wake"},
		{"ring-early-ack", "MCRing", "MCRing-early-ack.cfg", "Refines"},
		{"ring-stale-piece", "MCRing", "MCRing-stale-piece.cfg", "Payload"},
		{"ring-late-copy", "MCRing", "MCRing-late-copy.cfg", "HandsOff"},
		{"ring-early-cell", "MCRing", "MCRing-early-cell.cfg", "Payload"},
		{"ring-trusted-copy", "MCRing", "MCRing-trusted-copy.cfg", "Payload"},
		{"ring-overrun-log", "MCRing", "MCRing-overrun-log.cfg", "Heeded"},
		{"ring-stale-cancel", "MCRing", "MCRing-stale-cancel.cfg", "Refines"},
		{"gate-trusted-view", "MCGate", "MCGate-trusted-view.cfg", "RegionGuard"},
		{"gate-ignored-cut", "MCGate", "MCGate-ignored-cut.cfg", "PutLevel"},
		{"gate-dead-target", "MCGate", "MCGate-dead-target.cfg", "PutLevel"},
		{"gate-early-reuse", "MCGate", "MCGate-early-reuse.cfg", "Counts"},
	}
}
