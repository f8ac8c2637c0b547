//go:build libfabric

package libfabric

// #include "shim.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// defaultMinMultiRecv is always set, since a listener has no endpoint yet whose default could be read.
const defaultMinMultiRecv = 64

// endpoint has a fabric and a domain to itself, so that no scenario inherits another's damage.
type endpoint struct {
	provider *Provider
	offer    offer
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
	closed bool

	peers []peer
	posts posts
	// backlog holds completions that Peek had to read on the way to its own.
	backlog []C.struct_shim_entry
}

// Open creates an endpoint. Peers learn of it from its Address, not its name.
func (p *Provider) Open(_ ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	o, ok := p.offers[cfg.Type]
	if !ok {
		return nil, fmt.Errorf("%s has no %s endpoints: %w", p.name, cfg.Type, ofi.ErrUnsupported)
	}
	info, err := p.info(cfg, o.caps, 0)
	if err != nil {
		return nil, err
	}
	e := &endpoint{provider: p, offer: o, info: info, config: ofi.Config{
		Type:         cfg.Type,
		TxSize:       int(info.tx_attr.size),
		RxSize:       int(info.rx_attr.size),
		InjectSize:   int(info.tx_attr.inject_size),
		MinMultiRecv: cmp.Or(cfg.MinMultiRecv, defaultMinMultiRecv),
		MaxLen:       maxLen(info),
	}}
	e.closing, e.wakeReaders = context.WithCancel(context.Background())
	if err := e.open(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *endpoint) open() error {
	var fabric *C.struct_fid_fabric
	if err := check("fi_fabric", C.fi_fabric(e.info.fabric_attr, &fabric, nil)); err != nil {
		return err
	}
	e.fabric = own(e, fabric)

	var domain *C.struct_fid_domain
	if err := check("fi_domain", C.fi_domain(fabric, e.info, &domain, nil)); err != nil {
		return err
	}
	e.domain = own(e, domain)

	var cq *C.struct_fid_cq
	cqAttr := C.struct_fi_cq_attr{format: C.FI_CQ_FORMAT_TAGGED}
	if e.provider.threads {
		cqAttr.wait_obj = C.FI_WAIT_UNSPEC
	}
	if err := check("fi_cq_open", C.fi_cq_open(domain, &cqAttr, &cq, nil)); err != nil {
		return err
	}
	e.cq = own(e, cq)

	if e.config.Type == ofi.Connected {
		var eq *C.struct_fid_eq
		eqAttr := C.struct_fi_eq_attr{wait_obj: C.FI_WAIT_UNSPEC}
		if err := check("fi_eq_open", C.fi_eq_open(fabric, &eqAttr, &eq, nil)); err != nil {
			return err
		}
		e.eq = own(e, eq)
		return nil
	}
	var av *C.struct_fid_av
	avAttr := C.struct_fi_av_attr{_type: C.FI_AV_TABLE}
	if err := check("fi_av_open", C.fi_av_open(domain, &avAttr, &av, nil)); err != nil {
		return err
	}
	e.av = own(e, av)
	return e.enable(e.info, &av.fid)
}

// own has object closed with the endpoint. Every libfabric object starts with its fid.
func own[T any](e *endpoint, object *T) *T {
	e.opened = append(e.opened, (*C.struct_fid)(unsafe.Pointer(object)))
	return object
}

// enable makes the active endpoint, bound to the completion queue and to its
// address vector or event queue.
func (e *endpoint) enable(info *C.struct_fi_info, avOrEQ *C.struct_fid) error {
	var ep *C.struct_fid_ep
	if err := check("fi_endpoint", C.fi_endpoint(e.domain, info, &ep, nil)); err != nil {
		return err
	}
	e.ep = own(e, ep)
	if err := errors.Join(
		check("fi_ep_bind", C.fi_ep_bind(ep, avOrEQ, 0)),
		check("fi_ep_bind", C.fi_ep_bind(ep, &e.cq.fid, C.FI_TRANSMIT|C.FI_SELECTIVE_COMPLETION)),
		check("fi_ep_bind", C.fi_ep_bind(ep, &e.cq.fid, C.FI_RECV)),
	); err != nil {
		return err
	}
	// Before 2.0, shm crashes if the minimum is set ahead of fi_enable. Since
	// then it ignores one that is set afterwards.
	steps := []func() error{e.setMinMultiRecv, func() error { return check("fi_enable", C.fi_enable(ep)) }}
	if e.provider.isShm() && majorVersion() < 2 {
		slices.Reverse(steps)
	}
	if err := steps[0](); err != nil {
		return err
	}
	return steps[1]()
}

func (e *endpoint) setMinMultiRecv() error {
	if e.offer.caps&C.FI_MULTI_RECV == 0 {
		return nil
	}
	size := C.size_t(e.config.MinMultiRecv)
	return check("fi_setopt", C.fi_setopt(&e.ep.fid, C.FI_OPT_ENDPOINT, C.FI_OPT_MIN_MULTI_RECV,
		unsafe.Pointer(&size), C.sizeof_size_t))
}

// active refuses a call that would reach an endpoint which does not exist.
func (e *endpoint) active() error {
	switch {
	case e.closed:
		return ofi.ErrClosed
	case e.ep == nil:
		return fmt.Errorf("not connected: %w", ofi.ErrInvalid)
	}
	return nil
}

func (e *endpoint) Config() ofi.Config { return e.config }

func (e *endpoint) Close() error {
	e.wakeReaders()
	e.life.Lock()
	defer e.life.Unlock()
	if e.closed {
		return ofi.ErrClosed
	}
	e.closed = true
	var err error
	for _, object := range slices.Backward(e.opened) {
		// The contract is about the endpoint. A provider may keep its domain busy for longer.
		if ret := C.fi_close(object); e.ep != nil && object == &e.ep.fid {
			err = check("fi_close", ret)
		}
	}
	C.fi_freeinfo(e.info)
	e.posts.free()
	return err
}

func (e *endpoint) Credits(ofi.Addr) (ofi.Credits, error) {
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

// libfabric has no counterpart of these four.

func (*endpoint) Commit(ofi.Receipt) error                          { return ofi.ErrUnsupported }
func (*endpoint) Wait(context.Context, ofi.Addr, ofi.Credits) error { return ofi.ErrUnsupported }
func (*endpoint) Finish() error                                     { return ofi.ErrUnsupported }
func (*endpoint) TryClose() error                                   { return ofi.ErrUnsupported }
