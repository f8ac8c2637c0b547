// Package interleave tries the orders of overlapping calls, with porcupine. It
// is apart from package search so that the oracle, whose calls never overlap, needs no porcupine.
package interleave

import (
	"github.com/anishathalye/porcupine"

	"github.com/ofispec/ofispec/internal/check/infer"
)

// Porcupine is a search.Engine.
func Porcupine(ops []*infer.Op, step func(node, op int) (next int, ok bool)) {
	operations := make([]porcupine.Operation, len(ops))
	for i, o := range ops {
		if operations[i] = (porcupine.Operation{Input: i, Call: o.Start, Return: o.End}); o.Harmless {
			operations[i].Return = o.Start // any instant will do, so one is enough
		}
	}
	porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return 0 },
		Step: func(node, op, _ any) (bool, any) {
			next, ok := step(node.(int), op.(int))
			return ok, next
		},
		Equal: func(a, b any) bool { return a == b },
		Hash:  func(node any) uint64 { return uint64(node.(int)) },
	}, operations)
}
