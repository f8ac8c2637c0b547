package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Entries are tied to posts by queue and context. Where several posts fit, the entries are only counted, and prove nothing until all are in.

// queue is a completion queue, or all that an endpoint has if it names none.
type queue struct {
	opened, kindless bool
	// leaky says that a read which never returned may have taken entries.
	leaky bool
	// reading is how many entries are being read.
	reading int
	// quiet says that it has had a quiet post, whose error entry may have any context.
	quiet bool
	posts [2]pools // by direction
	notices
}

func (m *Monitor) queue(name calls.Name) *queue {
	if m.queues[name] == nil {
		m.queues[name] = &queue{}
	}
	return m.queues[name]
}

func (m *Monitor) bindQueues(e *endpoint) {
	for dir, name := range [...]calls.Name{e.TxQueue, e.RxQueue} {
		if name != calls.Nobody {
			e.queues[dir] = m.queue(name)
		}
		q, kindless := e.queues[dir], e.Format == calls.FormatContext
		m.unpaired = m.unpaired || q.opened && q.kindless != kindless
		q.opened, q.kindless = true, kindless
	}
}

// queuesOf returns the queues that a read reads, by direction.
func (m *Monitor) queuesOf(read *calls.Action) [2]*queue {
	if read.Object != calls.Nobody {
		q := m.queue(read.Object)
		return [2]*queue{q, q}
	}
	return m.endpoint(read.Endpoint).queues
}

func (m *Monitor) beginRead(a *calls.Action) {
	for _, q := range m.queuesOf(a) {
		q.leaky = q.leaky || a.Is(calls.Unreturned)
		q.reading++
	}
}

// pools holds them by context, or by the data of a notice.
type pools map[uint64]*pool

type poolKey struct {
	in    *pools
	value uint64
}

func (k poolKey) pool() *pool { return (*k.in)[k.value] }
func (k poolKey) drop()       { delete(*k.in, k.value) }

func (k poolKey) set(p *pool) {
	if *k.in == nil {
		*k.in = pools{}
	}
	(*k.in)[k.value] = p
}

// poolKey names the pool of a context. Where entries have no kind, one pool holds the posts of every queue.
func (m *Monitor) poolKey(q *queue, dir direction, context ofi.Context) poolKey {
	if q.kindless {
		return poolKey{&m.kindless, uint64(context)}
	}
	return poolKey{&q.posts[dir], uint64(context)}
}

// pool is the posts that wait for entries which look alike.
type pool struct {
	posts []*transfer
	first [1]*transfer
	// seen is how many entries have come that could not be told apart, and failed says that one was an error.
	seen   int
	failed bool
	// sliced says that a post is a multi-receive buffer.
	sliced bool
	// mixed says that the posts are not all on one link, and equal as signals.
	mixed bool
}

// maxPool is the most posts of a pool that are searched one by one.
const maxPool = 64

func (m *Monitor) join(k poolKey, t *transfer) *pool {
	p := k.pool()
	if p == nil {
		p = reuse(&m.sparePools)
		p.posts = p.first[:0]
		k.set(p)
	}
	p.posts = append(p.posts, t)
	return p
}

// sole returns the index of the one post that fits, or -1 if none does, or else the number of posts.
func (p *pool) sole(fits func(*transfer) bool) int {
	if p.seen > 0 || len(p.posts) > maxPool {
		return len(p.posts)
	}
	i := slices.IndexFunc(p.posts, fits)
	if i >= 0 && slices.ContainsFunc(p.posts[i+1:], fits) {
		return len(p.posts)
	}
	return i
}

func (m *Monitor) leave(k poolKey, p *pool, i int) {
	if len(p.posts) == 1 {
		k.drop()
		*p, m.sparePools = pool{}, append(m.sparePools, p)
	} else {
		p.posts = slices.Delete(p.posts, i, i+1)
	}
}

func directionOf(post *transfer) direction {
	if post.Op == calls.Recv {
		return rx
	}
	return tx
}

// await files a post under its context.
func (m *Monitor) await(e *endpoint, t *transfer) {
	dir := directionOf(t)
	if q := e.queues[dir]; !t.Is(calls.Quiet) {
		p := m.join(m.poolKey(q, dir, t.Context), t)
		p.sliced = p.sliced || t.Is(calls.Multi)
	} else if !m.profile.QuietIsSilent {
		q.quiet = true
	}
}

// withContext visits the posts that a cancel or touch may mean, and reports false if they are too many.
func (m *Monitor) withContext(a *calls.Action, visit func(*transfer)) bool {
	for dir, q := range m.endpoint(a.Endpoint).queues {
		p := m.poolKey(q, direction(dir), a.Context).pool()
		if p == nil {
			continue
		} else if len(p.posts) > maxPool && !m.spend(len(p.posts)) {
			return false
		}
		for _, t := range p.posts {
			if t.Endpoint == a.Endpoint {
				visit(t)
			}
		}
	}
	return true
}

func (m *Monitor) cancel(a *calls.Action) {
	e := m.endpoint(a.Endpoint)
	e.cancelUntil, m.eventful = max(e.cancelUntil, a.End), true
	e.ending = !m.withContext(a, func(t *transfer) { t.shaky = true }) || e.ending
}

func (m *Monitor) touch(a *calls.Action) {
	e := m.endpoint(a.Endpoint)
	if e.touchUntil = max(e.touchUntil, a.End); e.lent > 0 {
		if e.touched == nil {
			e.touched = map[ofi.Context]int64{}
		}
		e.touched[a.Context] = e.touchUntil
	}
	if !m.withContext(a, func(t *transfer) { m.spoil(t) }) {
		m.blind = true
	}
	m.garbledIDs = m.garbledIDs || e.quietSends
}

