package onesided

import "slices"

// Span is the offsets from Lo up to, and not including, Hi.
type Span struct{ Lo, Hi int }

// Len returns how many offsets it holds.
func (s Span) Len() int { return max(s.Hi-s.Lo, 0) }

func (s Span) and(t Span) Span   { return Span{max(s.Lo, t.Lo), min(s.Hi, t.Hi)} }
func (s Span) meets(t Span) bool { return s.and(t).Len() > 0 }
func (s Span) plus(n int) Span   { return Span{s.Lo + n, s.Hi + n} }

// spans is a set of offsets, as spans that are in order, not empty and apart. Nothing changes one.
type spans []Span

func spansOf(s Span) spans {
	if s.Len() == 0 {
		return nil
	}
	return spans{s}
}

func (set spans) meets(s Span) bool { return slices.ContainsFunc(set, s.meets) }

func (set spans) holds(s Span) bool {
	return slices.ContainsFunc(set, func(t Span) bool { return t.and(s) == s })
}

func (set spans) within(s Span) (kept spans) {
	for _, t := range set {
		kept = append(kept, spansOf(t.and(s))...)
	}
	return kept
}

func (set spans) without(s Span) (kept spans) {
	if !set.meets(s) {
		return set
	}
	for _, t := range set {
		kept = append(kept, spansOf(Span{t.Lo, min(t.Hi, s.Lo)})...)
		kept = append(kept, spansOf(Span{max(t.Lo, s.Hi), t.Hi})...)
	}
	return kept
}
