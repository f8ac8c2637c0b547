package tlc

import (
	"fmt"
	"regexp"
	"strings"
)

// Outcome is TLC's verdict on a model.
type Outcome uint8

// The outcomes.
const (
	Passed Outcome = iota
	InvariantBroken
	Deadlock
	LivenessBroken
	ActionPropertyBroken
)

func (o Outcome) String() string {
	return [...]string{"passed", "invariant broken", "deadlock", "liveness broken", "action property broken"}[o]
}

// Stats holds TLC's counts.
type Stats struct {
	// Generated counts a state each time that it is reached; States counts it once.
	Generated, States int
	Depth             int
}

// Result is what TLC reported.
type Result struct {
	// Version is TLC's own, which is 2.19 in release 1.7.4 of the tools.
	Version string
	Outcome Outcome
	// Property names the broken property. TLC does not name a liveness property.
	Property string
	Stats
	// Trace is the counterexample.
	Trace []State
	// Loop is -1 for a finite counterexample. Otherwise the last state leads
	// back to Trace[Loop], by stuttering if that is the last state itself.
	Loop int
	// Graph is set on request, if the model passed.
	Graph *Graph
	// Printed holds the lines that the specification printed.
	Printed []string
}

// Failure is a run that ended with no verdict.
type Failure struct {
	ExitCode int
	// Text is what TLC and Java complained of.
	Text string
	// Trace leads to the state in which an evaluation failed, if that is what happened.
	Trace []State
}

func (f *Failure) Error() string { return fmt.Sprintf("exit code %d\n%s", f.ExitCode, f.Text) }

// State is a state as TLC prints it.
type State struct {
	// Action names the step that led here. It is set only in a trace.
	Action string
	Text   string
}

// Names returns the names of the variables.
func (s State) Names() (names []string) {
	for _, conjunct := range s.conjuncts() {
		if name, _, found := strings.Cut(conjunct, " ="); found {
			names = append(names, name)
		}
	}
	return names
}

// conjuncts relies on TLC to indent the lines that continue a value. It omits /\ before a lone variable.
func (s State) conjuncts() []string {
	return strings.Split(strings.TrimPrefix(s.Text, `/\ `), "\n/\\ ")
}

// Var returns the variable's value, as TLC would print it on one line.
func (s State) Var(name string) (string, bool) {
	for _, conjunct := range s.conjuncts() {
		if value, found := strings.CutPrefix(conjunct, name+" ="); found {
			return unwrap(strings.TrimSpace(value)), true
		}
	}
	return "", false
}

var (
	lineBreak = regexp.MustCompile(`\s*\n\s*`)
	// The first choice keeps strings as they are.
	padding = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|(<<|[\[{(]) +| +(>>|[\]})])`)
)

// unwrap undoes the layout that TLC gives to a value too long for a line.
func unwrap(value string) string {
	if !strings.Contains(value, "\n") {
		return value
	}
	return padding.ReplaceAllString(lineBreak.ReplaceAllString(value, " "), "$1$2$3")
}
