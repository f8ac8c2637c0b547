package refmodel

import (
	"fmt"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// Profile is one reading of the contract. Its switches are independent: on is
// the strict reading, off is that of the libfabric man pages.
type Profile struct {
	// DeliveryMatches has the delivery level wait for a match, not only for the peer.
	DeliveryMatches bool
	// Commit offers the commit level.
	Commit bool
	// TruncationFailsSend forbids success at delivery or above for a truncated message.
	TruncationFailsSend bool
	// QuietIsSilent allows quiet only with inject, and gives it no entry even on failure.
	QuietIsSilent bool
	// LateErrors owes an error event when a peer goes without matching an ended send.
	LateErrors bool
	// NoHeadOfLine forbids an unwanted message to hold up the ones behind it.
	NoHeadOfLine bool
	// ExactErrors names each error by its cause.
	ExactErrors bool
	// ExactRefusals forbids unsupported, and demands invalid and closed where they apply.
	ExactRefusals bool
	// FullDetails always names the source, and fills the room of a truncated message.
	FullDetails bool
	// OrderedEntries has one sender's messages read in the order matched.
	OrderedEntries bool
	// PeekFinds has peek find all that was waiting at an earlier idle, even what a receive need not have got.
	PeekFinds bool
	// PromptCancel has a canceled receive match nothing once cancel returns.
	PromptCancel bool
	// ReleaseWhenFull releases a multi-receive buffer that has no room left, and none for a message that is its first or was truncated.
	ReleaseWhenFull bool
	// CreditsReturn promises the queue sizes at open, and again at each idle.
	CreditsReturn bool
	// DrainingClose has a connectionless close finish its sends.
	DrainingClose bool
	// FlushOnBreak owes an entry for every post on a broken connection.
	FlushOnBreak bool
	// ExactShutdownEvent reports every break to the other side, and only to it.
	ExactShutdownEvent bool
	// TruncationIsHarmless forbids a message that is too long to break a connection, or to be rejected.
	TruncationIsHarmless bool
	// EndOfStream offers finish and the end event.
	EndOfStream bool
	// UniqueContexts makes it a misuse to repeat an outstanding context.
	UniqueContexts bool
	// PendingSends makes it a misuse to end a connection with sends outstanding.
	PendingSends bool

	// MaxGap is the longest gap before a slice of a multi-receive buffer.
	MaxGap int

	// AlwaysInOrder gives every pair of endpoints every ordering bit, with no limit. It also keeps
	// gets and notices in order, and has a fence, or a put's level match, mean delivery.
	AlwaysInOrder bool
	// MoreIsHint has a post with more owed all that any other is.
	MoreIsHint bool
	// RemoveIsHarmless forbids the removal of an address to disturb the messages from it.
	RemoveIsHarmless bool

	// The next three are freedoms, which [ProfileOf] adds.

	// ErrorsOutOfBand gives errors a queue of their own, so that one may bring a buffer's release ahead of its other entries.
	ErrorsOutOfBand bool
	// TruncationDisables lets a truncation disable the connectionless endpoints at both ends.
	TruncationDisables bool
	// GoneIsSilent owes no entry for a send to a peer that is gone.
	GoneIsSilent bool

	// WholeWords has an aligned 64-bit word read and written whole, and once. A refused put writes nothing.
	WholeWords bool
	// ExactAccess checks every key, range and right, reports each denial, and lets none harm another transfer.
	ExactAccess bool
	// DeregisterStops has no transfer touch a region once its deregister has returned.
	DeregisterStops bool
	// PromptCounts has a post counted before its entry can be read, and nothing else counted.
	// A wait then fails while there are errors and its threshold is unmet.
	PromptCounts bool
}

// Strict returns the profile that package impl keeps.
func Strict() Profile {
	return Profile{
		DeliveryMatches: true, Commit: true, TruncationFailsSend: true, QuietIsSilent: true,
		LateErrors: true, NoHeadOfLine: true, ExactErrors: true, ExactRefusals: true,
		FullDetails: true, OrderedEntries: true, PeekFinds: true, PromptCancel: true,
		ReleaseWhenFull: true, CreditsReturn: true, DrainingClose: true, FlushOnBreak: true,
		ExactShutdownEvent: true, TruncationIsHarmless: true, EndOfStream: true,
		UniqueContexts: true, PendingSends: true, AlwaysInOrder: true, MoreIsHint: true, RemoveIsHarmless: true,
		WholeWords: true, ExactAccess: true, DeregisterStops: true, PromptCounts: true,
		MaxGap: 63,
	}
}

// Libfabric returns what the man pages promise since libfabric 2.1, with resource management on.
func Libfabric() Profile {
	return Profile{MaxGap: contract.AnyGap}
}

// ProfileNamed returns the profile with this name. The empty name means strict.
func ProfileNamed(name history.ProfileName) (Profile, error) {
	switch name {
	case history.Strict, "":
		return Strict(), nil
	case history.Libfabric:
		return Libfabric(), nil
	}
	return Profile{}, fmt.Errorf("unknown profile %q: want %q or %q", name, history.Strict, history.Libfabric)
}

// ProfileOf is [ProfileNamed] for the release of libfabric that a history's header names,
// such as "1.17" or "libfabric 1.17.0rc1". Every release has errors out of band. A version that it cannot read means the newest.
func ProfileOf(name history.ProfileName, version string) (Profile, error) {
	p, err := ProfileNamed(name)
	if name == history.Libfabric && version != "" {
		old := calls.OlderPages(version)
		p.ErrorsOutOfBand, p.TruncationDisables, p.GoneIsSilent = true, old, old
	}
	return p, err
}
