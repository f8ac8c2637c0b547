package ofi

import "errors"

// Errno is the reason why a call was refused or a post failed.
type Errno uint8

// The reasons. OK appears in entries and histories; a call that succeeds returns nil.
const (
	OK              Errno = iota
	ErrAgain              // not now; the call had no effect
	ErrClosed             // the endpoint is closed, or its connection broken
	ErrInvalid            // the call makes no sense, or passes a declared limit
	ErrUnsupported        // the provider lacks the feature
	ErrPeerGone           // the peer closed or died
	ErrTimeout            // a wait or a draining close gave up
	ErrPendingSends       // the shutdown or close took effect, with sends outstanding
	ErrTruncated          // the message was longer than its room
	ErrCanceled           // the post was canceled or flushed
	ErrIO                 // any other failure
	ErrDenied             // no open region at the target has the key, the range and the right
)

func (e Errno) Error() string { return e.String() }

// ErrnoOf returns the Errno that err wraps: [OK] for nil, [ErrIO] if there is none.
func ErrnoOf(err error) Errno {
	if err == nil {
		return OK
	}
	if errno, ok := errors.AsType[Errno](err); ok {
		return errno
	}
	return ErrIO
}
