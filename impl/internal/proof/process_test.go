package proof

import (
	"context"
	"errors"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/interleave"
	"github.com/ofispec/ofispec/ofi"
)

// process is an application with one endpoint. Its methods are the words of
// which scenarios are written: each makes a call and records it.
type process struct {
	world *world
	index int
	// name is the endpoint's. In the history it is label, which a successor does not share.
	name, label ofi.Addr
	home        *home
	endpoint    *engine.Endpoint
	recorder

	mortal, killed bool
	alerts         int  // how often the bell may yet be answered between calls
	retried        bool // a region's Close has timed out
	finished       interleave.Flag
	allocated      int
	wroteTo        *process

	posts    []*post
	guards   [][]byte // the words around its regions
	receipts []receipt
	patience patience
}

type receipt struct {
	ofi.Receipt
	msg history.MsgID
}

// patience is the context of blocking calls. There is no clock: it ends only if
// the scenario says so, or when every process is asleep for good.
type patience struct {
	context.Context
	ended, starved bool
}

func (c *patience) Err() error {
	if c.ended || c.starved {
		return context.DeadlineExceeded
	}
	return nil
}

func (p *process) starve() { p.patience.starved = true }

// open opens the endpoint.
func (p *process) open() {
	sc := p.world.scenario
	p.patience.Context = context.Background()
	cfg := ofi.Config{Type: sc.typ, TxSize: sc.txSize, RxSize: 8, InjectSize: 16, Caps: sc.caps()}
	binding := &history.Binding{}
	for _, kind := range sc.counters {
		cfg.Counters[kind], binding.Counters[kind] = true, kind.String()
	}
	p.begin(history.Call{Op: history.Open})
	var err error
	p.endpoint, err = engine.Open(p.name, cfg, engine.Settings{
		Host: p.home, ID: p.home.id(), Born: uint64(p.index), Single: sc.single, Tuning: sc.tuning(),
		DrainContext: func() (context.Context, context.CancelFunc) { return &p.patience, func() {} },
	})
	if err != nil {
		panic(err)
	}
	cfg = p.endpoint.Config()
	if p.call.Config = &cfg; cfg.Caps != 0 {
		binding.TxOrder, binding.RxOrder, binding.Limits = ofi.Some(cfg.Order), ofi.Some(cfg.Order), cfg.Limits
		p.call.Binding = binding
	}
	p.end(nil)
}

func (p *process) peer() *process {
	if p.index == 1 {
		return p.world.processes[0]
	}
	return p.world.processes[1]
}

// message says how a send travels: see scenario.tuning.
type message struct {
	size          int
	direct, quiet bool
	tag           ofi.Optional[uint64]
}

var (
	inline = message{size: 1}
	// A body is eager if the scenario has an eager area, and otherwise streamed: a
	// short one in one piece, and a long one round the stream and back.
	shortBody  = message{size: 2}
	threeBytes = message{size: 3}
	longBody   = message{size: 7}
	manyChunks = message{size: 19}
	direct     = message{size: 7, direct: true}

	// This is inline only if InlineMax is raised, and is then copied as two words that overlap.
	taggedWords = message{size: 9, tag: ofi.Some[uint64](3)}
	// These are long enough for the bulk copies of amd64, and end inside a cache line.
	overAPage  = message{size: 4<<10 + 3}
	longDirect = message{size: 256<<10 + 3, direct: true}
)

func quiet(m message) message {
	m.quiet = true
	return m
}

// send posts a message to the peer, and reports whether it was accepted.
func (p *process) send(m message, level ofi.Level) bool {
	var b *post
	if m.direct {
		b = p.newPost(m.size, ofi.SharedMemory)
	} else {
		b = p.newPost(m.size)
	}
	// Numbers are the process's own, so that they do not depend on the schedule.
	msg, to := history.MsgID([...]int{1, 9, 12}[p.index]+p.sent), p.peer()
	p.begin(history.Call{Op: history.Send, Peer: to.label, Context: b.context, Len: m.size, Msg: msg, Tag: m.tag, Level: level, Inject: m.quiet, Quiet: m.quiet})
	p.wroteTo = nil
	err := p.endpoint.Send(payload(b.buf, msg), ofi.Send{To: to.name, Context: b.context, Tag: m.tag, Level: level, Inject: m.quiet, Quiet: m.quiet})
	p.end(err)
	p.sent++
	if b.kind, b.open = ofi.EntrySend, true; err != nil || m.quiet {
		b.handBack()
	}
	return err == nil
}

// recv posts a receive.
func (p *process) recv(size int, class ...ofi.Memory) *post {
	b := p.newPost(size, class...)
	p.repost(b)
	return b
}

func (p *process) repost(b *post) {
	p.begin(history.Call{Op: history.Recv, Context: b.context, Len: len(b.buf), Tag: b.tag, Persistent: b.persisted})
	err := p.endpoint.Recv(b.buf, ofi.Recv{Context: b.context, Filter: ofi.Filter{Tag: b.tag}, Persistent: b.persisted})
	p.end(err)
	if b.open, b.handedBack = true, false; err != nil {
		b.handBack()
	}
}

// poll reads what entries are ready, and returns how many.
func (p *process) poll() int { return p.read(p.endpoint.Poll) }

