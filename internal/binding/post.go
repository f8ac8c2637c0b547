//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// describe fills in what all posts have in common.
func (e *Endpoint) describe(p *post, peerName ofi.Addr, tag ofi.Optional[uint64]) (err error) {
	p.args.peer, p.args.tag, p.args.tagged = anyPeer, C.uint64_t(tag.Value), C.bool(tag.Present)
	switch {
	case e.closed:
		err = ofi.ErrClosed
	case tag.Present && !e.offer.Has(Tagged):
		err = fmt.Errorf("a tag: %w", ofi.ErrUnsupported)
	case !tag.Present && !e.offer.Has(Untagged) && !p.oneSided():
		err = fmt.Errorf("a message with no tag: %w", ofi.ErrUnsupported)
	case e.av != nil && peerName != "":
		var to peer
		to, err = e.peers.named(peerName)
		p.args.peer = to.handle
	}
	return err
}

func (e *Endpoint) describeRecv(p *post, filter ofi.Filter) error {
	// Without the capability libfabric would silently ignore the filter.
	if filter.From != "" && e.av != nil && !e.offer.Has(DirectedRecv) {
		return fmt.Errorf("a source filter: %w", ofi.ErrUnsupported)
	}
	p.args.ignore = C.uint64_t(filter.Ignore)
	return e.describe(p, filter.From, filter.Tag)
}

// Send implements [ofi.Endpoint].
func (e *Endpoint) Send(buf []byte, opts ofi.Send) error {
	return e.transfer(&post{kind: ofi.EntrySend}, buf, opts)
}

// transfer posts a send, a put, a get or an atomic. Their options are among those of a send.
func (e *Endpoint) transfer(p *post, buf []byte, opts ofi.Send) error {
	e.life.RLock()
	defer e.life.RUnlock()
	err := cmp.Or(e.active(), e.describe(p, opts.To, opts.Tag),
		e.needs(p.oneSided(), ofi.CapRMA, "RMA"), e.needs(p.kind == ofi.EntryAtomic, ofi.CapAtomics, "atomics"),
		e.needs(opts.Data.Present, ofi.CapData, "CQ data"), e.needs(opts.Fence, ofi.CapFence, "fences"))
	// libfabric leaves the first two mistakes undefined.
	switch {
	case err != nil:
		return err
	case e.av != nil && opts.To == "":
		return fmt.Errorf("a %s with no peer: %w", p.kind, ofi.ErrInvalid)
	case opts.Inject && len(buf) > e.config.InjectSize:
		return fmt.Errorf("%d bytes are over the inject size: %w", len(buf), ofi.ErrInvalid)
	case !e.offer.Reaches(opts.Level):
		return fmt.Errorf("level %s: %w", opts.Level, ofi.ErrUnsupported)
	}
	flag := func(used bool, bits C.uint64_t) {
		if used {
			p.args.flags |= bits
		}
	}
	silent := opts.Quiet && e.provider.opts.Literal
	// With no flag a provider uses its default level, which is at least inject.
	flag(!p.fetches(), e.offer.levels&levelFlags[opts.Level])
	flag(opts.Inject, C.FI_INJECT)
	flag(!silent, C.FI_COMPLETION)
	flag(opts.Fence, C.FI_FENCE)
	flag(opts.Data.Present, C.FI_REMOTE_CQ_DATA)
	p.context, p.quiet, p.args.data = opts.Context, opts.Quiet, C.uint64_t(opts.Data.Value)
	if opts.Inject && silent && opts.Level == ofi.LevelInject && !opts.Fence {
		return e.inject(p, buf)
	}
	if !p.oneSided() { // the entry of any other is of no use without its post
		p.args.no_context = e.omits(opts.Context)
	}
	return e.submit(p, buf)
}

// inject makes one of the calls that have no context and no entry.
func (e *Endpoint) inject(p *post, buf []byte) error {
	defer p.pin.Unpin()
	lend(&p.pin, &p.args, buf)
	if p.kind == ofi.EntryPut {
		return check("fi_inject_write", C.shim_inject_write(e.ep, p.args))
	}
	return check(spelled("inject", p.args), C.shim_inject(e.ep, p.args))
}

