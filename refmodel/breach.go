package refmodel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Breach says why the model cannot produce a call's result.
type Breach struct {
	Rule Rule

	// The story is formatted on demand: a search drops nearly every breach unread.
	format string
	args   []any
	// entry is set when the state has forgotten what the entry refers to.
	entry *history.Entry
	call  *history.Call
}

// Story tells what happened and what would have been legal, in a sentence or two.
func (b *Breach) Story() string {
	args := slices.Clone(b.args)
	for i, arg := range args {
		if name, ok := arg.(ofi.Addr); ok {
			args[i] = plain(name)
		}
	}
	return fmt.Sprintf(b.format, args...)
}

func (b *Breach) Error() string { return b.Rule.String() + ": " + b.Story() }

// Lines returns the lines of the other calls that the story mentions.
func (b *Breach) Lines() []int {
	var lines []int
	for _, arg := range b.args {
		if c, ok := arg.(interface{ cited() int32 }); ok && c.cited() > 0 {
			lines = append(lines, int(c.cited()))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// weight ranks competing explanations: the more checks an attempt passed, the
// more its failure says.
func (r Rule) weight() int {
	switch r {
	case KnownContext:
		return 0
	case Payload, ErrorCause:
		return 1
	case Truncation:
		return 2
	case ErrorDetails:
		return 3
	case MatchOrder:
		return 4
	default:
		return 5
	}
}

// cite is a line number in a story. It prints as nothing for a call with no line.
type cite int32

func (c cite) cited() int32 { return int32(c) }

func (c cite) String() string {
	if c == 0 {
		return ""
	}
	return " (line " + strconv.Itoa(int(c)) + ")"
}

func (p *post) cited() int32 { return p.line }

func (m *message) String() string {
	if m.id == 0 {
		return fmt.Sprintf("the %d-byte message with context %d%v", m.length, m.context, cite(m.line))
	}
	return fmt.Sprintf("message %d%v", m.id, cite(m.line))
}

func (r *receive) String() string {
	if r.layout != nil {
		return fmt.Sprintf("buffer %d%v", r.context, cite(r.line))
	}
	return fmt.Sprintf("receive %d%v", r.context, cite(r.line))
}

func (e *endpoint) String() string { return plain(e.name) }

// plain quotes a name that could otherwise pass for prose or drive a terminal.
func plain(name ofi.Addr) string {
	odd := func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }
	if name == "" || strings.ContainsFunc(string(name), odd) {
		return strconv.Quote(string(name))
	}
	return string(name)
}
