// Package trace has TLC judge short histories against spec/tla/Contract.tla.
//
// It only translates a history into TLA+ and reads TLC's answer. It knows no
// rule and does not import the Go model, so its verdict is a second opinion on the
// checker's.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/ofi"
)

// The limits on one history.
const (
	// MaxCalls counts a read once for each entry or event that it returns.
	MaxCalls     = 500
	MaxEndpoints = 16
	// DefaultStates is the usual budget for the search, and MostStates the largest.
	DefaultStates = 100_000
	MostStates    = 1_000_000_000
)

// ErrTooLong says that a history is past the limits.
var ErrTooLong = fmt.Errorf("TLC judges at most %d calls and entries, on %d endpoints; use `ofispec check` for this history", MaxCalls, MaxEndpoints)

// ErrOneSided says that a history needs the rules that Contract.tla leaves out.
var ErrOneSided = errors.New("TLC judges no history with regions, one-sided transfers, fences or counters; use `ofispec check` for this one")

// Options says how to judge.
type Options struct {
	// MaxStates is the budget for each history; zero means [DefaultStates].
	MaxStates int
	Progress  func(tlc.Stats)
}

// Outcome is what TLC found.
type Outcome uint8

// The outcomes.
const (
	Explained Outcome = iota // some behaviour explains the history, with no misuse
	Misused                  // every explanation breaks a rule on the application
	Unmatched                // no behaviour explains it
	Exhausted                // the budget ran out first
)

// Verdict is TLC's judgement of one history.
type Verdict struct {
	Outcome Outcome
	// Line is the first line that was not matched, by when the calls end.
	// It is set for Unmatched and Exhausted.
	Line int
	// Misuse names the rules broken in an explanation that breaks the fewest.
	Misuse []string
}

// Admit returns an error if h is invalid, or is one that TLC cannot judge.
func Admit(h *history.History) error {
	calls, opened := 0, 0
	for _, c := range h.Calls {
		if isOneSided(&c) {
			return ErrOneSided
		}
		calls += max(1, len(c.Entries)+len(c.Events))
		if c.Op == history.Open {
			opened++
		}
	}
	if calls > MaxCalls || opened > MaxEndpoints {
		return ErrTooLong
	}
	return h.Validate()
}

func isOneSided(c *history.Call) bool {
	return c.OneSided != nil || c.Fence || c.Result == ofi.ErrDenied || slices.ContainsFunc(c.Entries, func(e history.Entry) bool {
		return e.Kind >= ofi.EntryPut || e.Err == ofi.ErrDenied
	})
}

// Judge returns a verdict for each history, from one run of TLC for each
// profile. specs holds the modules of spec/tla.
func Judge(ctx context.Context, tool *tlc.Tool, specs fs.FS, histories []*history.History, opts Options) ([]Verdict, error) {
	byProfile := map[profile][]int{}
	for i, h := range histories {
		if err := Admit(h); err != nil {
			return nil, err
		}
		p := profileOf(h)
		byProfile[p] = append(byProfile[p], i)
	}
	verdicts := make([]Verdict, len(histories))
	for p, members := range byProfile {
		var m module
		for _, i := range members {
			m.add(histories[i])
		}
		result, err := tool.Run(ctx, tlc.Job{
			Files: specs, Module: rootModule, Config: rootModule + ".cfg",
			Extra:   m.files(p, cmp.Or(opts.MaxStates, DefaultStates)),
			Workers: 1, Long: len(m.calls) > 4*MaxCalls, Progress: opts.Progress,
		})
		if err != nil {
			return nil, err
		}
		found, err := m.verdicts(result)
		if err != nil {
			return nil, err
		}
		for j, i := range members {
			verdicts[i] = found[j]
		}
	}
	return verdicts, nil
}

// tally is what Report in TraceContract has printed about one history.
type tally struct {
	next         int
	exhausted    bool
	explanations [][]string
}

var (
	newsText = regexp.MustCompile(`^<<(\d+), "(next|exhausted|explained)", (.*)>>$`)
	ruleText = regexp.MustCompile(`[a-z-]+`)
)

func (m *module) verdicts(result *tlc.Result) ([]Verdict, error) {
	if result.Outcome != tlc.Passed {
		return nil, fmt.Errorf("TLC ended the search for an explanation with: %s", result.Outcome)
	}
	tallies := make([]tally, len(m.spans))
	for _, line := range result.Printed {
		text, _ := strconv.Unquote(line)
		news := newsText.FindStringSubmatch(text)
		if news == nil {
			continue
		}
		number, _ := strconv.Atoi(news[1])
		switch t := &tallies[number-1]; news[2] {
		case "next":
			t.next, _ = strconv.Atoi(news[3])
		case "exhausted":
			t.exhausted = true
		case "explained":
			t.explanations = append(t.explanations, ruleText.FindAllString(news[3], -1))
		}
	}
	verdicts := make([]Verdict, len(tallies))
	for i, t := range tallies {
		if t.next == 0 {
			return nil, fmt.Errorf("TLC reported nothing on history %d", i+1)
		}
		verdicts[i] = m.verdict(t, m.spans[i])
	}
	return verdicts, nil
}

func (m *module) verdict(t tally, s span) Verdict {
	slices.SortStableFunc(t.explanations, func(a, b []string) int { return len(a) - len(b) })
	switch explained := len(t.explanations) > 0; {
	case explained && len(t.explanations[0]) == 0:
		return Verdict{Outcome: Explained}
	case t.exhausted:
		return Verdict{Outcome: Exhausted, Line: m.lines[min(t.next, s.due)-1]}
	case explained:
		return Verdict{Outcome: Misused, Misuse: slices.Sorted(slices.Values(t.explanations[0]))}
	}
	return Verdict{Outcome: Unmatched, Line: m.lines[t.next-1]}
}
