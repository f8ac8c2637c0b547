//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

const wordSize = 8

// words is the buffer of an atomic, in the order that shim_atomic expects.
type words struct{ operand, compare, old uint64 }

// Put implements [ofi.RMA].
func (e *Endpoint) Put(buf []byte, opts ofi.Put) error {
	return e.transfer(&post{kind: ofi.EntryPut, args: aimedAt(opts.At)}, buf, ofi.Send{
		To: opts.To, Context: opts.Context, Level: opts.Level, Inject: opts.Inject, Quiet: opts.Quiet, Fence: opts.Fence, Data: opts.Data,
	})
}

// Get implements [ofi.RMA].
func (e *Endpoint) Get(buf []byte, opts ofi.Get) error {
	return e.transfer(&post{kind: ofi.EntryGet, args: aimedAt(opts.At)}, buf, ofi.Send{To: opts.To, Context: opts.Context, Fence: opts.Fence})
}

// Atomic implements [ofi.Atomics].
func (e *Endpoint) Atomic(opts ofi.Atomic) error {
	p := &post{kind: ofi.EntryAtomic, args: aimedAt(opts.At), words: &words{operand: opts.Operand, compare: opts.Compare}}
	p.args.fetch, p.args.compare = C.bool(opts.Fn.Fetches()), opts.Fn == ofi.CompareSwap
	switch {
	case opts.Fn > ofi.CompareSwap:
		return fmt.Errorf("the atomic function %s: %w", opts.Fn, ofi.ErrUnsupported)
	case opts.At.Addr%wordSize != 0 && e.offer.mrMode&C.FI_MR_VIRT_ADDR != 0, opts.Quiet && opts.Fn.Fetches():
		return fmt.Errorf("an atomic that is not aligned, or that fetches and is quiet: %w", ofi.ErrInvalid)
	}
	buf := unsafe.Slice((*byte)(unsafe.Pointer(p.words)), unsafe.Sizeof(*p.words))
	return e.transfer(p, buf, ofi.Send{To: opts.To, Context: opts.Context, Level: opts.Level, Quiet: opts.Quiet, Fence: opts.Fence})
}

func aimedAt(at ofi.Remote) C.struct_shim_post {
	return C.struct_shim_post{key: C.uint64_t(at.Key), addr: C.uint64_t(at.Addr)}
}

// fetches reports whether the post brings something back, and so has no level.
func (p *post) fetches() bool { return p.kind == ofi.EntryGet || bool(p.args.fetch) }

// translateOneSided adds what the entry of a put, a get or an atomic, or a notice, has beyond its context.
func (e *Endpoint) translateOneSided(entry ofi.Entry, raw C.struct_shim_entry, p *post) ofi.Entry {
	switch {
	case raw.failed != 0:
		if denies(raw.err) {
			entry.Err = ofi.ErrDenied
		}
	case p.kind == ofi.EntryNotice:
		// A source is promised only for a receive, and rxm leaves an old one here.
		entry.Len, entry.Data = int(raw.len), dataOf(raw)
	case p.kind == ofi.EntryAtomic && p.fetches():
		entry.Old = ofi.Some(p.words.old)
	}
	return entry
}
