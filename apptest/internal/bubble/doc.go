// Package bubble is testing/synctest for programs that wait for mutexes.
//
// To synctest, a goroutine that waits for a mutex may yet move, as may one that spins or waits
// for something from outside. While there is such a holdout, synctest.Wait does not return and the clock stands.
// A scheduler needs both, since it stops goroutines in the middle of what they do, with their locks held.
//
// So a watcher outside the bubble looks at the goroutines' stacks whenever a wait drags on, and if none
// can move it rings a bell that ends the wait. The bell is a coroutine. Channels, locks and timers cannot wake a goroutine
// of a bubble from outside, but a coroutine can be resumed from another bubble, and the runtime keeps the books of both.
//
// The scheduler then moves the clock itself, from one timer to the next. Go has no call for that:
// clock.go writes to the runtime's record of the bubble.
package bubble
