package infer

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Pairer meets each op twice, in order of time: when it begins, and when it is
// due. So when an entry is due, every post that it can be about has begun.
type Pairer struct {
	profile *contract.Profile
	names   *calls.Names

	tidyEvery int // ops
	count     int
	last      *Op
	running   queue // by End
	lastDue   int64 // the End of the op that was due before this one
	endpoints []*Endpoint

	chains    shelf[chain]
	alike     shelf[queue] // see chain.go
	lanes     shelf[lane]
	notices   shelf[noticeLane]
	sends     map[calls.MsgID]*Op // those that no entry has named
	queues    map[calls.Name]sharedQueue
	holders   shelf[[]holder] // see queue.go
	addresses map[address]inserts
	reserved  map[reservation][]*Op // the peeks that no receive or discard has followed
	// horizon is a time before which nothing that is still running began.
	horizon int64

	access

	open, undelivered int
	noticesOwed       int
	endings           bool // a shutdown, close or crash has begun
	overruns          bool // some message may have been truncated
	troubled          bool // there has been an error entry, an ending or a batch
	cancels           bool // one has begun
	commits           bool // some send waits for one
	undefined         bool // some post may end in any way, or never
	shutdowns         bool // one has begun

	// Guessing says that some entry may belong to another endpoint or direction than it was
	// given, or that a send began before its connect, so that no count holds.
	Guessing bool
	// Paired, if set, hears of each op that is due, once it is paired.
	Paired func(*Op)
}

// Endpoint is what a Pairer knows of an endpoint, from the ops begun so far.
type Endpoint struct {
	// Milestones are the calls that changed its life or its connection.
	Milestones []*Op
	Peer       calls.Name
	// Ending says that a shutdown, close or crash has begun, and Leaky a read that never returned.
	Ending, Leaky bool
	// Cancels says that it has canceled a send.
	Cancels bool
	// FailedSend says that a send of it has ended in an error, and FailedReceive that a receive has, with no message.
	FailedSend, FailedReceive bool
	// Nameless says that not every entry can be trusted to name its message, and Tainted that bytes may be anything.
	Nameless, Tainted bool
	// Sloppy says that not even the number of its outstanding posts is sure.
	Sloppy bool
	// Reserves says that a peek has reserved or discarded, and Batches that a post has been withheld.
	Reserves, Batches bool
	// Longest is the longest message sent to it.
	Longest int
	// LastDelivery is when its latest entry with a message was due.
	LastDelivery int64

	bound                                     calls.Bound
	last                                      [2]lastPost
	opened, connected, closing, namelessSends bool
	aimed                                     map[aim]int // the cancels and touches that are running
	shortest                                  int         // of its receives
	lengths                                   uint64      // of the messages to it, a bit for each modulo 64
	masks                                     []uint64    // the ignore masks of its receives
	quiet                                     quietSends
	lastFailure                               *Op
	credits                                   [2]account
	inbound
	notices
}

type quietSends struct{ any, withContext, lending bool }

// Bound returns what e was opened with.
func (e *Endpoint) Bound() *calls.Bound { return &e.bound }

// MayTruncate reports whether any message can have been truncated at e.
func (e *Endpoint) MayTruncate() bool { return e.Longest > e.shortest }

// mayGet reports whether a message of this length can have been sent to e.
func (e *Endpoint) mayGet(length int) bool {
	return length <= e.Longest && e.lengths>>(length&63)&1 != 0
}

// NewPairer returns a Pairer that has seen nothing.
func NewPairer(profile *contract.Profile, names *calls.Names) *Pairer {
	p := &Pairer{profile: profile, names: names, sends: map[calls.MsgID]*Op{}, lastDue: -1, tidyEvery: 1024,
		queues: map[calls.Name]sharedQueue{}, addresses: map[address]inserts{}, reserved: map[reservation][]*Op{},
	}
	p.keyed, p.named = map[regionKey][]*Op{}, map[regionName]*Op{}
	p.notices = newShelf(func(l *noticeLane) bool { return l.puts.first(lacksNotice).op == nil })
	p.chains = newShelf(func(c *chain) bool { return c.spent(p.horizon) })
	p.notices.reuses, p.chains.reuses = true, true // chains only until holders point to them
	p.alike = newShelf(func(q *queue) bool { return q.first(unended).op == nil })
	p.lanes = newShelf(func(l *lane) bool { return l.waiting == 0 })
	return p
}

