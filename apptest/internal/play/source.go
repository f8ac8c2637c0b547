package play

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// stack is the innermost frames of a call.
type stack [20]uintptr

func callers() (s stack) {
	runtime.Callers(3, s[:])
	return s
}

func (s stack) frames() (frames []runtime.Frame) {
	for all, more := runtime.CallersFrames(s[:]), true; more; {
		var frame runtime.Frame
		frame, more = all.Next()
		frames = append(frames, frame)
	}
	return frames
}

// source returns the line of the application that the stack is in.
func (s stack) source() string { return sourceOf(s.frames(), 1) }

var module = strings.TrimSuffix(reflect.TypeFor[stack]().PkgPath(), "apptest/internal/play")

// foreign holds the prefixes of functions that are not the application's.
var foreign = []string{
	module + "apptest/internal/", module + "internal/", module + "history.",
	"runtime.", "sync.", "time.", "context.", "internal/", "testing.", "testing/", "iter.", "golang.org/x/sync/",
}

func own(frames []runtime.Frame) []runtime.Frame {
	return slices.DeleteFunc(frames, func(f runtime.Frame) bool {
		prefixed := func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }
		return f.Function == "" || f.Function == "panic" || strings.HasPrefix(f.Function, module+"apptest.") && !strings.HasSuffix(f.File, "_test.go") || slices.ContainsFunc(foreign, prefixed)
	})
}

// sourceOf returns the application's innermost lines.
func sourceOf(frames []runtime.Frame, depth int) string {
	var lines []string
	for _, f := range own(frames) {
		lines = append(lines, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
	}
	lines = slices.Compact(lines)
	return strings.Join(lines[:min(depth, len(lines))], " < ")
}

// traceDepth is how many lines are given of the place where a run went wrong.
const traceDepth = 8

// panicSite is for a deferred function.
func panicSite() []string { return []string{"at " + sourceOf(callers().frames(), traceDepth)} }
