package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

const rootModule = "Recorded"

// profile holds the constants Strict, Released and Old of ContractWorld.
type profile struct{ strict, released, old bool }

func profileOf(h *history.History) profile {
	if h.Profile != history.Libfabric {
		return profile{strict: true}
	}
	return profile{released: h.Version != "", old: calls.OlderPages(h.Version)}
}

// module is a generated TLA+ module that holds histories of one profile. No
// text from a history gets into it: names become numbers.
type module struct {
	calls     []string
	lines     []int // by call
	spans     []span
	endpoints int
}

// span locates a history in the module's calls, which count from 1.
// The calls after due never returned.
type span struct{ first, due int }

func (m *module) add(h *history.History) {
	calls := slices.Clone(h.Calls)
	for i := range calls {
		c := &calls[i]
		c.Line = cmp.Or(c.Line, i+1)
		if !h.Timed {
			c.Start, c.End = int64(i), int64(i)
		}
		if c.Unreturned {
			c.End = math.MaxInt64
		}
	}
	slices.SortStableFunc(calls, func(a, b history.Call) int { return cmp.Compare(a.End, b.End) })

	names := names{numbering[ofi.Addr]{}, numbering[string]{}}
	var parts []part
	s := span{first: len(m.calls) + 1, due: len(m.calls)}
	for _, c := range calls {
		follows := 0
		for _, fields := range names.records(c) {
			parts = append(parts, part{fields.number("follows", follows), c.Start, c.End})
			m.lines = append(m.lines, c.Line)
			follows = len(m.lines)
		}
		if !c.Unreturned {
			s.due = len(m.lines)
		}
	}
	for i, p := range parts {
		var overlaps []string
		for j := i; j < len(parts); j++ {
			if parts[j].start <= p.end {
				overlaps = append(overlaps, strconv.Itoa(s.first+j))
			}
		}
		m.calls = append(m.calls, p.fields.with("overlaps", set(overlaps)).String())
	}
	m.spans, m.endpoints = append(m.spans, s), max(m.endpoints, len(names.numbering))
}

// part is a call, or one entry or event of a read.
type part struct {
	fields     record
	start, end int64
}

// files returns what TLC needs to search the histories.
//
// The data has a module of its own, ahead of the contract. TLC then turns it
// into a value once, instead of walking its text at each mention of Calls.
func (m *module) files(p profile, budget int) map[string]string {
	var spans []string
	for _, s := range m.spans {
		spans = append(spans, record{}.number("first", s.first).number("due", s.due).String())
	}
	return map[string]string{
		"RecordedData.tla":  fmt.Sprintf(dataText, strings.Join(spans, ", "), strings.Join(m.calls, ",\n  ")),
		rootModule + ".tla": fmt.Sprintf(rootText, m.endpoints),
		rootModule + ".cfg": fmt.Sprintf(configText, boolean(p.strict), boolean(p.released), boolean(p.old), budget),
	}
}

const dataText = `---- MODULE RecordedData ----
EXTENDS Integers
Spans == <<%s>>
Lines == <<
  %s>>
====
`

const rootText = `---- MODULE ` + rootModule + ` ----
EXTENDS RecordedData, TraceContract
RecordedEndpoints == 1 .. %d
RecordedHistories == Spans
RecordedCalls == Lines
====
`

const configText = `CONSTANTS
  Strict = %s
  Released = %s
  Old = %s
  Budget = %d
  Endpoints <- RecordedEndpoints
  Histories <- RecordedHistories
  Calls <- RecordedCalls
INIT TraceInit
NEXT TraceNext
INVARIANT Report
CHECK_DEADLOCK FALSE
`
