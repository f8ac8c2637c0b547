package play

import (
	"cmp"
	"strings"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
)

// Crash is how the application ended a process.
type Crash struct{ Headline, Site string }

// ParseCrash reads the runtime's last words, and reports whether a goroutine in a bubble was at fault.
func ParseCrash(trace string) (Crash, bool) {
	words, culprit, ok := bubble.Culprit(trace)
	// The runtime keeps the words of a fatal error, as opposed to a panic, for standard error.
	headline, _, _ := strings.Cut(words, "\n[signal ")
	if !strings.HasPrefix(headline, "panic: ") {
		headline = ""
	}
	return Crash{cmp.Or(headline, "fatal error in Go's runtime"), sourceOf(culprit.Frames(), traceDepth)}, ok
}

// proceeds reports whether the application may run on.
func (r *run) proceeds() bool { return r.Kind == Passed && r.survives() }

// survives reports whether the process would, if the application ran now. If not, it ends the run.
func (r *run) survives() bool {
	if r.Foresee != nil && !r.Fatal {
		if c := r.Foresee(r.turns, r.Choices); c != nil {
			r.Fatal = true
			r.fail(Panic, c.Headline, "at "+c.Site)
		}
		r.turns++
	}
	return !r.Fatal
}
