package modelcheck

import "iter"

// States are numbered in breadth-first order, and actions as they are first met.
type (
	stateID  uint32
	actionID uint32
)

// link is an edge seen from one end: state is the other one.
type link struct {
	state  stateID
	action actionID
}

const linkSize = 8

// links is a list that grows by pages, so that it never holds two copies of itself.
type links struct {
	pages [][]link
	len   int
}

const linkPage = 1 << 12

func (l *links) push(v link) {
	if l.len%linkPage == 0 {
		l.pages = append(l.pages, make([]link, linkPage))
	}
	l.pages[l.len/linkPage][l.len%linkPage] = v
	l.len++
}

func (l *links) at(i int) link { return l.pages[i/linkPage][i%linkPage] }

// Graph is a model's labelled transition graph. Its states are numbered breadth
// first, in the order of the model's actions, from 0 for the initial one.
type Graph[A comparable] struct {
	actions []A
	edges   links
	// The edges of state s are those from first[s] up to first[s+1].
	first []int
}

// Len returns the number of states.
func (g *Graph[A]) Len() int { return len(g.first) - 1 }

// Edges yields each action that the state allows, with the state that it leads to.
func (g *Graph[A]) Edges(state int) iter.Seq2[A, int] {
	return func(yield func(A, int) bool) {
		for edge := range g.out(stateID(state)) {
			if !yield(g.actions[edge.action], int(edge.state)) {
				return
			}
		}
	}
}

func (g *Graph[A]) out(s stateID) iter.Seq[link] {
	return func(yield func(link) bool) {
		for i := g.first[s]; i < g.first[s+1]; i++ {
			if !yield(g.edges.at(i)) {
				return
			}
		}
	}
}

func (g *Graph[A]) bytes() int64 { return int64(g.edges.len)*linkSize + int64(cap(g.first))*8 }
