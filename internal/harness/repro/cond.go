package repro

import (
	"fmt"
	"slices"
	"strings"
)

// A cond is a condition in C: an atom, or terms of which all or some must hold.
// What is known beforehand drops out as it is built.
type cond struct {
	atom  string
	some  bool
	terms []cond
}

var always, never = cond{}, cond{some: true}

// is returns an atom, which has no && or || outside parentheses.
func is(format string, args ...any) cond { return cond{atom: fmt.Sprintf(format, args...)} }

func known(holds bool) cond { return cond{some: !holds} }

func (c cond) equals(other cond) bool { return c.String() == other.String() }

func all(terms ...cond) cond  { return join(false, terms) }
func some(terms ...cond) cond { return join(true, terms) }

// each returns a term for each post.
func each(ops []*op, term func(*op) cond) (terms []cond) {
	for _, o := range ops {
		terms = append(terms, term(o))
	}
	return terms
}

func join(some bool, terms []cond) cond {
	joined := cond{some: some}
	for _, term := range terms {
		parts := []cond{term}
		if term.atom == "" && term.some == some {
			parts = term.terms
		}
		for _, part := range parts {
			if part.equals(known(some)) || slices.ContainsFunc(joined.terms, not(part).equals) {
				return known(some)
			}
			if !slices.ContainsFunc(joined.terms, part.equals) {
				joined.terms = append(joined.terms, part)
			}
		}
	}
	if len(joined.terms) == 1 {
		return joined.terms[0]
	}
	return joined
}

var opposites = strings.NewReplacer(" == ", " != ", " != ", " == ", " < ", " >= ", " >= ", " < ", " > ", " <= ", " <= ", " > ")

func not(c cond) cond {
	switch flipped := opposites.Replace(c.atom); {
	case c.atom == "":
		negated := cond{some: !c.some}
		for _, term := range c.terms {
			negated.terms = append(negated.terms, not(term))
		}
		return negated
	case flipped != c.atom:
		return cond{atom: flipped}
	case strings.HasPrefix(c.atom, "!("):
		return cond{atom: c.atom[2 : len(c.atom)-1]}
	case strings.HasPrefix(c.atom, "!"):
		return cond{atom: c.atom[1:]}
	case strings.Contains(c.atom, " & "):
		return is("!(%s)", c.atom)
	default:
		return is("!%s", c.atom)
	}
}

func (c cond) String() string {
	var terms []string
	for _, term := range c.terms {
		terms = append(terms, term.operand())
	}
	switch {
	case c.atom != "":
		return c.atom
	case terms == nil && c.some:
		return "0"
	case terms == nil:
		return "1"
	case c.some:
		return strings.Join(terms, " || ")
	default:
		return strings.Join(terms, " && ")
	}
}

func (c cond) operand() string {
	if len(c.terms) > 0 {
		return "(" + c.String() + ")"
	}
	return c.String()
}

// guard returns the statement under the condition, or "" if that never holds.
func guard(c cond, statement string) string {
	switch {
	case c.equals(never):
		return ""
	case c.equals(always):
		return statement
	default:
		return fmt.Sprintf("if (%v)\n\t%s", c, statement)
	}
}
