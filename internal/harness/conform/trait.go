package conform

import (
	"slices"

	"github.com/ofispec/ofispec/history"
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
)

var allTraits = []Trait{
	TraitMsg, TraitMulti, TraitTruncation, TraitPeek, TraitCancel, TraitCredits, TraitShutdown, TraitClose, TraitKill,
}

var traitOfOp = map[history.Op]Trait{
	history.Connect: TraitMsg, history.Peek: TraitPeek, history.Cancel: TraitCancel,
	history.Credits: TraitCredits, history.Wait: TraitCredits,
	history.Shutdown: TraitShutdown, history.Close: TraitClose, history.Crash: TraitKill,
}

// traitsOf returns the traits of the calls, in the order of allTraits.
func traitsOf(calls []history.Call) []Trait {
	has := map[Trait]bool{TraitTruncation: mayTruncate(calls)}
	for _, call := range calls {
		has[traitOfOp[call.Op]] = true
		has[TraitMulti] = has[TraitMulti] || call.Multi
		for _, entry := range call.Entries {
			has[TraitTruncation] = has[TraitTruncation] || entry.Err == ofi.ErrTruncated
		}
	}
	return slices.DeleteFunc(slices.Clone(allTraits), func(t Trait) bool { return !has[t] })
}

// mayTruncate looks at the posts, since a provider that
// hangs or overruns the buffer reports no truncation.
func mayTruncate(calls []history.Call) bool {
	for _, recv := range calls {
		if recv.Op != history.Recv || recv.Result != ofi.OK {
			continue
		}
		room := recv.Len
		for _, send := range calls {
			if send.Op != history.Send || send.Result != ofi.OK || send.Endpoint == recv.Endpoint ||
				send.Peer != "" && send.Peer != recv.Endpoint {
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

func hasAll(traits, wanted []Trait) bool {
	return !slices.ContainsFunc(wanted, func(t Trait) bool { return !slices.Contains(traits, t) })
}
