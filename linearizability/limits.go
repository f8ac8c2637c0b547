package linearizability

import "github.com/ofispec/ofispec/internal/budget"

// limits remembers why the check must stop, once it must.
type limits struct {
	budget budget.Budget
	calls  int
	reason string
}

// exceeded reports whether the check must stop. It is cheap enough for every step.
func (l *limits) exceeded() bool {
	const every = 128
	if l.reason == "" && l.calls%every == 0 {
		l.reason = l.budget.Spent()
	}
	l.calls++
	return l.reason != ""
}
