package faults

import (
	"context"
	"errors"

	"github.com/ofispec/ofispec/ofi"
)

// connectsOnFirstSend refuses the first send to each peer while it sets up a
// connection, whatever it has promised.
func connectsOnFirstSend(e *endpoint) ofi.Endpoint {
	connected := map[ofi.Addr]bool{}
	e.send = func(buf []byte, opts ofi.Send) error {
		if !connected[opts.To] {
			connected[opts.To] = true
			return ofi.ErrAgain
		}
		return e.Endpoint.Send(buf, opts)
	}
	return e
}

// promisesTheWholeQueue answers with its queues' sizes, not with the room in them.
func promisesTheWholeQueue(e *endpoint) ofi.Endpoint { return sizeAsCredits{e} }

type sizeAsCredits struct{ *endpoint }

func (e sizeAsCredits) Credits(to ofi.Addr) (ofi.Credits, error) {
	if _, err := e.endpoint.Credits(to); err != nil {
		return ofi.Credits{}, err
	}
	cfg := e.Config()
	return ofi.Credits{Tx: ofi.Some(cfg.TxSize), Rx: ofi.Some(cfg.RxSize)}, nil
}

// leaksCredits counts its receive credits down at each post and never up again.
func leaksCredits(e *endpoint) ofi.Endpoint {
	leaky := &leakyCredits{endpoint: e, left: e.Config().RxSize}
	e.recv = func(buf []byte, opts ofi.Recv) error {
		err := e.Endpoint.Recv(buf, opts)
		if err == nil {
			leaky.left = max(leaky.left-1, 0)
		}
		return err
	}
	return leaky
}

type leakyCredits struct {
	*endpoint
	left int
}

func (e *leakyCredits) Credits(to ofi.Addr) (ofi.Credits, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	credits, err := e.Endpoint.Credits(to)
	credits.Rx.Value = min(credits.Rx.Value, e.left)
	return credits, err
}

// Wait keeps the count from falling below a promise, which is another rule's matter.
func (e *leakyCredits) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	err := e.endpoint.Wait(ctx, to, want)
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.left = max(e.left, want.Rx.Value)
	}
	return err
}

// sendQueueStaysFull never takes a finished send off its queue.
func sendQueueStaysFull(e *endpoint) ofi.Endpoint {
	e.send = untilFull(e.Config().TxSize, e.send)
	return e
}

// receiveQueueStaysFull does the same with receives.
func receiveQueueStaysFull(e *endpoint) ofi.Endpoint {
	e.recv = untilFull(e.Config().RxSize, e.recv)
	return e
}

func untilFull[Options any](room int, post func([]byte, Options) error) func([]byte, Options) error {
	return func(buf []byte, opts Options) error {
		if room == 0 {
			return ofi.ErrAgain
		}
		err := post(buf, opts)
		if err == nil {
			room--
		}
		return err
	}
}

// readMissesQueuedEntry goes to sleep without a look at the queue, on a signal
// that nobody sends.
func readMissesQueuedEntry(e *endpoint) ofi.Endpoint { return sleepyRead{e} }

type sleepyRead struct{ *endpoint }

func (sleepyRead) Read(ctx context.Context, _ []ofi.Entry) (int, error) { return 0, oversleep(ctx) }

// waitSleepsOnFreeCredits waits for credits to come back even if it has them all.
func waitSleepsOnFreeCredits(e *endpoint) ofi.Endpoint { return sleepyWait{e} }

type sleepyWait struct{ *endpoint }

func (e sleepyWait) Wait(ctx context.Context, to ofi.Addr, want ofi.Credits) error {
	if err := e.endpoint.Wait(ctx, to, want); err != nil {
		return err
	}
	return oversleep(ctx)
}

func oversleep(ctx context.Context) error {
	<-ctx.Done()
	return errors.Join(ofi.ErrTimeout, ctx.Err())
}
