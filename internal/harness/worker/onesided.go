package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// OneSided holds the fields of the requests on regions and counters, and of the posts that name memory.
type OneSided struct {
	Region string `json:"mr,omitempty"`
	Remote Remote `json:"remote,omitzero"`
	Access Access `json:"access,omitempty"`
	// Bytes are repeated through a put or a store.
	Bytes Bytes `json:"bytes,omitempty"`

	Fn      AtomicFn `json:"fn,omitempty"`
	Operand uint64   `json:"operand,omitempty"`
	Compare uint64   `json:"compare,omitempty"`

	// Counter is the name of a kind or of a region.
	Counter string `json:"counter,omitempty"`
	Count
	// Timeout is how many milliseconds a count_wait may sleep.
	Timeout int `json:"timeout_ms,omitempty"`
}

// Remote is [ofi.Remote] on the wire.
type Remote struct {
	Key  uint64 `json:"key,omitempty"`
	Addr uint64 `json:"addr,omitempty"`
}

// Count is [ofi.Count] on the wire.
type Count struct {
	Value  uint64 `json:"value,omitempty"`
	Errors uint64 `json:"errors,omitempty"`
}

// oneSidedOf returns the fields that a line with this op has, or nil if it has none.
func (o OneSided) oneSidedOf(op history.Op, length int) *history.OneSided {
	if !calls.Op(op).OneSided() && !calls.Op(op).OnMemory() {
		return nil
	}
	x := &history.OneSided{
		Region: o.Region, Remote: ofi.Remote(o.Remote), Access: ofi.Access(o.Access), Counter: o.Counter,
		Fn: ofi.AtomicFn(o.Fn), Operand: o.Operand, Compare: o.Compare,
		Content: Content{Bytes: o.Bytes[:max(min(len(o.Bytes), length), 0)]}.Seen(),
	}
	switch op {
	case history.Register:
		x.Content.Bytes = []byte{regionFill}
	case history.CountWait:
		x.Value = ofi.Some(o.Value)
	case history.CountAdd, history.CountSet:
		x.Value, x.Errors = ofi.Some(o.Value), ofi.Some(o.Errors)
	}
	return x
}

const (
	// Guard is how far a look may reach to either side of its region.
	Guard = 64
	// regionFill is what a region holds as it is registered.
	regionFill = 0
)

// A region is registered memory. It lies in its room as the buffer of a post does.
type region struct {
	ofi.Region
	room []byte
	len  int
}

func (x *executor) register(req Request) (reply Reply, err error) {
	if _, used := x.regions.Load(req.Region); used || req.Len < 0 || req.Len > maxBuffer {
		return reply, fmt.Errorf("mr must be a new name, and len in 0..%d: %w", maxBuffer, ofi.ErrInvalid)
	}
	err = calls.With(x.endpoint, func(rma ofi.RMA) (err error) {
		r := &region{len: req.Len}
		if r.room, err = x.buffers.memory(req); err != nil {
			return err
		}
		buf := r.room[frontGuard:][:r.len:r.len]
		fill(r.room, guardFill)
		fill(buf, regionFill)
		if r.Region, err = rma.Register(buf, ofi.Register{Access: ofi.Access(req.Access), Counted: req.Counter != ""}); err == nil {
			x.regions.Store(req.Region, r)
			reply.Remote = Remote(r.Remote())
		}
		return err
	})
	return reply, err
}

func (x *executor) region(name string) (*region, error) {
	if r, ok := x.regions.Load(name); ok {
		return r.(*region), nil
	}
	return nil, fmt.Errorf("no region is named %q: %w", name, ofi.ErrInvalid)
}

func (x *executor) onRegion(req Request) (Reply, error) {
	r, err := x.region(req.Region)
	if err != nil {
		return Reply{}, err
	}
	offset := int(req.Remote.Addr - r.Remote().Addr)
	within := func(margin int) bool { return req.Len >= 0 && offset >= -margin && offset <= r.len+margin-req.Len }
	switch {
	case req.Is(history.Deregister):
		return Reply{}, r.Close()
	case req.Is(history.Look) && within(Guard):
		seen, err := r.look(offset, req.Len)
		return Reply{Content: describe(seen)}, err
	case req.Is(history.Store) && within(0) && req.Bytes != "":
		src := make([]byte, req.Len)
		req.Bytes.fill(src)
		return Reply{}, r.Store(src, offset)
	}
	return Reply{}, fmt.Errorf("a %s of %d bytes at offset %d does not fit a region of %d, or has no bytes: %w", req.Op, req.Len, offset, r.len, ofi.ErrInvalid)
}

// look asks the provider for the bytes inside the region, and reads those beside it itself.
func (r *region) look(offset, length int) ([]byte, error) {
	seen := make([]byte, length)
	from, to := min(max(-offset, 0), length), max(min(r.len-offset, length), 0)
	if from < to {
		if err := r.Look(seen[from:to], offset+from); err != nil {
			return nil, err
		}
	}
	beside := r.room[frontGuard+offset:][:length]
	copy(seen[:from], beside)
	copy(seen[to:], beside[to:])
	return seen, nil
}

func (x *executor) counter(name string) (counter ofi.Counter, err error) {
	if kind := slices.Index(Counters(0).vocabulary(), name); kind >= 0 {
		err = calls.With(x.endpoint, func(counting ofi.Counting) error { counter = counting.Counter(ofi.CountKind(kind)); return nil })
	} else if r, unknown := x.region(name); unknown != nil {
		err = unknown
	} else {
		counter = r.Counter()
	}
	if err == nil && counter == nil {
		err = fmt.Errorf("there is no counter for %q: %w", name, ofi.ErrUnsupported)
	}
	return counter, err
}

func (x *executor) onCounter(ctx context.Context, req Request) (Reply, error) {
	counter, err := x.counter(req.Counter)
	switch {
	case err != nil:
		return Reply{}, err
	case req.Is(history.CountAdd):
		return Reply{}, counter.Add(ofi.Count(req.Count))
	case req.Is(history.CountSet):
		return Reply{}, counter.Set(ofi.Count(req.Count))
	case req.Is(history.CountWait):
		ctx, giveUp := patience(ctx, req)
		defer giveUp()
		return Reply{}, counter.Wait(ctx, req.Value)
	}
	count, err := counter.Read()
	return Reply{Count: Count(count)}, err
}

// patience returns the context of a wait. Without block or a timeout it has ended, and the wait looks once.
func patience(ctx context.Context, req Request) (context.Context, context.CancelFunc) {
	if req.Timeout > 0 {
		return context.WithTimeout(ctx, time.Duration(req.Timeout)*time.Millisecond)
	}
	ctx, giveUp := context.WithCancel(ctx)
	if !req.Block {
		giveUp()
	}
	return ctx, giveUp
}
