// Package scenario makes histories: it plans calls, runs them on a provider's
// workers, has the record judged, and shrinks what fails.
//
// A [Scenario] is plain data, from [Directed] or [Random]. A [Runner] plays it
// on a [Target]. The plan cannot know what the provider will answer, so the
// runner leaves out any step that would by then be a misuse. That makes every
// subset of a scenario's steps a scenario too, which is all that
// [Runner.Shrink] needs.
package scenario
