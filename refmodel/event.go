package refmodel

import (
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) event(s State, at int) {
	if len(j.Call.Events) == 0 {
		j.accept(s)
		return
	}
	switch event := j.Call.Events[j.Part]; event.Kind {
	case ofi.EventShutdown:
		j.shutdownEvent(s, at)
	case ofi.EventEnd:
		j.endEvent(s, at)
	default:
		j.errorEvent(s, at, event.Peer)
	}
}

func (j *judge) shutdownEvent(s State, at int) {
	e := s.endpoints[at]
	peer := s.named(e.peer)
	caused := peer.shut || peer.gone() || s.mayBeBroken(e) && (!e.shut || !s.profile.ExactShutdownEvent)
	if e.sawShutdown && j.breaks(ShutdownEvent, "%v read a second shutdown event. A connection breaks once%v.",
		e, cite(peer.endedAt)) {
		return
	}
	if !caused && j.breaks(ShutdownEvent, "%v read a shutdown event, but no peer of it has shut down or gone. "+
		"There had to be none.", e) {
		return
	}
	d := s.draft()
	d.editEndpoint(at).sawShutdown = true
	j.accept(d.State)
}

func (j *judge) endEvent(s State, at int) {
	e := s.endpoints[at]
	behind := slices.IndexFunc(e.inbox, (*message).holdsUpEnd)
	stopped := false
	switch {
	case !s.named(e.peer).finished:
		stopped = j.breaks(EndOfStream, "%v read an end event, but no peer of it has called finish. There had to be none.", e)
	case e.sawEnd:
		stopped = j.breaks(EndOfStream, "%v read a second end event. A stream ends once.", e)
	case behind >= 0:
		stopped = j.breaks(EndOfStream, "%v read the end event before %v can have been placed. "+
			"The mark had to wait behind it.", e, e.inbox[behind])
	case e.streamCut:
		stopped = j.breaks(EndOfStream, "%v read the end event, though the broken connection lost a message. "+
			"There had to be none.", e)
	}
	if !stopped {
		d := s.draft()
		d.editEndpoint(at).sawEnd = true
		j.accept(d.State)
	}
}

// holdsUpEnd reports whether the end-of-stream mark must wait for m.
func (m *message) holdsUpEnd() bool { return m.stage < placed && !m.is(canceled|pardoned) }

func (j *judge) errorEvent(s State, at int, peer ofi.Addr) {
	e := s.endpoints[at]
	caused := s.mayBeBroken(e) || slices.ContainsFunc(s.endpoints, func(other *endpoint) bool {
		l := e.link(other.name)
		return (peer == other.name || peer == "") && (other.gone() || l.truncated || l.canceled)
	})
	if !caused && j.breaks(ErrorCause, "%v read an error event about %v, but nothing in the history causes it. "+
		"There had to be none.", e, peer) {
		return
	}
	d := s.draft()
	if s.profile.LateErrors && s.named(peer).gone() {
		d.editLink(at, peer).named = true
		d.tidyAll()
	}
	j.accept(d.State)
}

// owesLateError reports whether the sender of m has yet to hear that it went unmatched.
func (s State) owesLateError(to *endpoint, m *message) bool {
	if !s.profile.LateErrors || !to.gone() || m.stage >= matched || !m.is(succeeded|quiet) || m.is(pardoned) {
		return false
	}
	from := s.named(m.from)
	return from.life == live && from.connectionless() && !from.link(to.name).named
}
