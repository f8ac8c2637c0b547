// Package bubble is testing/synctest for programs that wait for mutexes.
//
// A scheduler must know when all other goroutines have stopped. synctest.Wait says so,
// but never returns while one of them waits for a mutex, as it does when the holder is
// stopped inside a call. So a watcher outside the bubble looks at the goroutines' stacks
// whenever a wait drags on, and if none can move it rings a bell that ends the wait.
//
// The bell is a coroutine. Channels, locks and timers cannot wake a goroutine of a bubble
// from outside, but a coroutine can be resumed from another bubble, and the runtime keeps the books of both.
//
// What remains is that the clock of a bubble stands still while such a wait lasts.
package bubble
