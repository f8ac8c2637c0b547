package modelcheck

// Outcome is how a search ended.
type Outcome uint8

// The outcomes. Only Passed is a pass.
const (
	Passed Outcome = iota
	InvariantBroken
	Deadlock
	LivenessBroken
	Vacuous    // a Sometimes property never held
	Incomplete // a limit or the context ended the search
)

func (o Outcome) String() string {
	return [...]string{"passed", "invariant broken", "deadlock", "liveness broken", "vacuous", "incomplete"}[o]
}

// Stats says how far a search got.
type Stats struct {
	States, Transitions int
	// Depth is the number of states on the longest shortest path, as TLC counts it.
	Depth int
	// Bytes is the size of the search's own tables.
	Bytes int64
}

// Result is the outcome of [Check].
type Result[A comparable] struct {
	Outcome Outcome
	// Property names the property that failed.
	Property string
	// Reason says why the search is incomplete.
	Reason string
	Stats
	// Trace is the counterexample. For an invariant or a deadlock it is a shortest one.
	Trace *Trace[A]
	// Graph is set on request, if every state was explored.
	Graph *Graph[A]
}

// Trace is a behaviour from the initial state.
type Trace[A comparable] struct {
	Actions []A
	// Loop is -1 for a finite counterexample. Otherwise Actions[Loop:] lead back
	// to the state that they start from, and repeat for ever. If there are none,
	// the behaviour just stops.
	Loop int
}
