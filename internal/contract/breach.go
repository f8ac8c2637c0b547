package contract

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ofispec/ofispec/internal/calls"
)

// Breach tells how an action broke a rule.
type Breach struct {
	Rule Rule
	// Action broke it.
	Action *calls.Action
	// Story says what happened and what would have been legal, in a sentence or two.
	Story string
	// Lines are those of the other calls that the story mentions, in order.
	Lines []int
	// Notes are those of the posts that it mentions.
	Notes []any
	// Stated says that the man pages state this much of a rule that they otherwise only imply.
	Stated bool
	// Implied says the opposite: they only imply this much of a rule that they state.
	Implied bool

	Names *calls.Names
}

func (j *judge) tell(rule Rule, format string, args []any) *Breach {
	return Tell(j.Names, rule, j.a, format, args...)
}

// Tell makes a breach. Its story spells out the arguments that are endpoints, their names, or posts.
func Tell(names *calls.Names, rule Rule, a *calls.Action, format string, args ...any) *Breach {
	b := &Breach{Rule: rule, Action: a, Names: names}
	words := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case *Endpoint:
			words[i] = plain(string(names.Addr(arg.Name)))
		case calls.Name:
			words[i] = plain(string(names.Addr(arg)))
		case *Post:
			if words[i] = b.describe(arg.Call); arg.Note != nil {
				b.Notes = append(b.Notes, arg.Note)
			}
		case *calls.Action:
			words[i] = b.describe(arg)
		case cite:
			words[i] = b.cite(int(arg))
		default:
			words[i] = arg
		}
	}
	slices.Sort(b.Lines)
	b.Story, b.Lines = fmt.Sprintf(format, words...), slices.Compact(b.Lines)
	return b
}

// cite is a line number in a story. It prints as nothing for a call with no line.
type cite int

func (b *Breach) cite(line int) string {
	if line == 0 {
		return ""
	}
	b.Lines = append(b.Lines, line)
	return " (line " + strconv.Itoa(line) + ")"
}

func (b *Breach) describe(post *calls.Action) string {
	switch {
	case post == nil:
		return "its buffer"
	case post.Is(calls.Multi):
		return fmt.Sprintf("buffer %d%s", post.Context, b.cite(post.Line))
	case post.Op == calls.Recv:
		return fmt.Sprintf("receive %d%s", post.Context, b.cite(post.Line))
	case post.Op.OneSided():
		return fmt.Sprintf("the %d-byte %v with context %d%s", post.Len, post.Op, post.Context, b.cite(post.Line))
	case post.Op != calls.Send:
		return post.Op.String() + b.cite(post.Line)
	case post.Msg == 0:
		return fmt.Sprintf("the %d-byte message with context %d%s", post.Len, post.Context, b.cite(post.Line))
	}
	return fmt.Sprintf("message %d%s", post.Msg, b.cite(post.Line))
}

func article(transfer calls.Op) string {
	if transfer == calls.Atomic {
		return "an atomic"
	}
	return "a " + transfer.String()
}

// plain quotes a name that could otherwise pass for prose or drive a terminal. A word and a number, as in rank 0, cannot.
func plain(name string) string {
	odd := func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }
	word, number, spaced := strings.Cut(name, " ")
	if word == "" || strings.ContainsFunc(word, odd) || spaced && (number == "" || strings.Trim(number, "0123456789/") != "") {
		return strconv.Quote(name)
	}
	return name
}

// Gravest returns the breach to tell first: the provider's before the application's.
func Gravest(breaches []*Breach) *Breach {
	return breaches[max(0, slices.IndexFunc(breaches, func(b *Breach) bool { return !Misuses.Has(b.Rule) }))]
}
