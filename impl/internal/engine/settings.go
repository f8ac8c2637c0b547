package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Settings is what an endpoint takes from its provider.
type Settings struct {
	Host host.Host
	ID   host.ID
	// Born orders this endpoint's persistent stores after those of its name's earlier owners.
	Born uint64
	// DrainContext bounds a draining close.
	DrainContext func() (context.Context, context.CancelFunc)
	// TruncateSlices cuts a message that does not fit a part-used multi-receive
	// buffer, rather than release the buffer and try the next.
	TruncateSlices bool
	Tuning
}

// Tuning holds the sizes and thresholds that only tests change.
type Tuning struct {
	// InlineMax is the longest payload to go in its header, at most [shm.MaxInline].
	InlineMax int
	// The eager area has CellGroups groups of 64 cells. A body lies within one group.
	CellSize, CellGroups int
	// StreamSize, a power of two, is the size of the stream, and ChunkSize that of its pieces.
	StreamSize, ChunkSize int
	// Start is the first value of a link's counters.
	Start uint64
	// Spins is how often a blocking call looks at a peer in vain before it sleeps.
	Spins int
	// With more than MaxHot peers to poll, one is parked after ParkAfter polls in vain.
	MaxHot, ParkAfter int
	// Backlog is how many entries may be unread, beyond the queue sizes, before messages are left in their rings.
	Backlog int
}

// DefaultTuning returns the values that ship.
func DefaultTuning() Tuning {
	return Tuning{
		InlineMax: shm.MaxInline,
		CellSize:  256, CellGroups: 8,
		StreamSize: 256 << 10, ChunkSize: 16 << 10,
		Spins:  2000,
		MaxHot: 4, ParkAfter: 1024,
		Backlog: 1024,
	}
}

func (t *Tuning) eagerMax() int { return cellsPerGroup * t.CellSize }

const (
	defaultQueueSize  = 256
	defaultInjectSize = 256
	maxRxSize         = 1 << 20
	maxInjectSize     = 1 << 20
	maxInjectMemory   = 256 << 20
)

// complete fills in a configuration's defaults and checks its limits.
func complete(cfg ofi.Config) (ofi.Config, error) {
	cfg.TxSize = cmp.Or(cfg.TxSize, defaultQueueSize)
	cfg.RxSize = cmp.Or(cfg.RxSize, defaultQueueSize)
	cfg.InjectSize = cmp.Or(cfg.InjectSize, defaultInjectSize)
	cfg.MaxLen = cmp.Or(cfg.MaxLen, shm.MaxLen)
	for _, limit := range []struct {
		name       string
		value, max int
	}{
		{"Type", int(cfg.Type), int(ofi.Connected)},
		{"TxSize", cfg.TxSize, shm.MaxTxSize},
		{"RxSize", cfg.RxSize, maxRxSize},
		{"InjectSize", cfg.InjectSize, min(maxInjectSize, maxInjectMemory/max(cfg.TxSize, 1))},
		{"MinMultiRecv", cfg.MinMultiRecv, shm.MaxLen},
		{"MaxLen", cfg.MaxLen, shm.MaxLen},
		{"MaxPeers", cfg.MaxPeers, 1 << 30},
	} {
		if limit.value < 0 || limit.value > limit.max {
			return cfg, invalid("%s is %d, outside 0 to %d", limit.name, limit.value, limit.max)
		}
	}
	return cfg, nil
}

// checkName admits only names that are safe as part of a file's name.
func checkName(name ofi.Addr) error {
	ok := name != "" && len(name) <= shm.MaxName && name[0] != '.'
	for _, c := range []byte(name) {
		ok = ok && ('a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-')
	}
	if !ok {
		return invalid("name %.80q must be 1 to %d letters, digits, '.', '_' or '-', and not begin with '.'", name, shm.MaxName)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ofi.ErrInvalid, fmt.Sprintf(format, args...))
}
