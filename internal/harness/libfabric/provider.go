//go:build libfabric

package libfabric

// #cgo pkg-config: libfabric
// #include "shim.h"
import "C"

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"unsafe"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// Provider is one named provider of the loaded library.
type Provider struct {
	name string
	// node is the local address of every endpoint.
	node    string
	threads bool
	offers  map[ofi.EndpointType]offer
}

// offer is what a provider has for one type of endpoint.
type offer struct {
	caps C.uint64_t
	// levels holds the completion flags that it accepts.
	levels             C.uint64_t
	injectSize, maxLen int
}

var levelFlags = map[ofi.Level]C.uint64_t{
	ofi.LevelInject:   C.FI_INJECT_COMPLETE,
	ofi.LevelTransmit: C.FI_TRANSMIT_COMPLETE,
	ofi.LevelDelivery: C.FI_DELIVERY_COMPLETE,
}

// Options choose how a provider is used.
type Options struct {
	// Bind is where endpoints listen. Zero is loopback.
	Bind netip.Addr
	// Threads allows concurrent calls and blocking reads, at the price of Peek.
	// Its answer comes through the completion queue, and to keep the entries
	// ahead of it for another thread would disturb their order and the wake-ups.
	Threads bool
}

// New finds the provider with exactly this name, such as "tcp" or "tcp;ofi_rxm".
func New(name string, opts Options) (*Provider, error) {
	p := &Provider{name: name, threads: opts.Threads, offers: map[ofi.EndpointType]offer{}}
	p.node = cmp.Or(opts.Bind, netip.AddrFrom4([4]byte{127, 0, 0, 1})).String()
	if p.isShm() {
		p.node = regionPrefix(os.Getpid())
		removeDeadRegions(shmDir)
	}
	for _, typ := range []ofi.EndpointType{ofi.Connectionless, ofi.Connected} {
		if o, ok := p.probe(typ); ok {
			p.offers[typ] = o
		}
	}
	if len(p.offers) == 0 {
		return nil, fmt.Errorf("libfabric %s has no provider %q with reliable, ordered endpoints at %s "+
			"that work without memory registration; `fi_info -l` lists the providers", Version(), name, p.node)
	}
	return p, nil
}

// Close removes what killed endpoints left on this host.
func (p *Provider) Close() {
	if p.isShm() {
		removeDeadRegions(shmDir)
	}
}

func (p *Provider) isShm() bool { return strings.EqualFold(p.name, "shm") }

// Version returns the version of the loaded library, which need not be that of the headers.
func Version() string {
	return fmt.Sprintf("%d.%d", majorVersion(), C.fi_version()&0xffff)
}

func majorVersion() int { return int(C.fi_version() >> 16) }

// probe asks for each optional capability in turn, and keeps those that are granted.
func (p *Provider) probe(typ ofi.EndpointType) (offer, bool) {
	o := offer{caps: C.FI_MSG}
	granted := func(caps, level C.uint64_t) bool {
		info, err := p.info(ofi.Config{Type: typ}, caps, level)
		if err != nil {
			return false
		}
		defer C.fi_freeinfo(info)
		o.injectSize, o.maxLen = int(info.tx_attr.inject_size), maxLen(info)
		return true
	}
	if !granted(o.caps, 0) {
		return o, false
	}
	optional := []C.uint64_t{C.FI_TAGGED, C.FI_MULTI_RECV}
	if typ == ofi.Connectionless {
		optional = append(optional, C.FI_DIRECTED_RECV, C.FI_SOURCE)
	}
	for _, capability := range optional {
		if granted(o.caps|capability, 0) {
			o.caps |= capability
		}
	}
	for _, flag := range levelFlags {
		if granted(o.caps, flag) {
			o.levels |= flag
		}
	}
	return o, true
}

