//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// DefaultMinMultiRecv serves a connected endpoint, which has no object yet whose default could be read.
const DefaultMinMultiRecv = 64

// Endpoint has a fabric and a domain to itself, so that it inherits no damage from another.
type Endpoint struct {
	provider *Provider
	offer    Offer
	config   ofi.Config

	// life is held for writing while the objects below are made or closed,
	// since libfabric forbids any call during that.
	life sync.RWMutex
	// closing ends when Close is called.
	closing     context.Context
	wakeReaders context.CancelFunc

	info   *C.struct_fi_info
	fabric *C.struct_fid_fabric
	domain *C.struct_fid_domain
	cq     *C.struct_fid_cq
	av     *C.struct_fid_av  // connectionless only
	eq     *C.struct_fid_eq  // connected only
	pep    *C.struct_fid_pep // after Listen
	ep     *C.struct_fid_ep  // nil until Connect or Accept on a connected endpoint
	// opened lists the objects above in the order in which they were made.
	opened []*C.struct_fid
	// ready is set from the start on a connectionless endpoint, and on a connected one once it has its peer.
	ready  atomic.Bool
	closed bool

	peers    peers
	posts    posts
	counters [len(ofi.CountKinds{})]*counter
	regions  sync.Map // the set of each open *region
	lent     sync.Map // the *runtime.Pinner of each buffer that has been a region, by its first byte
	reserved sync.Map // the *post of each peek that holds a message, by its context
	// lastKey numbers the memory regions.
	lastKey atomic.Uint64

	// queue is held for reading by each reader of cq, and for writing by whoever
	// moves entries from there to the backlog, so that none overtakes another.
	queue   sync.RWMutex
	backlog backlog
}

