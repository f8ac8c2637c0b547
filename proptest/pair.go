package proptest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// smallQueue is the size that a pair asks for, so that its queues soon fill.
const smallQueue = 4

// A pair is two endpoints that are called directly, with no worker in between.
type pair struct {
	a, b         ofi.Endpoint
	nameA, nameB ofi.Addr
	patience     time.Duration

	mu sync.Mutex
	// lent keeps the posted buffers from the collector, since a provider may hold them in C.
	lent [][]byte
}

func (p *pair) open(provider ofi.Provider, kind ofi.EndpointType) (err error) {
	suffix := fmt.Sprintf("-%08x", rand.Uint32())
	p.nameA, p.nameB = ofi.Addr("A"+suffix), ofi.Addr("B"+suffix)
	cfg := ofi.Config{Type: kind, TxSize: smallQueue, RxSize: smallQueue}
	a, err := provider.Open(p.nameA, cfg)
	if err != nil {
		return err
	}
	p.a = a
	b, err := provider.Open(p.nameB, cfg)
	if err != nil {
		return err
	}
	if p.b = b; kind == ofi.Connectionless {
		return errors.Join(introduce(p.a, p.b, p.nameB), introduce(p.b, p.a, p.nameA))
	}
	if err := p.b.Listen(); err != nil {
		return err
	}
	return introduce(p.a, p.b, p.nameB)
}

func introduce(ep, peer ofi.Endpoint, name ofi.Addr) error {
	from, ok := peer.(worker.Addresser)
	to, alsoOK := ep.(worker.Addresser)
	if !ok || !alsoOK {
		return nil
	}
	address, err := from.Address()
	if err != nil || address == "" {
		return err
	}
	return to.AddPeer(name, address)
}

// connect joins a connected pair, while accept does B's part. A connectionless one needs nothing.
func (p *pair) connect(accept func(context.Context) error) error {
	if p.a.Config().Type != ofi.Connected {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*p.patience)
	defer cancel()
	connected := start("Connect", func() error { return p.a.Connect(ctx, p.nameB) })
	if err := accept(ctx); err != nil {
		cancel()
		<-connected
		return err
	}
	return <-connected
}

func (p *pair) accept(ctx context.Context) error {
	_, err := p.b.Accept(ctx)
	return err
}

func (p *pair) buffer(size int) (_ []byte, post ofi.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent = append(p.lent, make([]byte, size))
	return p.lent[len(p.lent)-1], ofi.Context(len(p.lent))
}

func (p *pair) send(size int) error {
	if limit := p.a.Config().MaxLen; limit > 0 {
		size = min(size, limit)
	}
	buf, post := p.buffer(size)
	return p.a.Send(buf, ofi.Send{To: p.nameB, Context: post})
}

func (p *pair) recv() error {
	buf, post := p.buffer(8)
	return p.b.Recv(buf, ofi.Recv{Context: post})
}

// close closes the receiver first, so that the sender has nobody to drain to. The scenarios have judged what Close returns.
func (p *pair) close() {
	for _, ep := range []ofi.Endpoint{p.b, p.a} {
		if ep != nil {
			_ = ep.Close()
		}
	}
}

// A breach is a broken promise, as opposed to an error that keeps a check from being made.
type breach string

func (b breach) Error() string { return string(b) }

func breachf(format string, args ...any) error { return breach(fmt.Sprintf(format, args...)) }

// start makes a call in the background. A panic is a breach.
func start(name string, call func() error) <-chan error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				done <- breachf("%s panicked: %v", name, value)
			}
		}()
		done <- call()
	}()
	return done
}

// within makes a call, and gives up on it after the limit. One that hangs keeps its goroutine.
func within(limit time.Duration, name string, call func() error) error {
	select {
	case err := <-start(name, call):
		return err
	case <-time.After(limit):
		return breachf("%s did not return within %v", name, limit)
	}
}
