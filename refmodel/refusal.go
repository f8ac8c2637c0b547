package refmodel

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// hasOwnRefusal reports whether the call's own handler judges its result,
// because a rule other than call-result speaks of it.
func hasOwnRefusal(c *history.Call) bool {
	switch c.Op {
	case history.Read, history.Events:
		return c.Result == ofi.ErrAgain || c.Result == ofi.ErrTimeout
	case history.Peek:
		return c.Result == ofi.ErrAgain
	case history.Wait:
		return c.Result == ofi.ErrTimeout
	case history.Shutdown:
		return c.Result == ofi.ErrPendingSends
	case history.Close:
		return c.Result == ofi.ErrPendingSends || c.Result == ofi.ErrTimeout || c.Result == ofi.ErrAgain
	}
	return false
}

func (j *judge) callOnGone(s State, e *endpoint) {
	c := j.Call
	harmless := c.Result != ofi.OK || c.Op != history.Send && c.Op != history.Recv && len(c.Entries)+len(c.Events) == 0
	switch {
	case c.Unreturned:
		j.accept(s)
	case e.life == killed:
		j.ignoreUnless(s, j.breaks(CallResult, "%v returned from %v after its death%v.", e, c.Op, cite(e.endedAt)))
	case c.Result == ofi.ErrClosed || harmless && !s.profile.ExactRefusals:
		j.accept(s)
	default:
		j.ignoreUnless(s, j.breaks(CallResult, "%v's %v gave %v after its close%v. It had to give closed.",
			e, c.Op, c.Result, cite(e.endedAt)))
	}
}

// refusal judges a call on a live endpoint that failed and had no effect.
func (j *judge) refusal(s State, e *endpoint) {
	c := j.Call
	isPost := c.Op == history.Send || c.Op == history.Recv
	switch {
	case isPost && e.shut && s.profile.ExactRefusals && c.Result != ofi.ErrClosed:
		j.ignoreUnless(s, j.postAfterShutdown(e))
	case isPost && c.Result == ofi.ErrAgain:
		j.postAgain(s, e)
	case s.mayRefuse(e, c):
		j.accept(s)
	default:
		j.ignoreUnless(s, j.breaks(CallResult, "%v's %v gave %v, for which nothing in the history is a reason. "+
			"It could have given ok.", e, c.Op, c.Result))
	}
}

func (j *judge) postAfterShutdown(e *endpoint) bool {
	return j.breaks(CallResult, "%v's %v gave %v after its shutdown%v. It had to give closed.",
		e, j.Call.Op, j.Call.Result, cite(e.endedAt))
}

func (s State) mayRefuse(e *endpoint, c *history.Call) bool {
	switch {
	case c.Op == history.Connect:
		return true // the contract starts once a connection stands
	case c.Result == ofi.ErrUnsupported:
		return !s.profile.ExactRefusals || s.lacks(c)
	case c.Result == ofi.ErrInvalid && s.senseless(e, c):
		return true
	case c.Result == ofi.ErrAgain:
		return c.Op == history.Cancel && !s.profile.PromptCancel
	case c.Result == ofi.ErrPendingSends || c.Result == ofi.ErrTimeout,
		c.Op == history.Read || c.Op == history.Events || c.Op == history.Close || c.Op == history.Cancel:
		return false
	case s.mayBeBroken(e):
		return c.Result == ofi.ErrClosed || c.Result == ofi.ErrPeerGone || !s.profile.ExactErrors
	case c.Op == history.Send || c.Op == history.Credits || c.Op == history.Wait:
		return c.Peer != "" && s.named(c.Peer).life != live && (c.Result == ofi.ErrPeerGone || !s.profile.ExactErrors)
	}
	return false
}

// lacks reports whether the profile leaves out the feature that c uses.
func (s State) lacks(c *history.Call) bool {
	usesCommit := c.Op == history.Commit || c.Op == history.Send && c.Level == ofi.LevelCommit
	return usesCommit && !s.profile.Commit || c.Op == history.Finish && !s.profile.EndOfStream
}

// senseless reports whether c may be refused as invalid.
func (s State) senseless(e *endpoint, c *history.Call) bool {
	if c.Peer != "" && s.badPeer(e, c.Peer) {
		return true
	}
	switch c.Op {
	case history.Send:
		to := s.named(e.target(c))
		return s.forbiddenSend(e, c) != "" || to.life == unopened || c.Inject && c.Len > e.config.InjectSize ||
			tooLong(e, c.Len) || tooLong(to, c.Len) || s.crowded(e) || s.crowded(to)
	case history.Recv:
		return tooLong(e, c.Len)
	case history.Wait:
		return c.Credits.Tx.Value > e.config.TxSize || c.Credits.Rx.Value > e.config.RxSize
	case history.Commit:
		return !e.seen.has(c.Msg)
	case history.Shutdown:
		return e.peer == ""
	case history.Finish:
		return e.peer == "" || e.finished
	}
	return false
}

func (s State) badPeer(e *endpoint, name ofi.Addr) bool {
	peer := s.named(name)
	return peer.life == unopened || peer.config.Type != e.config.Type ||
		!e.connectionless() && name != e.peer || s.crowded(e)
}

func tooLong(e *endpoint, length int) bool { return e.config.MaxLen > 0 && length > e.config.MaxLen }

// crowded reports whether enough endpoints have existed to pass e's limit on peers.
func (s State) crowded(e *endpoint) bool {
	return e.config.MaxPeers > 0 && len(s.endpoints)-1 > e.config.MaxPeers
}

// forbiddenSend returns why the send must be refused as invalid, or "".
func (s State) forbiddenSend(e *endpoint, c *history.Call) string {
	switch {
	case e.target(c) == "" || !e.connectionless() && e.target(c) != e.peer:
		return "a send to no peer that it can reach"
	case c.Inject && c.Len > e.config.InjectSize && s.profile.ExactRefusals:
		return "an inject send above its inject size"
	case c.Quiet && !c.Inject && s.profile.QuietIsSilent:
		return "a quiet send without inject"
	case e.finished && s.profile.EndOfStream:
		return "a send after finish"
	}
	return ""
}

func (e *endpoint) target(c *history.Call) ofi.Addr {
	if c.Peer == "" {
		return e.peer
	}
	return c.Peer
}