// Recv implements [ofi.Endpoint].
func (e *Endpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.life.RLock()
	defer e.life.RUnlock()
	p := &post{context: opts.Context, kind: ofi.EntryRecv, multi: opts.Multi}
	switch err := e.describeRecv(p, opts.Filter); {
	case err != nil:
		return err
	case opts.Persistent:
		return fmt.Errorf("a persistent buffer: %w", ofi.ErrUnsupported)
	case opts.Multi && (!e.offer.Has(MultiRecv) || opts.Filter.Tag.Present):
		// A tagged one would need FI_TAGGED_MULTI_RECV, which 1.17 lacks.
		return fmt.Errorf("this multi-receive buffer: %w", ofi.ErrUnsupported)
	case opts.Multi:
		p.args.flags = C.FI_MULTI_RECV
	default:
		p.args.no_context = e.omits(opts.Context)
	}
	return e.submit(p, buf)
}

// omits reports whether a post with this context passes a null pointer for it.
func (e *Endpoint) omits(context ofi.Context) C.bool {
	return C.bool(context == 0 && e.provider.opts.Literal && e.offer.mode&(C.FI_CONTEXT|C.FI_CONTEXT2) == 0)
}

func (e *Endpoint) submit(p *post, buf []byte) (err error) {
	e.posts.add(p, buf)
	if e.ep == nil {
		err = e.posts.postpone(p, e.config.RxSize)
	} else {
		err = e.issue(p)
	}
	if err != nil {
		e.posts.end(p)
	}
	return err
}

// localAccess is what each kind of post does to its buffer.
var localAccess = [...]C.uint64_t{
	ofi.EntrySend: C.FI_SEND, ofi.EntryRecv: C.FI_RECV, ofi.EntryPut: C.FI_WRITE, ofi.EntryGet: C.FI_READ, ofi.EntryAtomic: C.FI_WRITE | C.FI_READ,
}

// issue gives the post to the provider.
func (e *Endpoint) issue(p *post) error {
	if err := e.register(p); err != nil {
		return err
	}
	switch p.kind {
	case ofi.EntrySend:
		return check(spelled("sendmsg", p.args), C.shim_send(e.ep, p.args))
	case ofi.EntryPut:
		return check("fi_writemsg", C.shim_rma(e.ep, p.args, true))
	case ofi.EntryGet:
		return check("fi_readmsg", C.shim_rma(e.ep, p.args, false))
	case ofi.EntryAtomic:
		return check("fi_atomicmsg", C.shim_atomic(e.ep, p.args))
	}
	return check(spelled("recvmsg", p.args), C.shim_recv(e.ep, p.args))
}

// spelled names the plain or the tagged form of a call.
func spelled(call string, args C.struct_shim_post) string {
	if args.tagged {
		return "fi_t" + call
	}
	return "fi_" + call
}

// register gives the post a memory region of its own, if the provider wants one.
func (e *Endpoint) register(p *post) error {
	if e.offer.mrMode&C.FI_MR_LOCAL == 0 || p.args.len == 0 {
		return nil
	}
	mr, err := e.newMR(p.args, localAccess[p.kind])
	if err != nil {
		return err
	}
	e.posts.mu.Lock()
	p.args.mr = mr
	e.posts.mu.Unlock()
	return e.attach(mr)
}

// issueEarly posts the receives that came before the connection.
func (e *Endpoint) issueEarly() {
	for _, p := range e.posts.early {
		if err := e.issue(p); err != nil {
			e.fail(p, ofi.ErrIO)
		}
	}
	e.posts.early = nil
}

// fail ends a receive that the provider never had.
func (e *Endpoint) fail(p *post, reason ofi.Errno) {
	e.posts.end(p)
	e.backlog.put(ofi.Entry{Kind: p.kind, Context: p.context, Err: reason, Release: p.multi})
}

// Cancel implements [ofi.Endpoint].
func (e *Endpoint) Cancel(context ofi.Context) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.closed {
		return ofi.ErrClosed
	}
	switch p := e.posts.target(context, e.provider.opts.Literal); {
	case p == nil:
	case e.ep == nil:
		if e.posts.withdraw(p) {
			e.fail(p, ofi.ErrCanceled)
		}
	default:
		return e.cancel(p)
	}
	return nil
}

func (e *Endpoint) cancel(p *post) error {
	if ret := C.fi_cancel(&e.ep.fid, unsafe.Pointer(p.args.slot)); ret != -C.FI_ENOENT { // ENOENT is a miss
		return check("fi_cancel", ret)
	}
	return nil
}

// Sending reports whether some transfer to that peer, or to any for "", has had no completion yet.
func (e *Endpoint) Sending(to ofi.Addr) bool {
	p, err := e.peers.named(to)
	e.posts.mu.Lock()
	defer e.posts.mu.Unlock()
	return to == "" && len(e.posts.sends) > 0 || err == nil && e.posts.sends[p.handle] > 0
}
