// Package graph compares labelled transition graphs that share nothing but
// their labels, such as TLC's graph of a spec and the explorer's of the Go model.
//
// Where each label determines its successor, a graph has one smallest form,
// and numbering that form breadth-first in label order leaves no choice. Two
// graphs therefore allow the same sequences of steps exactly if their
// [Canonical] forms are equal, whatever bookkeeping their states hold.
package graph

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

// Edge is a step to the node To.
type Edge struct {
	Label string
	To    int
}

// Graph lists the edges out of each node. Node 0 is the initial one.
type Graph [][]Edge

// Canonical is a graph in its smallest form, with its one numbering.
type Canonical struct{ nodes Graph }

// Canonical merges the nodes that no sequence of steps tells apart. It fails
// if a label leads from one node to two that can be told apart.
func (g Graph) Canonical() (Canonical, error) {
	class := g.classes()
	number := map[int]int{class[0]: 0}
	queue := []int{0}
	var nodes Graph
	for i := 0; i < len(queue); i++ {
		var out []Edge
		for _, e := range sortedEdges(g[queue[i]]) {
			to, known := number[class[e.To]]
			if !known {
				to = len(queue)
				number[class[e.To]] = to
				queue = append(queue, e.To)
			}
			switch last := len(out) - 1; {
			case last < 0 || out[last].Label != e.Label:
				out = append(out, Edge{e.Label, to})
			case out[last].To != to:
				return Canonical{}, fmt.Errorf("the step %q has two different outcomes after %q", e.Label, nodes.pathTo(i))
			}
		}
		nodes = append(nodes, out)
	}
	return Canonical{nodes}, nil
}

func sortedEdges(edges []Edge) []Edge {
	return slices.SortedFunc(slices.Values(edges), func(a, b Edge) int { return cmp.Compare(a.Label, b.Label) })
}

// classes splits the nodes by where their labels lead, until no class splits.
func (g Graph) classes() []int {
	labels := map[string]uint64{}
	moves := make([][]uint64, len(g))
	for n, edges := range g {
		for _, e := range edges {
			if _, known := labels[e.Label]; !known {
				labels[e.Label] = uint64(len(labels))
			}
			moves[n] = append(moves[n], labels[e.Label]<<32)
		}
	}

	class := make([]int, len(g))
	var targets []uint64
	var signature []byte
	for count := 1; ; {
		ids := make(map[string]int, count)
		next := make([]int, len(g))
		for n, edges := range g {
			targets, signature = targets[:0], signature[:0]
			for i, e := range edges {
				targets = append(targets, moves[n][i]|uint64(class[e.To]))
			}
			slices.Sort(targets)
			for _, t := range slices.Compact(targets) {
				signature = binary.LittleEndian.AppendUint64(signature, t)
			}
			id, known := ids[string(signature)]
			if !known {
				id = len(ids)
				ids[string(signature)] = id
			}
			next[n] = id
		}
		if len(ids) == count {
			return next
		}
		class, count = next, len(ids)
	}
}

// pathTo returns a shortest path in a graph that is numbered breadth-first.
func (g Graph) pathTo(node int) []string {
	for from, edges := range g[:node] {
		for _, e := range edges {
			if e.To == node {
				return append(g.pathTo(from), e.Label)
			}
		}
	}
	return nil
}

// Summary identifies a canonical graph.
type Summary struct {
	Nodes  int    `json:"nodes"`
	Edges  int    `json:"edges"`
	Digest string `json:"digest"`
}

// Summary counts and hashes the graph.
func (c Canonical) Summary() Summary {
	hash, edges := sha256.New(), 0
	for from, out := range c.nodes {
		for _, e := range out {
			fmt.Fprintf(hash, "%d %q %d\n", from, e.Label, e.To)
			edges++
		}
	}
	return Summary{Nodes: len(c.nodes), Edges: edges, Digest: fmt.Sprintf("%x", hash.Sum(nil))}
}

// Difference is a step that only one of two graphs allows.
type Difference struct {
	// Path is a shortest sequence of steps after which they differ.
	Path []string
	Step string
	// InFirst says which graph allows the step.
	InFirst bool
}

// Diff returns the first difference between two graphs, or nil if they are equal.
func Diff(first, second Canonical) *Difference {
	type pair struct{ first, second int }
	type visit struct {
		pair
		path []string
	}
	seen := map[pair]bool{{}: true}
	for queue := []visit{{}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		a, b := first.nodes[at.first], second.nodes[at.second]
		for i := range max(len(a), len(b)) {
			switch {
			case i == len(b), i < len(a) && a[i].Label < b[i].Label:
				return &Difference{Path: at.path, Step: a[i].Label, InFirst: true}
			case i == len(a), a[i].Label != b[i].Label:
				return &Difference{Path: at.path, Step: b[i].Label}
			}
			if next := (pair{a[i].To, b[i].To}); !seen[next] {
				seen[next] = true
				queue = append(queue, visit{next, append(slices.Clip(at.path), a[i].Label)})
			}
		}
	}
	return nil
}
