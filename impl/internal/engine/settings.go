package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"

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
	// Single promises that no two calls overlap.
	Single bool
	Tuning
}

// Tuning holds the sizes and thresholds that only tests change.
type Tuning struct {
	// InlineMax is the longest payload to go in its header, at most [shm.MaxInline].
	InlineMax int
	// The eager area has CellGroups groups of 64 cells. A body lies within one group.
	CellSize, CellGroups int
	// StreamSize, a power of two, is the size of the stream, and ChunkSize that of its smallest pieces.
	StreamSize, ChunkSize int
	// RelaySize is the size of the relay area, and PieceSize, a multiple of 8, the most that one step of a transfer moves.
	RelaySize, PieceSize int
	// The table has room for so many initiators and regions. Any more are relayed.
	Gates, Slots int
	// A region's Close pauses for Grace rounds for an initiator that is inside, and an endpoint's for CloseGrace.
	// Then it withdraws the region's pages, which have PageSize bytes, after as many rounds for the other regions on them.
	Grace, CloseGrace, PageSize int
	// Start is the first value of a link's counters.
	Start uint64
	// Spins is how often a blocking call looks at a peer in vain before it sleeps.
	Spins int
	// With more than MaxHot peers to poll, one is parked after ParkAfter polls in vain.
	MaxHot, ParkAfter int
	// Backlog is how many entries may be unread, beyond the queue sizes, before messages are left in their rings.
	Backlog int
	// Streak messages in a row are a stream. Its receiver lets it get Lead messages ahead, Stride at a time,
	// and then takes only half, since a processor also fetches the lines beyond those that are read.
	Streak, Lead, Stride int
	// CopyBudget is how many bytes one poll copies for one link, so that a huge message holds up no one else.
	CopyBudget int
}

// DefaultTuning returns the values that ship.
func DefaultTuning() Tuning {
	return Tuning{
		InlineMax: shm.MaxInline,
		CellSize:  256, CellGroups: 8,
		StreamSize: 256 << 10, ChunkSize: 16 << 10,
		RelaySize: 256 << 10, PieceSize: 16 << 10,
		Gates: 1024, Slots: 1024,
		Grace: 24, CloseGrace: 8, PageSize: os.Getpagesize(),
		Spins:  2000,
		MaxHot: 4, ParkAfter: 1024,
		Backlog: 1024,
		Streak:  256, Lead: 64, Stride: 16,
		CopyBudget: 4 << 20,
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
	switch {
	case cfg.Caps&^allCaps != 0 || cfg.Order&^ofi.AllOrders != 0:
		return cfg, fmt.Errorf("%w: unknown Caps %#x or Order %#x", ofi.ErrUnsupported, cfg.Caps, cfg.Order)
	case cfg.Caps&ofi.CapRMA != 0:
		cfg.Order, cfg.Limits = ofi.AllOrders, ofi.OrderLimits{RAW: ofi.NoLimit, WAR: ofi.NoLimit, WAW: ofi.NoLimit}
	case cfg.Caps&(ofi.CapAtomics|ofi.CapRegionCounters) != 0:
		return cfg, invalid("CapAtomics and CapRegionCounters need CapRMA")
	}
	return cfg, nil
}

const allCaps = ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters

func notAskedFor(capability string) error {
	return fmt.Errorf("%w: the endpoint was opened without %s", ofi.ErrUnsupported, capability)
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