// info describes an endpoint with the settings that the libfabric profile assumes.
func (p *Provider) info(cfg ofi.Config, caps, level C.uint64_t) (*C.struct_fi_info, error) {
	hints := C.fi_allocinfo()
	defer C.fi_freeinfo(hints)
	hints.caps = caps
	hints.mode = C.FI_CONTEXT | C.FI_CONTEXT2
	hints.fabric_attr.prov_name = C.CString(p.name)
	hints.ep_attr._type = C.FI_EP_RDM
	if cfg.Type == ofi.Connected {
		hints.ep_attr._type = C.FI_EP_MSG
	}
	hints.domain_attr.resource_mgmt = C.FI_RM_ENABLED
	hints.domain_attr.threading = C.FI_THREAD_SAFE
	hints.domain_attr.mr_mode = C.FI_MR_VIRT_ADDR | C.FI_MR_ALLOCATED | C.FI_MR_PROV_KEY | C.FI_MR_ENDPOINT
	hints.tx_attr.msg_order, hints.rx_attr.msg_order = C.FI_ORDER_SAS, C.FI_ORDER_SAS
	hints.tx_attr.size, hints.rx_attr.size = C.size_t(cfg.TxSize), C.size_t(cfg.RxSize)
	hints.tx_attr.op_flags = level

	node := C.CString(p.node)
	defer C.free(unsafe.Pointer(node))
	var list *C.struct_fi_info
	if err := check("fi_getinfo", C.fi_getinfo(C.SHIM_API, node, nil, C.FI_SOURCE, hints, &list)); err != nil {
		return nil, err
	}
	defer C.fi_freeinfo(list)
	// A request for "tcp" is also answered with the providers layered over it.
	for info := list; info != nil; info = info.next {
		if strings.EqualFold(C.GoString(info.fabric_attr.prov_name), p.name) {
			return C.fi_dupinfo(info), nil
		}
	}
	return nil, fmt.Errorf("%s has no %s endpoints: %w", p.name, cfg.Type, ofi.ErrUnsupported)
}

// maxLen is the longest message, or 0 if it is beyond any buffer.
func maxLen(info *C.struct_fi_info) int {
	if info.ep_attr.max_msg_size >= 1<<40 {
		return 0
	}
	return int(info.ep_attr.max_msg_size)
}

// Hello declares what at least one of the provider's endpoint types can do.
func (p *Provider) Hello() worker.Hello {
	var all offer
	for _, typ := range []ofi.EndpointType{ofi.Connected, ofi.Connectionless} {
		if o, ok := p.offers[typ]; ok {
			all = offer{all.caps | o.caps, all.levels | o.levels, o.injectSize, o.maxLen}
		}
	}
	_, rdm := p.offers[ofi.Connectionless]
	_, msg := p.offers[ofi.Connected]
	hello := worker.Hello{
		Name:       fmt.Sprintf("%s (libfabric %s)", p.name, Version()),
		Profile:    history.Libfabric,
		InjectSize: all.injectSize,
		MaxLen:     all.maxLen,
		// No capability bit tells of these, so each call answers for itself.
		Features: []worker.Feature{
			worker.FeatureInject, worker.FeatureQuiet, worker.FeatureCancel,
			worker.FeatureCredits,
		},
	}
	declare := func(has bool, features ...worker.Feature) {
		if has {
			hello.Features = append(hello.Features, features...)
		}
	}
	declare(rdm, worker.FeatureRDM)
	declare(msg, worker.FeatureMsg, worker.FeatureShutdown)
	declare(all.caps&C.FI_TAGGED != 0, worker.FeatureTagged)
	declare(all.caps&C.FI_TAGGED != 0 && !p.threads, worker.FeaturePeek)
	declare(p.threads, worker.FeatureThreads, worker.FeatureBlocking)
	declare(all.caps&C.FI_MULTI_RECV != 0, worker.FeatureMulti)
	declare(all.caps&C.FI_DIRECTED_RECV != 0, worker.FeatureSource)
	declare(all.levels&C.FI_TRANSMIT_COMPLETE != 0, worker.FeatureLevelTransmit)
	declare(all.levels&C.FI_DELIVERY_COMPLETE != 0, worker.FeatureLevelDelivery)
	return hello
}
