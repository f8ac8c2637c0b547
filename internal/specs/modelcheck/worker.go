package modelcheck

// worker expands states. Breadth-first numbering puts siblings and cousins side
// by side, so the path to one state is most of the path to the next.
type worker[S any, A comparable] struct {
	*search[S, A]
	state   S
	path    []stateID // from the initial state to this one; ids ascend
	missing []stateID
	offered []A
	key     []byte
	_       [64]byte // keeps the next worker off this cache line
}

// chunk holds the successors of some consecutive states.
type chunk[A comparable] struct {
	first      stateID
	ends       []int // by state: where its successors end
	successors []successor[A]
	buckets    [shardCount]bucket
	marks      []mark // by state, then by LeadsTo property
	failure    *failure
}

type successor[A comparable] struct {
	action A
	shard  uint8
	// The shard fills these in if the state is new, or if the graph is kept.
	added bool
	ref   keyRef
}

// bucket holds a chunk's questions to one shard.
type bucket struct {
	keys   []byte
	probes []probe
}

type probe struct{ hash, keyEnd, successor uint32 }

type failure struct {
	outcome  Outcome
	property string
	state    stateID
}

// moveTo takes the worker's state back to its last common ancestor with id, and on from there.
func (w *worker[S, A]) moveTo(id stateID) S {
	w.missing = w.missing[:0]
	for {
		for w.path[len(w.path)-1] > id {
			w.path = w.path[:len(w.path)-1]
			w.model.Undo(w.state)
		}
		if w.path[len(w.path)-1] == id {
			break
		}
		w.missing = append(w.missing, id)
		id = w.parents.at(int(id)).state
	}
	for i := len(w.missing) - 1; i >= 0; i-- {
		w.redo(w.state, w.parents.at(int(w.missing[i])).action)
		w.path = append(w.path, w.missing[i])
	}
	return w.state
}

// expand checks the states from first up to end, and fills c with their successors.
func (w *worker[S, A]) expand(c *chunk[A], first, end stateID) {
	c.reset(first)
	for id := first; id < end; id++ {
		state := w.moveTo(id)
		for _, prop := range w.props.Always {
			if !prop.Holds(state) {
				c.failure = &failure{InvariantBroken, prop.Name, id}
				return
			}
		}
		w.observe(c, state)
		before := len(c.successors)
		w.offered = w.model.AppendActions(w.offered[:0], state)
		for _, action := range w.offered {
			if w.model.Do(state, action) {
				w.key = w.model.AppendKey(w.key[:0], state)
				w.model.Undo(state)
				shard, hash := w.hash(w.key)
				c.buckets[shard].ask(hash, w.key, len(c.successors))
				c.successors = append(c.successors, successor[A]{action: action, shard: shard})
			}
		}
		if len(c.successors) == before && w.props.MayStop != nil && !w.props.MayStop(state) {
			c.failure = &failure{outcome: Deadlock, state: id}
			return
		}
		c.ends = append(c.ends, len(c.successors))
	}
}

// observe notes what the properties of the whole graph need to know of a state.
func (w *worker[S, A]) observe(c *chunk[A], state S) {
	for i, prop := range w.props.Sometimes {
		if !w.witnessed[i].Load() && prop.Holds(state) {
			w.witnessed[i].Store(true)
		}
	}
	for _, prop := range w.props.LeadsTo {
		switch {
		case prop.To(state):
			c.marks = append(c.marks, satisfied)
		case prop.From == nil || prop.From(state):
			c.marks = append(c.marks, triggered)
		default:
			c.marks = append(c.marks, neutral)
		}
	}
}

func (c *chunk[A]) reset(first stateID) {
	c.first, c.ends, c.successors, c.marks = first, c.ends[:0], c.successors[:0], c.marks[:0]
	for i := range c.buckets {
		b := &c.buckets[i]
		b.keys, b.probes = b.keys[:0], b.probes[:0]
	}
}

func (b *bucket) ask(hash uint32, key []byte, successor int) {
	b.keys = append(b.keys, key...)
	b.probes = append(b.probes, probe{hash, uint32(len(b.keys)), uint32(successor)})
}

// lookUp answers a chunk's questions to one shard. It puts the answers in the
// order of the successors, which spares the one goroutine that numbers them.
func (w *worker[S, A]) lookUp(c *chunk[A], shard int) {
	recall := func(id stateID) []byte {
		w.key = w.model.AppendKey(w.key[:0], w.moveTo(id))
		return w.key
	}
	b, set, start := &c.buckets[shard], &w.shards[shard], uint32(0)
	for _, p := range b.probes {
		if ref, added := set.add(p.hash, b.keys[start:p.keyEnd], recall); added || w.graph != nil {
			c.successors[p.successor].ref, c.successors[p.successor].added = ref, added
		}
		start = p.keyEnd
	}
}
