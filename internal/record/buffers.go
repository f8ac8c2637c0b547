package record

import (
	"slices"
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// buffers follows the posts of one Recorder's endpoints, to find the buffer
// that an entry speaks of. It reads a buffer only while the application cannot
// yet know that it has it back, and only if it is sure which buffer that is.
type buffers struct {
	journal *journal

	mu     sync.Mutex
	posted map[postKey]*namesakes
	// stored are the persistent buffers that have come back, and are still untouched.
	stored map[postKey]*post
	gone   map[ofi.Addr]bool

	// These find things by their memory. What an overlap has spoiled leaves sure or unshared, and so is met only once.
	filling, sure  extents[*post]   // of those posted
	untouched      extents[*post]   // those stored
	lent, unshared extents[*region] // of those open

	// released says when each context's multi-receive buffer last came back,
	// counted in releases, for as long as a read is in flight.
	released map[postKey]uint64
	releases uint64
	reads    int
}

type postKey struct {
	endpoint ofi.Addr
	context  ofi.Context
	op       calls.Op // Recv, or Send for any transfer
}

type post struct {
	postKey
	id                uint64
	buf               []byte
	sum               uint32
	multi, persistent bool
	// fills says that the provider writes buf, and addr from where, for a get.
	fills bool
	addr  uint64
	// unsure says that buf may be someone else's by now, or hold other bytes than the message.
	unsure bool
}

func newBuffers(j *journal) *buffers {
	return &buffers{
		journal: j, posted: map[postKey]*namesakes{}, stored: map[postKey]*post{},
		gone: map[ofi.Addr]bool{}, released: map[postKey]uint64{},
	}
}

func (p *post) extent() extent { return extentOf(p.buf, p.id) }

func fills(c *calls.Call) bool { return c.Op == calls.Recv || c.Op == calls.Get }

// reuse notes the persistent buffers that a coming post touches, by their context or their memory.
func (b *buffers) reuse(c *calls.Call, buf []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p, ok := b.stored[postKey{c.Endpoint, c.Context, calls.Recv}]; ok {
		b.touchStored(p)
	}
	if fills(c) {
		b.touchStoredIn(buf)
	}
}

func (b *buffers) touchStoredIn(buf []byte) {
	for _, p := range slices.Collect(b.untouched.in(buf)) {
		b.touchStored(p)
	}
}

func (b *buffers) unstore(key postKey) {
	if p, ok := b.stored[key]; ok {
		delete(b.stored, key)
		b.untouched.remove(p)
	}
}

func (b *buffers) touchStored(p *post) {
	b.unstore(p.postKey)
	if b.gone[p.endpoint] || b.posted[postKey{p.endpoint, p.context, calls.Send}] != nil {
		b.journal.remark(remark{Kind: storeGivenUp, Endpoint: p.endpoint})
	} else {
		b.journal.observe(calls.Call{Op: calls.Touch, Endpoint: p.endpoint, Context: p.context})
	}
}

func (b *buffers) add(rec *record, buf []byte) *post {
	c := rec.Call
	if c.Quiet {
		return nil // it holds no context, and no entry will hand it back
	}
	p := &post{
		postKey: postKey{c.Endpoint, c.Context, calls.Send}, id: rec.ID, buf: buf, sum: rec.Sum,
		multi: c.Multi, persistent: c.Persistent, unsure: c.Inject || c.Op == calls.Atomic, fills: fills(c),
	}
	if c.Op == calls.Recv {
		p.op = calls.Recv
	} else if p.fills {
		p.addr = c.OneSided.Remote.Addr
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.persistent && (p.context == 0 || b.posted[p.postKey] != nil) {
		p.persistent = false // a touch line could not name it
		b.journal.remark(remark{Kind: storeGivenUp, Endpoint: p.endpoint})
	}
	if p.fills {
		inRegion, inPost := b.shareRegionsIn(buf), b.doubtFillsIn(buf)
		p.unsure = inRegion || inPost
		b.filling.add(p)
	}
	if !p.unsure {
		b.sure.add(p)
	}
	if b.posted[p.postKey] == nil {
		b.posted[p.postKey] = &namesakes{}
	}
	b.posted[p.postKey].add(p)
	return p
}

// doubtFillsIn notes that something else will write buf, and reports whether a post fills any of it.
func (b *buffers) doubtFillsIn(buf []byte) bool {
	if !b.filling.anyIn(buf) {
		return false
	}
	for _, p := range slices.Collect(b.sure.in(buf)) {
		if p.fills {
			b.doubtPost(p)
		}
	}
	return true
}

func (b *buffers) doubtPost(p *post) {
	if !p.unsure {
		p.unsure = true
		b.sure.remove(p)
	}
}

// withdraw forgets a post that was refused.
func (b *buffers) withdraw(p *post) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p != nil && b.posted[p.postKey] != nil {
		// If an entry was put down to p, a namesake was meant, and goes instead.
		b.remove(p.postKey, b.posted[p.postKey].find(p))
	}
}

func (b *buffers) remove(key postKey, i int) {
	n := b.posted[key]
	b.forgetMemory(n.posts[i])
	if n.remove(i); len(n.posts) == 0 {
		delete(b.posted, key)
	}
}

func (b *buffers) forgetMemory(p *post) {
	b.filling.remove(p)
	b.sure.remove(p)
}

func (b *buffers) beginRead() (releases uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reads++
	return b.releases
}

func (b *buffers) endRead(name ofi.Addr, began uint64, entries []ofi.Entry) (sightings []sighting) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.releases
	for _, entry := range entries {
		key := postKey{name, entry.Context, calls.Recv}
		if calls.Transmits(entry.Kind) {
			key.op = calls.Send
		}
		var s sighting
		// Another reader may have taken the release, and its context may name a new buffer by now.
		if at := b.released[key]; at > began && at <= before && !entry.Releases() {
			b.doubt(key)
		} else if entry.Kind != ofi.EntryNotice {
			s = b.take(key, entry)
		}
		s.Receipt = entry.Receipt
		sightings = append(sightings, s)
	}
	if b.reads--; b.reads == 0 {
		clear(b.released)
	}
	return sightings
}

