package history

import (
	"fmt"
	"strconv"
)

// Error says why a history was refused. Its text is safe to print on a terminal.
type Error struct {
	// Line is where the offending object starts, or 0 if there is no such line.
	Line int
	// Call is the offender's position in History.Calls, from 1, or 0 if it has none.
	Call  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 && e.Call == 0 {
		return e.Cause
	}
	return place(e.Line, e.Call) + ": " + e.Cause
}

// Warning reports a part of a file that was left out. Its text is safe to
// print on a terminal.
type Warning struct {
	Line    int
	Message string
}

func (w Warning) String() string { return fmt.Sprintf("line %d: %s", w.Line, w.Message) }

func place(line, call int) string {
	if line > 0 {
		return "line " + strconv.Itoa(line)
	}
	return "call " + strconv.Itoa(call)
}

// quote makes text from a file short, and harmless to a terminal.
func quote[T ~string | ~[]byte](text T) string {
	const longest = 60
	if len(text) > longest {
		return strconv.Quote(string(text[:longest])) + "..."
	}
	return strconv.Quote(string(text))
}
