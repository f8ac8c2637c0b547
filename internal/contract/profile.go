package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Profile is one reading of the contract. It is refmodel.Profile, which explains each switch.
type Profile struct {
	DeliveryMatches, Commit, TruncationFailsSend, QuietIsSilent, LateErrors, NoHeadOfLine bool
	ExactErrors, ExactRefusals, FullDetails, OrderedEntries, PeekFinds, PromptCancel      bool
	ReleaseWhenFull, CreditsReturn, DrainingClose, FlushOnBreak, ExactShutdownEvent       bool
	TruncationIsHarmless, EndOfStream, UniqueContexts, PendingSends                       bool

	MaxGap int

	AlwaysInOrder, MoreIsHint, RemoveIsHarmless bool

	ErrorsOutOfBand, TruncationDisables, GoneIsSilent bool

	WholeWords, ExactAccess, DeregisterStops, PromptCounts bool
}

// AnyGap exceeds every buffer, yet sums of it cannot overflow.
const AnyGap = int(^uint(0) >> 3)

// StageFor returns the earliest stage at which a send at this level may succeed.
func (p *Profile) StageFor(level ofi.Level) Stage {
	switch level {
	case ofi.LevelInject:
		return Copied
	case ofi.LevelTransmit:
		return Arrived
	case ofi.LevelDelivery:
		if p.DeliveryMatches {
			return Matched
		}
		return Processed
	case ofi.LevelMatch:
		return Matched
	case ofi.LevelPersistent:
		return Placed
	default:
		return Committed
	}
}

// Orders reports whether the messages between two endpoints match in the order sent.
func (p *Profile) Orders(from, to *calls.Bound) bool {
	return p.AlwaysInOrder || calls.SendsInOrder(from.TxOrder) && calls.SendsInOrder(to.RxOrder)
}

// MayBeUnowned reports whether an entry may report an error that belongs to no post.
func (p *Profile) MayBeUnowned(a *calls.Action) bool {
	return !p.ExactErrors && a.Context == 0 && a.IsEntry() && a.Err != ofi.OK && !a.Delivers()
}

// Unowned reports whether it does, if this is what it is about.
func (p *Profile) Unowned(a *calls.Action, about Subject) bool {
	return about == Subject{} && p.MayBeUnowned(a)
}

// MayOvertake reports whether an entry may release its buffer while others of that buffer are unread.
func (p *Profile) MayOvertake(entry *calls.Action) bool {
	return p.ErrorsOutOfBand && !p.OrderedEntries && entry.Err != ofi.OK
}
