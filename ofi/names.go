package ofi

import "strconv"

// The names below are the spellings of the history format.

func (t EndpointType) String() string { return name(t, "rdm", "msg") }
func (k EntryKind) String() string {
	return name(k, "send", "recv", "release", "put", "get", "atomic", "notice")
}
func (k EventKind) String() string { return name(k, "shutdown", "end", "error") }
func (m Memory) String() string    { return name(m, "shared", "persistent") }

func (l Level) String() string {
	return name(l, "inject", "transmit", "delivery", "match", "persistent", "commit")
}

func (fn AtomicFn) String() string {
	return name(fn, "sum", "fetch_sum", "cswap", "other", "fetch_other")
}

func (k CountKind) String() string {
	return name(k, "send", "recv", "write", "read", "remote_write", "remote_read")
}

func (e Errno) String() string {
	return name(e, "ok", "again", "closed", "invalid", "unsupported", "peer_gone",
		"timeout", "pending_sends", "truncated", "canceled", "io", "denied")
}

func name[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return "invalid(" + strconv.Itoa(int(value)) + ")"
}
