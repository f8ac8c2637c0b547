package tape

import (
	"errors"
	"unsafe"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
)

// Split appends the actions of a call, with the call's own times.
func Split(actions []calls.Action, c *history.Call, names *calls.Names) []calls.Action {
	return (*calls.Call)(unsafe.Pointer(c)).Split(actions, names)
}

// The types of package history have twins in package calls, with the same layout.

func internalHistory(h *history.History) *calls.History { return (*calls.History)(unsafe.Pointer(h)) }
func publicHistory(h *calls.History) *history.History   { return (*history.History)(unsafe.Pointer(h)) }

func public(err error) error {
	if refusal, ok := errors.AsType[*calls.Error](err); ok {
		return (*history.Error)(refusal)
	}
	return err
}

// Join is the inverse of [Split].
func Join(actions []calls.Action, names *calls.Names) history.Call {
	c := calls.Join(actions, names)
	return *(*history.Call)(unsafe.Pointer(&c))
}
