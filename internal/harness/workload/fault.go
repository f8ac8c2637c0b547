package workload

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Fault makes a workload illegal at or after a given call.
type Fault struct {
	Name string
	// NeedsIDs says that the fault is gone after [DropIDs], or for a one-sided one that no count shows it without contexts.
	NeedsIDs bool
	// Plant returns the index of the changed call. It panics if no call suits it.
	Plant func(h *history.History, from int) int
}

// Faults returns one fault of each kind that a workload can carry.
func Faults() []Fault {
	return []Fault{
		{Name: "swap", NeedsIDs: true, Plant: swapMessages},
		{Name: "twice", Plant: func(h *history.History, from int) int {
			i := nextEntry(h, from, ofi.EntrySend)
			h.Calls[i].Entries = append(h.Calls[i].Entries, h.Calls[i].Entries[0])
			return i
		}},
		{Name: "corrupt", Plant: func(h *history.History, from int) int {
			i := nextEntry(h, from, ofi.EntryRecv)
			h.Calls[i].Entries[0].Corrupt = true
			return i
		}},
		{Name: "silent", Plant: func(h *history.History, from int) int {
			i := nextEntry(h, from, ofi.EntrySend)
			h.Calls[i].Entries = h.Calls[i].Entries[1:]
			return i
		}},
		{Name: "lost", Plant: func(h *history.History, from int) int {
			i := nextEntry(h, from, ofi.EntryRecv)
			h.Calls[i].Entries = h.Calls[i].Entries[1:]
			return i
		}},
		{Name: "refused", Plant: func(h *history.History, from int) int {
			ask := history.Call{Op: history.Credits, Endpoint: h.Calls[from].Endpoint, Credits: ofi.Credits{Rx: ofi.Some(1000)},
				Start: h.Calls[from].Start, End: h.Calls[from].End}
			refusal := history.Call{Op: history.Recv, Endpoint: ask.Endpoint, Result: ofi.ErrAgain, Start: ask.End + 1, End: ask.End + 2}
			h.Calls = slices.Insert(h.Calls, from+1, ask, refusal)
			return from + 2
		}},
	}
}

func nextEntry(h *history.History, from int, kind ofi.EntryKind) int {
	for i := from; ; i++ {
		if entries := h.Calls[i].Entries; len(entries) > 0 && entries[0].Kind == kind {
			return i
		}
	}
}

// swapMessages exchanges the bytes of two messages from one sender, far enough
// apart that no overlap of calls can explain it.
func swapMessages(h *history.History, from int) int {
	const apart = 300
	i := nextEntry(h, from, ofi.EntryRecv)
	first := &h.Calls[i].Entries[0]
	for k := i + apart; ; k++ {
		k = nextEntry(h, k, ofi.EntryRecv)
		second := &h.Calls[k].Entries[0]
		if h.Calls[k].Endpoint == h.Calls[i].Endpoint && second.Source == first.Source && second.Tag == first.Tag {
			first.Msg, second.Msg = second.Msg, first.Msg
			return i
		}
	}
}
