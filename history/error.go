package history

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
)

// Error says why a history was refused. Its text is safe to print on a terminal.
type Error struct {
	// Line is where the offending object starts, or 0 if there is no such line.
	Line int
	// Call is the offender's position in History.Calls, from 1, or 0 if it has none.
	Call  int
	Cause string
}

func (e *Error) Error() string { return (*calls.Error)(e).Error() }

// Warning reports a part of a file that was left out or renumbered. Its text is safe to
// print on a terminal.
type Warning struct {
	Line    int
	Message string
}

func (w Warning) String() string { return fmt.Sprintf("line %d: %s", w.Line, w.Message) }