func (p *process) read(call func([]ofi.Entry) (int, error)) int {
	var entries [4]ofi.Entry
	p.begin(history.Call{Op: history.Read})
	n, err := call(entries[:])
	for _, e := range entries[:n] {
		recorded := history.Entry{Entry: e}
		if recorded.Receipt = 0; e.Receipt != 0 {
			recorded.Msg, recorded.Corrupt = identify(p.posts[e.Context-1].buf[:e.Len])
			p.receipts = append(p.receipts, receipt{e.Receipt, recorded.Msg})
		}
		if e.Kind == ofi.EntryGet && e.Err == ofi.OK {
			recorded.Content = &history.Content{Bytes: slices.Clone(p.posts[e.Context-1].buf)}
		}
		p.call.Entries = append(p.call.Entries, recorded)
	}
	p.end(err)
	for _, e := range entries[:n] {
		if e.Kind != ofi.EntryNotice {
			p.posts[e.Context-1].handBack()
		}
	}
	return n
}

// awaitEntries blocks until each post has had its entry, or until none can come.
func (p *process) awaitEntries() {
	blocking := func(entries []ofi.Entry) (int, error) { return p.endpoint.Read(&p.patience, entries) }
	for slices.ContainsFunc(p.posts, func(b *post) bool { return b.open }) {
		if p.read(blocking) == 0 {
			return
		}
	}
}

func (p *process) awaitEntry() {
	p.read(func(entries []ofi.Entry) (int, error) { return p.endpoint.Read(&p.patience, entries) })
}

func (p *process) pollEvents() int { return p.readEvents(p.endpoint.PollEvents) }

func (p *process) awaitEvent() {
	p.readEvents(func(events []ofi.Event) (int, error) { return p.endpoint.ReadEvents(&p.patience, events) })
}

func (p *process) readEvents(call func([]ofi.Event) (int, error)) int {
	var events [4]ofi.Event
	p.begin(history.Call{Op: history.Events})
	n, err := call(events[:])
	for _, e := range events[:n] {
		p.call.Events = append(p.call.Events, e)
		// An event gives a name, and so stands for each owner of it that has gone.
		for _, heir := range p.world.processes {
			if heir.name == e.Peer && heir.label != e.Peer && heir.home.claimed && heir.home.gone {
				p.call.Events = append(p.call.Events, ofi.Event{Kind: e.Kind, Peer: heir.label})
			}
		}
	}
	p.end(err)
	return n
}

func (p *process) awaitCredit() {
	want := ofi.Credits{Tx: ofi.Some(1)}
	p.begin(history.Call{Op: history.Wait, Credits: want})
	p.end(p.endpoint.Wait(&p.patience, "", want))
}

func (p *process) credits() {
	p.begin(history.Call{Op: history.Credits})
	credits, err := p.endpoint.Credits("")
	p.call.Credits = credits
	p.end(err)
}

// commit commits every message that has been read.
func (p *process) commit() {
	for _, r := range p.receipts {
		p.begin(history.Call{Op: history.Commit, Msg: r.msg})
		p.end(p.endpoint.Commit(r.Receipt))
	}
	p.receipts = nil
}

// cancel cancels the latest post.
func (p *process) cancel() {
	context := p.posts[len(p.posts)-1].context
	p.begin(history.Call{Op: history.Cancel, Context: context})
	p.end(p.endpoint.Cancel(context))
}

func (p *process) finish() {
	p.begin(history.Call{Op: history.Finish})
	p.end(p.endpoint.Finish())
}

func (p *process) shutdown() {
	p.begin(history.Call{Op: history.Shutdown})
	p.end(p.endpoint.Shutdown())
}

func (p *process) close()    { p.closeBy(p.endpoint.Close, false) }
func (p *process) tryClose() { p.closeBy(p.endpoint.TryClose, true) }

func (p *process) closeBy(call func() error, try bool) {
	p.begin(history.Call{Op: history.Close, Try: try})
	err := call()
	if p.end(err); errors.Is(err, ofi.ErrAgain) {
		return
	}
	for _, b := range p.posts {
		if b.open {
			b.handBack()
		}
	}
}

// connect dials the peer. The history's one line for the pair is the acceptor's.
func (p *process) connect() bool {
	p.begin(history.Call{Op: history.Connect})
	err := p.endpoint.Connect(&p.patience, p.peer().name)
	p.end(err)
	return err == nil
}

func (p *process) accept() bool {
	p.begin(history.Call{Op: history.Connect, Peer: p.peer().label})
	err := p.endpoint.Listen()
	if err == nil {
		_, err = p.endpoint.Accept(&p.patience)
	}
	p.end(err)
	return err == nil
}

// recover reads what a gone process left in its persistent buffers.
func (p *process) recover(gone *process) {
	p.begin(history.Call{Op: history.Recover, Endpoint: gone.label})
	found, err := engine.Recover(p.home, gone.name)
	for _, m := range found {
		msg, corrupt := identify(m.Data)
		if corrupt {
			p.world.fail("persistence", "a torn message was recovered: %x", m.Data)
		}
		if msg != 0 && slices.Contains(p.call.Recovered, msg) {
			p.world.fail("persistence", "message %d was recovered twice", msg)
		}
		p.call.Recovered = append(p.call.Recovered, msg)
	}
	p.end(err)
}
