package check

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/internal/check/notes"
	"github.com/ofispec/ofispec/internal/check/onesided"
	"github.com/ofispec/ofispec/internal/contract"
)

// sweep judges the bytes, words and counters of a tape, and tells note what it has so far.
func sweep(t *tape.Tape, actions tape.Actions, opts *Options, stop func() bool, note func(Report)) error {
	r, unwaived := Report{Stopped: "interrupted", line: 1}, 0
	defer func() { note(r) }()
	monitor := onesided.New(opts.Profile, t.Names(), func(b *contract.Breach) {
		if unwaived == maxFindings {
			r.Stopped = tooManyFindings
		} else if r.record(b, opts) {
			unwaived++
		}
	})
	for batch, err := range actions {
		if err != nil {
			return err
		}
		for i := range batch {
			if stop() || r.Stopped == tooManyFindings {
				return nil
			}
			if monitor.Add(&batch[i]); batch[i].Part == 0 {
				r.Checked, r.line = r.Checked+1, batch[i].Line
			}
		}
		note(r)
	}
	if monitor.Finish(); r.Stopped != tooManyFindings {
		r.Stopped, r.finished = "", true
		for _, n := range monitor.Notes() {
			r.Notes = append(r.Notes, notes.Note{Kind: notes.Kind(n.Kind), Message: n.Message, Lines: n.Lines})
		}
	}
	return nil
}

// with returns the report on a history that has been judged by other rules as well.
func (r Report) with(other *Report) Report {
	if !other.finished && (r.finished || other.Checked < r.Checked) {
		r.Checked, r.Stopped, r.line = other.Checked, other.Stopped, other.line
	}
	r.counted, r.finished = r.counted|other.counted, r.finished && other.finished
	if r.Notes = slices.Concat(r.Notes, other.Notes); !r.finished {
		r.Notes = nil
	}
	// Each list is in order of time, which in a timed history is not that of the lines.
	own, theirs := r.Findings, other.Findings
	r.Findings = nil
	for len(own) > 0 && len(theirs) > 0 {
		if theirs[0].end < own[0].end {
			r.Findings, theirs = append(r.Findings, theirs[0]), theirs[1:]
		} else {
			r.Findings, own = append(r.Findings, own[0]), own[1:]
		}
	}
	r.Findings = slices.Concat(r.Findings, own, theirs)
	return r
}
