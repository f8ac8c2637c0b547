package check_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// rma is how a random history uses one-sided transfers. It tells of no bytes and no counters, which are not the contract's.
type rma struct {
	oneSided, notices bool
	regions           []history.Call // the registers of those that are open
	registered        int
}

func (w *walker) chooseOneSided() {
	if w.oneSided = w.oneIn(3) || *onlyOneSided; !w.oneSided {
		return
	}
	w.notices = w.oneIn(2)
	for range w.IntN(4) {
		w.rare = append(w.rare, history.Register, history.Deregister)
	}
}

func (w *walker) bindOneSided(b *history.Binding) {
	if w.oneSided && w.oneIn(2) {
		b.RxCQData, b.RxSelective, b.MRCache, b.Domain = w.notices && w.oneIn(3), w.oneIn(6), w.oneIn(3), pick(w.Rand, "", "d")
	}
}

func (w *walker) openRegions() {
	for _, name := range w.names {
		if w.oneSided && !w.oneIn(6) {
			w.do(w.register(name))
		}
	}
}

// register gives no two open regions one key.
func (w *walker) register(at ofi.Addr) history.Call {
	w.registered++
	c := history.Call{Op: history.Register, Endpoint: at, Len: 16, OneSided: &history.OneSided{
		Region: fmt.Sprint("m", w.registered), Remote: ofi.Remote{Key: uint64(w.registered)}, Access: pick[ofi.Access](w.Rand, 1, 2, 3, 3, 3, 3),
	}}
	w.regions = append(w.regions, c)
	return c
}

func (w *walker) deregister() history.Call {
	if len(w.regions) == 0 {
		return history.Call{Op: history.Idle}
	}
	i := w.IntN(len(w.regions))
	c := w.regions[i]
	w.regions = slices.Delete(w.regions, i, i+1)
	return history.Call{Op: history.Deregister, Endpoint: c.Endpoint, OneSided: &history.OneSided{Region: c.OneSided.Region}}
}

func (w *walker) remote(at ofi.Addr) ofi.Remote {
	remote := ofi.Remote{Key: uint64(1 + w.IntN(w.registered+1)), Addr: pick[uint64](w.Rand, 0, 0, 0, 0, 8, 8, 8, 16)}
	if i := slices.IndexFunc(w.regions, func(c history.Call) bool { return c.Endpoint == at }); i >= 0 && !w.oneIn(6) {
		remote.Key = w.regions[i].OneSided.Remote.Key
	}
	return remote
}

// aimAtRegion makes a put, a get or an atomic of a send.
func (w *walker) aimAtRegion(c history.Call) history.Call {
	c.Op, c.Msg, c.Tag, c.Data = pick(w.Rand, history.Put, history.Put, history.Get, history.Atomic), 0, ofi.Optional[uint64]{}, ofi.Optional[uint64]{}
	if w.notices && w.oneIn(2) {
		c.Op = history.Put
	}
	c.OneSided, c.Level, c.Fence = &history.OneSided{Remote: w.remote(c.Peer)}, min(c.Level, ofi.LevelPersistent), w.oneIn(10)
	switch c.Op {
	case history.Put:
		if w.notices && !w.oneIn(4) {
			c.Data = ofi.Some(pick[uint64](w.Rand, 0, 1, 0x101))
		}
	case history.Get:
		c.Inject = false
	default:
		c.Len, c.Inject, c.OneSided.Fn = 8, false, pick(w.Rand, ofi.Sum, ofi.FetchSum)
	}
	if c.Op != history.Atomic && c.Len > 1 && w.oneIn(4) {
		c.OneSided = &history.OneSided{Parts: []history.Part{{Remote: w.remote(c.Peer), Len: 1}, {Remote: w.remote(c.Peer), Len: c.Len - 1}}}
	}
	return c
}

// corruptOneSided changes one thing about a one-sided transfer or its entry, and reports whether the call had any.
func corruptOneSided(r *rand.Rand, c *history.Call) bool {
	switch {
	case c.Op == history.Register:
		c.OneSided = new(*c.OneSided)
		c.OneSided.Access, c.Len = ofi.Access(r.IntN(4)), pick(r, 8, 16)
	case c.Op == history.Put || c.Op == history.Get || c.Op == history.Atomic:
		if c.OneSided, c.Level = new(*c.OneSided), pick(r, c.Level, ofi.LevelDelivery); len(c.OneSided.Parts) == 0 {
			c.OneSided.Remote.Key += r.Uint64N(2)
		}
	case len(c.Entries) > 0 && c.Entries[0].Kind >= ofi.EntryPut:
		switch e := &c.Entries[0]; r.IntN(4) {
		case 0:
			c.Entries = append(c.Entries, *e)
		case 1:
			e.Len, e.Source = pick(r, 0, 1), pick[ofi.Addr](r, "", "A")
		case 2:
			e.Kind = pick(r, ofi.EntrySend, ofi.EntryPut, ofi.EntryNotice)
		default:
			e.Err = pick(r, ofi.OK, ofi.ErrDenied)
		}
	default:
		return false
	}
	return true
}
