//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// waitSlice is how long a wait with no deadline sleeps at a time. Nothing can interrupt fi_cntr_wait.
const waitSlice = 20 * time.Millisecond

var countFlags = [len(ofi.CountKinds{})]C.uint64_t{
	ofi.CountSend: C.FI_SEND, ofi.CountRecv: C.FI_RECV, ofi.CountWrite: C.FI_WRITE, ofi.CountRead: C.FI_READ,
	ofi.CountRemoteWrite: C.FI_REMOTE_WRITE, ofi.CountRemoteRead: C.FI_REMOTE_READ,
}

// counter belongs to an endpoint or to one of its regions.
type counter struct {
	e *Endpoint
	// life is held for writing to close it.
	life sync.RWMutex
	cntr *C.struct_fid_cntr // nil once closed
}

func (e *Endpoint) openCounter() (*counter, error) {
	var cntr *C.struct_fid_cntr
	err := e.provider.call("fi_cntr_open", func() C.int {
		return C.fi_cntr_open(e.domain, &C.struct_fi_cntr_attr{events: C.FI_CNTR_EVENTS_COMP, wait_obj: e.provider.waitObject()}, &cntr, nil)
	})
	if err != nil {
		return nil, err
	}
	return &counter{e: e, cntr: cntr}, nil
}

// close does not say if it fails: the contract is about endpoints and regions.
func (c *counter) close() {
	if c == nil {
		return
	}
	c.life.Lock()
	defer c.life.Unlock()
	C.fi_close(&c.cntr.fid)
	c.cntr = nil
}

// Counter implements [ofi.Counting].
func (e *Endpoint) Counter(kind ofi.CountKind) ofi.Counter {
	if int(kind) >= len(e.counters) || e.counters[kind] == nil {
		return nil
	}
	return e.counters[kind]
}

// use makes calls on a counter that is open.
func (c *counter) use(calls func() error) error {
	c.e.life.RLock()
	defer c.e.life.RUnlock()
	c.life.RLock()
	defer c.life.RUnlock()
	if c.cntr == nil {
		return ofi.ErrClosed
	}
	return calls()
}

func (c *counter) Read() (count ofi.Count, err error) {
	err = c.use(func() error {
		count = ofi.Count{Value: uint64(C.fi_cntr_read(c.cntr)), Errors: uint64(C.fi_cntr_readerr(c.cntr))}
		return nil
	})
	return count, err
}

func (c *counter) Add(n ofi.Count) error {
	return c.use(func() (err error) {
		if n.Value != 0 {
			err = check("fi_cntr_add", C.fi_cntr_add(c.cntr, C.uint64_t(n.Value)))
		}
		if n.Errors != 0 && err == nil {
			err = check("fi_cntr_adderr", C.fi_cntr_adderr(c.cntr, C.uint64_t(n.Errors)))
		}
		return err
	})
}

func (c *counter) Set(n ofi.Count) error {
	return c.use(func() error {
		if err := check("fi_cntr_set", C.fi_cntr_set(c.cntr, C.uint64_t(n.Value))); err != nil {
			return err
		}
		return check("fi_cntr_seterr", C.fi_cntr_seterr(c.cntr, C.uint64_t(n.Errors)))
	})
}

var errCounted = fmt.Errorf("a counted post has failed: %w", ofi.ErrIO)

// Wait polls for an application, since some providers' fi_cntr_wait overstays its timeout.
// With [Options.Literal] it is that call: just one, if ctx has a deadline or has ended.
func (c *counter) Wait(ctx context.Context, threshold uint64) error {
	sleeps := c.e.provider.opts.Literal && c.e.provider.waits
	if deadline, timed := ctx.Deadline(); sleeps && ctx.Err() != nil {
		return c.sleep(threshold, 0)
	} else if sleeps && timed {
		return c.sleep(threshold, max(time.Until(deadline), time.Millisecond))
	}
	return Await(ctx, func() (bool, error) {
		if sleeps {
			if err := c.sleep(threshold, waitSlice); !errors.Is(err, ofi.ErrTimeout) {
				return true, err
			}
		}
		// An error that comes between two sleeps would wake neither.
		count, err := c.Read()
		if err == nil && count.Value < threshold && count.Errors > 0 {
			err = errCounted
		}
		return count.Value >= threshold, err
	})
}

func (c *counter) sleep(threshold uint64, timeout time.Duration) error {
	return c.use(func() error {
		ret := C.fi_cntr_wait(c.cntr, C.uint64_t(threshold), C.int(timeout.Round(time.Millisecond).Milliseconds()))
		switch ret = min(ret, -ret); ret { // sockets may give its timeout with no sign
		case -C.FI_ETIMEDOUT:
			return ofi.ErrTimeout
		case -C.FI_EAVAIL:
			return errCounted
		}
		return check("fi_cntr_wait", ret)
	})
}
