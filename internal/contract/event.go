package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) mayReadEvent() {
	switch a := j.a; {
	case !a.Is(calls.Answered):
		j.void = true
	case a.Event == ofi.EventShutdown:
		j.mayReadShutdown()
	case a.Event == ofi.EventEnd:
		j.mayReadEnd()
	case !j.hasErrorToReport():
		j.breaks(ErrorCause, "%v read an error event about %v, but nothing in the history causes it. There had to be none.", j.e, a.Peer)
	}
}

func (j *judge) mayReadShutdown() {
	e, peer := j.e, j.Endpoint(j.e.Peer)
	if e.sawShutdown {
		j.breaks(ShutdownEvent, "%v read a second shutdown event. A connection breaks once%v.", e, peer.endedAt)
	}
	if caused := peer.shut || peer.Gone() || j.mayBeBroken(e) && !e.disabled && (!e.shut || !j.ExactShutdownEvent); !caused {
		j.breaks(ShutdownEvent, "%v read a shutdown event, but no peer of it has shut down or gone. There had to be none.", e)
	}
}

func (j *judge) mayReadEnd() {
	e := j.e
	switch behind := j.first(j.Inbox(e.Name), (*Post).HoldsUpEnd); {
	case !j.Endpoint(e.Peer).finished:
		j.breaks(EndOfStream, "%v read an end event, but no peer of it has called finish. There had to be none.", e)
	case e.sawEnd:
		j.breaks(EndOfStream, "%v read a second end event. A stream ends once.", e)
	case behind != 0:
		j.breaks(EndOfStream, "%v read the end event before %v can have been placed. The mark had to wait behind it.", e, j.Post(behind))
	case e.streamCut:
		j.breaks(EndOfStream, "%v read the end event, though the broken connection lost a message. There had to be none.", e)
	}
}

// HoldsUpEnd reports whether the end-of-stream mark must wait for message p.
func (p *Post) HoldsUpEnd() bool {
	return p.Stage < Placed && !p.Is(Canceled|Forgiven) && !p.OneSided()
}

func (j *judge) hasErrorToReport() bool {
	causes := func(peer *Endpoint) bool {
		l := j.link(j.e.Name, peer.Name)
		return peer.Gone() || l.truncated || l.canceled || l.denied || !j.ExactAccess && j.HasDenied(peer.Name, j.e.Name)
	}
	if j.a.Peer != calls.Nobody {
		return j.mayBeBroken(j.e) || causes(j.Endpoint(j.a.Peer))
	}
	for peer := range j.Endpoints() {
		if causes(peer) {
			return true
		}
	}
	return j.mayBeBroken(j.e)
}

func (j *judge) readEvent() {
	switch a := j.a; a.Event {
	case ofi.EventShutdown:
		j.editEndpoint(a.Endpoint).sawShutdown = true
	case ofi.EventEnd:
		j.editEndpoint(a.Endpoint).sawEnd = true
		for h := range j.Inbox(a.Endpoint) {
			if m := j.Post(h); m.Stage < Placed && m.Is(Canceled) && m.Is(Outstanding) && !m.OneSided() {
				j.set(h, overtaken)
			}
		}
	default:
		if j.LateErrors {
			j.tellOfDenials(a.Endpoint, a.Peer)
		}
		if j.LateErrors && j.Endpoint(a.Peer).Gone() && !j.link(a.Endpoint, a.Peer).named {
			j.editLink(a.Endpoint, a.Peer).named = true
			j.tidyAll(j.Inbox(a.Peer))
		}
	}
}

// OwesLateError reports whether the sender of m has yet to hear that it went unmatched.
func (s *State) OwesLateError(m *Post) bool {
	if !s.LateErrors || !s.Endpoint(m.At).Gone() || m.Stage >= Matched || !m.Is(succeeded|quiet) || m.Is(Forgiven|Undefined) || m.OneSided() {
		return false
	}
	from := s.Endpoint(m.From())
	return from.Live() && from.Connectionless() && !s.link(from.Name, m.At).named
}
