package worker

import (
	"fmt"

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
