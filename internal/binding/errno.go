//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// check turns the return value of the named libfabric call into an error.
func check[T C.int | C.ssize_t](call string, ret T) error {
	if ret >= 0 {
		return nil
	}
	code := C.int(-ret)
	return fmt.Errorf("%s: %s (%d): %w", call, C.GoString(C.fi_strerror(code)), ret, refusal(code))
}

// refusal names the reason for which a call failed.
func refusal(code C.int) ofi.Errno {
	switch code {
	case C.FI_EAGAIN:
		return ofi.ErrAgain
	case C.FI_ENOSYS, C.FI_EOPNOTSUPP, C.FI_EBADFLAGS, C.FI_ENODATA:
		return ofi.ErrUnsupported
	case C.FI_EINVAL, C.FI_EMSGSIZE:
		return ofi.ErrInvalid
	case C.FI_ENOTCONN, C.FI_ESHUTDOWN, C.FI_EOPBADSTATE:
		return ofi.ErrClosed
	}
	return callFailure(code)
}

// callFailure is failure for the result of a call, which is never truncated or canceled.
func callFailure(code C.int) ofi.Errno {
	if failure(code) == ofi.ErrPeerGone {
		return ofi.ErrPeerGone
	}
	return ofi.ErrIO
}

// failure names the reason in an error entry.
func failure(code C.int) ofi.Errno {
	// shm in 1.17 negates the code. A history holds names, so it cannot show the sign.
	switch max(code, -code) {
	case C.FI_ETRUNC:
		return ofi.ErrTruncated
	case C.FI_ECANCELED:
		return ofi.ErrCanceled
	case C.FI_ECONNABORTED, C.FI_ECONNRESET, C.FI_ECONNREFUSED, C.FI_EHOSTDOWN, C.FI_EHOSTUNREACH,
		C.FI_ENOTCONN, C.FI_ESHUTDOWN, C.EPIPE:
		return ofi.ErrPeerGone
	}
	return ofi.ErrIO
}

// denies reports whether the error entry of a one-sided transfer says that no region allows it.
func denies(code C.int) bool {
	code = max(code, -code)
	return code == C.FI_EACCES || code == C.FI_ENOKEY || code == C.FI_EKEYREJECTED
}