// Open creates an endpoint. Peers learn of it from its Address.
func (p *Provider) Open(cfg ofi.Config) (*Endpoint, error) {
	e, err := p.newEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	if err := e.open(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (p *Provider) newEndpoint(cfg ofi.Config) (*Endpoint, error) {
	if cfg.Type > ofi.Connected || min(cfg.TxSize, cfg.RxSize, cfg.InjectSize, cfg.MinMultiRecv, cfg.MaxLen) < 0 {
		return nil, fmt.Errorf("unknown type or negative size in %+v: %w", cfg, ofi.ErrInvalid)
	}
	o, ok := p.offers[cfg.Type]
	if !ok {
		return nil, fmt.Errorf("%s has no %s endpoints: %w", p.name, cfg.Type, ofi.ErrUnsupported)
	}
	info, err := p.negotiate(cfg, o.caps)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{provider: p, offer: o.under(info), info: info, config: ofi.Config{
		Type:         cfg.Type,
		TxSize:       int(info.tx_attr.size),
		RxSize:       int(info.rx_attr.size),
		InjectSize:   int(info.tx_attr.inject_size),
		MinMultiRecv: cfg.MinMultiRecv,
		MaxLen:       maxLen(info),
		Caps:         cfg.Caps,
		Counters:     cfg.Counters,
	}}
	if cfg.Caps&ofi.CapRMA != 0 {
		e.config.Order, e.config.Limits = grantedOrder(info)
	}
	e.closing, e.wakeReaders = context.WithCancel(context.Background())
	return e, nil
}

func (e *Endpoint) open() (err error) {
	if err := e.openDomain(e.provider.waitObject()); err != nil {
		return err
	}
	if e.config.Type == ofi.Connected {
		e.config.MinMultiRecv = cmp.Or(e.config.MinMultiRecv, DefaultMinMultiRecv)
		e.eq, err = create(e, "fi_eq_open", func(eq **C.struct_fid_eq) C.int {
			return C.fi_eq_open(e.fabric, &C.struct_fi_eq_attr{wait_obj: C.FI_WAIT_UNSPEC}, eq, nil)
		})
		return err
	}
	if e.av, err = create(e, "fi_av_open", func(av **C.struct_fid_av) C.int {
		return C.fi_av_open(e.domain, &C.struct_fi_av_attr{_type: C.FI_AV_TABLE}, av, nil)
	}); err != nil {
		return err
	}
	if e.provider.node == e.provider.lease.name {
		if err := e.provider.lease.hold(nil); err != nil {
			return err
		}
	}
	if err := e.enable(e.info, &e.av.fid); err != nil {
		return err
	}
	e.ready.Store(true)
	address, err := e.addressOf(&e.ep.fid)
	if err == nil && regionInAddress.Match(address) {
		err = e.provider.lease.hold(address)
	}
	return err
}

// openDomain opens it with its completion queue and counters.
func (e *Endpoint) openDomain(waitObject C.enum_fi_wait_obj) (err error) {
	if e.fabric, err = create(e, "fi_fabric", func(fabric **C.struct_fid_fabric) C.int {
		return C.fi_fabric(e.info.fabric_attr, fabric, nil)
	}); err != nil {
		return err
	}
	if e.domain, err = create(e, "fi_domain", func(domain **C.struct_fid_domain) C.int {
		return C.fi_domain(e.fabric, e.info, domain, nil)
	}); err != nil {
		return err
	}
	e.cq, err = create(e, "fi_cq_open", func(cq **C.struct_fid_cq) C.int {
		return C.fi_cq_open(e.domain, &C.struct_fi_cq_attr{format: C.FI_CQ_FORMAT_TAGGED, wait_obj: waitObject}, cq, nil)
	})
	for kind, counted := range e.config.Counters {
		if counted && err == nil {
			e.counters[kind], err = e.openCounter()
		}
	}
	if e.config.Caps&ofi.CapRegionCounters != 0 && err == nil {
		err = e.tryCountedRegion()
	}
	return err
}

// create makes an object that is closed with the endpoint. Every libfabric object starts with its fid.
func create[T any](e *Endpoint, function string, call func(**T) C.int) (*T, error) {
	var object *T
	if err := e.provider.call(function, func() C.int { return call(&object) }); err != nil {
		return nil, err
	}
	e.opened = append(e.opened, (*C.struct_fid)(unsafe.Pointer(object)))
	return object, nil
}

// enable makes the active endpoint, bound to the completion queue, to its counters and to its
// address vector or event queue.
func (e *Endpoint) enable(info *C.struct_fi_info, avOrEQ *C.struct_fid) (err error) {
	if e.ep, err = create(e, "fi_endpoint", func(ep **C.struct_fid_ep) C.int { return C.fi_endpoint(e.domain, info, ep, nil) }); err != nil {
		return err
	}
	bind := func(object *C.struct_fid, flags C.uint64_t) error {
		return e.provider.call("fi_ep_bind", func() C.int { return C.fi_ep_bind(e.ep, object, flags) })
	}
	if err := errors.Join(bind(avOrEQ, 0), bind(&e.cq.fid, C.FI_TRANSMIT|C.FI_SELECTIVE_COMPLETION), bind(&e.cq.fid, C.FI_RECV)); err != nil {
		return err
	}
	for kind, c := range e.counters {
		if c != nil {
			if err := bind(&c.cntr.fid, countFlags[kind]); err != nil {
				return err
			}
		}
	}
	steps := []func() error{e.agreeMinMultiRecv, func() error {
		return e.provider.call("fi_enable", func() C.int { return C.fi_enable(e.ep) })
	}}
	if e.provider.opts.LateSetopt || e.config.MinMultiRecv == 0 {
		slices.Reverse(steps)
	}
	if err := steps[0](); err != nil {
		return err
	}
	return steps[1]()
}

// agreeMinMultiRecv sets the minimum, or learns the provider's own if none was asked for.
func (e *Endpoint) agreeMinMultiRecv() error {
	if !e.offer.Has(MultiRecv) {
		return nil
	}
	size, length := C.size_t(e.config.MinMultiRecv), C.size_t(C.sizeof_size_t)
	if size != 0 {
		return e.provider.call("fi_setopt", func() C.int {
			return C.fi_setopt(&e.ep.fid, C.FI_OPT_ENDPOINT, C.FI_OPT_MIN_MULTI_RECV, unsafe.Pointer(&size), length)
		})
	}
	err := e.provider.call("fi_getopt", func() C.int {
		return C.fi_getopt(&e.ep.fid, C.FI_OPT_ENDPOINT, C.FI_OPT_MIN_MULTI_RECV, unsafe.Pointer(&size), &length)
	})
	e.config.MinMultiRecv = int(size)
	return err
}

// active refuses a call that needs a peer, or an endpoint that is open.
func (e *Endpoint) active() error {
	switch {
	case e.closed:
		return ofi.ErrClosed
	case !e.ready.Load():
		return fmt.Errorf("not connected: %w", ofi.ErrInvalid)
	}
	return nil
}

// Config implements [ofi.Endpoint].
func (e *Endpoint) Config() ofi.Config { return e.config }

// Close is fi_close, which drops the sends that are still outstanding.
func (e *Endpoint) Close() (err error) {
	e.wakeReaders()
	e.life.Lock()
	defer e.life.Unlock()
	if e.closed {
		return ofi.ErrClosed
	}
	e.closed = true
	closeObject := func(object *C.struct_fid) error {
		return e.provider.call("fi_close", func() C.int { return C.fi_close(object) })
	}
	others := e.opened
	if e.ep != nil {
		// Regions must outlast the posts that use them, but a provider may refuse to close an endpoint that has any bound.
		if err = closeObject(&e.ep.fid); err != nil && e.closeRegions() {
			err = closeObject(&e.ep.fid)
		}
		others = slices.DeleteFunc(others, func(object *C.struct_fid) bool { return object == &e.ep.fid })
	}
	e.closeRegions()
	for _, c := range e.counters {
		c.close()
	}
	for _, object := range slices.Backward(others) {
		_ = closeObject(object) // The contract is about the endpoint. A provider may keep its domain busy for longer.
	}
	C.fi_freeinfo(e.info)
	if err != nil {
		abandoned.Store(e, nil)
		return err
	}
	e.posts.free()
	e.unpinRegions()
	return nil
}

// abandoned keeps for good whatever pins memory that the provider may use after its endpoint's Close.
var abandoned sync.Map

// TryClose is unsupported: libfabric has one way to close.
func (*Endpoint) TryClose() error { return ofi.ErrUnsupported }

// Credits implements [ofi.Endpoint].
func (e *Endpoint) Credits(ofi.Addr) (ofi.Credits, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if err := e.active(); err != nil {
		return ofi.Credits{}, err
	}
	tx, rx := C.shim_tx_left(e.ep), C.shim_rx_left(e.ep)
	if tx < 0 && rx < 0 {
		return ofi.Credits{}, check("fi_tx_size_left", tx)
	}
	count := func(n C.ssize_t) ofi.Optional[int] { return ofi.Optional[int]{Value: int(max(n, 0)), Present: n >= 0} }
	return ofi.Credits{Tx: count(tx), Rx: count(rx)}, nil
}

// Wait is unsupported: libfabric has no counterpart.
func (*Endpoint) Wait(context.Context, ofi.Addr, ofi.Credits) error { return ofi.ErrUnsupported }

// Commit is unsupported: libfabric has no counterpart.
func (*Endpoint) Commit(ofi.Receipt) error { return ofi.ErrUnsupported }

// Finish is unsupported: libfabric has no counterpart.
func (*Endpoint) Finish() error { return ofi.ErrUnsupported }
