package explore

import (
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/spec"
)

// Scale is Completion.tla with no step names, so that TLC and the explorer count
// the same states. It is for large bounds, and runs only when asked for by name.
var Scale = spec.Model{Name: "scale", Module: "Completion", Config: "Completion.cfg"}

// scale is completion, less two costs that change no step. A test holds its
// graph equal to that of completion.
func scale(d *driver) {
	// The Go model remembers idles for peeks and closes, and there are none here.
	d.profile.DrainingClose = false
	completion(d)
	d.start.NoPeeks = true
	d.assume(d.values["Extras"] == "{}" && d.values["Long"] == "{}", "Extras and Long must stay empty; use the model completion for them")
	d.shortlist = newShortlist(d)
}

// shortlist indexes the moves of a run in which nothing can fail. Offering
// the Go model every wrong result in every state would cost more than the search.
type shortlist struct {
	*driver
	sends, recvs  [maxPosts + 1][]*move         // by how many are already posted
	sent, commits [maxPosts]*move               // by message, from 0
	got           [maxPosts][maxPosts + 1]*move // and by receive
	idle          *move
}

func newShortlist(d *driver) *shortlist {
	l := &shortlist{driver: d, idle: d.labelled("idle")[0]}
	for _, m := range d.labelled("send") {
		l.sends[m.call.Msg-1] = append(l.sends[m.call.Msg-1], m)
	}
	for r, m := range d.labelled("recv") {
		l.recvs[r] = []*move{m}
	}
	for _, m := range d.labelled("sent") {
		if m.entry().Err == ofi.OK {
			l.sent[m.entry().Context-1] = m
		}
	}
	for _, m := range d.labelled("got") {
		l.got[m.entry().Msg-1][m.entry().Context] = m
	}
	copy(l.commits[:], d.labelled("commit"))
	return l
}

// appendMoves appends the moves that the log does not rule out.
func (l *shortlist) appendMoves(buf []action, s *state) []action {
	offer := func(moves ...*move) {
		for _, m := range moves {
			buf = append(buf, action{move: m})
		}
	}
	offer(l.sends[s.sent]...)
	offer(l.recvs[s.posted]...)
	unread := false
	for i := range s.sends() {
		m := &s.sendLogs[i]
		if m.unanswered() && m.stage >= l.rung(m) {
			offer(l.sent[i])
		}
		if m.stage == placed && (!l.strict || !unread) {
			offer(l.got[i][m.holder])
		}
		if m.stage == seen && m.call().Level == ofi.LevelCommit {
			offer(l.commits[i])
		}
		unread = unread || m.holder != 0 && m.stage < seen
	}
	if !unread {
		offer(l.idle)
	}
	return buf
}
