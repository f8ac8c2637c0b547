package refmodel

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/contract"
)

// Breach says why the model cannot produce a call's result.
type Breach struct {
	Rule Rule

	told contract.Breach
	call *history.Call
}

func public(b *contract.Breach, call *history.Call) *Breach { return &Breach{Rule(b.Rule), *b, call} }

// Story tells what happened and what would have been legal, in a sentence or two.
func (b *Breach) Story() string { return b.told.Story }

func (b *Breach) Error() string { return b.Rule.String() + ": " + b.Story() }

// Lines returns the lines of the other calls that the story mentions.
func (b *Breach) Lines() []int { return slices.Clone(b.told.Lines) }

// Recall sharpens a breach by looking at earlier calls, given latest first. A
// state forgets finished posts, so by itself it cannot tell a second entry
// ([Once]) from one that never had a post ([KnownContext]).
func (b *Breach) Recall(past iter.Seq[*history.Call]) *Breach {
	told := b.told
	if told.Action == nil || !told.Vague() {
		return b
	}
	told.Names = told.Names.Clone()
	var actions []calls.Action
	for _, call := range slices.Backward(slices.Collect(past)) {
		if actions = tape.Split(actions, call, told.Names); call == b.call {
			actions = actions[:len(actions)-Parts(call)+int(told.Action.Part)]
		}
	}
	return public(told.Recall(actions), b.call)
}
