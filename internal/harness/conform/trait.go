package conform

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// Trait is something out of the ordinary that a history does. The traits that
// survive shrinking are what a fault needs, so they tell two faults with one
// symptom apart, and they are stable enough to write in a waiver.
type Trait string

// The traits.
const (
	TraitMsg        Trait = "msg"        // connected endpoints
	TraitMulti      Trait = "multi"      // a multi-receive buffer
	TraitTruncation Trait = "truncation" // a message that is longer than its room
	TraitPeek       Trait = "peek"
	TraitCancel     Trait = "cancel"
	TraitCredits    Trait = "credits"
	TraitShutdown   Trait = "shutdown"
	TraitClose      Trait = "close"
	TraitKill       Trait = "kill"
	TraitSelf       Trait = "self"        // a send to the sender
	TraitNoContext  Trait = "no-context"  // a post with context 0
	TraitOneProcess Trait = "one-process" // endpoints that share a process

	TraitPut        Trait = "put"
	TraitGet        Trait = "get"
	TraitAtomic     Trait = "atomic"
	TraitDenial     Trait = "denial" // a transfer that no open region allows
	TraitDeregister Trait = "deregister"
	TraitData       Trait = "data" // CQ data
	TraitFence      Trait = "fence"
	TraitOrder      Trait = "order" // ordering bits that were asked for
	TraitCounter    Trait = "counter"
	TraitReserve    Trait = "reserve" // a peek that reserves or discards
	TraitRemove     Trait = "remove"  // of a peer from an address table
)

var allTraits = []Trait{
	TraitMsg, TraitMulti, TraitTruncation, TraitPeek, TraitCancel, TraitCredits, TraitShutdown, TraitClose, TraitKill,
	TraitSelf, TraitNoContext, TraitOneProcess,
	TraitPut, TraitGet, TraitAtomic, TraitDenial, TraitDeregister, TraitData, TraitFence, TraitOrder, TraitCounter, TraitReserve, TraitRemove,
}

var traitOfOp = map[history.Op]Trait{
	history.Connect: TraitMsg, history.Peek: TraitPeek, history.Cancel: TraitCancel,
	history.Credits: TraitCredits, history.Wait: TraitCredits,
	history.Shutdown: TraitShutdown, history.Close: TraitClose, history.Crash: TraitKill,
	history.Put: TraitPut, history.Get: TraitGet, history.Atomic: TraitAtomic, history.Deregister: TraitDeregister, history.Remove: TraitRemove,
	history.Count: TraitCounter, history.CountWait: TraitCounter, history.CountAdd: TraitCounter, history.CountSet: TraitCounter,
}

// traitsOf returns the traits of a scenario's calls, in the order of allTraits.
func traitsOf(s scenario.Scenario, calls []history.Call) []Trait {
	has := map[Trait]bool{
		TraitTruncation: mayTruncate(calls),
		TraitOneProcess: slices.ContainsFunc(s.Endpoints, func(ep scenario.Endpoint) bool { return ep.With != "" }),
		TraitOrder:      slices.ContainsFunc(s.Endpoints, func(ep scenario.Endpoint) bool { return ep.Order != 0 }),
		TraitDenial:     scenario.HasDenial(calls),
	}
	for _, call := range calls {
		has[traitOfOp[call.Op]] = true
		has[TraitMulti] = has[TraitMulti] || call.Multi
		has[TraitData] = has[TraitData] || call.Data.Present
		has[TraitFence] = has[TraitFence] || call.Fence
		has[TraitReserve] = has[TraitReserve] || call.Reserve || call.Discard
		if call.Op == history.Send || call.Op == history.Recv {
			has[TraitSelf] = has[TraitSelf] || call.Op == history.Send && call.Peer == call.Endpoint
			has[TraitNoContext] = has[TraitNoContext] || call.Context == 0 && !call.Quiet
		}
		for _, entry := range call.Entries {
			has[TraitTruncation] = has[TraitTruncation] || entry.Err == ofi.ErrTruncated
		}
	}
	return slices.DeleteFunc(slices.Clone(allTraits), func(t Trait) bool { return !has[t] })
}

// mayTruncate looks at the posts, since a provider that
// hangs or overruns the buffer reports no truncation.
func mayTruncate(calls []history.Call) bool {
	for i, recv := range calls {
		if recv.Op != history.Recv || recv.Result != ofi.OK {
			continue
		}
		room := recv.Len
		for j, send := range calls {
			if j > i && ends(send, recv) {
				break // later messages cannot meet it
			}
			toIt := send.Peer == recv.Endpoint || send.Peer == "" && send.Endpoint != recv.Endpoint
			if send.Op != history.Send || send.Result != ofi.OK || !toIt {
				continue
			}
			if send.Len > room {
				return true
			}
			if recv.Multi {
				room -= send.Len
			}
		}
	}
	return false
}

// ends reports whether the call reads the entry of a plain receive.
func ends(call, recv history.Call) bool {
	return !recv.Multi && call.Endpoint == recv.Endpoint &&
		slices.ContainsFunc(call.Entries, func(e history.Entry) bool { return e.Kind == ofi.EntryRecv && e.Context == recv.Context })
}

func hasAll(traits, wanted []Trait) bool {
	return !slices.ContainsFunc(wanted, func(t Trait) bool { return !slices.Contains(traits, t) })
}
