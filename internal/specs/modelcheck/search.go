package modelcheck

import (
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// These sizes do not depend on the number of workers, so no result does.
	chunkStates = 128
	batchChunks = 64
	shardCount  = 16 // more would scatter a chunk's keys over too many cache lines

	maxStates      = math.MaxInt32 - 1<<24
	progressPeriod = 200 * time.Millisecond
)

// Check explores the model and checks the properties. It stops at the first
// broken invariant or deadlock; liveness and Sometimes need the whole graph.
func Check[S any, A comparable](ctx context.Context, model Model[S, A], props Properties[S, A], opts Options) Result[A] {
	return newSearch(model, props, opts).check(ctx)
}

func (s *search[S, A]) check(ctx context.Context) Result[A] {
	result := s.explore(ctx)
	if result.Outcome == Passed {
		result = s.judgeWholeGraph(ctx)
		if s.opts.Graph {
			result.Graph = s.graph
		}
	}
	result.Stats = s.stats()
	return result
}

// search takes the queue a batch at a time, in three phases that need no lock:
// workers expand chunks of the batch, then look the successors up shard by
// shard, and then one goroutine numbers the new states in order.
type search[S any, A comparable] struct {
	model Model[S, A]
	props Properties[S, A]
	opts  Options

	seed      maphash.Seed
	shards    [shardCount]keySet
	allowance keyAllowance
	parents   links // by state: how it was first reached
	actions   []A
	actionIDs map[A]actionID
	graph     *Graph[A] // nil unless it is asked for or liveness needs it
	marks     [][]mark  // by LeadsTo property, then by state
	witnessed []atomic.Bool

	transitions, depth int

	workers []worker[S, A]
	chunks  [batchChunks]chunk[A]
}

func newSearch[S any, A comparable](model Model[S, A], props Properties[S, A], opts Options) *search[S, A] {
	if opts.Workers <= 0 {
		opts.Workers = runtime.GOMAXPROCS(0)
	}
	s := &search[S, A]{
		model: model, props: props, opts: opts,
		allowance: usualAllowance,
		seed:      maphash.MakeSeed(),
		actionIDs: map[A]actionID{},
		marks:     make([][]mark, len(props.LeadsTo)),
		witnessed: make([]atomic.Bool, len(props.Sometimes)),
		workers:   make([]worker[S, A], min(opts.Workers, batchChunks)),
		depth:     1,
	}
	if opts.Graph || len(props.LeadsTo) > 0 {
		s.graph = &Graph[A]{first: []int{0}}
	}
	for i := range s.workers {
		s.workers[i] = worker[S, A]{search: s, state: model.Initial(), path: []stateID{0}}
	}
	key := model.AppendKey(nil, s.workers[0].state)
	shard, hash := s.hash(key)
	s.shards[shard].add(hash, key, nil)
	s.parents.push(link{})
	return s
}

func (s *search[S, A]) hash(key []byte) (shard uint8, hash uint32) {
	h := maphash.Bytes(s.seed, key)
	return uint8(h % shardCount), uint32(h >> 32)
}

func (s *search[S, A]) explore(ctx context.Context) Result[A] {
	var collector pacer
	defer collector.restore()
	reported := time.Now()
	for next, levelEnd := 0, 1; next < s.parents.len; {
		if next == levelEnd {
			levelEnd = s.parents.len
			s.depth++
		}
		if reason := s.limitHit(ctx); reason != "" {
			return Result[A]{Outcome: Incomplete, Reason: reason}
		}
		end := min(levelEnd, next+batchChunks*chunkStates)
		chunks := s.chunks[:(end-next+chunkStates-1)/chunkStates]
		s.parallel(len(chunks), len(chunks), func(w *worker[S, A], i int) {
			from := next + i*chunkStates
			w.expand(&chunks[i], stateID(from), stateID(min(end, from+chunkStates)))
		})
		for i := range chunks {
			if f := chunks[i].failure; f != nil {
				return Result[A]{Outcome: f.outcome, Property: f.property, Trace: s.trace(s.pathTo(f.state), -1)}
			}
		}
		s.parallel(len(chunks), shardCount, func(w *worker[S, A], shard int) {
			s.shards[shard].forget(s.allowance)
			for i := range chunks {
				w.lookUp(&chunks[i], shard)
			}
		})
		for i := range chunks {
			s.number(&chunks[i])
		}
		next = end
		if time.Since(reported) >= progressPeriod {
			collector.follow(s.stats().Bytes)
			if s.opts.Progress != nil {
				s.opts.Progress(s.stats())
			}
			reported = time.Now()
		}
	}
	return Result[A]{}
}

