package infer

import (
	"cmp"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// chain is the unended posts of one direction that share an endpoint and a
// context, oldest first. While it holds one, that one is sure to own the next
// entry. While it holds several, only their number is sure.
type chain struct {
	head, tail *Op
	released   []*Op // buffers whose release may overlap a read that is still running
	cancels    []*Op // that no entry has been put down to
	doubted    []*Op // the latest errors that took one of its sends, but may be a quiet one's or nobody's
	size       int
	// mixed says that its receives have several filters, or its transfers several kinds. Then they
	// are listed in Pairer.alike too, by that, so that an entry finds one that fits.
	mixed bool
	// blurred says that some entry may have been of another kind of transfer than the one that it was given.
	blurred bool
	// sloppy says that not even their number is sure: an entry may have been a slice, or a quiet send's.
	sloppy bool
}

func chainKey(at calls.Name, context ofi.Context, op calls.Op) key {
	return keyOf(at, calls.Nobody, int(op), uint64(context))
}

func unended(post *Op) bool { return post.Final == nil }

func (c *chain) spent(horizon int64) bool {
	return c.size == 0 && !c.sloppy && len(c.releasedSince(horizon)) == 0
}

// releasedSince returns the buffers whose release may have been read at a time or later.
func (c *chain) releasedSince(time int64) []*Op {
	i := len(c.released)
	for i > 0 && c.released[i-1].Final.End >= time {
		i--
	}
	return c.released[i:]
}

func (c *chain) posts() iter.Seq[*Op] {
	return func(yield func(*Op) bool) {
		for post := c.head; post != nil && (!unended(post) || yield(post)); {
			post = post.sibling
		}
	}
}

func (p *Pairer) join(post *Op) {
	c := p.chains.need(chainKey(post.Endpoint, post.Context, post.direction()))
	if post.Unsure = c.sloppy || c.size > 0; c.size == 0 {
		c.head, c.mixed, c.blurred, c.cancels = post, false, false, nil
	} else {
		c.head.Unsure, c.tail.sibling = true, post
		c.sloppy = c.sloppy || post.Is(calls.Multi) || c.head.Is(calls.Multi)
		p.Endpoint(post.Endpoint).Sloppy = p.Endpoint(post.Endpoint).Sloppy || c.sloppy
		if !c.mixed && (post.Op != c.head.Op || post.Op == calls.Recv && p.filterKey(post) != p.filterKey(c.head)) {
			c.mixed = true
			for older := range c.posts() {
				p.alike.need(p.filterKey(older)).add(int64(older.ID), older, unended)
			}
		} else if c.mixed {
			p.alike.need(p.filterKey(post)).add(int64(post.ID), post, unended)
		}
	}
	if other := p.chains.get(chainKey(post.Endpoint, post.Context, calls.Send+calls.Recv-post.direction())); other != nil && other.size > 0 {
		post.shared, other.head.shared = true, true
	}
	if c.size == 0 && p.holders.spent != nil {
		p.noteHolder(chainKey(post.Endpoint, post.Context, post.direction()), c)
	}
	c.tail = post
	c.size++
	p.open++
}

func (p *Pairer) filterKey(post *Op) key {
	if post.Op != calls.Recv {
		return kindKey(post, post.Op.EntryKind())
	}
	return p.Endpoint(post.Endpoint).filterKey(post.Endpoint, post.Peer, &post.Action).with(post.Context)
}

// kindKey names the transfers of one kind that have the endpoint and context of an op.
func kindKey(o *Op, kind ofi.EntryKind) key {
	return keyOf(o.Endpoint, calls.Nobody, firstMask+maxMasks+int(kind), uint64(o.Context))
}

// with mixes in a context. Keys that collide only make for a worse guess.
func (k key) with(context ofi.Context) key {
	return key{k.Class, k.Value ^ uint64(context)*0x9e3779b97f4a7c15}
}

func (p *Pairer) pairWithPost(e *Endpoint, entry *Op) {
	op := postOf(entry.Kind)
	k := chainKey(entry.Endpoint, entry.Context, op)
	c := p.chains.need(k)
	failed := op == calls.Send && entry.Err != ofi.OK
	if e.FailedSend = e.FailedSend || failed; failed && e.quiet.withContext {
		if e.lastFailure != nil {
			e.lastFailure.Edit().NextFailure = entry
		}
		e.lastFailure = entry
	}
	if p.oneSided && p.profile.MayBeUnowned(&entry.Action) && !p.mayFail() {
		entry.Edit().Foreign = true
		return
	}
	foreign := failed && e.quiet.any && !p.profile.QuietIsSilent || p.profile.MayBeUnowned(&entry.Action)
	// A slice may be read by a call that outlasts the one that read the release.
	buffers := c.releasedSince(entry.Start)
	lateSlice := len(buffers) > 0 && !entry.Releases()
	if c.size > 0 && (foreign || lateSlice) {
		c.sloppy, c.head.Unsure = true, true
	}
	switch {
	case lateSlice && (c.size == 0 || entry.Start < c.head.Start):
		entry.Post = buffers[0]
	case c.size > 0:
		entry.Post = p.likeliestPost(e, c, entry)
	case len(c.released) > 0 && !entry.Releases() && p.profile.MayOvertake(&c.released[len(c.released)-1].Final.Action):
		entry.Post = c.released[len(c.released)-1]
	case !c.sloppy && !foreign:
		p.refute(entry, contract.KnownContext, "%v read a %v entry with context %d, but has no such post outstanding. Every entry needs one.",
			entry.Kind, entry.Context)
	}
	// No excerpt shows this where any quiet transfer could own the error.
	if failed && foreign && p.oneSided && !entry.Is(calls.AnyKind) && !p.mayFail() {
		p.refute(entry, contract.ErrorCause, "%v read %v with context %d, but nothing in the history causes an error.", entry.Err, entry.Context)
	}
	if op == calls.Send {
		c.reconsider(entry, foreign)
	}
	if lateSlice && (c.sloppy || len(buffers) > 1) {
		for _, buffer := range buffers {
			buffer.Unsure, e.Sloppy = true, true
		}
	}
	if e.Sloppy = e.Sloppy || c.sloppy; entry.Post != nil {
		p.attach(e, c, entry)
	}
	if c.size == 0 && !c.sloppy && len(c.released) == 0 {
		p.chains.remove(k)
	}
}

// reconsider is for a send's entry. A success that finds no send left shows that an earlier error took one too many.
func (c *chain) reconsider(entry *Op, foreign bool) {
	const few = 16
	switch n := len(c.doubted); {
	case foreign && entry.Post != nil:
		c.doubted = append(c.doubted[max(0, n+1-few):], entry)
	case foreign:
		entry.Edit().Foreign = true
	case entry.Post == nil && n > 0:
		c.doubted[n-1].Edit().Foreign, c.doubted = true, c.doubted[:n-1]
	}
}

func (p *Pairer) attach(e *Endpoint, c *chain, entry *Op) {
	post := entry.Post
	e.FailedReceive = e.FailedReceive || entry.Kind == ofi.EntryRecv && !entry.Delivers()
	if post.Is(calls.Multi) && entry.Delivers() {
		rare := post.Edit()
		rare.Slices = append(rare.Slices, entry)
	} else if post.Is(calls.Multi) && entry.Kind == ofi.EntryRecv {
		rare := post.Edit()
		rare.EmptyErrors = append(rare.EmptyErrors, entry)
	}
	if entry.Err == ofi.ErrCanceled && len(c.cancels) > 0 {
		c.cancels[0].Post, c.cancels = post, c.cancels[1:]
	}
	if post.Is(calls.Multi) && !entry.Releases() {
		return
	}
	if post.Final = entry; post.Is(calls.Multi) {
		if p.profile.MayOvertake(&entry.Action) {
			c.sloppy, post.Unsure, e.Sloppy = true, true, true // any number of slices may follow
		}
		c.released = append(c.releasedSince(p.horizon), post)
	}
	c.size--
	p.open--
	for c.head != nil && !unended(c.head) {
		c.head, c.head.sibling = c.head.sibling, nil
	}
}

// likeliestPost returns the oldest post of the chain that fits what is known of the entry's message.
func (p *Pairer) likeliestPost(e *Endpoint, c *chain, entry *Op) *Op {
	if calls.Transmits(entry.Kind) {
		return p.likeliestTransfer(c, entry)
	}
	if c.size == 1 || !entry.Delivers() && entry.Kind != ofi.EntryRelease {
		return c.head
	}
	message := entry.Action
	if message.Endpoint = entry.Peer; p.sends[entry.Msg] != nil {
		message = p.sends[entry.Msg].Action
	}
	best := ranked{rank: calls.Never}
	for _, from := range [...]calls.Name{calls.Nobody, message.Endpoint} {
		for k := range e.messageKeys(entry.Endpoint, from, &message) {
			if q := p.alike.get(k.with(entry.Context)); c.mixed && q != nil {
				if r := q.first(unended); r.rank < best.rank && r.op.Context == entry.Context {
					best = r
				}
			}
		}
	}
	// Among the first few, lengths and kinds can tell more.
	const few = 16
	n := 0
	for post := range c.posts() {
		if suits(post, entry, &message) && (best.op == nil || post.ID >= best.op.ID || !c.mixed) {
			return post
		}
		if n++; n == few {
			break
		}
	}
	if best.op != nil {
		return best.op
	}
	return c.head
}

// likeliestTransfer returns the oldest of the chain that has the entry's kind.
func (p *Pairer) likeliestTransfer(c *chain, entry *Op) *Op {
	post := c.head
	if c.mixed && !entry.Is(calls.AnyKind) {
		post = cmp.Or(p.alike.need(kindKey(entry, entry.Kind)).first(unended).op, post)
	}
	vague := entry.Is(calls.AnyKind) || entry.Err != ofi.OK && !p.profile.ExactErrors
	if !p.profile.SuitsKind(&post.Action, &entry.Action) && !c.blurred && !c.sloppy {
		p.refute(entry, contract.KnownContext, "%v read a %v entry with context %d, but has no such post outstanding. Every entry needs one.",
			entry.Kind, entry.Context)
		return nil
	}
	c.blurred = c.blurred || vague && c.size > 1
	return post
}

// mayFail reports whether any post can have had a cause to fail so far.
func (p *Pairer) mayFail() bool {
	return p.endings || p.cancels || p.overruns || p.undefined || len(p.suspects) > 0 || p.Guessing
}

func suits(receive, entry *Op, message *calls.Action) bool {
	if entry.Kind == ofi.EntryRelease || entry.Is(calls.HasOffset) {
		return receive.Is(calls.Multi) && entry.Offset+entry.Len <= receive.Len && (!entry.Delivers() || mayFit(message, receive))
	}
	return mayFit(message, receive) && (entry.Err != ofi.OK) == (entry.Len+entry.Overflow > receive.Len)
}

// mayFit is Fits for a message that may be known only from its entry, which can leave out its source and tag.
func mayFit(message *calls.Action, receive *Op) bool {
	if message.Op == calls.Send {
		return message.Fits(&receive.Action)
	}
	return (message.Endpoint == calls.Nobody || receive.Peer == calls.Nobody || receive.Peer == message.Endpoint) &&
		(!message.Is(calls.Tagged) || (message.Tag^receive.Tag)&^receive.Ignore == 0)
}

// chainsOf yields the chains that hold posts with an op's context.
func (p *Pairer) chainsOf(o *Op) iter.Seq[*chain] {
	return func(yield func(*chain) bool) {
		for _, op := range [...]calls.Op{calls.Send, calls.Recv} {
			if c := p.chains.get(chainKey(o.Endpoint, o.Context, op)); c != nil && (c.size > 0 || c.sloppy) && !yield(c) {
				return
			}
		}
	}
}

// aim is a cancel or a touch of a context.
type aim struct {
	op      calls.Op
	context ofi.Context
}

func (e *Endpoint) countAimed(o *Op, by int) {
	k := aim{o.Op, o.Context}
	if e.aimed[k] += by; e.aimed[k] == 0 {
		delete(e.aimed, k)
	}
}

// meetAimed notes that a post may be hit by a cancel or touch that began before it. That may outlast all its entries, or never return.
func (p *Pairer) meetAimed(e *Endpoint, post *Op) {
	if e.aimed[aim{calls.Cancel, post.Context}] > 0 {
		post.Edit().Tangled, e.Cancels = true, e.Cancels || post.Op.Transfers()
	}
	if e.aimed[aim{calls.Touch, post.Context}] > 0 {
		p.Endpoint(post.To).Tainted = true
	}
}

// noteCancel is called as a cancel begins, and again when it is due.
func (p *Pairer) noteCancel(e *Endpoint, cancel *Op) {
	if cancel.Result != ofi.OK {
		return
	}
	p.cancels = true
	unseen := false // it may hit a post that no chain holds
	for c := range p.chainsOf(cancel) {
		unseen = unseen || c.sloppy
	}
	for c := range p.chainsOf(cancel) {
		post := c.head
		if e.Cancels = e.Cancels || post == nil || post.Op.Transfers(); post == nil {
			continue
		}
		if len(c.cancels) == 0 || c.cancels[len(c.cancels)-1] != cancel {
			c.cancels = append(c.cancels, cancel)
		}
		if other := cancel.sibling; other != nil && other != post {
			other.Edit().Tangled, post.Edit().Tangled = true, true
		}
		post.Edit().Tangled = post.Tangled || unseen || post.Cancel != nil && post.Cancel != cancel || cancel.Is(calls.Unreturned)
		if post.Cancel, cancel.sibling = cancel, post; !post.Unsure && cancel.Context != 0 && cancel.Post == nil {
			cancel.Post = post
		}
	}
}

// noteTouch notes where a touch that begins may spoil bytes.
func (p *Pairer) noteTouch(e *Endpoint, touch *Op) {
	anywhere := e.quiet.lending
	for c := range p.chainsOf(touch) {
		if anywhere = anywhere || c.sloppy || c.size > 1 && c.head.Op.Transfers(); c.size > 0 && !c.head.Is(calls.Inject) {
			p.Endpoint(c.head.To).Tainted = true
		}
	}
	for name := 1; anywhere && name <= p.names.Len(); name++ {
		p.Endpoint(calls.Name(name)).Tainted = true
	}
}

// proveLent refutes an op if the post that holds its context has no entry until the op is over.
func (p *Pairer) proveLent(e *Endpoint, o *Op, rule contract.Rule, story string) {
	var holder *Op
	holders := 0
	for c := range p.chainsOf(o) {
		if c.sloppy || e.Ending {
			return
		}
		if holders += c.size; c.head != o {
			holder = c.head
		}
	}
	if holder == nil || !holder.Precedes(o) || o.Op == calls.Touch && (holders > 1 || holder.Unsure || holder.shared || holder.Is(calls.Inject)) {
		return
	}
	for _, r := range p.running {
		if (r.op.Endpoint == o.Endpoint || r.op.Is(calls.AnyEndpoint)) && r.op.Context == o.Context {
			return
		}
	}
	p.refute(o, rule, story, &holder.Action)
}

// Unended yields the posts that have no final entry, in no order. It leaves out those whose number is not sure.
func (p *Pairer) Unended() iter.Seq2[*Op, bool] {
	return func(yield func(post *Op, likeTheOthers bool) bool) {
		for _, it := range p.chains.items[1:] {
			c := it.item
			for post := range c.posts() {
				if !c.sloppy && !yield(post, !c.mixed) {
					return
				}
			}
		}
	}
}
