package ofi

import "context"

// Counting is an [Endpoint] with counters. Find it with [As], and ask for them in [Config.Counters].
type Counting interface {
	// Counter returns the endpoint's counter of one kind, or nil if it was not asked for.
	Counter(kind CountKind) Counter
}

// Counter counts the posts that have ended, quiet or not. It does not say which
// have, until it accounts for all. It is closed with its endpoint.
type Counter interface {
	// Read returns the present count. Like a poll, it lets the endpoint make progress.
	Read() (Count, error)
	// Wait sleeps until the value reaches the threshold. It gives [ErrIO] for a post that failed instead.
	Wait(ctx context.Context, threshold uint64) error
	// Add adds to both numbers.
	Add(Count) error
	// Set replaces both numbers.
	Set(Count) error
}

// Count is how many posts have succeeded, and how many have failed.
type Count struct{ Value, Errors uint64 }

// CountKind says what a counter counts.
type CountKind uint8

// The kinds.
const (
	CountSend        CountKind = iota
	CountRecv                  // each message
	CountWrite                 // puts and sums
	CountRead                  // gets and fetching atomics
	CountRemoteWrite           // the puts and sums of peers, once landed
	CountRemoteRead            // the gets and fetching atomics of peers
)

// CountKinds says of each [CountKind] whether there is a counter of it.
type CountKinds [CountRemoteRead + 1]bool
