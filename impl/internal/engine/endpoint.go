// Package engine is the transport's endpoint: matching, credits, progress and
// close, over the links of package shm and the kernel of package host.
//
// One lock guards an endpoint (see lock.go). Shared memory is touched only with faults turned
// into panics (see fault.go), and private state is consistent at each such
// touch, so that a fault can be answered by failing that one peer.
package engine

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// Endpoint implements [ofi.Endpoint], [ofi.Allocator], [ofi.RMA], [ofi.Atomics] and [ofi.Counting].
type Endpoint struct {
	exclusion
	phase    phase
	name     ofi.Addr
	cfg      ofi.Config
	settings Settings
	home     host.Home

	knock     *shm.Word
	knockSeen uint64
	notices   []host.Notice

	peers map[host.ID]*peer
	named map[ofi.Addr]*peer // each name's latest live owner
	hot   []*peer            // those that progress polls
	owing []*peer            // those that may hold credits
	moves uint64             // changes whenever progress gets somewhere

	// recent is the link of the last send, which was to recentTo, until something might refuse another.
	recent   *outbound
	recentTo ofi.Addr
	shortMax int

	sends      []send
	transfers  []transfer // one for each send, once any is needed
	freeSends  []*send
	injectRoom []byte
	unarrived  int

	rxCredits   int
	posted      list[receive]
	waiting     list[message]
	receives    pool[receive]
	messages    pool[message]
	uncommitted map[ofi.Receipt]uncommitted
	// uncommittedKept is how many of those were left when those of ended links were last dropped.
	uncommittedKept int

	completions
	sleepers
	connection
	memory
	lending
	counting
	indexes
}

type phase uint8

const (
	open     phase = iota
	draining       // in Close, finishing its sends
	closed
)

// Open creates an endpoint.
func Open(name ofi.Addr, cfg ofi.Config, settings Settings) (*Endpoint, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	cfg, err := complete(cfg)
	if err != nil {
		return nil, err
	}
	home, err := settings.Host.Claim(string(name), settings.ID, shm.Card{ID: uint64(settings.ID), Type: uint64(cfg.Type)}.Encode())
	if errors.Is(err, host.ErrNameInUse) {
		return nil, fmt.Errorf("%w: open %q: %w", ofi.ErrInvalid, name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: open %q: %w", ofi.ErrIO, name, err)
	}
	e := &Endpoint{
		name: name, cfg: cfg, settings: settings, home: home,
		exclusion:   exclusion{single: settings.Single, alarm: make(chan struct{}, 1)},
		knock:       shm.WordAt(home.Knock(), 0),
		shortMax:    min(settings.InlineMax, cfg.InjectSize, cfg.MaxLen),
		peers:       map[host.ID]*peer{},
		named:       map[ofi.Addr]*peer{},
		sends:       make([]send, cfg.TxSize),
		freeSends:   make([]*send, cfg.TxSize),
		injectRoom:  make([]byte, cfg.TxSize*cfg.InjectSize),
		rxCredits:   cfg.RxSize,
		uncommitted: map[ofi.Receipt]uncommitted{},
		completions: newCompletions(settings.ID, cfg.TxSize+cfg.RxSize+settings.Backlog),
	}
	for i := range e.sends {
		e.sends[i].index = i
		e.freeSends[cfg.TxSize-1-i] = &e.sends[i]
	}
	for kind := range e.counters {
		e.counters[kind].e = e
	}
	home.Watch(e.alert)
	return e, nil
}

// Config implements [ofi.Endpoint].
func (e *Endpoint) Config() ofi.Config { return e.cfg }
