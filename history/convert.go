package history

import (
	"errors"
	"unsafe"

	"github.com/ofispec/ofispec/internal/calls"
)

// The work is done below this package, on twins of its types. They have the
// same layout, which TestTwins holds, so nothing is copied on the way.

func (c *Call) internal() *calls.Call         { return (*calls.Call)(unsafe.Pointer(c)) }
func (h *History) internal() *calls.History   { return (*calls.History)(unsafe.Pointer(h)) }
func publicHistory(h *calls.History) *History { return (*History)(unsafe.Pointer(h)) }

func public(err error) error {
	if refusal, ok := errors.AsType[*calls.Error](err); ok {
		return (*Error)(refusal)
	}
	return err
}
