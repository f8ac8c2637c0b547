package worker

import (
	"cmp"
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Request is a line from the coordinator. A field that is absent is zero.
type Request struct {
	ID uint64 `json:"id,omitempty"`
	Op Op     `json:"op"`
	// Slot says which of the worker's endpoints is meant.
	Slot int `json:"slot,omitempty"`

	Endpoint ofi.Addr `json:"ep,omitempty"`
	Limits
	To      ofi.Addr `json:"to,omitempty"`
	Address string   `json:"addr,omitempty"`

	Context ofi.Context   `json:"ctx,omitempty"`
	Len     int           `json:"len,omitempty"`
	Msg     history.MsgID `json:"msg,omitempty"`
	Tag     *uint64       `json:"tag,omitempty"`
	Ignore  uint64        `json:"ignore,omitempty"`
	From    ofi.Addr      `json:"from,omitempty"`
	Level   Level         `json:"level,omitempty"`

	Inject     bool `json:"inject,omitempty"`
	Quiet      bool `json:"quiet,omitempty"`
	Multi      bool `json:"multi,omitempty"`
	Persistent bool `json:"persistent,omitempty"`
	Shared     bool `json:"shared,omitempty"`
	Try        bool `json:"try,omitempty"`
	Block      bool `json:"block,omitempty"`

	Data     *uint64 `json:"data,omitempty"`
	Fence    bool    `json:"fence,omitempty"`
	Reserve  bool    `json:"reserve,omitempty"`
	Reserved bool    `json:"reserved,omitempty"`
	Discard  bool    `json:"discard,omitempty"`
	OneSided

	// Max is the most entries or events to return.
	Max int `json:"max,omitempty"`
	Counts
}

// Reply answers the request with the same ID.
type Reply struct {
	ID     uint64 `json:"id"`
	Result Errno  `json:"result,omitempty"`
	// Note is the provider's own word on a refusal.
	Note string `json:"note,omitempty"`

	Limits
	Address string        `json:"addr,omitempty"`
	Entries []Entry       `json:"entries,omitempty"`
	Events  []Event       `json:"events,omitempty"`
	Found   *Envelope     `json:"found,omitempty"`
	Stray   []ofi.Context `json:"stray,omitempty"`
	// Empty answers unfilled: no byte has been written in that receive.
	Empty bool `json:"empty,omitempty"`
	Counts

	// Remote answers register, Content look, Count count, and Index insert.
	Remote Remote `json:"remote,omitzero"`
	Content
	Count
	Index *uint64 `json:"index,omitempty"`
}

// trace is a line that a worker may write ahead of a reply. It names the provider's function that it is about to call.
type trace struct {
	Calling string `json:"calling,omitempty"`
}

// maxName is the longest name of an endpoint or a function in a line from a worker.
const maxName = 256

// fits returns an error if the reply holds more than the request allows. So no reply can make a history grow by much.
func (r Reply) fits(req Request) error {
	most := batchSize(req)
	if req.Is(history.Recover) {
		most = MaxMsg
	}
	longest, content := 0, r.contentSize()
	for _, entry := range r.Entries {
		longest, content = max(longest, len(entry.Source)), max(content, entry.contentSize())
	}
	for _, event := range r.Events {
		longest = max(longest, len(event.Peer))
	}
	if r.Found != nil {
		longest = max(longest, len(r.Found.Source))
	}
	switch {
	case len(r.Entries) > most:
		return fmt.Errorf("it answered %s with %d entries, where at most %d were asked for", req.Op, len(r.Entries), most)
	case len(r.Events) > most:
		return fmt.Errorf("it answered %s with %d events, where at most %d were asked for", req.Op, len(r.Events), most)
	case content > maxContent:
		return fmt.Errorf("it answered %s with %d bytes of content, where at most %d are allowed", req.Op, content, maxContent)
	case longest > maxName:
		return fmt.Errorf("it answered %s with a name of %d bytes", req.Op, longest)
	}
	return nil
}

// Limits is [ofi.Config] on the wire.
type Limits struct {
	Type         EndpointType `json:"type,omitempty"`
	TxSize       int          `json:"tx_size,omitempty"`
	RxSize       int          `json:"rx_size,omitempty"`
	InjectSize   int          `json:"inject_size,omitempty"`
	MinMultiRecv int          `json:"min_multi_recv,omitempty"`
	MaxLen       int          `json:"max_len,omitempty"`
	MaxPeers     int          `json:"max_peers,omitempty"`

	Caps     Caps     `json:"caps,omitempty"`
	Counters Counters `json:"counters,omitempty"`
	Order    Order    `json:"order,omitempty"`
	MaxRAW   int      `json:"max_raw,omitempty"`
	MaxWAR   int      `json:"max_war,omitempty"`
	MaxWAW   int      `json:"max_waw,omitempty"`
}

// Config converts from the wire.
func (l Limits) Config() ofi.Config {
	c := ofi.Config{
		Type: ofi.EndpointType(l.Type), TxSize: l.TxSize, RxSize: l.RxSize, InjectSize: l.InjectSize,
		MinMultiRecv: l.MinMultiRecv, MaxLen: l.MaxLen, MaxPeers: l.MaxPeers,
		Caps: ofi.Caps(l.Caps), Order: ofi.Order(l.Order), Limits: ofi.OrderLimits{RAW: l.MaxRAW, WAR: l.MaxWAR, WAW: l.MaxWAW},
	}
	for kind := range c.Counters {
		c.Counters[kind] = l.Counters&CountersOf(ofi.CountKind(kind)) != 0
	}
	return c
}

// limitsOf leaves out the features, since an open grants exactly those that it was asked for.
func limitsOf(c ofi.Config) Limits {
	return Limits{
		Type: EndpointType(c.Type), TxSize: c.TxSize, RxSize: c.RxSize, InjectSize: c.InjectSize,
		MinMultiRecv: c.MinMultiRecv, MaxLen: c.MaxLen, MaxPeers: c.MaxPeers,
		Order: Order(c.Order), MaxRAW: c.Limits.RAW, MaxWAR: c.Limits.WAR, MaxWAW: c.Limits.WAW,
	}
}

// Counts is [ofi.Credits] on the wire.
type Counts struct {
	Tx *int `json:"tx,omitempty"`
	Rx *int `json:"rx,omitempty"`
}

// Credits converts from the wire.
func (c Counts) Credits() ofi.Credits {
	return ofi.Credits{Tx: optional(c.Tx), Rx: optional(c.Rx)}
}

// Filter returns the filter of a recv or peek.
func (r Request) Filter() ofi.Filter {
	return ofi.Filter{From: r.From, Tag: optional(r.Tag), Ignore: r.Ignore}
}

// Line returns the line of a history that records the request, still without
// its answer. Only a request for one of a history's ops has one.
func (r Request) Line() (_ history.Call, ok bool) {
	op, ok := r.Op.recorded()
	call := history.Call{
		Op: op, Endpoint: r.Endpoint, Peer: cmp.Or(r.To, r.From),
		Context: r.Context, Len: r.Len, Msg: r.Msg, Tag: optional(r.Tag), Ignore: r.Ignore, Credits: r.Credits(),
		Level: ofi.Level(r.Level), Inject: r.Inject, Quiet: r.Quiet, Multi: r.Multi, Persistent: r.Persistent, Try: r.Try,
		Data: optional(r.Data), Fence: r.Fence, Reserve: r.Reserve, Reserved: r.Reserved, Discard: r.Discard,
		OneSided: r.oneSidedOf(op, r.Len),
	}
	if r.Is(history.Atomic) {
		call.Len = calls.WordSize
	}
	if r.Is(history.Open) {
		call.Config = &ofi.Config{Type: ofi.EndpointType(r.Type)}
	}
	return call, ok
}

// Entry is [history.Entry] on the wire.
type Entry struct {
	Kind     EntryKind     `json:"kind"`
	Context  ofi.Context   `json:"ctx,omitempty"`
	Err      Errno         `json:"err,omitempty"`
	Len      int           `json:"len,omitempty"`
	Overflow int           `json:"olen,omitempty"`
	Offset   *int          `json:"off,omitempty"`
	Source   ofi.Addr      `json:"src,omitempty"`
	Tag      *uint64       `json:"tag,omitempty"`
	Release  bool          `json:"release,omitempty"`
	Msg      history.MsgID `json:"msg,omitempty"`
	Corrupt  bool          `json:"corrupt,omitempty"`
	Data     *uint64       `json:"data,omitempty"`
	Old      *uint64       `json:"old,omitempty"`
	Content
}

// Recorded converts from the wire.
func (e Entry) Recorded() history.Entry {
	entry := history.Entry{
		Entry: ofi.Entry{
			Kind: ofi.EntryKind(e.Kind), Err: ofi.Errno(e.Err), Release: e.Release, Context: e.Context,
			Len: e.Len, Overflow: e.Overflow, Offset: optional(e.Offset), Source: e.Source, Tag: optional(e.Tag),
			Data: optional(e.Data), Old: optional(e.Old),
		},
		Msg: e.Msg, Corrupt: e.Corrupt,
	}
	if e.contentSize() > 0 {
		entry.Content = new(e.Seen())
	}
	return entry
}

func entryOf(e ofi.Entry) Entry {
	return Entry{
		Kind: EntryKind(e.Kind), Err: Errno(e.Err), Release: e.Release, Context: e.Context,
		Len: e.Len, Overflow: e.Overflow, Offset: pointer(e.Offset), Source: e.Source, Tag: pointer(e.Tag),
		Data: pointer(e.Data), Old: pointer(e.Old),
	}
}

// Event is [ofi.Event] on the wire.
type Event struct {
	Kind EventKind `json:"kind"`
	Peer ofi.Addr  `json:"peer,omitempty"`
}

// Envelope is [ofi.Envelope] on the wire.
type Envelope struct {
	Source ofi.Addr `json:"src,omitempty"`
	Len    int      `json:"len"`
	Tag    *uint64  `json:"tag,omitempty"`
	Data   *uint64  `json:"data,omitempty"`
}

// Recorded converts from the wire.
func (e Envelope) Recorded() ofi.Envelope {
	return ofi.Envelope{Source: e.Source, Len: e.Len, Tag: optional(e.Tag), Data: optional(e.Data)}
}

func optional[T comparable](p *T) ofi.Optional[T] {
	if p == nil {
		return ofi.Optional[T]{}
	}
	return ofi.Some(*p)
}

func pointer[T comparable](o ofi.Optional[T]) *T {
	if !o.Present {
		return nil
	}
	return &o.Value
}
