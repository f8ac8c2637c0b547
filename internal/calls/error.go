package calls

import "strconv"

// Error says why a history was refused. It converts to a history.Error.
type Error struct {
	Line, Call int
	Cause      string
}

func (e *Error) Error() string {
	if e.Line == 0 && e.Call == 0 {
		return e.Cause
	}
	return Place(e.Line, e.Call) + ": " + e.Cause
}

// Warning reports an oddity of a file. It converts to a history.Warning.
type Warning struct {
	Line    int
	Message string
}

// Place points at a call by its line, or else by its position from 1.
func Place(line, call int) string {
	if line > 0 {
		return "line " + strconv.Itoa(line)
	}
	return "call " + strconv.Itoa(call)
}

// Quote makes text from a file short, and harmless to a terminal.
func Quote[T ~string | ~[]byte](text T) string {
	const longest = 60
	if len(text) > longest {
		return strconv.Quote(string(text[:longest])) + "..."
	}
	return strconv.Quote(string(text))
}
