//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// setUp runs one short step of making a connection, with no other call under way.
func (e *Endpoint) setUp(step func() error) error {
	// This comes first, since a reader may be asleep on a ready endpoint, and hold the lock.
	if e.ready.Load() && e.closing.Err() == nil {
		return fmt.Errorf("the endpoint is connectionless, or has its peer: %w", ofi.ErrInvalid)
	}
	e.life.Lock()
	defer e.life.Unlock()
	if e.closed {
		return ofi.ErrClosed
	}
	return step()
}

// Listen implements [ofi.Endpoint].
func (e *Endpoint) Listen() error {
	return e.setUp(func() error {
		if e.pep != nil || e.ep != nil {
			return fmt.Errorf("it listens or connects already: %w", ofi.ErrInvalid)
		}
		pep, err := create(e, "fi_passive_ep", func(pep **C.struct_fid_pep) C.int { return C.fi_passive_ep(e.fabric, e.info, pep, nil) })
		if err != nil {
			return err
		}
		e.pep = pep
		if err := e.provider.call("fi_pep_bind", func() C.int { return C.fi_pep_bind(pep, &e.eq.fid, 0) }); err != nil {
			return err
		}
		return e.provider.call("fi_listen", func() C.int { return C.fi_listen(pep) })
	})
}

// Accept returns no name: a connection request carries none. After a timeout it may be called again.
func (e *Endpoint) Accept(ctx context.Context) (ofi.Addr, error) {
	if err := e.setUp(func() error {
		if e.pep == nil {
			return fmt.Errorf("it does not listen: %w", ofi.ErrInvalid)
		}
		return nil
	}); err != nil {
		return "", err
	}
	return "", e.awaitConnection(ctx)
}

// Connect implements [ofi.Endpoint]. After a timeout, a second call waits for the same request.
func (e *Endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	if err := e.setUp(func() error {
		listener, err := e.peers.named(to)
		switch {
		case e.pep != nil:
			return fmt.Errorf("it listens: %w", ofi.ErrInvalid)
		case err != nil || e.ep != nil:
			return err
		}
		return e.join(e.info, "fi_connect", func() C.int { return C.fi_connect(e.ep, unsafe.Pointer(&listener.address[0]), nil, 0) })
	}); err != nil {
		return err
	}
	return e.awaitConnection(ctx)
}

// join makes the active endpoint, and then makes or answers the request.
func (e *Endpoint) join(info *C.struct_fi_info, function string, call func() C.int) error {
	if err := e.enable(info, &e.eq.fid); err != nil {
		return err
	}
	e.issueEarly()
	return e.provider.call(function, call)
}

// awaitConnection polls, since fi_eq_sread cannot be interrupted.
func (e *Endpoint) awaitConnection(ctx context.Context) error {
	return Await(ctx, func() (bool, error) {
		err := e.setUp(e.advance)
		return e.ready.Load(), err
	})
}

// advance acts on the events that lead to a connection.
func (e *Endpoint) advance() error {
	for {
		event, err := e.nextEvent()
		switch {
		case errors.Is(err, ofi.ErrAgain):
			return nil
		case err != nil || event.err != nil:
			return errors.Join(err, event.err)
		case event.kind == C.FI_CONNECTED:
			e.ready.Store(true)
			return nil
		case event.kind != C.FI_CONNREQ:
			return fmt.Errorf("fi_eq_read: event %d before the connection stands: %w", event.kind, ofi.ErrIO)
		}
		event.info.domain_attr.mr_mode |= e.offer.mrMode & C.FI_MR_LOCAL
		err = e.join(event.info, "fi_accept", func() C.int { return C.fi_accept(e.ep, nil, 0) })
		if C.fi_freeinfo(event.info); err != nil {
			return err
		}
	}
}

// Shutdown implements [ofi.Endpoint].
func (e *Endpoint) Shutdown() error {
	e.life.RLock()
	defer e.life.RUnlock()
	if err := e.active(); err != nil {
		return err
	}
	if e.eq == nil {
		return ofi.ErrInvalid
	}
	return check("fi_shutdown", C.fi_shutdown(e.ep, 0))
}

// PollEvents implements [ofi.Endpoint].
func (e *Endpoint) PollEvents(events []ofi.Event) (int, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return 0, ofi.ErrClosed
	}
	if e.eq == nil || !e.ready.Load() || len(events) == 0 {
		return 0, nil
	}
	event, err := e.nextEvent()
	switch {
	case errors.Is(err, ofi.ErrAgain):
		return 0, nil
	case err != nil:
		return 0, err
	case event.err != nil:
		events[0] = ofi.Event{Kind: ofi.EventError}
	case event.kind == C.FI_SHUTDOWN:
		events[0] = ofi.Event{Kind: ofi.EventShutdown}
	default:
		return 0, fmt.Errorf("fi_eq_read: event %d on a standing connection: %w", event.kind, ofi.ErrIO)
	}
	return 1, nil
}

// ReadEvents implements [ofi.Endpoint].
func (e *Endpoint) ReadEvents(ctx context.Context, events []ofi.Event) (n int, err error) {
	err = Await(ctx, func() (bool, error) {
		n, err = e.PollEvents(events)
		return n > 0 || len(events) == 0, err
	})
	return n, err
}

type connectionEvent struct {
	kind C.uint32_t
	info *C.struct_fi_info // of a connection request
	err  error             // of an error event
}

// nextEvent turns away every request but the first.
func (e *Endpoint) nextEvent() (connectionEvent, error) {
	for {
		var (
			kind C.uint32_t
			info *C.struct_fi_info
			code C.int
		)
		ret := C.shim_event(e.eq, &kind, &info, &code)
		if ret == -C.FI_EAVAIL {
			return connectionEvent{err: fmt.Errorf("%s: %w", C.GoString(C.fi_strerror(code)), failure(code))}, nil
		}
		if info == nil || e.ep == nil {
			return connectionEvent{kind: kind, info: info}, check("fi_eq_read", ret)
		}
		C.fi_reject(e.pep, info.handle, nil, 0)
		C.fi_freeinfo(info)
	}
}
