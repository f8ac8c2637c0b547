package impl

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/ofi"
)

// Options configures a [Provider]. The zero value is ready for use.
type Options struct {
	// Dir holds the endpoints' names and memory; those with the same Dir can
	// reach each other. It should be on a tmpfs, and is created if its parent
	// exists. It must belong to this user, be writable by no one else, and not be
	// a symbolic link. The default is /dev/shm/ofispec-UID.
	Dir string
	// SendTimeout is how long Close waits for messages to arrive. The default is 5 s.
	SendTimeout time.Duration
	// MultiRecv is what happens to a message that is too long for the rest of a multi-receive buffer.
	MultiRecv MultiRecvPolicy
	// SingleGoroutine promises that no two calls on one endpoint overlap, counting those
	// on its regions and counters, and Close. The endpoint then takes no lock. It may
	// pass from one goroutine to another as any variable may, and each endpoint may have its own.
	// To end a blocking call early, cancel its context. Between its calls the endpoint
	// refuses no one: a Connect to it waits, and new senders may pass its MaxPeers.
	SingleGoroutine bool
}

// MultiRecvPolicy decides the fate of a message that does not fit the rest of a
// part-used multi-receive buffer. One too long for an unused buffer is always truncated.
type MultiRecvPolicy uint8

// The policies.
const (
	NextBuffer MultiRecvPolicy = iota // release the buffer, and give the message to the next receive
	Truncate                          // keep what fits
)

const defaultSendTimeout = 5 * time.Second

// Provider opens shared-memory endpoints. It holds no resources, so it needs no closing.
type Provider struct {
	host    host.Host
	options Options
}

var (
	_ ofi.Provider  = (*Provider)(nil)
	_ ofi.Recoverer = (*Provider)(nil)
	_ ofi.Allocator = (*engine.Endpoint)(nil)
	_ ofi.RMA       = (*engine.Endpoint)(nil)
	_ ofi.Atomics   = (*engine.Endpoint)(nil)
	_ ofi.Counting  = (*engine.Endpoint)(nil)
)

// New returns a provider. On systems other than Linux its error matches [ofi.ErrUnsupported].
func New(options Options) (*Provider, error) {
	if options.SendTimeout < 0 {
		return nil, fmt.Errorf("%w: SendTimeout is negative", ofi.ErrInvalid)
	}
	if options.MultiRecv > Truncate {
		return nil, fmt.Errorf("%w: unknown MultiRecv policy %d", ofi.ErrInvalid, options.MultiRecv)
	}
	options.SendTimeout = cmp.Or(options.SendTimeout, defaultSendTimeout)
	h, err := host.Open(options.Dir)
	if err != nil {
		return nil, err
	}
	return &Provider{host: h, options: options}, nil
}

// Open creates an endpoint, which also implements [ofi.Allocator], [ofi.RMA],
// [ofi.Atomics] and [ofi.Counting]. A name is 1 to
// 64 letters, digits, '.', '_' or '-', and does not begin with '.'. One that a
// live endpoint has gives [ofi.ErrInvalid].
func (p *Provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	e, err := engine.Open(name, cfg, engine.Settings{
		Host: p.host,
		ID:   rand.N[host.ID](1 << host.IDBits),
		Born: uint64(time.Now().UnixNano()),
		DrainContext: func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(context.Background(), p.options.SendTimeout)
		},
		TruncateSlices: p.options.MultiRecv == Truncate,
		Single:         p.options.SingleGoroutine,
		Tuning:         engine.DefaultTuning(),
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Recover returns the whole messages in the persistent buffers of every closed
// or dead endpoint of that name, in the order in which they were placed. Those of a live one are left out.
// If a file is damaged, the messages of the others come with the error.
func (p *Provider) Recover(name ofi.Addr) ([]ofi.Recovered, error) {
	return engine.Recover(p.host, name)
}

// Discard deletes the buffers that Recover reads.
func (p *Provider) Discard(name ofi.Addr) error { return engine.Discard(p.host, name) }
