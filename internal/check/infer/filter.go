package infer

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// Receives are filed by source, ignore mask and the tag bits that count, as in
// the contract. A key's kind says which mask.
const (
	untagged = iota
	rareMask // one beyond maxMasks; its receives are in nobody's way
	firstMask

	maxMasks = 8
)

func (e *Endpoint) learnMask(filter *Op) {
	if filter.Is(calls.Tagged) && len(e.masks) < maxMasks && !slices.Contains(e.masks, filter.Ignore) {
		e.masks = append(e.masks, filter.Ignore)
	}
}

func (e *Endpoint) filterKey(at, from calls.Name, filter *calls.Action) key {
	if !filter.Is(calls.Tagged) {
		return keyOf(at, from, untagged, 0)
	}
	if i := slices.Index(e.masks, filter.Ignore); i >= 0 {
		return keyOf(at, from, firstMask+i, filter.Tag&^filter.Ignore)
	}
	return keyOf(at, from, rareMask, filter.Tag)
}

// messageKeys yields the keys of the filters with this source that fit a message.
func (e *Endpoint) messageKeys(at, from calls.Name, message *calls.Action) iter.Seq[key] {
	return func(yield func(key) bool) {
		if !message.Is(calls.Tagged) {
			yield(keyOf(at, from, untagged, 0))
			return
		}
		for i, mask := range e.masks {
			if !yield(keyOf(at, from, firstMask+i, message.Tag&^mask)) {
				return
			}
		}
	}
}
