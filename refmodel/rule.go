package refmodel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/contract"
)

// Rule is one rule of the contract. Store its name, not its number.
type Rule uint8

// The rules. [Rule.Blame] says which are on the application.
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

// Rules returns every rule, in the order of the catalogue.
func Rules() []Rule { return rulesIn(contract.AllRules) }

func rulesIn(set contract.RuleSet) (rules []Rule) {
	for r := range set.All() {
		rules = append(rules, Rule(r))
	}
	return rules
}

// ParseRule returns the rule with this name, in any letter case.
func ParseRule(name string) (Rule, error) {
	wanted := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	i := slices.IndexFunc(Rules(), func(r Rule) bool { return r.String() == wanted })
	if i < 0 {
		return 0, fmt.Errorf("unknown rule %q: `ofispec rules` lists them", name)
	}
	return Rule(i), nil
}

func (r Rule) String() string { return contract.Rule(r).String() }

// Statement says what the rule demands.
func (r Rule) Statement() string { return contract.Rule(r).Statement() }

// ManPage names the libfabric man page and section that bear on the rule, or is "".
func (r Rule) ManPage() string { return contract.Rule(r).ManPage() }

// Implied reports whether the man pages only imply the rule, wholly or in part.
func (r Rule) Implied() bool { return contract.Rule(r).Implied() }

// StrictOnly reports whether the libfabric man pages lack the rule.
func (r Rule) StrictOnly() bool { return contract.Rule(r).StrictOnly() }

// Blame says who has to keep the rule.
func (r Rule) Blame() Blame {
	if contract.Misuses.Has(contract.Rule(r)) {
		return BlameApplication
	}
	return BlameProvider
}

// MarshalText returns the rule's name.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is [ParseRule].
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

// Blame is a party to the contract.
type Blame string

// The parties.
const (
	BlameProvider    Blame = "provider"
	BlameApplication Blame = "application"
)

func (b Blame) String() string { return string(b) }
