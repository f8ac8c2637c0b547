package worker

import (
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// The enumerations of package ofi, spelled on the wire as a history spells them.
type (
	Errno        = spelled[ofi.Errno]
	Level        = spelled[ofi.Level]
	EndpointType = spelled[ofi.EndpointType]
	EntryKind    = spelled[ofi.EntryKind]
	EventKind    = spelled[ofi.EventKind]
)

type enumeration interface {
	~uint8
	fmt.Stringer
}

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
