package history

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// Validate returns an [*Error] if h could not be the record of any run, with
// any provider, however faulty. Whether the run was legal is for a checker to say.
func (h *History) Validate() error {
	if _, ok := profiles.values[string(h.Profile)]; !ok && h.Profile != "" {
		return &Error{Cause: unknownValue(fProfile, []byte(h.Profile), profiles.names).Error()}
	}
	v := validator{History: h, lives: map[ofi.Addr]*life{}, sends: map[MsgID]int{}}
	// A timed history is in no order, so each pass gathers what the next relies on.
	for _, pass := range []func(int, *Call) error{v.noteOpen, v.noteMilestone, v.checkCall} {
		for i := range h.Calls {
			if err := pass(i, &h.Calls[i]); err != nil {
				return &Error{Line: h.Calls[i].Line, Call: i + 1, Cause: err.Error()}
			}
		}
	}
	return nil
}

var errTooManyEndpoints = fmt.Errorf("the history opens more than the limit of %d endpoints", MaxEndpoints)

type validator struct {
	*History
	lives map[ofi.Addr]*life
	sends map[MsgID]int
}

// life holds the milestones of one endpoint, as indices of calls.
type life struct {
	kind                       ofi.EndpointType
	open, connect, crash, gone int
	peer                       ofi.Addr
}

const never = -1

// start and end put timed and untimed calls on one axis.
func (v *validator) start(i int) int64 {
	if v.Timed {
		return v.Calls[i].Start
	}
	return int64(i)
}

func (v *validator) end(i int) int64 {
	switch {
	case !v.Timed:
		return int64(i)
	case v.Calls[i].Unreturned:
		return maxTime
	}
	return v.Calls[i].End
}

// mayFollow says whether call i can have taken effect after the milestone.
func (v *validator) mayFollow(i, milestone int) bool {
	return milestone != never && v.start(milestone) <= v.end(i)
}

func (v *validator) place(i int) string { return place(v.Calls[i].Line, i+1) }

func (v *validator) noteOpen(i int, c *Call) error {
	if err := c.wellFormed(v.Timed); err != nil || c.Op != Open || c.refused() {
		return err
	}
	if earlier, ok := v.lives[c.Endpoint]; ok {
		return fmt.Errorf("endpoint %s was already opened, on %s; give each endpoint a name of its own",
			quote(c.Endpoint), v.place(earlier.open))
	}
	if len(v.lives) == MaxEndpoints {
		return errTooManyEndpoints
	}
	l := &life{open: i, connect: never, crash: never, gone: never}
	if c.Config != nil {
		l.kind = c.Config.Type
	}
	v.lives[c.Endpoint] = l
	return nil
}

func (v *validator) noteMilestone(i int, c *Call) error {
	if c.Op == Open {
		return nil
	}
	var err error
	c.eachName(func(name *ofi.Addr) {
		if err == nil && v.lives[*name] == nil {
			err = fmt.Errorf("endpoint %s is never opened", quote(*name))
		}
	})
	if err != nil || c.refused() {
		return err
	}
	switch c.Op {
	case Connect:
		return v.noteConnect(i, c)
	case Crash, Close:
		l := v.lives[c.Endpoint]
		if c.Op == Crash && (l.crash == never || v.end(i) < v.end(l.crash)) {
			l.crash = i
		}
		if l.gone == never || v.start(i) < v.start(l.gone) {
			l.gone = i
		}
	}
	return nil
}

func (v *validator) noteConnect(i int, c *Call) error {
	switch c.Peer {
	case "":
		return errors.New(`connect has no "to"`)
	case c.Endpoint:
		return fmt.Errorf("endpoint %s connects to itself", quote(c.Endpoint))
	}
	for _, pair := range [][2]ofi.Addr{{c.Endpoint, c.Peer}, {c.Peer, c.Endpoint}} {
		switch name, l := pair[0], v.lives[pair[0]]; {
		case l.kind != ofi.Connected:
			return fmt.Errorf(`endpoint %s cannot connect, since it was not opened with "type":"msg"`, quote(name))
		case l.connect != never:
			return fmt.Errorf("endpoint %s was already connected, on %s; one line stands for both sides", quote(name), v.place(l.connect))
		case !v.mayFollow(i, l.open):
			return fmt.Errorf("this connect is over before %s is opened, on %s", quote(name), v.place(l.open))
		default:
			l.connect, l.peer = i, pair[1]
		}
	}
	return nil
}

func (v *validator) checkCall(i int, c *Call) error {
	if c.Op == Idle || c.Op == Open {
		return nil
	}
	l := v.lives[c.Endpoint]
	switch {
	case v.start(i) < v.start(l.open):
		return fmt.Errorf("this %s begins before %s is opened, on %s", c.Op, quote(c.Endpoint), v.place(l.open))
	case c.Op == Recover && !c.refused() && !v.mayFollow(i, l.gone):
		return fmt.Errorf("endpoint %s is recovered before it has crashed or closed", quote(c.Endpoint))
	case c.Op == Recover || c.Op == Crash:
	case l.crash != never && v.start(i) > v.end(l.crash):
		return fmt.Errorf("this %s begins after %s crashed, on %s", c.Op, quote(c.Endpoint), v.place(l.crash))
	case c.Op == Send:
		return v.checkSend(i, c, l)
	}
	return nil
}

func (v *validator) checkSend(i int, c *Call, l *life) error {
	connected := l.kind == ofi.Connected
	switch {
	case connected && !v.mayFollow(i, l.connect):
		return fmt.Errorf("endpoint %s is of type msg, and sends with no connection", quote(c.Endpoint))
	case c.refused():
		return nil // it sent nothing, so a retry may use its msg
	case connected && c.Peer != "" && c.Peer != l.peer:
		return fmt.Errorf("endpoint %s sends to %s, but is connected to %s", quote(c.Endpoint), quote(c.Peer), quote(l.peer))
	case !connected && c.Peer == "":
		return errors.New(`send has no "to"`)
	case !connected && v.lives[c.Peer].kind == ofi.Connected:
		return fmt.Errorf("endpoint %s is of type rdm, and sends to %s of type msg", quote(c.Endpoint), quote(c.Peer))
	case c.Msg == 0:
		return nil
	}
	if earlier, ok := v.sends[c.Msg]; ok {
		return fmt.Errorf("msg %d was already sent, on %s", c.Msg, v.place(earlier))
	}
	v.sends[c.Msg] = i
	return nil
}
