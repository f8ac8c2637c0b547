// Package tape turns the calls of a history into actions, and holds them for the checker.
package tape

import (
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Split appends the actions of a call, with the call's own times.
func Split(actions []calls.Action, c *history.Call, names *calls.Names) []calls.Action {
	a := calls.Action{
		Start: c.Start, End: c.End, Line: c.Line, Op: calls.Op(c.Op), Result: c.Result, Endpoint: names.Of(c.Endpoint),
		Flags: flag(c.Unreturned, calls.Unreturned),
	}
	if c.Unreturned {
		a.End = calls.Never
	}
	for i := range c.Entries {
		actions = append(actions, entry(a, i, &c.Entries[i], names))
	}
	for i, event := range c.Events {
		part := a
		part.Part, part.Event, part.Peer, part.Flags = int32(i), event.Kind, names.Of(event.Peer), a.Flags|calls.Answered
		actions = append(actions, part)
	}
	if len(c.Entries)+len(c.Events) > 0 {
		return actions
	}
	a.Peer, a.Context, a.Msg, a.Len, a.Level = names.Of(c.Peer), c.Context, calls.MsgID(c.Msg), c.Len, c.Level
	a.Flags |= flag(c.Inject, calls.Inject) | flag(c.Quiet, calls.Quiet) | flag(c.Multi, calls.Multi) |
		flag(c.Persistent, calls.Persistent) | flag(c.Try, calls.Try) | breakdown(c)
	if c.Tag.Present {
		a.Tag, a.Ignore, a.Flags = c.Tag.Value, c.Ignore, a.Flags|calls.Tagged
	}
	a.Extra = extra(c, names)
	return append(actions, a)
}

func flag(set bool, f calls.Flags) calls.Flags {
	if set {
		return f
	}
	return 0
}

func entry(a calls.Action, part int, e *history.Entry, names *calls.Names) calls.Action {
	a.Part, a.Kind, a.Err, a.Context, a.Msg = int32(part), e.Kind, e.Err, e.Context, calls.MsgID(e.Msg)
	a.Len, a.Overflow, a.Peer = e.Len, e.Overflow, names.Of(e.Source)
	a.Flags |= calls.Answered | flag(e.Release, calls.Release) | flag(e.Corrupt, calls.Corrupt)
	if e.Tag.Present {
		a.Tag, a.Flags = e.Tag.Value, a.Flags|calls.Tagged
	}
	if e.Offset.Present {
		a.Offset, a.Flags = e.Offset.Value, a.Flags|calls.HasOffset
	}
	return a
}

func extra(c *history.Call, names *calls.Names) *calls.Extra {
	switch {
	case c.Op == history.Open && c.Config == nil:
		return &calls.Extra{Config: history.DefaultConfig()}
	case c.Op == history.Open:
		return &calls.Extra{Config: *c.Config}
	case c.Op == history.Credits || c.Op == history.Wait:
		return &calls.Extra{Credits: c.Credits}
	case c.Op == history.Peek && c.Found != nil:
		return &calls.Extra{Found: calls.Envelope{Source: names.Of(c.Found.Source), Len: c.Found.Len, Tag: c.Found.Tag}}
	case c.Op == history.Recover:
		found := make([]calls.MsgID, len(c.Recovered))
		for i, id := range c.Recovered {
			found[i] = calls.MsgID(id)
		}
		return &calls.Extra{Recovered: found}
	}
	return nil
}

// breakdown reads the note with which a test run blames a crash on the provider.
func breakdown(c *history.Call) calls.Flags {
	if c.Op != history.Crash {
		return 0
	}
	begins := func(word ofi.Addr) bool { return strings.HasPrefix(c.Note, string(word+": "+c.Endpoint+": ")) }
	return flag(begins("hang"), calls.Hung) | flag(begins("crash"), calls.Died)
}