// Endpoint returns what is known of an endpoint.
func (p *Pairer) Endpoint(name calls.Name) *Endpoint {
	for int(name) >= len(p.endpoints) {
		p.endpoints = append(p.endpoints, &Endpoint{shortest: contract.AnyGap, aimed: map[aim]int{}})
	}
	return p.endpoints[name]
}

// Add takes the next op in order of Start.
func (p *Pairer) Add(o *Op) {
	p.Advance(o.Start - 1)
	if o.ID = p.count; o.Part > 0 {
		o.Previous = p.last
	}
	p.count, p.last = p.count+1, o
	if p.count%p.tidyEvery == 0 {
		p.tidy(o.Start)
	}
	if p.begin(o); o.End != calls.Never {
		p.running.push(o.End, o)
	}
}

// Advance handles the ops that are due by a time. No op that begins by then may follow.
func (p *Pairer) Advance(now int64) {
	for len(p.running) > 0 && p.running[0].rank <= now {
		o := p.running.pop()
		p.due(o)
		if p.lastDue = o.End; p.Paired != nil {
			p.Paired(o)
		}
	}
}

func (p *Pairer) tidy(now int64) {
	p.horizon = now
	for _, r := range p.running {
		p.horizon = min(p.horizon, r.op.Start)
	}
	p.chains.tidy()
	p.alike.tidy()
	p.notices.tidy()
	if p.lanes.tidy(); p.holders.spent != nil {
		p.holders.tidy()
	}
}

func (p *Pairer) begin(o *Op) {
	e := p.Endpoint(o.Endpoint)
	p.beginCredits(e, o)
	p.troubled = p.troubled || o.Err != ofi.OK || o.Op == calls.Close || o.Op == calls.Crash || o.Is(calls.More)
	switch o.Op {
	case calls.Send, calls.Recv, calls.Put, calls.Get, calls.Atomic:
		if p.noteBatch(e, o); o.IsPost() {
			p.beginPost(e, o)
			p.meetAimed(e, o)
		}
	case calls.Read, calls.Events:
		o.Harmless = !o.Is(calls.Answered|calls.Unreturned) && o.Result == ofi.OK && (e.opened || o.Endpoint == calls.Nobody)
		if o.Op == calls.Read && o.Is(calls.Unreturned) {
			p.leak(o)
		} else if o.Op == calls.Events && o.Is(calls.Answered) {
			e.Milestones = append(e.Milestones, o)
		}
	case calls.Peek:
		if o.Takes() {
			p.beginTake(e, o)
		}
	case calls.Register, calls.Deregister:
		if o.Result == ofi.OK {
			p.beginRegion(e, o)
		}
	case calls.Look, calls.Store, calls.Count, calls.CountWait, calls.CountAdd, calls.CountSet:
		o.Harmless = true
	case calls.Insert, calls.Remove:
		p.beginAddress(o)
	case calls.Cancel:
		e.countAimed(o, 1)
		p.noteCancel(e, o)
	case calls.Touch:
		e.countAimed(o, 1)
		p.noteTouch(e, o)
	case calls.Open, calls.Connect, calls.Finish, calls.Shutdown, calls.Close, calls.Crash:
		if !contract.HasOwnGuard(&o.Action) || o.Result == ofi.ErrAgain {
			break
		}
		e.Milestones = append(e.Milestones, o)
		e.Ending = e.Ending || o.Op == calls.Shutdown || o.Op == calls.Close || o.Op == calls.Crash
		p.endings = p.endings || e.Ending
		switch e.closing, p.shutdowns = e.closing || o.Op == calls.Close, p.shutdowns || o.Op == calls.Shutdown; o.Op {
		case calls.Connect:
			peer := p.Endpoint(o.Peer)
			if e.Peer, peer.Peer = o.Peer, o.Endpoint; p.Endpoint(calls.Nobody).Nameless {
				p.Guessing, e.Tainted, peer.Tainted = true, true, true // a send has begun with no target, and may be theirs
			}
		case calls.Open:
			e.connected = o.Extra.Config.Type == ofi.Connected
			p.bind(e, o)
		}
	}
}

