//go:build libfabric

package libfabric

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// eventPollInterval paces the wait for an event. fi_eq_sread cannot be interrupted.
const eventPollInterval = 200 * time.Microsecond

// unconnected refuses a second connection, and any on a connectionless endpoint.
func (e *endpoint) unconnected() error {
	switch {
	case e.closed:
		return ofi.ErrClosed
	case e.ep != nil:
		return ofi.ErrInvalid
	}
	return nil
}

func (e *endpoint) Listen() error {
	e.life.Lock()
	defer e.life.Unlock()
	if err := e.unconnected(); err != nil {
		return err
	}
	var pep *C.struct_fid_pep
	if err := check("fi_passive_ep", C.fi_passive_ep(e.fabric, e.info, &pep, nil)); err != nil {
		return err
	}
	e.pep = own(e, pep)
	if err := check("fi_pep_bind", C.fi_pep_bind(pep, &e.eq.fid, 0)); err != nil {
		return err
	}
	return check("fi_listen", C.fi_listen(pep))
}

// Accept returns no name: a connection request carries none.
func (e *endpoint) Accept(ctx context.Context) (ofi.Addr, error) {
	e.life.Lock()
	defer e.life.Unlock()
	if err := e.unconnected(); err != nil {
		return "", err
	}
	request, err := e.await(ctx, C.FI_CONNREQ)
	if err != nil {
		return "", err
	}
	defer C.fi_freeinfo(request.info)
	if err := e.enable(request.info, &e.eq.fid); err != nil {
		return "", err
	}
	if err := check("fi_accept", C.fi_accept(e.ep, nil, 0)); err != nil {
		return "", err
	}
	_, err = e.await(ctx, C.FI_CONNECTED)
	return "", err
}

func (e *endpoint) Connect(ctx context.Context, to ofi.Addr) error {
	e.life.Lock()
	defer e.life.Unlock()
	if err := e.unconnected(); err != nil {
		return err
	}
	listener, err := e.peerNamed(to)
	if err != nil {
		return err
	}
	if err := e.enable(e.info, &e.eq.fid); err != nil {
		return err
	}
	if err := check("fi_connect", C.fi_connect(e.ep, unsafe.Pointer(&listener.address[0]), nil, 0)); err != nil {
		return err
	}
	_, err = e.await(ctx, C.FI_CONNECTED)
	return err
}

func (e *endpoint) Shutdown() error {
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

func (e *endpoint) PollEvents(events []ofi.Event) (int, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return 0, ofi.ErrClosed
	}
	if e.eq == nil || len(events) == 0 {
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

func (e *endpoint) ReadEvents(ctx context.Context, events []ofi.Event) (int, error) {
	for {
		if n, err := e.PollEvents(events); n > 0 || err != nil {
			return n, err
		}
		if err := pause(ctx); err != nil {
			return 0, err
		}
	}
}

type connectionEvent struct {
	kind C.uint32_t
	info *C.struct_fi_info // of a connection request
	err  error             // of an error event
}

func (e *endpoint) nextEvent() (connectionEvent, error) {
	var (
		kind C.uint32_t
		info *C.struct_fi_info
		code C.int
	)
	ret := C.shim_event(e.eq, &kind, &info, &code)
	if ret == -C.FI_EAVAIL {
		return connectionEvent{err: fmt.Errorf("%s: %w", C.GoString(C.fi_strerror(code)), failure(code))}, nil
	}
	return connectionEvent{kind: kind, info: info}, check("fi_eq_read", ret)
}

// await waits for the next step of setting up a connection.
func (e *endpoint) await(ctx context.Context, kind C.uint32_t) (connectionEvent, error) {
	for {
		event, err := e.nextEvent()
		switch {
		case errors.Is(err, ofi.ErrAgain):
			if err := pause(ctx); err != nil {
				return event, err
			}
		case err != nil || event.err != nil:
			return event, errors.Join(err, event.err)
		case event.kind != kind:
			return event, fmt.Errorf("fi_eq_read: event %d in place of %d: %w", event.kind, kind, ofi.ErrIO)
		default:
			return event, nil
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return gaveUp(ctx)
	case <-time.After(eventPollInterval):
		return nil
	}
}

func gaveUp(ctx context.Context) error { return fmt.Errorf("%w: %w", ofi.ErrTimeout, ctx.Err()) }
