package userspec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/ofispec/ofispec/internal/budget"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/spec"
)

// Check runs TLC. A broken property and an unfinished search are reports;
// a spec that TLC cannot parse or evaluate is an error.
func (s *Spec) Check(ctx context.Context, tool *tlc.Tool, workers int, progress func(tlc.Stats)) (*Report, error) {
	report := &Report{File: s.path, Verdict: linearizability.Unknown, Outcome: "incomplete"}
	job := tlc.Job{
		Files: spec.Files(), Extra: maps.Clone(s.modules), Module: s.module, Config: s.module + ".cfg", Workers: workers, Long: true,
		Progress: func(counts tlc.Stats) {
			if report.States, report.Depth = counts.States, counts.Depth; progress != nil {
				progress(counts)
			}
		},
	}
	job.Extra[job.Config] = s.config
	result, err := tool.Run(ctx, job)
	if failure, ok := errors.AsType[*tlc.Failure](err); ok {
		return nil, s.explain(failure)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		report.Problem = budget.Budget{Context: ctx}.Spent()
	case err != nil:
		return nil, err
	case result.States == 0 && result.Outcome == tlc.Passed:
		report.Problem = "there was no state to check: nothing satisfies Init, or the configuration names none"
	default:
		report.fill(result)
	}
	return report, nil
}

var (
	// chatter is what Java and TLC say around an error, and tells nothing about it.
	chatter = regexp.MustCompile(`^(Picked up |Finished in |@!@!@|File does not exist: |Unknown location|` +
		`The error occurred when TLC was evaluating|expressions at the following positions|` +
		`Residual stack trace|Fatal errors while parsing|tla2sany\.semantic\.AbortException|\*\*\* Abort messages|` +
		`TLC threw an unexpected exception|This was probably caused by|See the User Output|The exception was a |\s*$)`)
	position = regexp.MustCompile(`^\d+\. Line (\d+), column (\d+) to .* in (\w+)$`)
)

// explain gives TLC's own words, the innermost place in the user's modules, and the steps that led there.
func (s *Spec) explain(failure *tlc.Failure) error {
	var text strings.Builder
	fmt.Fprintf(&text, "TLC cannot check %s with %s:\n", printable.Text(s.path), printable.Text(s.configPath))
	place := ""
	for line := range strings.SplitSeq(failure.Text, "\n") {
		if at := position.FindStringSubmatch(line); at == nil && !chatter.MatchString(line) {
			fmt.Fprintf(&text, "  %s\n", printable.Text(strings.TrimLeft(line, ":\t ")))
		} else if at != nil && s.modules[at[3]+Extension] != "" {
			place = fmt.Sprintf("  at %s%s:%s:%s\n", at[3], Extension, at[1], at[2])
		}
	}
	text.WriteString(place)
	if len(failure.Trace) > 1 {
		text.WriteString("after these steps:\n")
		writeStory(&text, tell(failure.Trace))
	}
	return errors.New(strings.TrimSuffix(text.String(), "\n"))
}
