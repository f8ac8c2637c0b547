//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"container/list"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// remembered is how many ended posts stay known. A late or second entry for one
// is then seen as that, and not as an entry for a later post at the same address.
const remembered = 4096

// post is what must be kept for the provider, and in order to translate a completion.
type post struct {
	context ofi.Context
	kind    ofi.EntryKind
	multi   bool
	quiet   bool
	words   *words // of an atomic
	// args.slot is in C's memory, and its address is the operation context.
	args C.struct_shim_post
	pin  runtime.Pinner

	// Guarded by posts.mu.
	ended   bool
	holding *list.Element // its place among the outstanding posts with its context
}

func (p *post) oneSided() bool { return p.kind != ofi.EntrySend && p.kind != ofi.EntryRecv }

func (p *post) handle() uintptr { return uintptr(unsafe.Pointer(p.args.slot)) }

// posts holds an endpoint's outstanding posts, and those that ended last.
type posts struct {
	mu        sync.Mutex
	byHandle  map[uintptr]*post
	byContext map[ofi.Context]*list.List // oldest first
	ended     []*post                    // oldest first
	sends     map[C.fi_addr_t]int        // how many transfers are outstanding, for each peer that has any
	// early holds the receives that wait for a connected endpoint to come into being.
	early []*post
	// busy holds the regions that would not close while the endpoint was open.
	busy []*C.struct_fid_mr
}

// add makes p known. That comes before the call, since another thread may read its entry before the call returns.
func (ps *posts) add(p *post, buf []byte) {
	if p.args.slot == nil { // else it takes over that of a reserving peek
		p.args.slot = (*C.struct_shim_slot)(C.malloc(C.sizeof_struct_shim_slot))
		*p.args.slot = C.struct_shim_slot{}
	}
	lend(&p.pin, &p.args, buf)

	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byHandle == nil {
		ps.byHandle, ps.byContext, ps.sends = map[uintptr]*post{}, map[ofi.Context]*list.List{}, map[C.fi_addr_t]int{}
	}
	ps.byHandle[p.handle()] = p
	if p.kind != ofi.EntryRecv {
		ps.sends[p.args.peer]++
	}
	if !p.quiet {
		if ps.byContext[p.context] == nil {
			ps.byContext[p.context] = list.New()
		}
		p.holding = ps.byContext[p.context].PushBack(p)
	}
}

// lend pins buf, and puts it in args.
func lend(pin *runtime.Pinner, args *C.struct_shim_post, buf []byte) {
	if cap(buf) > 0 {
		pin.Pin(unsafe.SliceData(buf))
	}
	args.buf, args.len = C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(buf)))), C.size_t(len(buf))
}

// end hands p's buffer back.
func (ps *posts) end(p *post) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p.ended {
		return
	}
	p.ended = true
	if mr := p.args.mr; mr != nil && C.fi_close(&mr.fid) != 0 {
		ps.busy = append(ps.busy, mr)
	}
	p.pin.Unpin()
	if p.kind != ofi.EntryRecv {
		if ps.sends[p.args.peer]--; ps.sends[p.args.peer] == 0 {
			delete(ps.sends, p.args.peer)
		}
	}
	if same := ps.byContext[p.context]; p.holding != nil {
		if same.Remove(p.holding); same.Len() == 0 {
			delete(ps.byContext, p.context)
		}
	}
	if ps.ended = append(ps.ended, p); len(ps.ended) > remembered {
		if oldest := ps.ended[0]; ps.byHandle[oldest.handle()] == oldest {
			delete(ps.byHandle, oldest.handle())
			C.free(unsafe.Pointer(oldest.args.slot))
		}
		ps.ended = ps.ended[1:]
	}
}

func (ps *posts) find(handle C.uintptr_t) *post {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byHandle[uintptr(handle)]
}

// target returns the oldest outstanding post with this context, or nil.
// With orEnded it falls back on the latest that is remembered.
func (ps *posts) target(context ofi.Context, orEnded bool) *post {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if same := ps.byContext[context]; same != nil {
		return same.Front().Value.(*post)
	}
	if orEnded {
		for _, p := range slices.Backward(ps.ended) {
			if p.context == context {
				return p
			}
		}
	}
	return nil
}

// postpone keeps a receive for later, unless there are limit already.
func (ps *posts) postpone(p *post, limit int) error {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.early) >= limit {
		return ofi.ErrAgain
	}
	ps.early = append(ps.early, p)
	return nil
}

// withdraw takes p out of the early receives, and reports whether it was there.
func (ps *posts) withdraw(p *post) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	i := slices.Index(ps.early, p)
	if i >= 0 {
		ps.early = slices.Delete(ps.early, i, i+1)
	}
	return i >= 0
}

// deregister closes the regions that are still open, and reports whether there were any. No other call may be under way.
func (ps *posts) deregister() bool {
	for _, p := range ps.byHandle {
		if !p.ended && p.args.mr != nil {
			ps.busy, p.args.mr = append(ps.busy, p.args.mr), nil
		}
	}
	some := len(ps.busy) > 0
	ps.busy = slices.DeleteFunc(ps.busy, func(mr *C.struct_fid_mr) bool { return C.fi_close(&mr.fid) == 0 })
	return some
}

// free hands back every buffer but those of unfinished fetches, which a peer on shm still writes when it comes to them.
func (ps *posts) free() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byHandle {
		if !p.ended && p.fetches() {
			abandoned.Store(p, nil)
			continue
		}
		p.pin.Unpin()
		C.free(unsafe.Pointer(p.args.slot))
	}
	ps.byHandle, ps.byContext, ps.ended, ps.early, ps.sends = nil, nil, nil, nil, nil
}
