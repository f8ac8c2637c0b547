//go:build libfabric

package binding

// #cgo pkg-config: libfabric
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
)

// Options choose how a provider is used.
type Options struct {
	// Node is the local address or device of every endpoint, or [NoNode]. Empty picks one: see pickNode.
	Node string
	// Domain is the name of the domain to use. Empty takes the provider's first.
	Domain string
	// Register registers every buffer, even if the provider does not ask for that.
	Register bool
	// NoWait opens queues with no wait object, so that Read has to poll.
	NoWait bool
	// LateSetopt sets FI_OPT_MIN_MULTI_RECV after fi_enable. See [SetoptIsLate].
	LateSetopt bool
	// Literal makes just the call that a post describes: a quiet send asks for no
	// completion, and context 0 is a null pointer. Nothing then tells when such a
	// post has ended, so its buffer stays pinned until the endpoint closes.
	// And a read sleeps with no timeout, which would hide a lost wake-up.
	// FI_MR_VIRT_ADDR is offered even to a provider that can do without.
	Literal bool
}

// Provider is one named provider of the loaded library.
type Provider struct {
	name string
	opts Options
	// node is what fi_getinfo is given as the source address, or "" for none.
	node   string
	lease  *lease
	offers map[ofi.EndpointType]Offer
	waits  bool
	// calling is the function that Trace was given.
	calling func(function string)
}

// New finds the provider with exactly this name, such as "tcp" or "tcp;ofi_rxm".
func New(name string, opts Options) (*Provider, error) {
	p := &Provider{name: name, opts: opts, lease: newLease(shmDir), offers: map[ofi.EndpointType]Offer{}, calling: func(string) {}}
	if opts.Node != NoNode {
		p.node = opts.Node
	}
	if refusal := p.probe(); len(p.offers) == 0 {
		return nil, fmt.Errorf("libfabric %s: %s: %w", Version(), p.explainRefusal(), refusal)
	}
	p.waits = !opts.NoWait && p.hasWaitObject()
	sweep(shmDir)
	return p, nil
}

// Close removes what dead processes left in shared memory. Close the endpoints first.
func (p *Provider) Close() {
	p.lease.end()
	sweep(shmDir)
}

// Name returns the name that New was given.
func (p *Provider) Name() string { return p.name }

// Offer returns what the provider has for that type of endpoint, if anything.
func (p *Provider) Offer(typ ofi.EndpointType) (Offer, bool) {
	o, ok := p.offers[typ]
	return o, ok
}

// Waits reports whether Read sleeps in the provider.
func (p *Provider) Waits() bool { return p.waits }

// Trace has calling told of each libfabric function that sets up or closes
// something, or reads a peek's answer, just before it is called. No endpoint may be open.
func (p *Provider) Trace(calling func(function string)) { p.calling = calling }

// call makes such a call.
func (p *Provider) call(function string, call func() C.int) error {
	p.calling(function)
	return check(function, call())
}

// Version returns the version of the loaded library, which need not be that of the headers.
func Version() string {
	return fmt.Sprintf("%d.%d", C.fi_version()>>16, C.fi_version()&0xffff)
}

// SetoptIsLate reports whether the loaded release lets options be set after
// fi_enable. 1.x does, and not all its providers can take them before. 2.x does not.
func SetoptIsLate() bool { return C.fi_version()>>16 < 2 }

// hasWaitObject tries to open a queue with one, since no capability tells.
func (p *Provider) hasWaitObject() bool {
	e, err := p.newEndpoint(ofi.Config{Type: p.anyType()})
	if err != nil {
		return false
	}
	return errors.Join(e.openDomain(C.FI_WAIT_UNSPEC), e.Close()) == nil
}

func (p *Provider) waitObject() C.enum_fi_wait_obj {
	if p.waits {
		return C.FI_WAIT_UNSPEC
	}
	return C.FI_WAIT_NONE
}

func (p *Provider) anyType() ofi.EndpointType {
	if _, ok := p.offers[ofi.Connectionless]; ok {
		return ofi.Connectionless
	}
	return ofi.Connected
}
