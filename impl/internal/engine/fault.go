package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/shm"
)

// A process that can write a file can shrink it, and then touching the mapping
// raises SIGBUS. Whatever touches shared memory therefore runs under
//
//	defer e.catchFault(debug.SetPanicOnFault(true))

func (e *Endpoint) catchFault(before bool) {
	debug.SetPanicOnFault(before)
	if r := recover(); r != nil {
		e.blame(r)
	}
}

// guarded runs f, up to a fault if it meets one.
func (e *Endpoint) guarded(f func()) {
	defer e.catchFault(debug.SetPanicOnFault(true))
	f()
}

// rescue ends a call that a panic has cut short.
func (e *Endpoint) rescue(r any) {
	defer e.unlock()
	if r != nil {
		e.blame(r)
	}
}

type fault interface{ Addr() uintptr }

// blame fails the peer in whose memory a fault lies. Any other panic goes on.
func (e *Endpoint) blame(r any) {
	f, ok := r.(fault)
	if !ok {
		panic(r)
	}
	if _, ok := shm.Offset(e.home.Knock(), f.Addr()); ok {
		// The knock is only a hint: without it, news comes by alert.
		e.knock = new(shm.Word)
		return
	}
	for _, p := range e.peers {
		if p.owns(f.Addr()) {
			e.fail(p, shm.Corrupt("its file has shrunk"))
			return
		}
	}
	panic(r)
}

// regardless runs f and ignores a fault, for writes that are only a courtesy to a peer.
// It reports whether f ran to its end.
func regardless(f func()) (finished bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			if _, ok := r.(fault); !ok {
				panic(r)
			}
		}
	}()
	f()
	return true
}

func (p *peer) owns(addr uintptr) bool {
	if out := p.out; out != nil && (holds(out.memory, addr) || out.lent.hold(addr) || holds(out.tableMemory, addr)) {
		return true
	}
	return p.in != nil && (holds(p.in.memory, addr) || p.in.buffers.hold(addr))
}
