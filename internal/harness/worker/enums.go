package worker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

type (
	// Errno is [ofi.Errno] on the wire.
	Errno = spelled[ofi.Errno]
	// Level is [ofi.Level] on the wire.
	Level = spelled[ofi.Level]
	// EndpointType is [ofi.EndpointType] on the wire.
	EndpointType = spelled[ofi.EndpointType]
	// EntryKind is [ofi.EntryKind] on the wire.
	EntryKind = spelled[ofi.EntryKind]
	// EventKind is [ofi.EventKind] on the wire.
	EventKind = spelled[ofi.EventKind]
	// AtomicFn is [ofi.AtomicFn] on the wire.
	AtomicFn = spelled[ofi.AtomicFn]

	// Caps is [ofi.Caps] on the wire.
	Caps = listed[ofi.Caps]
	// Order is [ofi.Order] on the wire.
	Order = listed[ofi.Order]
	// Access is [ofi.Access] on the wire.
	Access = listed[ofi.Access]
	// Counters is [ofi.CountKinds] on the wire.
	Counters = listed[ofi.CountKind]
)

type enumeration interface {
	~uint8
	fmt.Stringer
}

// spelled is an enumeration that JSON spells as a history does.
type spelled[T enumeration] uint8

func (s spelled[T]) MarshalText() ([]byte, error) { return []byte(T(s).String()), nil }

func (s *spelled[T]) UnmarshalText(text []byte) error {
	for value := T(0); value.String() != fmt.Sprintf("invalid(%d)", uint8(value)); value++ {
		if value.String() == string(text) {
			*s = spelled[T](value)
			return nil
		}
	}
	return fmt.Errorf("%q names no %T", text, T(0))
}

// listed is a set that JSON spells as the list of its members' names.
type listed[T ofi.Caps | ofi.Order | ofi.Access | ofi.CountKind] uint32

// vocabulary names each bit, from the lowest.
func (listed[T]) vocabulary() (names []string) {
	switch any(T(0)).(type) {
	case ofi.Caps:
		return []string{string(FeatureRMA), string(FeatureAtomics), string(FeatureData), string(FeatureFence), string(FeatureRegionCounters)}
	case ofi.Order:
		return strings.Fields(calls.OrderNames)
	case ofi.Access:
		return strings.Fields(calls.AccessNames)
	}
	for kind := range (ofi.CountKinds{}) {
		names = append(names, ofi.CountKind(kind).String())
	}
	return names
}

func (l listed[T]) members() []string {
	members := []string{}
	for bit, name := range l.vocabulary() {
		if l&(1<<bit) != 0 {
			members = append(members, name)
		}
	}
	return members
}

func (l listed[T]) MarshalJSON() ([]byte, error) { return json.Marshal(l.members()) }

func (l *listed[T]) UnmarshalJSON(text []byte) error {
	var members []string
	if err := json.Unmarshal(text, &members); err != nil {
		return err
	}
	*l = 0
	for _, name := range members {
		bit := slices.Index(l.vocabulary(), name)
		if bit < 0 {
			return fmt.Errorf("%q is none of %v", name, l.vocabulary())
		}
		*l |= 1 << bit
	}
	return nil
}

// CountersOf returns the set of some kinds.
func CountersOf(kinds ...ofi.CountKind) (set Counters) {
	for _, kind := range kinds {
		set |= 1 << kind
	}
	return set
}
