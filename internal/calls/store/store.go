// Package store holds the calls of one history, and gives them back as actions.
// A [List] is a view of calls that are in memory already. A [Spool] packs those
// of a file, and keeps all but the first few on disk.
package store

import "github.com/ofispec/ofispec/internal/calls"

// Store is a history. The actions of an untimed one start and end at twice the
// index of their call.
//
// Once a Scan of all ops has ended, nothing changes, and any goroutine may use it.
type Store interface {
	Header() calls.Header
	Timed() bool
	Names() *calls.Names
	// Count returns the number of calls with these ops.
	Count(ops calls.OpSet) int
	// Scan visits the calls with these ops in the order of the file, until visit
	// fails. The actions are good for the length of a visit.
	Scan(ops calls.OpSet, visit func(index int, actions []calls.Action) error) error
	// Pieces returns consecutive parts of the history, to be counted and scanned side by side.
	Pieces() []Store
	// ByStart returns a new reader of all actions, with ties in the order of the file.
	ByStart() Reader
	// History returns the calls on the given lines, or all of them for nil.
	History(lines []int) (*calls.History, error)
	Close() error
}

// Reader appends the actions of the next calls to batch, until it holds
// [BatchSize] or more. At the end it appends none.
type Reader func(batch []calls.Action) ([]calls.Action, error)

// BatchSize is large enough to pay for a switch of goroutines, and small enough for the cache.
const BatchSize = 1024

// setPosition gives times to an action of an untimed history.
func setPosition(a *calls.Action, index int) {
	a.Start = 2 * int64(index)
	if !a.Is(calls.Unreturned) {
		a.End = a.Start
	}
}
