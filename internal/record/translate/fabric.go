package translate

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// Bits of rdma/fabric.h that only put something beyond the contract.
const (
	flagUserID       hook.Flags = 1 << 41
	capVariableMsg   hook.Flags = 1 << 48 // in libfabric 1.x
	modeBufferedRecv hook.Flags = 1 << 51
	modeRxCQData     hook.Flags = 1 << 56

	// oneSided marks the entry of anything but a message.
	oneSided = hook.FlagRMA | hook.FlagAtomic | hook.FlagCollective | hook.FlagRemoteRead | hook.FlagRemoteWrite
)

// noticesHaveLength is the first release whose fi_cq(3) gives a notice one: 1.18.
const noticesHaveLength = 1<<16 | 18

// What a wait on a counter gives.
const (
	errTimedOut hook.Errno = 110
	errAvail    hook.Errno = 259
)

// isDenial reports whether the code of an entry is FI_EACCES, FI_EKEYREJECTED or FI_ENOKEY.
func isDenial(code hook.Errno) bool {
	return slices.Contains([]hook.Errno{13, 129, 266}, max(code, -code))
}

// orderBits gives the place of each bit in msg_order.
var orderBits = map[ofi.Order]int{
	ofi.OrderRAR: 0, ofi.OrderRAW: 1, ofi.OrderRAS: 2, ofi.OrderWAR: 3, ofi.OrderWAW: 4, ofi.OrderWAS: 5,
	ofi.OrderSAR: 6, ofi.OrderSAW: 7, ofi.OrderSAS: 8,
	ofi.OrderRMARAR: 32, ofi.OrderRMARAW: 33, ofi.OrderRMAWAR: 34, ofi.OrderRMAWAW: 35,
	ofi.OrderAtomicRAR: 36, ofi.OrderAtomicRAW: 37, ofi.OrderAtomicWAR: 38, ofi.OrderAtomicWAW: 39,
}

// order returns the bits as a history has them, where FI_ORDER_SAS alone goes without saying.
func order(bits hook.Order) ofi.Optional[ofi.Order] {
	if bits == hook.OrderSAS {
		return ofi.Optional[ofi.Order]{}
	}
	var o ofi.Order
	for bit, place := range orderBits {
		o |= bit * ofi.Order(bits>>place&1)
	}
	return ofi.Some(o)
}

// limit returns the size below which a bit holds.
func limit(n uint64) int {
	if n > calls.MaxLen {
		return ofi.NoLimit
	}
	return int(n)
}

// errnos names libfabric's codes. The numbers are Linux's, whatever system reads the log.
var errnos = map[hook.Errno]ofi.Errno{
	0:              ofi.OK,
	hook.EAgain:    ofi.ErrAgain,
	hook.ETrunc:    ofi.ErrTruncated,
	hook.ECanceled: ofi.ErrCanceled,

	13:  ofi.ErrInvalid,     // FI_EACCES
	14:  ofi.ErrInvalid,     // FI_EFAULT
	22:  ofi.ErrInvalid,     // FI_EINVAL
	90:  ofi.ErrInvalid,     // FI_EMSGSIZE
	258: ofi.ErrInvalid,     // FI_EOPBADSTATE
	263: ofi.ErrInvalid,     // FI_ENOCQ
	266: ofi.ErrInvalid,     // FI_ENOKEY
	38:  ofi.ErrUnsupported, // FI_ENOSYS
	61:  ofi.ErrUnsupported, // FI_ENODATA
	95:  ofi.ErrUnsupported, // FI_EOPNOTSUPP
	260: ofi.ErrUnsupported, // FI_EBADFLAGS
	32:  ofi.ErrPeerGone,    // EPIPE
	103: ofi.ErrPeerGone,    // FI_ECONNABORTED
	104: ofi.ErrPeerGone,    // FI_ECONNRESET
	107: ofi.ErrPeerGone,    // FI_ENOTCONN
	108: ofi.ErrPeerGone,    // FI_ESHUTDOWN
	111: ofi.ErrPeerGone,    // FI_ECONNREFUSED
	112: ofi.ErrPeerGone,    // FI_EHOSTDOWN
	113: ofi.ErrPeerGone,    // FI_EHOSTUNREACH
}

// errno names a code as one of those allowed, or else as io. shm 1.17 negates the codes in its entries.
func errno(code hook.Errno, allowed []ofi.Errno) ofi.Errno {
	if name, ok := errnos[max(code, -code)]; ok && slices.Contains(allowed, name) {
		return name
	}
	return ofi.ErrIO
}

// level returns the strongest that a transfer asked for. A send by an inject call has no flags of its own.
func level(p *hook.Post) ofi.Level {
	switch f := p.Flags; {
	case p.Function.Sends() && f.Has(hook.FlagInject) && !f.Has(hook.FlagCompletion):
	case f.Has(hook.FlagCommitComplete):
		return ofi.LevelPersistent
	case f.Has(hook.FlagMatchComplete):
		return ofi.LevelMatch
	case f.Has(hook.FlagDeliveryComplete):
		return ofi.LevelDelivery
	case f.Has(hook.FlagTransmitComplete):
		return ofi.LevelTransmit
	}
	return ofi.LevelInject
}

// isQuestion reports whether a receive is a peek or a discard, whose entry is its answer.
func isQuestion(p *hook.Post) bool { return p.Flags.Has(hook.FlagPeek | hook.FlagDiscard) }

func isRead(f hook.Function) bool { return hook.FiCQRead <= f && f <= hook.FiEQSRead }

// lends reports whether a post leaves bytes with the provider after the call.
func lends(p *hook.Post) bool { return p.Len > 0 && !p.Flags.Has(hook.FlagInject) }

// isMulti reports whether a post is a multi-receive buffer. The flag may also be an endpoint's default.
func isMulti(p *hook.Post) bool {
	return p.Function.Receives() && p.Flags.Has(hook.FlagMultiRecv) && !p.Flags.Has(hook.FlagPeek|hook.FlagClaim|hook.FlagDiscard)
}

// ends reports whether an entry is the last of its post.
func ends(e *hook.Entry, p *hook.Post) bool { return !isMulti(p) || e.Flags.Has(hook.FlagMultiRecv) }
