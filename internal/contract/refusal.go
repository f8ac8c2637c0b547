package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) callOnGone() {
	a, e := j.a, j.e
	harmless := !a.IsPost() && !a.Is(calls.Answered) && (a.Op != calls.Peek || a.Result != ofi.OK)
	switch {
	case a.Is(calls.Unreturned):
	case e.life == killed:
		j.breaks(CallResult, "%v returned from %v after its death%v.", e, a.Op, e.endedAt)
	case a.Result != ofi.ErrClosed && (!harmless || j.ExactRefusals):
		j.breaks(CallResult, "%v's %v gave %v after its close%v. It had to give closed.", e, a.Op, a.Result, e.endedAt)
	}
}

// refusal judges a call on a live endpoint that failed and had no effect.
func (j *judge) refusal() {
	a, e := j.a, j.e
	posts := a.Op.Posts()
	switch {
	case posts && e.shut && j.ExactRefusals && a.Result != ofi.ErrClosed:
		j.postAfterShutdown()
	case posts && a.Result == ofi.ErrAgain:
		j.mayPutOff()
	case !j.mayRefuse() && !j.namesAbsentPeer(a):
		j.breaks(CallResult, "%v's %v gave %v, for which nothing in the history is a reason. It could have given ok.", e, a.Op, a.Result)
	}
}

func (j *judge) postAfterShutdown() {
	j.breaks(CallResult, "%v's %v gave %v after its shutdown%v. It had to give closed.", j.e, j.a.Op, j.a.Result, j.e.endedAt)
}

func (j *judge) mayRefuse() bool {
	switch a := j.a; {
	case a.Op == calls.Connect:
		return true // the contract starts once a connection stands
	case a.Result == ofi.ErrUnsupported:
		return !j.ExactRefusals || j.lacks(a)
	case a.Result == ofi.ErrInvalid && j.senseless():
		return true
	case a.Result == ofi.ErrAgain:
		return a.Op == calls.Discard || a.Op == calls.Cancel && !j.PromptCancel
	case a.Result == ofi.ErrPendingSends || a.Result == ofi.ErrTimeout,
		a.Op == calls.Read || a.Op == calls.Events || a.Op == calls.Close || a.Op == calls.Cancel:
		return false
	case j.mayBeBroken(j.e):
		return a.Result == ofi.ErrClosed || a.Result == ofi.ErrPeerGone || !j.ExactErrors
	case a.Op.Transfers() && !j.ExactErrors && j.Harms(a.Endpoint, a.Peer):
		return true
	case a.Op.Transfers() || a.Op == calls.Credits || a.Op == calls.Wait:
		return a.Peer != calls.Nobody && !j.Endpoint(a.Peer).Live() && (a.Result == ofi.ErrPeerGone || !j.ExactErrors)
	}
	return false
}

// lacks reports whether the profile leaves out the feature that a uses.
func (p *Profile) lacks(a *calls.Action) bool {
	usesCommit := a.Op == calls.Commit || a.Op == calls.Send && a.Level == ofi.LevelCommit
	return usesCommit && !p.Commit || a.Op.OneSided() && a.Level == ofi.LevelCommit || a.Op == calls.Finish && !p.EndOfStream
}

// senseless reports whether the call may be refused as invalid.
func (j *judge) senseless() bool {
	a, e := j.a, j.e
	if a.Peer != calls.Nobody && j.badPeer(a.Peer) || j.lacksReservation(a) {
		return true
	}
	switch a.Op {
	case calls.Send, calls.Put, calls.Get, calls.Atomic:
		to := j.Endpoint(e.target(a))
		return j.forbiddenSend() != "" || !to.opened() || a.Is(calls.Inject) && a.Len > e.config.InjectSize ||
			e.tooLong(a.Len) || to.tooLong(a.Len) || j.crowded(e) || j.crowded(to)
	case calls.Recv:
		return e.tooLong(a.Len)
	case calls.Wait:
		return a.Extra.Credits.Tx.Value > e.config.TxSize || a.Extra.Credits.Rx.Value > e.config.RxSize
	case calls.Commit:
		seen, _ := j.hasSeen(e.Name, a.Msg)
		return !seen
	case calls.Shutdown:
		return e.Peer == calls.Nobody
	case calls.Finish:
		return e.Peer == calls.Nobody || e.finished
	}
	return false
}

func (j *judge) badPeer(name calls.Name) bool {
	e, peer := j.e, j.Endpoint(name)
	return !peer.opened() || peer.config.Type != e.config.Type || !e.Connectionless() && name != e.Peer || j.crowded(e)
}

func (e *Endpoint) opened() bool { return e.Live() || e.Gone() }

func (e *Endpoint) tooLong(length int) bool { return e.config.MaxLen > 0 && length > e.config.MaxLen }

// crowded reports whether enough endpoints have existed to pass e's limit on peers.
func (s *State) crowded(e *Endpoint) bool {
	return e.config.MaxPeers > 0 && s.known-1 > e.config.MaxPeers
}

// forbiddenSend returns why the send must be refused as invalid, or "".
func (j *judge) forbiddenSend() string {
	switch a, e := j.a, j.e; {
	case e.target(a) == calls.Nobody || !e.Connectionless() && e.target(a) != e.Peer:
		return article(a.Op) + " to no peer that it can reach"
	case a.Is(calls.Inject) && a.Len > e.config.InjectSize && j.ExactRefusals && a.Op != calls.Atomic:
		return "an inject " + a.Op.String() + " above its inject size"
	case a.Is(calls.Quiet) && !a.Is(calls.Inject) && j.QuietIsSilent && a.Op != calls.Atomic:
		return "a quiet " + a.Op.String() + " without inject"
	case e.finished && j.EndOfStream:
		return article(a.Op) + " after finish"
	}
	return ""
}

func (e *Endpoint) target(send *calls.Action) calls.Name {
	if send.Peer == calls.Nobody {
		return e.Peer
	}
	return send.Peer
}
