package proof

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// The words of one-sided scenarios. B is always the target, and its regions are numbered in the order
// registered. A word that takes no number uses region 0.

type region struct {
	ofi.Region
	name string
	buf  []byte
	// left is what a look found after its endpoint had closed.
	left []byte
	// reused says that its memory has been posted since it closed.
	reused bool
}

// memory returns some words for B to register, between two guard words.
func (p *process) memory(words int, direct bool) []byte {
	size := 8 * (words + 2)
	var buf []byte
	if direct {
		var err error
		if buf, err = p.endpoint.Alloc(size, ofi.SharedMemory); err != nil {
			panic(err)
		}
	} else {
		buf = p.allocate(heapSegment, size).mem
	}
	p.guards = append(p.guards, buf[:8], buf[size-8:])
	return buf[8 : size-8]
}

func (p *process) strayed() bool {
	return slices.ContainsFunc(p.guards, func(guard []byte) bool { return [8]byte(guard) != [8]byte{} })
}

func (p *process) register(buf []byte, counted bool) {
	r := &region{name: fmt.Sprint("r", len(p.world.regions)), buf: buf}
	x := &history.OneSided{Region: r.name, Access: ofi.RemoteRead | ofi.RemoteWrite, Content: history.Content{Bytes: []byte{0}}}
	for _, s := range p.world.segments {
		if offset, within := shm.Offset(s.mem, shm.Address(buf)); within {
			x.At = ofi.Some(uint64(s.object<<16 + offset))
		}
	}
	if counted {
		x.Counter = r.name
	}
	p.begin(history.Call{Op: history.Register, Len: len(buf), OneSided: x})
	var err error
	if r.Region, err = p.endpoint.Register(buf, ofi.Register{Access: x.Access, Counted: counted}); err != nil {
		panic(err)
	}
	x.Remote = r.Remote()
	p.world.regions = append(p.world.regions, r)
	p.end(nil)
}

// deregisters closes a region, and if that times out, again once C has finished. In the history it is all one call.
func deregisters(i int) script {
	return func(p *process) {
		r := p.world.regions[i]
		p.begin(history.Call{Op: history.Deregister, OneSided: &history.OneSided{Region: r.name}})
		err := r.Close()
		if errors.Is(err, ofi.ErrTimeout) && p.await(&p.world.processes[2].finished) {
			p.retried, err = true, r.Close()
		}
		if p.end(err); err != nil && p.world.phase == scheduled {
			p.world.fail(hang, "region %s does not close: %v", r.name, err)
		}
	}
}

func (p *process) look(r *region) {
	x := &history.OneSided{Region: r.name, Content: history.Content{Bytes: make([]byte, len(r.buf))}}
	p.begin(history.Call{Op: history.Look, Len: len(r.buf), OneSided: x})
	p.end(r.Look(x.Content.Bytes, 0))
	// The contract is silent about an endpoint that has closed.
	if r.left != nil && !bytes.Equal(r.left, x.Content.Bytes) {
		p.world.fail("region-guard", "region %s has changed since its endpoint closed", r.name)
	} else if p.home.gone {
		r.left = x.Content.Bytes
	}
}

func looks(p *process) { looksAt(0)(p) }

func looksAt(i int) script { return func(p *process) { p.look(p.world.regions[i]) } }

// transfer posts and records one. A quiet one is injected.
func (p *process) transfer(c history.Call, i int, post func(b *post, at ofi.Remote) error) {
	b := p.newPost(c.Len)
	c.Peer, c.Context, c.OneSided.Remote = p.peer().label, b.context, p.world.regions[i].Remote()
	b.kind = map[history.Op]ofi.EntryKind{history.Put: ofi.EntryPut, history.Get: ofi.EntryGet, history.Atomic: ofi.EntryAtomic}[c.Op]
	copy(b.buf, c.OneSided.Content.Bytes)
	p.begin(c)
	err := post(b, c.OneSided.Remote)
	if p.end(err); err != nil || c.Quiet {
		b.handBack()
	} else {
		b.open = true
	}
}

