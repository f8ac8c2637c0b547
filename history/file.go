package history

import (
	"io"

	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/internal/calls/validate"
)

// Parse reads and validates a history. It takes JSON Lines, a JSON array or
// pretty-printed objects, as UTF-8 or UTF-16, gzipped or not. It holds every
// call in memory, and so refuses more than 2^24; `ofispec check` has no such limit.
//
// A file that is refused gives an [*Error]; any other error comes from
// reading r. Warnings are returned in either case, since they often explain the error.
func Parse(r io.Reader) (*History, []Warning, error) {
	spool, found, err := codec.Read(r, codec.Options{MaxCalls: 1 << 24})
	var warnings []Warning
	for _, w := range found {
		warnings = append(warnings, Warning(w))
	}
	if err == nil {
		_, err = validate.Store(spool)
	}
	if err != nil {
		return nil, warnings, public(err)
	}
	h, err := spool.History(nil)
	return publicHistory(h), warnings, err
}

// Write writes h as JSON Lines: a header, then Calls[i] on line i+2.
// The header names version 1 unless h needs version 2. It does not validate h, so that a bad history can be saved and looked at.
func Write(w io.Writer, h *History) error { return codec.Write(w, h.internal()) }

// MarshalJSON writes c as one line of a history, with its times unless both are zero.
func (c Call) MarshalJSON() ([]byte, error) { return codec.Marshal(c.internal()), nil }

// UnmarshalJSON reads one line of a history, in any spelling that [Parse]
// accepts. Only op is required, and fields that the op does not use are ignored.
func (c *Call) UnmarshalJSON(data []byte) error { return public(codec.Unmarshal(data, c.internal())) }
