package calls

import (
	"cmp"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// Split appends the actions of a call, with the call's own times.
func (c *Call) Split(actions []Action, names *Names) []Action { return c.SplitIn(nil, actions, names) }

// SplitIn is [Call.Split] with a room for what the entries have brought.
func (c *Call) SplitIn(room *Room, actions []Action, names *Names) []Action {
	first, endpoint, object := len(actions), names.Of(c.Endpoint), Nobody
	if c.Queue != "" || c.AV != "" || c.Domain != "" {
		object = names.Of(ofi.Addr(cmp.Or(c.Queue, c.AV, c.Domain)))
	}
	actions = append(actions, make([]Action, max(1, len(c.Entries)+len(c.Events)))...)
	// An action is large, so each is filled in where it lies.
	for i := range actions[first:] {
		a := &actions[first+i]
		a.Start, a.End, a.Line, a.Op, a.Result, a.Endpoint, a.Part = c.Start, c.End, c.Line, c.Op, c.Result, endpoint, int32(i)
		if a.Object = object; c.Unreturned {
			a.End, a.Flags = Never, Unreturned
		}
		switch event := i - len(c.Entries); {
		case event < 0:
			a.setEntry(&c.Entries[i], names, room)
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
		flagIf(c.Persistent, Persistent) | flagIf(c.Try, Try) | flagIf(c.Fence, Fence) | blame(c) |
		flagIf(c.More, More) | flagIf(c.Reserve, Reserves) | flagIf(c.Discard, Discards) | flagIf(c.Reserved, Reserved)
	switch c.Op {
	case Insert:
		a.setData(c.Index)
	case Send, Put, Atomic:
		a.setData(c.Data)
	}
	if c.Tag.Present {
		a.Tag, a.Ignore, a.Flags = c.Tag.Value, c.Ignore, a.Flags|Tagged
	}
	a.Extra, a.OneSided = extraOf(c, names), c.OneSided
}

func flagIf(set bool, f Flags) Flags {
	if set {
		return f
	}
	return 0
}

func (a *Action) setEntry(e *Entry, names *Names, room *Room) {
	a.Kind, a.Err, a.Context, a.Msg = e.Kind, e.Err, e.Context, e.Msg
	a.Len, a.Overflow, a.Peer = e.Len, e.Overflow, names.Of(e.Source)
	a.Flags |= Answered | flagIf(e.Release, Release) | flagIf(e.Corrupt, Corrupt) | flagIf(e.NoKind, AnyKind)
	if a.setData(e.Data); a.Endpoint == Nobody {
		a.Endpoint, a.Flags = names.Of(e.Endpoint), a.Flags|flagIf(e.Endpoint == "", AnyEndpoint)
	}
	if e.Tag.Present {
		a.Tag, a.Flags = e.Tag.Value, a.Flags|Tagged
	}
	if e.Offset.Present {
		a.Offset, a.Flags = e.Offset.Value, a.Flags|HasOffset
	}
	if e.Content == nil && !e.Old.Present {
		return
	}
	a.OneSided = room.New()
	if a.OneSided.Value = e.Old; e.Content != nil {
		a.OneSided.Content = *e.Content
	}
}

func extraOf(c *Call, names *Names) *Extra {
	switch {
	case c.Op == Open:
		x := &Extra{Config: DefaultConfig()}
		if c.Config != nil {
			x.Config = *c.Config
		}
		if b := c.Binding; b != nil {
			of := func(object string) Name { return names.Of(ofi.Addr(object)) }
			x.Bound = &Bound{of(b.AV), of(b.TxQueue), of(b.RxQueue), of(b.Domain), b.Terms}
		}
		return x
	case c.Op == Credits || c.Op == Wait:
		return &Extra{Credits: c.Credits}
	case c.Op == Peek && c.Found != nil:
		return &Extra{Found: Envelope{Source: names.Of(c.Found.Source), Len: c.Found.Len, Tag: c.Found.Tag, Data: c.Found.Data}}
	case c.Op == Recover:
		return &Extra{Recovered: c.Recovered}
	}
	return nil
}

// OversleptNote begins the note of a read that is [Overslept].
const OversleptNote = "still asleep, though an entry turned out to be ready"

// blame reads the note with which a test run blames a crash or a timeout on the provider.
func blame(c *Call) Flags {
	if c.Op == Read && c.Result == ofi.ErrTimeout {
		return flagIf(strings.HasPrefix(c.Note, OversleptNote), Overslept)
	}
	if c.Op != Crash {
		return 0
	}
	begins := func(word ofi.Addr) bool { return strings.HasPrefix(c.Note, string(word+": "+c.Endpoint+": ")) }
	return flagIf(begins("hang"), Hung) | flagIf(begins("crash"), Died)
}

// Join is the inverse of [Call.Split], for a call that has only the fields of its op.
// It cannot give back the texts for display, an Ignore with no Tag, or a nil Config.
func Join(actions []Action, names *Names) Call {
	a := &actions[0]
	c := Call{
		Op: a.Op, Result: a.Result, Unreturned: a.Is(Unreturned), Endpoint: names.Addr(a.Endpoint),
		Start: a.Start, End: a.End, Line: a.Line,
	}
	if c.Unreturned {
		c.End = 0
	}
	spell := func(object Name) string { return string(names.Addr(object)) }
	switch {
	case a.Object == Nobody:
	case a.Op == Read:
		c.Queue, c.Endpoint = spell(a.Object), ""
	case a.Op == Insert || a.Op == Remove:
		c.AV = spell(a.Object)
	default:
		c.Domain = spell(a.Object)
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
		c.More, c.Reserve, c.Discard, c.Reserved = a.Is(More), a.Is(Reserves), a.Is(Discards), a.Is(Reserved)
		if c.Fence, c.OneSided = a.Is(Fence), a.OneSided; a.Op == Insert {
			c.Index = a.CQData()
		} else {
			c.Data = a.CQData()
		}
	}
	if x := a.Extra; x != nil {
		c.Credits, c.Recovered = x.Credits, x.Recovered
		switch c.Op {
		case Open:
			if c.Config = &x.Config; x.Bound != nil {
				b := x.Bound
				c.Binding = &Binding{spell(b.AV), spell(b.TxQueue), spell(b.RxQueue), spell(b.Domain), b.Terms}
			}
		case Peek:
			c.Found = &ofi.Envelope{Source: names.Addr(x.Found.Source), Len: x.Found.Len, Tag: x.Found.Tag, Data: x.Found.Data}
		}
	}
	return c
}

func (a *Action) joinEntry(names *Names) Entry {
	e := Entry{Msg: a.Msg, Corrupt: a.Is(Corrupt), NoKind: a.Is(AnyKind), Entry: ofi.Entry{
		Kind: a.Kind, Err: a.Err, Release: a.Is(Release), Context: a.Context, Len: a.Len, Overflow: a.Overflow,
		Source: names.Addr(a.Peer), Data: a.CQData(),
		Offset: ofi.Optional[int]{Value: a.Offset, Present: a.Is(HasOffset)},
		Tag:    ofi.Optional[uint64]{Value: a.Tag, Present: a.Is(Tagged)},
	}}
	if x := a.OneSided; x != nil {
		if e.Old = x.Value; !x.Content.IsZero() {
			e.Content = &x.Content
		}
	}
	if a.Object != Nobody && !a.Is(AnyEndpoint) {
		e.Endpoint = names.Addr(a.Endpoint)
	}
	return e
}
