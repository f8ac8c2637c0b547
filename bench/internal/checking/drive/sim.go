package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// seeds is how many simulators to try, since each has habits of its own. The slowest counts.
const seeds = 3

func simulate(profile refmodel.Profile, posts int) (calls int, slowest time.Duration, err error) {
	for seed := range uint64(seeds) {
		x, start := exchange{}, time.Now()
		err := x.run(sim.New(profile, seed), posts)
		if took := time.Since(start); took > slowest {
			calls, slowest = x.calls, took
		}
		if err != nil {
			return calls, slowest, fmt.Errorf("seed %d: %w", seed, err)
		}
	}
	return calls, slowest, nil
}

// An exchange posts all its receives and all its sends before it reads an entry.
type exchange struct{ calls int }

func (x *exchange) run(provider ofi.Provider, posts int) error {
	config := ofi.Config{TxSize: posts, RxSize: posts}
	a, errA := provider.Open("A", config)
	b, errB := provider.Open("B", config)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	inbox := make([][8]byte, posts)
	for i := range inbox {
		if err := x.post(func() error { return b.Recv(inbox[i][:], ofi.Recv{Context: ofi.Context(i + 1)}) }); err != nil {
			return err
		}
	}
	for i := range inbox {
		payload := binary.LittleEndian.AppendUint64(nil, uint64(i+1))
		if err := x.post(func() error { return a.Send(payload, ofi.Send{To: "B", Context: ofi.Context(i + 1)}) }); err != nil {
			return err
		}
	}
	if err := x.drain(2*posts, a, b); err != nil {
		return err
	}
	for i := range inbox {
		if got := binary.LittleEndian.Uint64(inbox[i][:]); got != uint64(i+1) {
			return fmt.Errorf("receive %d holds message %d", i+1, got)
		}
	}
	return nil
}

func (x *exchange) post(try func() error) error {
	for {
		x.calls++
		if err := try(); !errors.Is(err, ofi.ErrAgain) {
			return err
		}
	}
}

func (x *exchange) drain(owed int, endpoints ...ofi.Endpoint) error {
	entries := make([]ofi.Entry, 16)
	for owed > 0 {
		for _, ep := range endpoints {
			n, err := ep.Poll(entries)
			if err != nil {
				return err
			}
			x.calls, owed = x.calls+1, owed-n
		}
	}
	return nil
}
