package contract

import (
	"iter"
	"math/bits"
)

// Rule is one rule of the contract. The numbers are released, so a new rule goes last.
type Rule uint8

// The rules.
const (
	Once Rule = iota
	KnownContext
	Quiet
	Level
	Completes
	ErrorCause
	LateError
	PeerGone
	CallResult
	Payload
	HandsOff
	Persistence
	MatchOrder
	EntryOrder
	Truncation
	ErrorDetails
	Peek
	Cancel
	Slices
	Release
	ReleaseLast
	CreditPromise
	CreditReturn
	Wake
	CloseDrains
	ShutdownFlush
	ShutdownEvent
	EndOfStream
	OwnedBuffer
	ContextInUse
	PendingSends
	Returns
	RemoteData
	Reserve
	SharedQueue
	Address
	More
	ReservePair
	AddressInUse
	MoreFollows
	RegionKey
	RegionGuard
	AccessError
	PutLevel
	RemoteBytes
	Lands
	Atomicity
	DataOrder
	SignalOrder
	Fence
	Count
	CountLevel
	CountWait
	RegionInUse
)

// RuleSet is a set of rules.
type RuleSet uint64

const (
	// AllRules holds every rule.
	AllRules RuleSet = 1<<len(catalogue) - 1
	// Misuses holds the rules on the application. The others are on the provider.
	Misuses RuleSet = 1<<OwnedBuffer | 1<<ContextInUse | 1<<PendingSends | 1<<ReservePair | 1<<AddressInUse | 1<<MoreFollows | 1<<RegionInUse
	// OneSidedRules holds those on regions and counters.
	OneSidedRules RuleSet = 1<<(RegionInUse+1) - 1<<RegionKey
	// SecondRules holds those that only a history in version 2 of the format can break.
	SecondRules RuleSet = 1<<RemoteData | 1<<Reserve | 1<<SharedQueue | 1<<Address | 1<<More | 1<<ReservePair | 1<<AddressInUse | 1<<MoreFollows |
		OneSidedRules
)

// SetOf returns the set of some rules, which may be those of package refmodel.
func SetOf[R ~uint8](rules []R) (set RuleSet) {
	for _, r := range rules {
		set |= 1 << r
	}
	return set
}

// Has reports whether r is in the set.
func (set RuleSet) Has(r Rule) bool { return set&(1<<r) != 0 }

// All yields the rules in the order of the catalogue.
func (set RuleSet) All() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for rest := uint64(set); rest != 0 && yield(Rule(bits.TrailingZeros64(rest))); {
			rest &= rest - 1
		}
	}
}

// Likelier reports whether set is a better account of an illegal action than
// other: it has fewer rules, or rules that an action breaks only once it has passed more checks.
func (set RuleSet) Likelier(other RuleSet) bool {
	if a, b := bits.OnesCount64(uint64(set)), bits.OnesCount64(uint64(other)); a != b {
		return a < b
	}
	return set.weight() > other.weight()
}

func (set RuleSet) weight() (sum int) {
	for r := range set.All() {
		switch r {
		case KnownContext:
		case Payload, ErrorCause:
			sum++
		case Truncation:
			sum += 2
		case ErrorDetails:
			sum += 3
		case MatchOrder:
			sum += 4
		default:
			sum += 5
		}
	}
	return sum
}