// spoil makes the buffer of a post anyone's guess.
func (m *Monitor) spoil(t *transfer) {
	if !t.Is(calls.Inject) {
		t.spoilt, m.garbledIDs = true, m.garbledIDs || t.Op == calls.Send || t.Op == calls.Recv
	}
}

// poolOf returns the pool of an entry's post, and its index there as [pool.sole] gives it.
func (m *Monitor) poolOf(a *calls.Action) (k poolKey, p *pool, i int) {
	dir := rx
	if calls.Transmits(a.Kind) {
		dir = tx
	}
	q := m.queuesOf(a)[dir]
	k = m.poolKey(q, dir, a.Context)
	// With no kind and no context, it may be a notice.
	if p = k.pool(); p == nil || m.unpaired || a.Context == 0 && (q.kindless || a.Kind == ofi.EntryNotice) {
		return k, nil, -1
	}
	return k, p, p.sole(func(t *transfer) bool {
		own := directionOf(t)
		switch {
		case a.Endpoint != calls.Nobody && a.Endpoint != t.Endpoint, q.kindless && m.queuesOf(a)[own] != m.endpoint(t.Endpoint).queues[own]:
			return false
		case a.Is(calls.AnyKind):
			return true
		}
		return own == dir && (dir == rx || a.Err != ofi.OK || a.Kind == t.Op.EntryKind())
	})
}

// mayBeStray reports whether an entry may be an error that belongs to a quiet post, or to none.
func (m *Monitor) mayBeStray(a *calls.Action) bool {
	quiet := m.queuesOf(a)[tx].quiet && (a.Is(calls.AnyKind) || calls.Transmits(a.Kind))
	return m.profile.MayBeUnowned(a) || a.Err != ofi.OK && quiet
}

func (m *Monitor) entry(a *calls.Action) {
	for _, q := range m.queuesOf(a) {
		q.reading--
	}
	m.eventful = m.eventful || a.Err != ofi.OK
	k, p, i := m.poolOf(a)
	var post *transfer
	switch {
	case i < 0:
	case m.mayBeStray(a):
		m.mayEnd(p)
	case i < len(p.posts):
		if post = p.posts[i]; !post.Is(calls.Multi) || a.Releases() {
			m.leave(k, p, i)
			m.finish(post, a)
		}
	case !p.sliced || a.Releases():
		if p.seen, p.failed = p.seen+1, p.failed || a.Err != ofi.OK; a.Err != ofi.OK {
			m.mayEnd(p)
		}
		if p.shed(m.stopAwaiting); p.seen == len(p.posts) {
			k.drop()
			m.finishAll(p)
		}
	}
	switch {
	case a.Is(calls.AnyKind):
		if post != nil && post.Op == calls.Recv {
			m.hearWithoutKind(post, a)
		}
	case a.Kind == ofi.EntryRecv:
		m.hearMessage(post, a)
	case a.Kind == ofi.EntryNotice && a.Err == ofi.OK:
		m.hearNotice(a)
	}
}

// mayEnd notes that any post of a pool may have failed.
func (m *Monitor) mayEnd(p *pool) {
	for _, t := range slices.Backward(p.posts) {
		if t.mayHaveEnded {
			break // as have all before it
		}
		t.shaky, t.mayHaveEnded, m.unsure = true, true, keep(m.unsure, t, func(t *transfer) bool { return t.ended })
	}
}

// dropUnsure stops waiting for the posts that may have had their entry before an idle.
func (m *Monitor) dropUnsure(idle *calls.Action) {
	m.unsure = slices.DeleteFunc(m.unsure, func(t *transfer) bool {
		if t.ended || t.End >= idle.Start || t.link == nil || !t.isSettled() {
			return t.ended || t.link == nil || t.Op == calls.Send
		}
		k := m.poolKey(t.link.from.queues[tx], tx, t.Context)
		if p := k.pool(); p != nil && p.seen == 0 && len(p.posts) <= maxPool {
			m.leave(k, p, slices.Index(p.posts, t))
			m.handBack(t)
		}
		return true
	})
}

// finish deals with the final entry of a post.
func (m *Monitor) finish(t *transfer, entry *calls.Action) {
	switch {
	case t.Op == calls.Recv:
	case entry.Err != ofi.OK:
		m.report(m.judgeEnd(t, entry))
		t.shaky = true
		m.disarm(t)
		m.earnLocally(t, failure)
	default:
		m.fetched(t, entry)
		m.succeed(t, contract.PutLevel)
		m.earnLocally(t, success)
		if t.Op == calls.Get {
			m.endGet(t, entry)
		}
	}
	m.handBack(t)
}

func (m *Monitor) finishAll(p *pool) {
	for _, t := range p.posts {
		if t.Op != calls.Recv && !p.failed {
			m.succeed(t, contract.PutLevel)
			m.earnLocally(t, success)
		}
		m.handBack(t)
	}
}

// handBack notes that a post will have no more entries.
func (m *Monitor) handBack(t *transfer) {
	if t.ended = true; t.Op == calls.Recv {
		m.endpoint(t.Endpoint).receives--
		m.measure(m.endpoint(t.Endpoint))
	}
	if m.release(t); t.rare != nil && t.sink != nil {
		m.settle(t.sink)
	}
}