// puts fills a region with bytes that no other put has.
func puts(i int, opts ofi.Put) script {
	return func(p *process) {
		data := bytes.Repeat([]byte{byte(p.index<<4 + len(p.posts) + 1)}, len(p.world.regions[i].buf))
		p.transfer(history.Call{
			Op: history.Put, Len: len(data), Level: opts.Level, Inject: opts.Quiet, Quiet: opts.Quiet, Fence: opts.Fence, Data: opts.Data,
			OneSided: &history.OneSided{Content: history.Content{Bytes: data}},
		}, i, func(b *post, at ofi.Remote) error {
			opts := opts
			opts.To, opts.At, opts.Context, opts.Inject = p.peer().name, at, b.context, opts.Quiet
			return p.endpoint.Put(b.buf, opts)
		})
	}
}

var (
	delivered  = ofi.Put{Level: ofi.LevelDelivery}
	withNotice = ofi.Put{Level: ofi.LevelDelivery, Data: ofi.Some[uint64](7)}
	quietly    = ofi.Put{Quiet: true}
	fenced     = ofi.Put{Fence: true}
)

func gets(p *process) { getsFrom(0)(p) }

func getsFrom(i int) script {
	return func(p *process) {
		c := history.Call{Op: history.Get, Len: len(p.world.regions[i].buf), OneSided: &history.OneSided{}}
		p.transfer(c, i, func(b *post, at ofi.Remote) error {
			return p.endpoint.Get(b.buf, ofi.Get{To: p.peer().name, At: at, Context: b.context})
		})
	}
}

// changes posts an atomic on a region's first word. A compare-swap expects 0.
func changes(i int, fn ofi.AtomicFn, operand uint64) script {
	return func(p *process) {
		c := history.Call{Op: history.Atomic, Len: 8, OneSided: &history.OneSided{Fn: fn, Operand: operand}}
		p.transfer(c, i, func(b *post, at ofi.Remote) error {
			return p.endpoint.Atomic(ofi.Atomic{To: p.peer().name, At: at, Context: b.context, Fn: fn, Operand: operand})
		})
	}
}

func (p *process) count(name string, counter ofi.Counter) {
	x := &history.OneSided{Counter: name}
	p.begin(history.Call{Op: history.Count, OneSided: x})
	count, err := counter.Read()
	x.Value, x.Errors = ofi.Some(count.Value), ofi.Some(count.Errors)
	p.end(err)
}

func counts(kind ofi.CountKind) script {
	return func(p *process) { p.count(kind.String(), p.endpoint.Counter(kind)) }
}

func awaitsCount(kind ofi.CountKind, threshold uint64) script {
	return func(p *process) {
		p.begin(history.Call{Op: history.CountWait, OneSided: &history.OneSided{Counter: kind.String(), Value: ofi.Some(threshold)}})
		p.end(p.endpoint.Counter(kind).Wait(&p.patience, threshold))
	}
}

// survey shows the oracle a live process's counters, after the last idle.
func (p *process) survey() {
	for kind, counted := range p.endpoint.Config().Counters {
		if counted {
			counts(ofi.CountKind(kind))(p)
		}
	}
	for _, r := range p.world.regions {
		if p.index == 1 && r.Counter() != nil {
			p.count(r.name, r.Counter())
		}
	}
}

// keepIn posts a persistent receive in memory that B has already.
func (p *process) keepIn(buf []byte) {
	b := p.newPost(0)
	b.buf, b.persisted = buf, true
	p.repost(b)
}

// keepsTwo has A's messages acknowledged in the first two words of a persistent buffer, and lends its last word, which is on the same page.
func keepsTwo(a, b *process) {
	memory := b.newPost(24, ofi.PersistentMemory).buf
	for word := range slices.Chunk(memory[:16], 8) {
		b.keepIn(word)
		a.send(inline, ofi.LevelPersistent)
		b.poll()
		a.poll()
	}
	b.register(memory[16:], false)
}

func reusesTheRegion(p *process) {
	r := p.world.regions[0]
	r.reused = true
	p.keepIn(r.buf)
}

// The oracle forgives what these two check, since it cannot tell it from a loss that the contract allows.

func hasTheMessageIfThePutLanded(_, b *process) {
	landed := [8]byte(b.world.regions[0].buf) != [8]byte{}
	if offersRoom(b); landed && b.poll() == 0 {
		b.world.fail("fence", "a fenced put has landed, but the message before it is still with its sender")
	}
}

func owesANotice(a, b *process) {
	a.poll()
	b.poll()
	if had(a, func(e history.Entry) bool { return e.Kind == ofi.EntryPut && e.Err == ofi.OK }) &&
		!had(b, func(e history.Entry) bool { return e.Kind == ofi.EntryNotice }) {
		b.world.fail("remote-data", "a put has succeeded, but its notice is lost")
	}
}
