//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// Peek posts FI_PEEK and reads on until its answer comes.
func (e *Endpoint) Peek(filter ofi.Filter) (ofi.Envelope, error) {
	return e.peek(newPeek(C.FI_PEEK), filter, e.untilClosed)
}

func newPeek(flags C.uint64_t) *post {
	return &post{kind: ofi.EntryRecv, quiet: true, args: C.struct_shim_post{flags: flags}}
}

func (e *Endpoint) untilClosed(*post) error {
	if e.closing.Err() != nil {
		return ofi.ErrClosed
	}
	return nil
}

func (e *Endpoint) peek(p *post, filter ofi.Filter, unanswered func(*post) error) (ofi.Envelope, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	switch err := e.describeRecv(p, filter); {
	case err != nil:
		return ofi.Envelope{}, err
	case !filter.Tag.Present:
		return ofi.Envelope{}, fmt.Errorf("a peek with no tag: %w", ofi.ErrUnsupported)
	case !e.ready.Load():
		return ofi.Envelope{}, ofi.ErrAgain
	}
	return e.ask(p, unanswered)
}

// ask posts p and reads its answer. It calls unanswered after each read that finds nothing, and gives up with its error.
func (e *Endpoint) ask(p *post, unanswered func(*post) error) (ofi.Envelope, error) {
	e.seizeQueue()
	defer e.queue.Unlock()
	if err := e.submit(p, nil); err != nil {
		return ofi.Envelope{}, err
	}
	e.provider.calling("fi_cq_readfrom")
	for {
		batch, err := e.readQueue(1, false)
		if err == nil && len(batch) == 0 {
			err = unanswered(p)
		}
		if err != nil {
			return ofi.Envelope{}, err
		}
		if len(batch) == 1 && uintptr(batch[0].context) == p.handle() {
			if reserved := p.args.flags == C.FI_PEEK|C.FI_CLAIM && batch[0].failed == 0; !reserved {
				e.posts.end(p)
			}
			return e.envelope(batch[0])
		}
		e.backlog.put(e.translateAll(nil, batch)...)
	}
}

// seizeQueue locks it for writing. Readers that sleep in it are woken, and go back once it is unlocked.
func (e *Endpoint) seizeQueue() {
	if e.queue.TryLock() {
		return
	}
	if e.provider.waits {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		defer e.signalFrom(now)()
	}
	e.queue.Lock()
}

var errPeekCanceled = fmt.Errorf("FI_PEEK was canceled: %w", ofi.ErrIO)

func (e *Endpoint) envelope(answer C.struct_shim_entry) (ofi.Envelope, error) {
	switch code := max(answer.err, -answer.err); {
	case answer.failed == 0:
		return ofi.Envelope{Source: e.source(answer.source), Len: int(answer.len), Tag: ofi.Some(uint64(answer.tag)), Data: dataOf(answer)}, nil
	case code == C.FI_ENOMSG:
		return ofi.Envelope{}, ofi.ErrAgain
	case code == C.FI_ECANCELED:
		return ofi.Envelope{}, errPeekCanceled
	default:
		return ofi.Envelope{}, fmt.Errorf("FI_PEEK: %s: %w", C.GoString(C.fi_strerror(code)), callFailure(code))
	}
}

// How long the trial peek may go unanswered before it is canceled, and before the trial ends.
const cancelPeekAfter, endPeekAfter = 10 * time.Millisecond, time.Second

// Peeks reports whether the provider has FI_PEEK. No capability tells, so it
// tries one on an endpoint of its own. A provider that lacks the flag refuses
// it, or ignores it and posts a receive, which can be canceled. One that does
// neither is held to it.
func (p *Provider) Peeks() bool {
	typ := p.anyType()
	if !p.offers[typ].Has(Tagged) || typ == ofi.Connected {
		return p.offers[typ].Has(Tagged)
	}
	e, err := p.Open(ofi.Config{})
	if err != nil {
		return true // whoever opens the next will hear why
	}
	defer e.Close()
	start, canceled := time.Now(), false
	_, err = e.peek(newPeek(C.FI_PEEK), ofi.Filter{Tag: ofi.Some[uint64](1)}, func(trial *post) error {
		switch waited := time.Since(start); {
		case !canceled && waited > cancelPeekAfter:
			canceled = true
			_ = e.cancel(trial) // if it fails, the trial runs out
		case waited > endPeekAfter:
			return ofi.ErrTimeout
		}
		return nil
	})
	return !errors.Is(err, errPeekCanceled) && !errors.Is(err, ofi.ErrUnsupported) && !errors.Is(err, ofi.ErrInvalid)
}
