package simulator

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// takeEvent reads any one of the events that are ready, and reports whether there was one.
func (e *endpoint) takeEvent(out *ofi.Event) bool {
	ready := e.readyEvents()
	if len(ready) == 0 {
		return false
	}
	read := ready[e.pick(OtherEvent, len(ready))]
	e.apply(&read, contract.Subject{})
	named := func(peer calls.Name) bool { return peer == read.Peer }
	e.lateErrors, e.denials = slices.DeleteFunc(e.lateErrors, named), slices.DeleteFunc(e.denials, named)
	*out = ofi.Event{Kind: read.Event, Peer: e.state.Names.Addr(read.Peer)}
	return true
}

func (e *endpoint) hasEvent() bool { return len(e.readyEvents()) > 0 }

func (e *endpoint) readyEvents() (ready []calls.Action) {
	offer := func(kind ofi.EventKind, peer calls.Name) {
		read := calls.Action{Op: calls.Events, Flags: calls.Answered, Endpoint: e.name, Event: kind, Peer: peer}
		if e.legal(&read, contract.Subject{}) {
			ready = append(ready, read)
		}
	}
	if e.tellsOfBreak() {
		offer(ofi.EventShutdown, calls.Nobody)
	}
	if e.state.ExpectsEnd(e.row()) && !e.aheadOfEnd.remain(e.Provider, e.state.Inbox(e.name), (*contract.Post).HoldsUpEnd) {
		offer(ofi.EventEnd, calls.Nobody)
	}
	for _, peer := range slices.Concat(e.lateErrors, e.denials) {
		offer(ofi.EventError, peer)
	}
	return ready
}

// tellsOfBreak reports whether this seed would give a shutdown event.
func (e *endpoint) tellsOfBreak() bool {
	if e.row().HasShutDown() {
		return e.fated(&e.habits.echo, Echo)
	}
	return e.broken() && (e.peer.row().HasShutDown() || !e.fated(&e.missesDeath, MissDeath))
}
