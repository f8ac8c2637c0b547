package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// vocabulary holds the accepted spellings of one closed set of values.
type vocabulary[T any] struct {
	// names are the format's own spellings of the values.
	names   []string
	values  []T
	aliases map[string]T
}

type enum interface {
	~uint8
	fmt.Stringer
}

// spell accepts each value's own name, and the space-separated aliases given for it.
func spell[T enum](values []T, aliases map[T]string) *vocabulary[T] {
	v := &vocabulary[T]{values: values, aliases: map[string]T{}}
	for _, value := range values {
		v.names = append(v.names, value.String())
		v.alias(value, aliases[value])
	}
	return v
}

type bitSet interface{ ~uint8 | ~uint32 }

// spellBits accepts the space-separated names of the bits, from the lowest, also behind libfabric's prefix.
func spellBits[T bitSet](prefix, names string) *vocabulary[T] {
	v := &vocabulary[T]{names: strings.Fields(names), aliases: map[string]T{}}
	for i, name := range v.names {
		v.values = append(v.values, 1<<i)
		v.alias(1<<i, prefix+name)
	}
	return v
}

func (v *vocabulary[T]) alias(value T, aliases string) *vocabulary[T] {
	for alias := range strings.FieldsSeq(aliases) {
		v.aliases[alias] = value
	}
	return v
}

func opAliases() map[calls.Op]string {
	aliases := map[calls.Op]string{}
	for op := range calls.Ops() {
		aliases[op] = strings.Join(op.Aliases(), " ")
	}
	return aliases
}

func upTo[T enum](last T) []T {
	values := make([]T, last+1)
	for i := range values {
		values[i] = T(i)
	}
	return values
}

func (v *vocabulary[T]) find(text []byte) (T, bool) {
	for i, name := range v.names {
		if name == string(text) {
			return v.values[i], true
		}
	}
	folded := fold(text)
	if i := slices.Index(v.names, folded); i >= 0 {
		return v.values[i], true
	}
	value, ok := v.aliases[folded]
	return value, ok
}

// fold drops the differences that carry no meaning: case, padding, hyphens for
// underscores, and the minus sign of a libfabric return code.
func fold(text []byte) string {
	folded := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(string(text))), "-", "_")
	if strings.HasPrefix(folded, "_fi_") {
		return folded[1:]
	}
	return folded
}

const (
	successCodes  = "0 fi_success"
	peerGoneCodes = "fi_econnreset fi_econnrefused fi_econnaborted fi_ehostunreach fi_ehostdown"
	closedCodes   = "fi_enotconn fi_eshutdown fi_eopbadstate"
	ioCodes       = "fi_eio fi_eother fi_eremoteio"
)

var (
	ops = spell(slices.Collect(calls.Ops()), opAliases())

	results = spell(calls.Results, map[ofi.Errno]string{
		ofi.OK:             successCodes,
		ofi.ErrAgain:       "fi_eagain fi_enomsg",
		ofi.ErrClosed:      closedCodes,
		ofi.ErrInvalid:     "fi_einval fi_emsgsize",
		ofi.ErrUnsupported: "fi_enosys fi_eopnotsupp fi_ebadflags",
		ofi.ErrPeerGone:    peerGoneCodes,
		ofi.ErrTimeout:     "fi_etimedout",
		ofi.ErrIO:          ioCodes + " fi_eavail",
	})
	entryErrs = spell(calls.EntryErrs, map[ofi.Errno]string{
		ofi.OK:           successCodes,
		ofi.ErrTruncated: "fi_etrunc",
		ofi.ErrCanceled:  "cancelled fi_ecanceled",
		ofi.ErrPeerGone:  peerGoneCodes + " " + closedCodes,
		ofi.ErrIO:        ioCodes + " fi_etimedout",
		ofi.ErrDenied:    "fi_eacces fi_enokey fi_ekeyrejected",
	})
	levels = spell(upTo(ofi.LevelCommit), map[ofi.Level]string{
		ofi.LevelInject:   "fi_inject_complete",
		ofi.LevelTransmit: "fi_transmit_complete",
		ofi.LevelDelivery: "fi_delivery_complete",
		ofi.LevelMatch:    "fi_match_complete",
		// libfabric's commit level promises placement; it knows nothing of the application.
		ofi.LevelPersistent: "fi_commit_complete",
	})
	endpointTypes = spell(upTo(ofi.Connected), map[ofi.EndpointType]string{
		ofi.Connectionless: "fi_ep_rdm",
		ofi.Connected:      "fi_ep_msg",
	})
	entryKinds = spell(upTo(ofi.EntryNotice), map[ofi.EntryKind]string{
		ofi.EntrySend:    "fi_send",
		ofi.EntryRecv:    "fi_recv",
		ofi.EntryRelease: "fi_multi_recv",
		ofi.EntryPut:     "fi_write",
		ofi.EntryGet:     "fi_read",
		ofi.EntryAtomic:  "fi_atomic",
		ofi.EntryNotice:  "fi_remote_write",
	})
	eventKinds = spell(upTo(ofi.EventError), map[ofi.EventKind]string{ofi.EventShutdown: "fi_shutdown"})

	formats = spell(upTo(calls.FormatTagged)[1:], map[calls.Format]string{
		calls.FormatContext: "fi_cq_format_context",
		calls.FormatMsg:     "fi_cq_format_msg",
		calls.FormatData:    "fi_cq_format_data",
		calls.FormatTagged:  "fi_cq_format_tagged",
	})

	atomicFns  = spell(upTo(ofi.OtherFetch), map[ofi.AtomicFn]string{ofi.Sum: "fi_sum", ofi.CompareSwap: "fi_cswap"})
	countKinds = spell(upTo(ofi.CountRemoteRead), map[ofi.CountKind]string{
		ofi.CountSend: "fi_send", ofi.CountRecv: "fi_recv", ofi.CountWrite: "fi_write", ofi.CountRead: "fi_read",
		ofi.CountRemoteWrite: "fi_remote_write remotewrite", ofi.CountRemoteRead: "fi_remote_read remoteread",
	})

	orders = spellBits[ofi.Order]("fi_order_", calls.OrderNames)
	// The rights to use a region locally are not judged.
	rights = spellBits[ofi.Access]("fi_", calls.AccessNames).alias(0, "read write send recv fi_read fi_write fi_send fi_recv")

	profiles = &vocabulary[string]{names: calls.Profiles, values: calls.Profiles}
	booleans = &vocabulary[bool]{
		names: []string{"true", "false"}, values: []bool{true, false}, aliases: map[string]bool{"1": true, "0": false},
	}
)

// CheckProfile returns an error unless a header may name this profile. It may name none.
func CheckProfile(name string) error {
	if name == "" || slices.Contains(calls.Profiles, name) {
		return nil
	}
	return &calls.Error{Cause: unknownValue(calls.FieldProfile, []byte(name), calls.Profiles).Error()}
}

// unreturned is the result of a call that never returned.
const unreturned = "unknown"

// isNoAddress recognises libfabric's words for an absent peer.
func isNoAddress(name string) bool {
	return len(name) > len("FI_ADDR_") &&
		(strings.EqualFold(name, "FI_ADDR_UNSPEC") || strings.EqualFold(name, "FI_ADDR_NOTAVAIL"))
}

// nearest returns the name that text is most likely a slip for, or "".
func nearest(text []byte, names []string) string {
	const longestWorthTrying = 32
	if len(text) > longestWorthTrying {
		return ""
	}
	word := fold(text)
	best, bestDistance := "", 2+len(word)/6
	for _, name := range names {
		if distance := editDistance(word, name); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