func (p *Pairer) beginPost(e *Endpoint, o *Op) {
	if known, needed := p.addressOf(e, o); needed && known.over == 0 {
		p.undefined = true
	}
	if o.To = o.Endpoint; o.Op == calls.Recv {
		if o.Is(calls.Reserved) {
			e.uncounted = true
		}
		if e.shortest = min(e.shortest, o.Len); o.Is(calls.Multi) {
			e.shortest = 0
		}
		p.overruns = p.overruns || e.MayTruncate()
		e.learnMask(o)
		p.join(o)
		return
	}
	if o.To = o.Peer; o.To == calls.Nobody {
		o.To = e.Peer
	}
	if o.Op == calls.Send {
		p.beginSend(o)
	} else {
		p.beginOneSided(e, o)
	}
	if o.Is(calls.Quiet) {
		e.quiet = quietSends{true, e.quiet.withContext || o.Context != 0, e.quiet.lending || !o.Is(calls.Inject) && o.Op == calls.Send}
	} else {
		p.join(o)
	}
}

func (p *Pairer) beginSend(o *Op) {
	to := p.Endpoint(o.To)
	to.lengths |= 1 << (o.Len & 63)
	to.Longest, p.commits = max(to.Longest, o.Len), p.commits || o.Level == ofi.LevelCommit
	if p.overruns = p.overruns || to.MayTruncate(); o.Msg != 0 && o.To != calls.Nobody && p.sends[o.Msg] == nil {
		p.sends[o.Msg] = o
	} else {
		to.Nameless, to.namelessSends = true, true
	}
	p.countSend(to, o)
}

func (p *Pairer) due(o *Op) {
	sure := !o.IsEntry() || p.attribute(o)
	e := p.Endpoint(o.Endpoint)
	o.Harmless = o.Harmless && (o.Op.OnMemory() || !e.Ending && (o.Endpoint != calls.Nobody || !p.shutdowns))
	p.dueCredits(e, o)
	switch {
	case o.Kind == ofi.EntryNotice:
		if o.Unordered = true; o.IsNotice() {
			p.pairNotice(e, o)
		}
		if o.Named = o.Named && sure; o.IsNotice() && e.bound.RxCQData {
			p.pairWithPost(e, o)
		}
	case o.IsEntry():
		o.Unordered, o.sizeless = e.Leaky, o.Err == ofi.OK && e.bound.Format == calls.FormatContext
		if p.pairWithPost(e, o); o.Delivers() {
			p.pairWithSend(e, o)
		} else if o.Post != nil && o.Post.Op.OneSided() && o.Post.Post != nil {
			p.noteLanding(o)
		}
		o.Named, o.Unordered = o.Named && sure, o.Unordered || o.Post != nil && (o.Post.Is(calls.Reserved) || o.Post.Unsure && e.Reserves)
	case o.Op == calls.Discard && o.Result == ofi.OK:
		p.useReservation(e, o)
	case o.Op == calls.Insert && o.Result == ofi.OK:
		p.dueInsert(o)
	case o.IsPost():
		if known, needed := p.addressOf(e, o); needed && known.begun == 0 {
			p.refute(o, contract.AddressInUse, "%v posted with the address of %v, which was never inserted.", o.Peer)
		} else if o.Is(calls.Reserved) {
			p.useReservation(e, o)
		}
		if o.lane != nil {
			o.counts[0] = o.lane.sent
		}
		if p.profile.UniqueContexts && o.Context != 0 && !o.Is(calls.Quiet) && !e.Leaky {
			p.proveLent(e, o, contract.ContextInUse, "%v posted with the context of %v, which had no final entry yet.")
		}
	case o.Op == calls.Open:
		e.opened = e.opened || o.Result == ofi.OK
	case o.Op == calls.Cancel:
		e.countAimed(o, -1)
		p.noteCancel(e, o)
	case o.Op == calls.Touch:
		e.countAimed(o, -1)
		if !e.quiet.withContext && (o.Context != 0 || !e.quiet.any) {
			p.proveLent(e, o, contract.OwnedBuffer, "%v wrote or freed the buffer of %v before reading its final entry.")
		}
	case o.Op == calls.Idle && len(p.running) == 0 && p.lastDue < o.Start:
		if p.proveBatches(o); !p.Guessing && !p.undefined {
			p.proveDebts(o)
		}
	case o.Op == calls.Recover && o.Result == ofi.OK && !o.Is(calls.Unreturned):
		p.noteRecovery(o)
	case o.Op == calls.Stray && e.opened:
		p.refute(o, contract.HandsOff, "at %v, bytes changed outside every outstanding receive.")
	case o.Is(calls.Hung | calls.Died):
		p.refute(o, contract.Returns, "a call of %v never returned from the provider.")
	case o.Result == ofi.ErrPendingSends && o.Op.TakesEffect(o.Result) && p.profile.ExactRefusals:
		p.refute(o, contract.PendingSends, "%v called %v with a send outstanding.", o.Op)
	}
}

