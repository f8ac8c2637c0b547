package linearizability

import "github.com/ofispec/ofispec/internal/check/notes"

// Note tells of trouble that breaks no rule. It has no part in the verdict.
type Note struct {
	Kind    NoteKind `json:"kind"`
	Message string   `json:"message"`
	// Lines are the lines that matter, in order.
	Lines []int `json:"lines"`
}

// NoteKind says what a note is about. Later releases may have more kinds.
type NoteKind string

// The kinds of note that a check gives.
const (
	LostAtClose NoteKind = "lost-at-close" // messages that a close dropped
	Stuck       NoteKind = "stuck"         // posts that can never end
	Unwatched   NoteKind = "unwatched"     // a wrong byte or word in a region that the application may have written unseen
	Unjudged    NoteKind = "unjudged"      // bytes or words that had too many possible sources to be judged
	Overslept   NoteKind = "overslept"     // a lost wake-up that only the test run could see

	ErrorFirst          NoteKind = "error-first"           // an error released a buffer before its other entries were read
	UnownedError        NoteKind = "unowned-error"         // an error entry belonged to no post
	AckBehind           NoteKind = "ack-behind"            // a send's entry waited behind an unwanted message in the other direction
	LostAfterTruncation NoteKind = "lost-after-truncation" // before libfabric 2.1: other posts suffered from a truncation
	SilentPeer          NoteKind = "silent-peer"           // before libfabric 2.1: a send to a peer that is gone never ended
)

// Hazard reports whether the note tells of a provider's act that the man pages allow, and few applications could bear.
func (k NoteKind) Hazard() bool { return k.ManPage() != "" }

// ManPage names the libfabric man page and section that allow a hazard, or is "".
func (k NoteKind) ManPage() string { return notes.Kind(k).ManPage() }
