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
	probe  uint32
}

// bucket holds a chunk's questions to one shard, and then the answers.
type bucket struct {
	keys   []byte
	probes []probe
}

type probe struct {
	hash, keyEnd uint32
	ref          keyRef
	added        bool
}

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
				c.successors = append(c.successors, successor[A]{action, shard, c.buckets[shard].ask(hash, w.key)})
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

func (b *bucket) ask(hash uint32, key []byte) uint32 {
	b.keys = append(b.keys, key...)
	b.probes = append(b.probes, probe{hash: hash, keyEnd: uint32(len(b.keys))})
	return uint32(len(b.probes) - 1)
}

func (w *worker[S, A]) lookUp(b *bucket, set *keySet) {
	recall := func(id stateID) []byte {
		w.key = w.model.AppendKey(w.key[:0], w.moveTo(id))
		return w.key
	}
	start := uint32(0)
	for i := range b.probes {
		p := &b.probes[i]
		p.ref, p.added = set.add(p.hash, b.keys[start:p.keyEnd], recall)
		start = p.keyEnd
	}
}
