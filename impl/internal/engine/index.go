package engine

// An index finds the nodes of a list by a key, and costs nothing until it is asked.
// The list does not know of it: each search first takes in the nodes that have been
// appended since the last, and a node that has been removed is dropped when a search
// meets it. The zero value is ready, and must always be given the same list and key.
type index[K comparable, T any] struct {
	chains[K, ranked[T]]
	upTo uint64 // the highest rank taken in
	// limit is the size at which it starts afresh, to be rid of what no search has met.
	limit int
}

// ranked refers to a node for as long as that stays in its list.
type ranked[T any] struct {
	node *node[T]
	rank uint64
}

// search visits, oldest first, the nodes that have a key. The one visited may be removed.
func (x *index[K, T]) search(l *list[T], keyOf func(*T) K, key K, visit func(*node[T]) step) {
	if x.size() >= x.limit {
		x.reset()
		x.upTo = 0
		x.catchUp(l, keyOf)
		x.limit = max(x.limit, 2*x.size(), 64)
	} else {
		x.catchUp(l, keyOf)
	}
	x.walk(key, func(r ranked[T]) step {
		if r.node.rank != r.rank {
			return drop
		}
		return visit(r.node)
	})
}

// oldest returns the first node that has a key, or nil.
func (x *index[K, T]) oldest(l *list[T], keyOf func(*T) K, key K) (found *node[T]) {
	x.search(l, keyOf, key, func(n *node[T]) step {
		found = n
		return stop
	})
	return found
}

func (x *index[K, T]) catchUp(l *list[T], keyOf func(*T) K) {
	var from *node[T]
	for n := l.last; n != nil && (n.rank == 0 || n.rank > x.upTo); n = n.prev {
		from = n
	}
	for n := from; n != nil; n = n.next {
		if n.rank == 0 {
			l.ranks++
			n.rank = l.ranks
		}
		x.add(keyOf(&n.value), ranked[T]{n, n.rank})
		x.upTo = n.rank
	}
}

// chains keeps values by key, in the order added. It allocates only at a new high-water mark.
type chains[K comparable, V any] struct {
	heads map[K]int32
	links []link[V]
}

// link holds a value, or else heads a chain and knows its last link. A next of zero is the end.
type link[V any] struct {
	value      V
	next, last int32
}

// step is how a walk goes on from a value.
type step uint8

const (
	pass step = iota
	drop      // pass, and never visit it again
	stop
)

func (c *chains[K, V]) size() int { return len(c.links) }

func (c *chains[K, V]) reset() {
	if c.heads == nil {
		c.heads = map[K]int32{}
	}
	clear(c.heads)
	c.links = c.links[:0]
}

func (c *chains[K, V]) add(key K, value V) {
	head, ok := c.heads[key]
	if !ok {
		head = int32(len(c.links))
		c.heads[key], c.links = head, append(c.links, link[V]{last: head})
	}
	at := int32(len(c.links))
	c.links = append(c.links, link[V]{value: value})
	c.links[c.links[head].last].next, c.links[head].last = at, at
}

func (c *chains[K, V]) walk(key K, visit func(V) step) {
	head, ok := c.heads[key]
	for before := head; ok && c.links[before].next != 0; {
		at := c.links[before].next
		switch visit(c.links[at].value) {
		case pass:
			before = at
		case drop:
			if c.links[before].next = c.links[at].next; c.links[head].last == at {
				c.links[head].last = before
			}
		case stop:
			return
		}
	}
}