// parallel runs the tasks on at most width workers, the caller among them.
func (s *search[S, A]) parallel(width, tasks int, do func(w *worker[S, A], task int)) {
	var taken atomic.Int64
	work := func(w *worker[S, A]) {
		for task := int(taken.Add(1)); task <= tasks; task = int(taken.Add(1)) {
			do(w, task-1)
		}
	}
	var wg sync.WaitGroup
	for i := 1; i < min(width, len(s.workers)); i++ {
		wg.Go(func() { work(&s.workers[i]) })
	}
	work(&s.workers[0])
	wg.Wait()
}

// number gives ids to the chunk's new states, which puts them on the queue.
func (s *search[S, A]) number(c *chunk[A]) {
	s.transitions += len(c.successors)
	start := 0
	for i, end := range c.ends {
		for j := start; j < end; j++ {
			next := &c.successors[j]
			if !next.added && s.graph == nil {
				continue
			}
			action, shard := s.intern(next.action), &s.shards[next.shard]
			if next.added {
				shard.setID(next.ref, stateID(s.parents.len))
				s.parents.push(link{c.first + stateID(i), action})
			}
			if s.graph != nil {
				s.graph.edges.push(link{shard.id(next.ref), action})
			}
		}
		if s.graph != nil {
			s.graph.first = append(s.graph.first, s.graph.edges.len)
		}
		start = end
	}
	for i, m := range c.marks {
		s.marks[i%len(s.marks)] = append(s.marks[i%len(s.marks)], m)
	}
}

func (s *search[S, A]) intern(action A) actionID {
	id, known := s.actionIDs[action]
	if !known {
		id = actionID(len(s.actions))
		s.actionIDs[action] = id
		s.actions = append(s.actions, action)
	}
	return id
}

// limitHit says why the search must stop, or returns "".
func (s *search[S, A]) limitHit(ctx context.Context) string {
	switch stats := s.stats(); {
	case ctx.Err() != nil:
		return context.Cause(ctx).Error()
	case s.opts.MaxStates > 0 && stats.States > s.opts.MaxStates:
		return fmt.Sprintf("more than %d states", s.opts.MaxStates)
	case s.opts.MaxDepth > 0 && stats.Depth > s.opts.MaxDepth:
		return fmt.Sprintf("deeper than %d states", s.opts.MaxDepth)
	case s.opts.MaxBytes > 0 && stats.Bytes > s.opts.MaxBytes:
		return fmt.Sprintf("more than %d bytes of memory", s.opts.MaxBytes)
	case stats.States > maxStates || s.shards[0].nearlyFull():
		return "more states than the checker can number"
	}
	return ""
}

func (s *search[S, A]) stats() Stats {
	size := int64(s.parents.len) * linkSize
	for i := range s.shards {
		size += s.shards[i].bytes()
	}
	for _, marks := range s.marks {
		size += int64(cap(marks))
	}
	if s.graph != nil {
		size += s.graph.bytes()
	}
	return Stats{States: s.parents.len, Transitions: s.transitions, Depth: s.depth, Bytes: size}
}

func (s *search[S, A]) judgeWholeGraph(ctx context.Context) Result[A] {
	if s.graph != nil {
		s.graph.actions = s.actions
	}
	for i, prop := range s.props.LeadsTo {
		if ctx.Err() != nil {
			return Result[A]{Outcome: Incomplete, Reason: context.Cause(ctx).Error()}
		}
		if l := findLasso(s.graph, s.marks[i], s.props.Fair); l != nil {
			stem := append(s.pathTo(l.start), l.approach...)
			trace := s.trace(slices.Concat(stem, l.cycle), len(stem))
			return Result[A]{Outcome: LivenessBroken, Property: prop.Name, Trace: trace}
		}
	}
	for i, prop := range s.props.Sometimes {
		if !s.witnessed[i].Load() {
			return Result[A]{Outcome: Vacuous, Property: prop.Name}
		}
	}
	return Result[A]{}
}

// pathTo returns a shortest path from the initial state.
func (s *search[S, A]) pathTo(id stateID) []actionID {
	var path []actionID
	for id != 0 {
		parent := s.parents.at(int(id))
		path, id = append(path, parent.action), parent.state
	}
	slices.Reverse(path)
	return path
}

// trace returns the actions of a path, once a new state has allowed them all.
func (s *search[S, A]) trace(path []actionID, loop int) *Trace[A] {
	trace, state := &Trace[A]{Loop: loop}, s.model.Initial()
	for _, action := range path {
		s.redo(state, action)
		trace.Actions = append(trace.Actions, s.actions[action])
	}
	return trace
}

// redo repeats a step that the model allowed before.
func (s *search[S, A]) redo(state S, action actionID) {
	if !s.model.Do(state, s.actions[action]) {
		panic(fmt.Sprintf("modelcheck: the model allowed %v once and now refuses it", s.actions[action]))
	}
}
