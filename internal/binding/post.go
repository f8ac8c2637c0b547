//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// describe fills in what sends, receives and peeks have in common.
func (e *Endpoint) describe(peerName ofi.Addr, tag ofi.Optional[uint64]) (args C.struct_shim_post, err error) {
	args = C.struct_shim_post{peer: anyPeer, tag: C.uint64_t(tag.Value), tagged: C.bool(tag.Present)}
	switch {
	case e.closed:
		err = ofi.ErrClosed
	case tag.Present && !e.offer.Has(Tagged):
		err = fmt.Errorf("a tag: %w", ofi.ErrUnsupported)
	case !tag.Present && !e.offer.Has(Untagged):
		err = fmt.Errorf("a message with no tag: %w", ofi.ErrUnsupported)
	case e.av != nil && peerName != "":
		var p peer
		p, err = e.peers.named(peerName)
		args.peer = p.handle
	}
	return args, err
}

func (e *Endpoint) describeRecv(filter ofi.Filter) (C.struct_shim_post, error) {
	// Without the capability libfabric would silently ignore the filter.
	if filter.From != "" && e.av != nil && !e.offer.Has(DirectedRecv) {
		return C.struct_shim_post{}, fmt.Errorf("a source filter: %w", ofi.ErrUnsupported)
	}
	args, err := e.describe(filter.From, filter.Tag)
	args.ignore = C.uint64_t(filter.Ignore)
	return args, err
}

// Send implements [ofi.Endpoint].
func (e *Endpoint) Send(buf []byte, opts ofi.Send) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if err := e.active(); err != nil {
		return err
	}
	args, err := e.describe(opts.To, opts.Tag)
	silent := opts.Quiet && e.provider.opts.Literal
	// libfabric leaves the first two mistakes undefined.
	switch {
	case err != nil:
		return err
	case e.av != nil && opts.To == "":
		return fmt.Errorf("a send with no peer: %w", ofi.ErrInvalid)
	case opts.Inject && len(buf) > e.config.InjectSize:
		return fmt.Errorf("%d bytes are over the inject size: %w", len(buf), ofi.ErrInvalid)
	case !e.offer.Reaches(opts.Level):
		return fmt.Errorf("level %s: %w", opts.Level, ofi.ErrUnsupported)
	case opts.Inject && silent && opts.Level == ofi.LevelInject:
		var pin runtime.Pinner
		defer pin.Unpin()
		lend(&pin, &args, buf)
		return check(spelled("inject", args), C.shim_inject(e.ep, args))
	}
	// With no flag a provider uses its default level, which is at least inject.
	args.flags = e.offer.levels & levelFlags[opts.Level]
	if opts.Inject {
		args.flags |= C.FI_INJECT
	}
	if !silent {
		args.flags |= C.FI_COMPLETION
	}
	args.no_context = e.omits(opts.Context)
	return e.submit(&post{context: opts.Context, kind: ofi.EntrySend, quiet: opts.Quiet, args: args}, buf)
}

// Recv implements [ofi.Endpoint].
func (e *Endpoint) Recv(buf []byte, opts ofi.Recv) error {
	e.life.RLock()
	defer e.life.RUnlock()
	args, err := e.describeRecv(opts.Filter)
	switch {
	case err != nil:
		return err
	case opts.Persistent:
		return fmt.Errorf("a persistent buffer: %w", ofi.ErrUnsupported)
	case opts.Multi && (!e.offer.Has(MultiRecv) || opts.Filter.Tag.Present):
		// A tagged one would need FI_TAGGED_MULTI_RECV, which 1.17 lacks.
		return fmt.Errorf("this multi-receive buffer: %w", ofi.ErrUnsupported)
	case opts.Multi:
		args.flags = C.FI_MULTI_RECV
	default:
		args.no_context = e.omits(opts.Context)
	}
	return e.submit(&post{context: opts.Context, kind: ofi.EntryRecv, multi: opts.Multi, args: args}, buf)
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

// issue gives the post to the provider.
func (e *Endpoint) issue(p *post) error {
	if p.kind == ofi.EntrySend {
		if err := e.register(p, C.FI_SEND); err != nil {
			return err
		}
		return check(spelled("sendmsg", p.args), C.shim_send(e.ep, p.args))
	}
	if err := e.register(p, C.FI_RECV); err != nil {
		return err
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
func (e *Endpoint) register(p *post, access C.uint64_t) error {
	if e.offer.mrMode&C.FI_MR_LOCAL == 0 || p.args.len == 0 {
		return nil
	}
	var mr *C.struct_fid_mr
	if err := check("fi_mr_reg", C.shim_register(e.domain, p.args.buf, p.args.len, access, C.uint64_t(e.lastKey.Add(1)), &mr)); err != nil {
		return err
	}
	e.posts.mu.Lock()
	p.args.mr = mr
	e.posts.mu.Unlock()
	if e.offer.mrMode&C.FI_MR_ENDPOINT == 0 {
		return nil
	}
	if err := check("fi_mr_bind", C.fi_mr_bind(mr, &e.ep.fid, 0)); err != nil {
		return err
	}
	return check("fi_mr_enable", C.fi_mr_enable(mr))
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

// Sending reports whether some send to that peer, or to any for "", has had no completion yet.
func (e *Endpoint) Sending(to ofi.Addr) bool {
	p, err := e.peers.named(to)
	e.posts.mu.Lock()
	defer e.posts.mu.Unlock()
	return to == "" && len(e.posts.sends) > 0 || err == nil && e.posts.sends[p.handle] > 0
}
