package apptest

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ofispec/ofispec/apptest/internal/search"
	"github.com/ofispec/ofispec/internal/printable"
)

// mostChoices is how many a report lists.
const mostChoices = 20

func report(f search.Finding, notes ...string) string {
	var text strings.Builder
	write := func(indent string, lines ...string) {
		for _, line := range lines {
			for part := range strings.SplitSeq(line, "\n") {
				text.WriteString(indent + printable.Text(part) + "\n")
			}
		}
	}
	write("", f.Headline)
	write("  ", f.Details...)

	switch choices := f.Story.Choices(); {
	case len(choices) == 0:
		write("", "", "It takes no hostile choice.")
	case f.Fewest:
		write("", "", "It takes "+count(len(choices), "hostile choice")+", and no fewer will do:")
		write("  ! ", choices...)
	default:
		write("", "", "It took "+count(len(choices), "hostile choice")+":")
		write("  ! ", choices[:min(len(choices), mostChoices)]...)
	}
	write("", "", "What happened (~ is hidden from the application):")
	write("  ", f.Story.Lines()...)

	write("", "")
	if f.Racy() {
		write("", fmt.Sprintf("The application has a race of its own: the same choices failed like this in only %d of %d replays.", f.Repeats, f.Replays), raceCauses)
	}
	write("", notes...)
	return strings.TrimSuffix(text.String(), "\n")
}

const raceCauses = "Look for a select with two ready cases, a range over a map, random numbers, goroutines that race for a lock, or state that outlives a run."

const outlived = "It cannot be shrunk: the run with no hostile choice passed at first and keeps failing now, so something outlives a run.\n" +
	"Look for a package's variable, or its mutex left locked. A goroutine that is in a call when a run ends only runs its deferred functions."

func tellLitter(goroutines []string) string {
	if len(goroutines) == 0 {
		return ""
	}
	return "\nThe function leaves goroutines behind. They pile up, and slow every later run in which a mutex is waited for:\n  " + strings.Join(goroutines, "\n  ")
}

// judge says what an exhaustive search covered, as an error unless it is all.
func (s *session) judge(c search.Coverage) (string, error) {
	bound := "with at most " + count(s.bound.Value, "hostile choice")
	if s.bound.Value >= Unbounded {
		bound = "with no late return"
	}
	covered := fmt.Sprintf("%s in %s", count(len(c.Behaviours), "behaviour"), count(c.Runs, "run"))
	switch {
	case c.Racy:
		return "", fmt.Errorf("incomplete: after %s, the application no longer did the same after the same choices, so it has a race of its own.\n%s", covered, raceCauses)
	case !c.Complete:
		return "", fmt.Errorf("incomplete: %s passed, but there are more %s. Lower the bound, make the exchange smaller, or raise Runs", covered, bound)
	case c.Whole && !c.Prompt:
		bound = "that there is"
	}
	return fmt.Sprintf("every behaviour %s passed in the %s profile: %s", bound, s.profile, covered), nil
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
