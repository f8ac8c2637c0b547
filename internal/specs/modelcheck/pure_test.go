package modelcheck

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

// Pure is a model whose states are values, which is the easier kind to write.
type Pure[S any, A comparable] interface {
	Initial() S
	AppendActions(buf []A, s S) []A
	Next(s S, a A) (S, bool)
	AppendKey(buf []byte, s S) []byte
}

// stack holds each state on the way to the present one.
type stack[S any] []S

func (s *stack[S]) top() S { return (*s)[len(*s)-1] }

// stacked makes a Model of a Pure one.
type stacked[S any, A comparable] struct{ pure Pure[S, A] }

func (m stacked[S, A]) Initial() *stack[S] { return &stack[S]{m.pure.Initial()} }
func (m stacked[S, A]) Undo(s *stack[S])   { *s = (*s)[:len(*s)-1] }
func (m stacked[S, A]) AppendActions(buf []A, s *stack[S]) []A {
	return m.pure.AppendActions(buf, s.top())
}
func (m stacked[S, A]) AppendKey(buf []byte, s *stack[S]) []byte {
	return m.pure.AppendKey(buf, s.top())
}

func (m stacked[S, A]) Do(s *stack[S], a A) bool {
	next, allowed := m.pure.Next(s.top(), a)
	if allowed {
		*s = append(*s, next)
	}
	return allowed
}

func ofTop[S any](holds func(S) bool) func(*stack[S]) bool {
	if holds == nil {
		return nil
	}
	return func(s *stack[S]) bool { return holds(s.top()) }
}

// CheckPure is Check for a Pure model.
func CheckPure[S any, A comparable](ctx context.Context, model Pure[S, A], props Properties[S, A], opts Options) Result[A] {
	lifted := Properties[*stack[S], A]{Fair: props.Fair, MayStop: ofTop(props.MayStop)}
	for _, p := range props.Always {
		lifted.Always = append(lifted.Always, Predicate[*stack[S]]{p.Name, ofTop(p.Holds)})
	}
	for _, p := range props.Sometimes {
		lifted.Sometimes = append(lifted.Sometimes, Predicate[*stack[S]]{p.Name, ofTop(p.Holds)})
	}
	for _, p := range props.LeadsTo {
		lifted.LeadsTo = append(lifted.LeadsTo, LeadsTo[*stack[S]]{p.Name, ofTop(p.From), ofTop(p.To)})
	}
	return Check(ctx, stacked[S, A]{model}, lifted, opts)
}

// StatesOf returns the states that a trace passes through, from the initial one.
func StatesOf[S any, A comparable](t *testing.T, model Pure[S, A], trace *Trace[A]) []S {
	t.Helper()
	m := stacked[S, A]{model}
	s := m.Initial()
	for _, a := range trace.Actions {
		require.True(t, m.Do(s, a))
	}
	return *s
}
