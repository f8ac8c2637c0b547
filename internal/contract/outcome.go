package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// How a transfer can still end, for package onesided to count it apart from its entry.

// Bound returns what e was opened with, which is zero if it has no binding.
func (e *Endpoint) Bound() *calls.Bound { return e.bound }

// HasCause reports whether the transfer m could end in some error now.
func (s *State) HasCause(m *Post) bool { return s.hasCause(m) }

// Dooms reports whether a step would leave an outstanding transfer no entry but an error.
func (s *State) Dooms(step Step) bool {
	m := s.Post(step.Message)
	// What a disabled sender drops has not reached a healthy peer, and must not say so.
	unsent := func() bool {
		return m.Call.Level > ofi.LevelInject && s.Endpoint(m.From()).disabled && !s.Flushes(s.Endpoint(m.At))
	}
	return m.Is(Outstanding) && (step.Kind == Reject || step.Kind == Lose && (unsent() || !s.lostByFailure(m)))
}
