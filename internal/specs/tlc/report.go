package tlc

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The codes of TLC's messages, from its class tlc2.output.EC.
const (
	codeInitialInvariant = 2107
	codeInitialProperty  = 2108
	codeInvariant        = 2110
	codeActionProperty   = 2112
	codeDeadlock         = 2114
	codeLiveness         = 2116
	codeBehaviour        = 2121
	codeBackToState      = 2122
	codeStarting         = 2185
	codeSuccess          = 2193
	codeDepth            = 2194
	codeStats            = 2199
	codeProgress         = 2200
	codeOnlyState        = 2216
	codeState            = 2217
	codeStuttering       = 2218
	codeVersion          = 2262
	codeCounterexample   = 2264

	severityError = 1
	severityBug   = 2
)

var (
	messageStart = regexp.MustCompile(`^@!@!@STARTMSG (\d+):(\d+) @!@!@$`)
	versionText  = regexp.MustCompile(`Version (\S+)`)
	countsText   = regexp.MustCompile(`([\d,]+) states generated.*?, ([\d,]+) distinct states`)
	numberText   = regexp.MustCompile(`(\d+)`)
	propertyText = regexp.MustCompile(`(?s)(?:nvariant|roperty) (.+?) is violated`)
	actionText   = regexp.MustCompile(`^\d+: <(\w+)`)
)

// report reads the output of `tlc -tool` as it is written.
type report struct {
	progress func(Stats)
	result   Result

	partial        []byte   // an unfinished line
	nesting        int      // messages may hold messages
	code, severity int      // of the outermost open message
	body           []string // of the open message
	started        bool     // parsing is over, so loose lines are the specification's own
	decided        bool
	preamble       []string // loose lines before the start: the parser's and Java's complaints
	errors         []string
}

func (r *report) Write(p []byte) (int, error) {
	r.partial = append(r.partial, p...)
	for {
		line, rest, found := bytes.Cut(r.partial, []byte("\n"))
		if !found {
			return len(p), nil
		}
		r.line(strings.TrimSuffix(string(line), "\r"))
		r.partial = rest
	}
}

func (r *report) line(line string) {
	switch start := messageStart.FindStringSubmatch(line); {
	case start != nil:
		if r.nesting++; r.nesting == 1 {
			r.code, r.severity, r.body = number(start[1]), number(start[2]), nil
		}
	case strings.HasPrefix(line, "@!@!@ENDMSG "):
		if r.nesting--; r.nesting == 0 {
			r.message(strings.TrimSpace(strings.Join(r.body, "\n")))
		}
	case r.nesting > 0:
		r.body = append(r.body, line)
	case line == "" || strings.HasPrefix(line, "Parsing file ") || strings.HasPrefix(line, "Semantic processing "):
	case r.started:
		r.result.Printed = append(r.result.Printed, line)
	default:
		r.preamble = append(r.preamble, line)
	}
}

func (r *report) message(text string) {
	result := &r.result
	switch r.code {
	case codeVersion:
		result.Version = group(versionText, text)
	case codeStarting:
		r.started = true
	case codeSuccess:
		r.decided = true
	case codeInitialInvariant, codeInitialProperty:
		r.decide(InvariantBroken, text)
		_, state, _ := strings.Cut(text, "\n")
		result.Trace = []State{{Action: "Initial", Text: state}}
	case codeInvariant:
		r.decide(InvariantBroken, text)
	case codeActionProperty:
		r.decide(ActionPropertyBroken, text)
	case codeDeadlock:
		r.decide(Deadlock, text)
	case codeLiveness:
		r.decide(LivenessBroken, text)
	case codeState, codeOnlyState:
		header, state, _ := strings.Cut(text, "\n")
		result.Trace = append(result.Trace, State{Action: group(actionText, header), Text: state})
	case codeBackToState:
		result.Loop = number(group(numberText, text)) - 1
	case codeStuttering:
		result.Loop = len(result.Trace) - 1
	case codeDepth:
		result.Depth = number(group(numberText, text))
	case codeStats, codeProgress:
		if counts := countsText.FindStringSubmatch(text); counts != nil {
			result.Generated, result.States = number(counts[1]), number(counts[2])
		}
		if r.code == codeProgress {
			result.Depth = number(group(numberText, text))
			if r.progress != nil {
				r.progress(result.Stats)
			}
		}
	case codeBehaviour, codeCounterexample: // headings, which TLC rates as errors
	default:
		if r.severity == severityError || r.severity == severityBug {
			r.errors = append(r.errors, text)
		}
	}
}

func (r *report) decide(outcome Outcome, text string) {
	r.decided, r.result.Outcome, r.result.Property = true, outcome, group(propertyText, text)
}

// finish accepts a verdict only if TLC stated it, and a pass only if its exit code agrees.
func (r *report) finish(exitCode int) (*Result, error) {
	if r.decided && len(r.errors) == 0 && (exitCode == 0) == (r.result.Outcome == Passed) {
		return &r.result, nil
	}
	return nil, &Failure{ExitCode: exitCode, Text: strings.Join(slices.Concat(r.preamble, r.errors), "\n"), Trace: r.result.Trace}
}

// group returns the text of the pattern's first group, or "".
func group(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// number reads digits that a pattern has matched.
func number(digits string) int {
	n, _ := strconv.Atoi(strings.ReplaceAll(digits, ",", ""))
	return n
}