// refute marks an op as impossible. The story begins with its endpoint.
func (p *Pairer) refute(o *Op, rule contract.Rule, format string, args ...any) {
	if o.Impossible == nil && !p.Guessing {
		o.Edit().Impossible = contract.Tell(p.names, rule, &o.Action, format, append([]any{cmp.Or(o.Endpoint, o.Object)}, args...)...)
	}
}

func (p *Pairer) pairWithSend(e *Endpoint, entry *Op) {
	if e.LastDelivery = entry.End; entry.Is(calls.Corrupt) && !e.Tainted {
		p.refute(entry, contract.Payload, "%v found bytes in its buffer that no send held.")
	}
	if entry.Err == ofi.ErrTruncated && !e.mayGet(entry.Len+entry.Overflow) && !e.Tainted && !p.undefined && !e.uncounted {
		p.refute(entry, contract.ErrorDetails, "%v read truncated with %d bytes kept and %d lost, but no message to it has that length.", entry.Len, entry.Overflow)
	}
	switch send := p.sends[entry.Msg]; {
	case send != nil && send.To == entry.Endpoint:
		delete(p.sends, entry.Msg)
		send.Partner, entry.Partner, entry.Named = entry, send, !e.namelessSends && !e.Tainted
	case entry.Msg == 0:
		e.Nameless = true
	case !e.Nameless && !e.Tainted:
		p.refute(entry, contract.Payload, "%v received message %d, but no send to it that is still to be received has that id.", entry.Msg)
	}
	p.countDelivery(e, entry)
}

func (p *Pairer) noteRecovery(recovery *Op) {
	found := contract.Recovered(&recovery.Action)
	for id, send := range p.sends {
		if send.To == recovery.Endpoint && send.Recovery == nil && !p.Endpoint(send.To).namelessSends {
			send.Edit().Recovery, send.Edit().Whole = recovery, found[id]
		}
	}
}

// Unnamed returns the earliest wanted send to an endpoint that has an id which no entry has named, or nil.
func (p *Pairer) Unnamed(at calls.Name, wanted func(send *Op) bool) (earliest *Op) {
	for _, send := range p.sends {
		if send.To == at && (earliest == nil || send.ID < earliest.ID) && wanted(send) {
			earliest = send
		}
	}
	return earliest
}
