package modelcheck

import "slices"

// mark is what one LeadsTo property says of one state.
type mark uint8

const (
	neutral   mark = iota
	triggered      // From holds and To does not
	satisfied      // To holds
)

// lasso is a fair behaviour that goes on from a triggered state and is never satisfied.
type lasso struct {
	start           stateID
	approach, cycle []actionID
}

// lassoSearch looks for a lasso in the graph without its satisfied states.
//
// Under weak fairness a longer cycle is never less fair, so it is enough to ask
// of each strongly connected component whether a tour of all of it is fair. A
// single state is a component too: touring it is stuttering.
type lassoSearch[A comparable] struct {
	*Graph[A]
	marks []mark
	sets  int     // the number of fair sets
	in    [][]int // by action: the fair sets that hold it

	component []uint32 // by state; 0 until it has one
	fair      []bool   // by component
	doomed    []bool   // by component: a fair one can be reached from it

	excused []bool // by fair set; scratch
}

func findLasso[A comparable](g *Graph[A], marks []mark, fair []func(A) bool) *lasso {
	s := &lassoSearch[A]{
		Graph: g, marks: marks, sets: len(fair),
		in:        make([][]int, len(g.actions)),
		component: make([]uint32, g.Len()),
		fair:      []bool{false},
		doomed:    []bool{false},
		excused:   make([]bool, len(fair)),
	}
	for id, action := range g.actions {
		for set, holds := range fair {
			if holds(action) {
				s.in[id] = append(s.in[id], set)
			}
		}
	}
	order := make([]uint32, g.Len())
	for id, m := range marks {
		if m != triggered {
			continue
		}
		start := stateID(id)
		if s.component[start] == 0 {
			s.findComponents(start, order)
		}
		if s.doomed[s.component[start]] {
			approach, entry := s.shortestPath(start,
				func(v stateID) bool { return marks[v] != satisfied },
				func(v stateID) bool { return s.fair[s.component[v]] })
			return &lasso{start, approach, s.fairCycle(entry)}
		}
	}
	return nil
}

// findComponents is Tarjan's algorithm, with a stack of its own since paths can
// be millions of states long. order holds each open state's place on the stack, plus one.
func (s *lassoSearch[A]) findComponents(root stateID, order []uint32) {
	type frame struct {
		state stateID
		low   uint32
		edge  int
	}
	var open []stateID
	var frames []frame
	enter := func(v stateID) {
		open = append(open, v)
		order[v] = uint32(len(open))
		frames = append(frames, frame{v, order[v], s.first[v]})
	}
	for enter(root); len(frames) > 0; {
		f := &frames[len(frames)-1]
		if f.edge < s.first[f.state+1] {
			next := s.edges.at(f.edge).state
			f.edge++
			switch {
			case s.marks[next] == satisfied || s.component[next] != 0:
			case order[next] == 0:
				enter(next)
			default:
				f.low = min(f.low, order[next])
			}
			continue
		}
		frames = frames[:len(frames)-1]
		if f.low == order[f.state] {
			s.judgeComponent(open[f.low-1:])
			open = open[:f.low-1]
		} else {
			caller := &frames[len(frames)-1]
			caller.low = min(caller.low, f.low)
		}
	}
}

// judgeComponent runs after those of all the components that this one leads to.
func (s *lassoSearch[A]) judgeComponent(members []stateID) {
	id := uint32(len(s.fair))
	for _, v := range members {
		s.component[v] = id
	}
	clear(s.excused)
	doomed := false
	for _, v := range members {
		for set := range s.sets {
			s.excused[set] = s.excused[set] || s.excuses(v, set)
		}
		for edge := range s.out(v) {
			if c := s.component[edge.state]; c != id && s.doomed[c] {
				doomed = true
			}
		}
	}
	fair := !slices.Contains(s.excused, false)
	s.fair, s.doomed = append(s.fair, fair), append(s.doomed, fair || doomed)
}

// excuses says whether a cycle through v can be fair to the set: v does not
// enable it, or can take it without leaving the component.
func (s *lassoSearch[A]) excuses(v stateID, set int) bool {
	_, stays, enabled := s.stepIn(v, set)
	return stays || !enabled
}

// stepIn looks for a step of the set from v, best one that stays in its component.
func (s *lassoSearch[A]) stepIn(v stateID, set int) (step link, stays, enabled bool) {
	for edge := range s.out(v) {
		if edge.state != v && slices.Contains(s.in[edge.action], set) {
			if s.component[edge.state] == s.component[v] {
				return edge, true, true
			}
			enabled = true
		}
	}
	return link{}, false, enabled
}

// fairCycle tours enough of a fair component to excuse every set.
func (s *lassoSearch[A]) fairCycle(entry stateID) []actionID {
	inside := func(v stateID) bool { return s.component[v] == s.component[entry] }
	var cycle []actionID
	at := entry
	for set := range s.sets {
		var leg []actionID
		leg, at = s.shortestPath(at, inside, func(v stateID) bool { return s.excuses(v, set) })
		cycle = append(cycle, leg...)
		if step, stays, _ := s.stepIn(at, set); stays {
			cycle, at = append(cycle, step.action), step.state
		}
	}
	home, _ := s.shortestPath(at, inside, func(v stateID) bool { return v == entry })
	return append(cycle, home...)
}

// shortestPath leads through allowed states to a goal, which must be reachable.
func (s *lassoSearch[A]) shortestPath(from stateID, allowed, goal func(stateID) bool) ([]actionID, stateID) {
	parents := map[stateID]link{from: {}}
	queue := []stateID{from}
	for ; !goal(queue[0]); queue = queue[1:] {
		for edge := range s.out(queue[0]) {
			if _, seen := parents[edge.state]; !seen && allowed(edge.state) {
				parents[edge.state] = link{queue[0], edge.action}
				queue = append(queue, edge.state)
			}
		}
	}
	var path []actionID
	for v := queue[0]; v != from; v = parents[v].state {
		path = append(path, parents[v].action)
	}
	slices.Reverse(path)
	return path, queue[0]
}
