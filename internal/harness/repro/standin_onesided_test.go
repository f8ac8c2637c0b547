//go:build libfabric

package repro

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// lent mirrors a region of the program, with its guards.
type lent struct {
	ofi.Region
	mirror
}

func (s *standIn) eachRegion(do func(*lent, *os.File)) {
	for _, e := range s.endpoints {
		for _, r := range e.regions {
			do(r, e.memory)
		}
	}
}

// pull passes on the program's stores.
func (r *lent) pull(memory *os.File) {
	now := slices.Clone(r.synced)
	_, _ = memory.ReadAt(now, r.address) // a dead process changes nothing
	for from := 0; from < len(now); from++ {
		to := from
		for to < len(now) && now[to] != r.synced[to] {
			to++
		}
		if to > from {
			_ = r.Store(now[from:to], from-worker.Guard) // a program stores only inside
		}
		from = to
	}
	r.synced = now
}

func (r *lent) push(memory *os.File) {
	now := slices.Clone(r.data)
	if r.Look(now[worker.Guard:len(now)-worker.Guard], 0) == nil && !bytes.Equal(now, r.synced) {
		_, _ = memory.WriteAt(now, r.address)
		r.synced = now
	}
}

func (e *remote) register(req request) reply {
	size := req.Len + 2*worker.Guard
	r := &lent{mirror: mirror{address: int64(req.Buf) - worker.Guard, data: make([]byte, size), synced: make([]byte, size)}}
	rma, _ := ofi.As[ofi.RMA](e.Endpoint)
	var err error
	opts := ofi.Register{Access: ofi.Access(req.Fn), Counted: e.Config().Caps&ofi.CapRegionCounters != 0}
	if r.Region, err = rma.Register(r.data[worker.Guard:][:req.Len:req.Len], opts); err != nil {
		return reply{Result: result(err)}
	}
	e.regions = append(e.regions, r)
	return reply{Data: int64(r.Remote().Key)}
}

// region returns the latest with the key, or else with the one that it was spoiled from.
func (e *remote) region(key uint64) *lent {
	for _, key := range []uint64{key, key ^ 0x40} {
		for _, r := range slices.Backward(e.regions) {
			if r.Remote().Key == key {
				return r
			}
		}
	}
	return nil
}

func (s *standIn) access(e *remote, req request, buf []byte, o ofi.Send) error {
	target := s.endpoints[slices.IndexFunc(s.endpoints, func(peer *remote) bool { return peer.name == o.To || o.To == "" && peer != e })]
	at := ofi.Remote{Key: req.Key, Addr: target.region(req.Key).Remote().Addr + req.Addr}
	rma, _ := ofi.As[ofi.RMA](e.Endpoint)
	switch req.Op {
	case opPut:
		return rma.Put(buf, ofi.Put{To: o.To, At: at, Context: o.Context, Level: o.Level, Inject: o.Inject, Quiet: o.Quiet, Fence: o.Fence, Data: o.Data})
	case opGet:
		return rma.Get(buf, ofi.Get{To: o.To, At: at, Context: o.Context, Fence: o.Fence})
	}
	atomics, _ := ofi.As[ofi.Atomics](e.Endpoint)
	return atomics.Atomic(ofi.Atomic{
		To: o.To, At: at, Context: o.Context, Fn: ofi.AtomicFn(req.Fn), Operand: req.Operand, Compare: req.Compare, Level: o.Level, Quiet: o.Quiet, Fence: o.Fence,
	})
}

const (
	readValue = iota
	readErrors
	add
	addErrors
	set
	setErrors
)

func (e *remote) onCounter(req request) int64 {
	var counter ofi.Counter
	if counting, _ := ofi.As[ofi.Counting](e.Endpoint); req.Counters < uint64(len(ofi.CountKinds{})) {
		counter = counting.Counter(ofi.CountKind(req.Counters))
	} else {
		counter = e.region(req.Key).Counter()
	}
	switch req.Fn {
	case add:
		return result(counter.Add(ofi.Count{Value: req.Operand}))
	case addErrors:
		return result(counter.Add(ofi.Count{Errors: req.Operand}))
	case readValue, readErrors, set, setErrors:
		count, _ := counter.Read() // a program reads only open ones
		number := []*uint64{&count.Value, &count.Errors}[req.Fn%2]
		if req.Fn < set {
			return int64(*number)
		}
		*number = req.Operand
		return result(counter.Set(count))
	}
	const errorAvailable = 259
	over, cancel := context.WithCancel(context.Background())
	cancel()
	switch err := counter.Wait(over, req.Operand); {
	case errors.Is(err, ofi.ErrTimeout):
		return -int64(syscall.ETIMEDOUT)
	case err != nil:
		return -errorAvailable
	}
	return 0
}
