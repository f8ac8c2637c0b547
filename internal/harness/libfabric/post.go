//go:build libfabric

package libfabric

// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// post is what must be remembered in order to translate a completion.
type post struct {
	// handle is the operation context that the provider sees: a struct
	// fi_context2, which some providers use as scratch space.
	handle  unsafe.Pointer
	context ofi.Context
	kind    ofi.EntryKind
	buffer  uintptr
	multi   bool
	ended   atomic.Bool
}

// posts keeps every post until the endpoint closes, so that a second entry for
// one is still seen as that, and not as an entry for a later post.
type posts struct {
	mu        sync.Mutex
	byHandle  map[uintptr]*post
	byContext map[ofi.Context][]*post
}

// submit runs a call that posts p. Another thread may read its entry before the
// call returns, so p is known from the start.
func (ps *posts) submit(p *post, call func(handle unsafe.Pointer) error) error {
	p.handle = C.calloc(1, C.sizeof_struct_fi_context2)
	ps.mu.Lock()
	if ps.byHandle == nil {
		ps.byHandle, ps.byContext = map[uintptr]*post{}, map[ofi.Context][]*post{}
	}
	ps.byHandle[uintptr(p.handle)] = p
	ps.byContext[p.context] = append(ps.byContext[p.context], p)
	ps.mu.Unlock()

	err := call(p.handle)
	if err != nil {
		p.ended.Store(true)
	}
	return err
}

func (ps *posts) find(handle C.uintptr_t) *post {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byHandle[uintptr(handle)]
}

// target returns the oldest outstanding post with this context, or else the latest, or nil.
func (ps *posts) target(context ofi.Context) *post {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	same := ps.byContext[context]
	if i := slices.IndexFunc(same, func(p *post) bool { return !p.ended.Load() }); i >= 0 {
		return same[i]
	}
	if len(same) == 0 {
		return nil
	}
	return same[len(same)-1]
}

func (ps *posts) free() {
	for _, p := range ps.byHandle {
		C.free(p.handle)
	}
	ps.byHandle, ps.byContext = nil, nil
}

// describe fills in what sends, receives and peeks have in common.
func (e *endpoint) describe(buf []byte, peerName ofi.Addr, tag ofi.Optional[uint64]) (C.struct_shim_post, error) {
	args := C.struct_shim_post{
		buf: unsafe.Pointer(unsafe.SliceData(buf)), len: C.size_t(len(buf)),
		peer: anyPeer, tag: C.uint64_t(tag.Value),
	}
	if err := e.active(); err != nil {
		return args, err
	}
	if tag.Present {
		if e.offer.caps&C.FI_TAGGED == 0 {
			return args, fmt.Errorf("tags: %w", ofi.ErrUnsupported)
		}
		args.tagged = 1
	}
	if e.av == nil || peerName == "" {
		return args, nil
	}
	p, err := e.peerNamed(peerName)
	args.peer = p.handle
	return args, err
}

func (e *endpoint) describeRecv(buf []byte, filter ofi.Filter) (C.struct_shim_post, error) {
	// Without the capability libfabric would silently ignore the filter.
	if filter.From != "" && e.av != nil && e.offer.caps&C.FI_DIRECTED_RECV == 0 {
		return C.struct_shim_post{}, fmt.Errorf("a source filter: %w", ofi.ErrUnsupported)
	}
	args, err := e.describe(buf, filter.From, filter.Tag)
	args.ignore = C.uint64_t(filter.Ignore)
	return args, err
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	e.life.RLock()
	defer e.life.RUnlock()
	args, err := e.describe(buf, opts.To, opts.Tag)
	level := levelFlags[opts.Level]
	// libfabric leaves the first two mistakes undefined.
	switch {
	case err != nil:
		return err
	case e.av != nil && opts.To == "":
		return fmt.Errorf("a send with no peer: %w", ofi.ErrInvalid)
	case opts.Inject && len(buf) > e.config.InjectSize:
		return fmt.Errorf("%d bytes are over the inject size: %w", len(buf), ofi.ErrInvalid)
	case opts.Level != ofi.LevelInject && e.offer.levels&level == 0:
		return fmt.Errorf("level %s: %w", opts.Level, ofi.ErrUnsupported)
	case opts.Inject && opts.Quiet && opts.Level == ofi.LevelInject:
		return check("fi_inject", C.shim_inject(e.ep, args))
	}
	// With no flag a provider uses its default level, which is at least inject.
	args.flags = e.offer.levels & level
	if opts.Inject {
		args.flags |= C.FI_INJECT
	}
	if !opts.Quiet {
		args.flags |= C.FI_COMPLETION
	}
	p := &post{context: opts.Context, kind: ofi.EntrySend}
	return e.posts.submit(p, func(handle unsafe.Pointer) error {
		args.context = handle
		return check("fi_sendmsg", C.shim_send(e.ep, args))
	})
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.life.RLock()
	defer e.life.RUnlock()
	args, err := e.describeRecv(buf, opts.Filter)
	switch {
	case err != nil:
		return err
	case opts.Persistent:
		return fmt.Errorf("a persistent buffer: %w", ofi.ErrUnsupported)
	case opts.Multi && (e.offer.caps&C.FI_MULTI_RECV == 0 || opts.Filter.Tag.Present):
		// A tagged one would need FI_TAGGED_MULTI_RECV, which 1.17 lacks.
		return fmt.Errorf("this multi-receive buffer: %w", ofi.ErrUnsupported)
	case opts.Multi:
		args.flags = C.FI_MULTI_RECV
	}
	p := &post{context: opts.Context, kind: ofi.EntryRecv, buffer: uintptr(args.buf), multi: opts.Multi}
	return e.posts.submit(p, func(handle unsafe.Pointer) error {
		args.context = handle
		return check("fi_recvmsg", C.shim_recv(e.ep, args))
	})
}

func (e *endpoint) Cancel(context ofi.Context) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if err := e.active(); err != nil {
		return err
	}
	p := e.posts.target(context)
	if p == nil {
		return nil
	}
	if ret := C.fi_cancel(&e.ep.fid, p.handle); ret != -C.FI_ENOENT { // ENOENT is a miss
		return check("fi_cancel", ret)
	}
	return nil
}
