// Package hint is what the history checker tells the model's search. It is
// internal so that the two can change together.
package hint

import "github.com/ofispec/ofispec/ofi"

// Hints go with one action.
type Hints struct {
	// Fates is what the rest of the history reveals about its posts. It lets the
	// search skip steps that the history is going to contradict. It never makes
	// an illegal action legal, but if it is wrong, legal ones may be refused.
	// Index 0 must stay zero.
	Fates []Fate
	// Own is the index in Fates of the post that this action makes, or 0.
	Own int32
	// Forgettable says that no commit or recover names the message of this send.
	Forgettable bool
	// Excused has a bit for each rule that this action may break. The model then
	// carries on as if the provider had done what it reported.
	Excused uint64
	// Overruled has the action carried out even where the model has no place for it.
	Overruled bool
	// Stop, if set, is asked before each hidden step whether to give up.
	Stop func() bool
}

// Fate is what becomes of one post.
type Fate struct {
	// Takes is how many messages have a Fate that names this receive.
	Takes uint32
	// Entry is the entry that carries this message, or nil if none is known to.
	// The fields below are about it.
	Entry *ofi.Entry
	// Receive is the index of the receive that it belongs to, or 0 if that is not known.
	Receive int32
	// Behind is how many slices are known to lie before this one in that receive.
	Behind uint32
	// Read identifies the read call, and Part the entry in it.
	Read, Part         int32
	ReadStart, ReadEnd int64
}
