package calls

import (
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// Split appends the actions of a call, with the call's own times.
func (c *Call) Split(actions []Action, names *Names) []Action {
	first, endpoint := len(actions), names.Of(c.Endpoint)
	actions = append(actions, make([]Action, max(1, len(c.Entries)+len(c.Events)))...)
	// An action is large, so each is filled in where it lies.
	for i := range actions[first:] {
		a := &actions[first+i]
		a.Start, a.End, a.Line, a.Op, a.Result, a.Endpoint, a.Part = c.Start, c.End, c.Line, c.Op, c.Result, endpoint, int32(i)
		if c.Unreturned {
			a.End, a.Flags = Never, Unreturned
		}
		switch event := i - len(c.Entries); {
		case event < 0:
			a.setEntry(&c.Entries[i], names)
		case event < len(c.Events):
			a.Event, a.Peer, a.Flags = c.Events[event].Kind, names.Of(c.Events[event].Peer), a.Flags|Answered
		default:
			a.setArguments(c, names)
		}
	}
	return actions
}

func (a *Action) setArguments(c *Call, names *Names) {
	a.Peer, a.Context, a.Msg, a.Len, a.Level = names.Of(c.Peer), c.Context, c.Msg, c.Len, c.Level
	a.Flags |= flagIf(c.Inject, Inject) | flagIf(c.Quiet, Quiet) | flagIf(c.Multi, Multi) |
		flagIf(c.Persistent, Persistent) | flagIf(c.Try, Try) | breakdown(c)
	if c.Tag.Present {
		a.Tag, a.Ignore, a.Flags = c.Tag.Value, c.Ignore, a.Flags|Tagged
	}
	a.Extra = extraOf(c, names)
}

func flagIf(set bool, f Flags) Flags {
	if set {
		return f
	}
	return 0
}

func (a *Action) setEntry(e *Entry, names *Names) {
	a.Kind, a.Err, a.Context, a.Msg = e.Kind, e.Err, e.Context, e.Msg
	a.Len, a.Overflow, a.Peer = e.Len, e.Overflow, names.Of(e.Source)
	a.Flags |= Answered | flagIf(e.Release, Release) | flagIf(e.Corrupt, Corrupt)
	if e.Tag.Present {
		a.Tag, a.Flags = e.Tag.Value, a.Flags|Tagged
	}
	if e.Offset.Present {
		a.Offset, a.Flags = e.Offset.Value, a.Flags|HasOffset
	}
}

func extraOf(c *Call, names *Names) *Extra {
	switch {
	case c.Op == Open && c.Config == nil:
		return &Extra{Config: DefaultConfig()}
	case c.Op == Open:
		return &Extra{Config: *c.Config}
	case c.Op == Credits || c.Op == Wait:
		return &Extra{Credits: c.Credits}
	case c.Op == Peek && c.Found != nil:
		return &Extra{Found: Envelope{Source: names.Of(c.Found.Source), Len: c.Found.Len, Tag: c.Found.Tag}}
	case c.Op == Recover:
		return &Extra{Recovered: c.Recovered}
	}
	return nil
}

// breakdown reads the note with which a test run blames a crash on the provider.
func breakdown(c *Call) Flags {
	if c.Op != Crash {
		return 0
	}
	begins := func(word ofi.Addr) bool { return strings.HasPrefix(c.Note, string(word+": "+c.Endpoint+": ")) }
	return flagIf(begins("hang"), Hung) | flagIf(begins("crash"), Died)
}

// Join is the inverse of [Call.Split], for a call that has only the fields of its op.
// It cannot give back Thread, Note, an Ignore with no Tag, or a nil Config.
func Join(actions []Action, names *Names) Call {
	a := &actions[0]
	c := Call{
		Op: a.Op, Result: a.Result, Unreturned: a.Is(Unreturned), Endpoint: names.Addr(a.Endpoint),
		Start: a.Start, End: a.End, Line: a.Line,
	}
	if c.Unreturned {
		c.End = 0
	}
	switch {
	case a.IsEntry():
		c.Entries = make([]Entry, len(actions))
		for i := range actions {
			c.Entries[i] = actions[i].joinEntry(names)
		}
	case a.Is(Answered):
		for _, part := range actions {
			c.Events = append(c.Events, ofi.Event{Kind: part.Event, Peer: names.Addr(part.Peer)})
		}
	default:
		c.Peer, c.Context, c.Msg, c.Len, c.Level = names.Addr(a.Peer), a.Context, a.Msg, a.Len, a.Level
		c.Inject, c.Quiet, c.Multi, c.Persistent, c.Try = a.Is(Inject), a.Is(Quiet), a.Is(Multi), a.Is(Persistent), a.Is(Try)
		c.Tag, c.Ignore = ofi.Optional[uint64]{Value: a.Tag, Present: a.Is(Tagged)}, a.Ignore
	}
	if x := a.Extra; x != nil {
		c.Credits, c.Recovered = x.Credits, x.Recovered
		switch c.Op {
		case Open:
			c.Config = &x.Config
		case Peek:
			c.Found = &ofi.Envelope{Source: names.Addr(x.Found.Source), Len: x.Found.Len, Tag: x.Found.Tag}
		}
	}
	return c
}

func (a *Action) joinEntry(names *Names) Entry {
	return Entry{Msg: a.Msg, Corrupt: a.Is(Corrupt), Entry: ofi.Entry{
		Kind: a.Kind, Err: a.Err, Release: a.Is(Release), Context: a.Context, Len: a.Len, Overflow: a.Overflow,
		Source: names.Addr(a.Peer),
		Offset: ofi.Optional[int]{Value: a.Offset, Present: a.Is(HasOffset)},
		Tag:    ofi.Optional[uint64]{Value: a.Tag, Present: a.Is(Tagged)},
	}}
}
