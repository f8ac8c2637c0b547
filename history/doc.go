// Package history holds the record of a run: each call to a provider, with its
// result. A checker judges such a record, long after the run and on any machine.
// The file format is set out in docs/history-format.md.
//
// # Files
//
// [Parse] reads a file however it was saved, and refuses one that is ambiguous:
//
//	h, warnings, err := history.Parse(file)
//	for _, w := range warnings {
//		log.Print(w) // line 3: unknown field "lvel" is ignored; did you mean "level"?
//	}
//
// [Write] is its inverse. A history built in memory is a [History] literal, and
// [History.Validate] gives it the checks that a file gets.
//
// # Recording
//
// A [Recorder] stands between an application and its provider:
//
//	recorder, err := history.NewRecorder(provider, t.TempDir())
//	...
//	defer recorder.Close()
//	runApplication(recorder) // it is an ofi.Provider
//	h, err := recorder.History()
//	...
//	result, err := linearizability.Check(ctx, h, linearizability.Options{})
//
// For a run of several processes, give each a Recorder on the same directory.
// Any of them can ask for the whole history, which lacks nothing even if some
// were killed.
package history