func (b *buffers) doubt(key postKey) {
	if n := b.posted[key]; n != nil {
		for _, p := range n.undoubted() {
			b.doubtPost(p)
		}
	}
}

func (b *buffers) take(key postKey, entry ofi.Entry) (s sighting) {
	n := b.posted[key]
	if n == nil {
		return s
	} else if len(n.posts) > 1 {
		b.doubt(key)
	}
	p := n.posts[0]
	if entry.Kind == ofi.EntryRecv && entry.Err == ofi.OK {
		s = p.look(entry)
	} else if entry.Kind == ofi.EntryGet && entry.Err == ofi.OK && p.fills && !p.unsure {
		s.content = new(contentOf(p.addr, p.buf))
	}
	switch {
	case entry.Releases():
		b.releases++
		b.released[key] = b.releases
	case n.multi > 0:
		return s
	}
	b.remove(key, 0)
	b.cameBack(p)
	return s
}

func (p *post) look(entry ofi.Entry) sighting {
	offset := 0
	if p.multi {
		offset = entry.Offset.Value
	}
	if p.unsure || p.multi && !entry.Offset.Present || offset < 0 || entry.Len < 0 || entry.Len > len(p.buf)-offset {
		return sighting{}
	}
	return sight(p.buf[offset:][:entry.Len])
}

func (b *buffers) cameBack(p *post) {
	switch {
	case p.persistent:
		b.unstore(p.postKey)
		b.stored[p.postKey] = p
		b.untouched.add(p)
	case p.fills || p.unsure:
	case checksum(p.buf) == p.sum:
		b.journal.remark(remark{Kind: sendIntact, Subject: p.id})
	default:
		b.journal.remark(remark{Kind: sendChanged, Subject: p.id})
	}
}

// handBack ends the posts of an endpoint that has closed.
func (b *buffers) handBack(name ofi.Addr) { b.end(name, false) }

// abandon ends the posts of an endpoint that has crashed, whose memory may be gone.
func (b *buffers) abandon(name ofi.Addr) { b.end(name, true) }

func (b *buffers) end(name ofi.Addr, crashed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gone[name] = true
	for key, n := range b.posted {
		if key.endpoint != name {
			continue
		}
		for _, p := range n.posts {
			b.forgetMemory(p)
			p.unsure = p.unsure || crashed
			b.cameBack(p)
		}
		delete(b.posted, key)
	}
}

func (b *buffers) touch(name ofi.Addr, context ofi.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gone[name] {
		b.journal.remark(remark{Kind: storeGivenUp, Endpoint: name})
		return
	}
	b.doubt(postKey{name, context, calls.Send})
	b.doubt(postKey{name, context, calls.Recv})
	b.unstore(postKey{name, context, calls.Recv})
	b.journal.observe(calls.Call{Op: calls.Touch, Endpoint: name, Context: context})
}

func (b *buffers) free(buf []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.touchStoredIn(buf)
	for _, p := range slices.Collect(b.sure.in(buf)) {
		b.doubtPost(p)
		if !p.fills {
			b.journal.remark(remark{Kind: sendChanged, Subject: p.id})
		} else {
			b.journal.observe(calls.Call{Op: calls.Touch, Endpoint: p.endpoint, Context: p.context})
		}
	}
}
