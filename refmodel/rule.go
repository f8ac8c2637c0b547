package refmodel

import (
	"fmt"
	"slices"
	"strings"
)

// Rule is one rule of the contract. Store its name, not its number.
type Rule uint8

// The rules on the provider, then those on the application.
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
)

// Rules returns every rule, in the order of the catalogue.
func Rules() []Rule {
	rules := make([]Rule, len(catalogue))
	for i := range rules {
		rules[i] = Rule(i)
	}
	return rules
}

// ParseRule returns the rule with this name, in any letter case.
func ParseRule(name string) (Rule, error) {
	wanted := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	i := slices.IndexFunc(catalogue[:], func(r ruleInfo) bool { return r.name == wanted })
	if i < 0 {
		return 0, fmt.Errorf("unknown rule %q: `ofispec rules` lists them", name)
	}
	return Rule(i), nil
}

func (r Rule) info() ruleInfo {
	if int(r) >= len(catalogue) {
		return ruleInfo{name: fmt.Sprintf("Rule(%d)", uint8(r))}
	}
	return catalogue[r]
}

func (r Rule) String() string { return r.info().name }

// Statement says what the rule demands.
func (r Rule) Statement() string { return r.info().statement }

// ManPage names the libfabric man page and section that bear on the rule, or is "".
func (r Rule) ManPage() string { return r.info().manPage }

// Implied reports whether the man pages only imply the rule, wholly or in part.
func (r Rule) Implied() bool { return r.info().basis == implied }

// StrictOnly reports whether the libfabric man pages lack the rule.
func (r Rule) StrictOnly() bool { return r.info().basis == strictOnly }

// Blame says who has to keep the rule.
func (r Rule) Blame() Blame {
	if r.info().onApplication {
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

type ruleSet uint64

func (set ruleSet) with(r Rule) ruleSet { return set | 1<<r }

func (set ruleSet) has(r Rule) bool { return set&(1<<r) != 0 }

func (set ruleSet) rules() []Rule {
	if set == 0 {
		return nil
	}
	return slices.DeleteFunc(Rules(), func(r Rule) bool { return !set.has(r) })
}
