//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// The demands that a provider may make. FI_RX_CQ_DATA is offered only where no put can carry data.
const (
	modes   = C.FI_CONTEXT | C.FI_CONTEXT2 | C.FI_ASYNC_IOV | C.FI_RX_CQ_DATA
	mrModes = C.FI_MR_LOCAL | C.FI_MR_ENDPOINT | C.FI_MR_VIRT_ADDR | C.FI_MR_ALLOCATED | C.FI_MR_PROV_KEY
)

var endpointTypes = map[ofi.EndpointType]C.enum_fi_ep_type{ofi.Connectionless: C.FI_EP_RDM, ofi.Connected: C.FI_EP_MSG}

// info describes an endpoint with the settings that the libfabric profile assumes.
func (p *Provider) info(cfg ofi.Config, caps, level C.uint64_t) (*C.struct_fi_info, error) {
	caps |= optionalCaps(cfg)
	// With FI_MR_VIRT_ADDR shm copies to whatever address a peer names, so an application has it only where it must.
	var withheld C.int
	if !p.opts.Literal {
		withheld = C.FI_MR_VIRT_ADDR
	}
	hint := func(hints *C.struct_fi_info) {
		hints.caps, hints.mode = caps, modes
		if cfg.Caps&ofi.CapData != 0 {
			hints.domain_attr.cq_data_size = dataSize
		}
		if cfg.Caps&ofi.CapData != 0 && cfg.Caps&ofi.CapRMA != 0 {
			hints.mode &^= C.FI_RX_CQ_DATA
		}
		hints.ep_attr._type = endpointTypes[cfg.Type]
		hints.domain_attr.resource_mgmt = C.FI_RM_ENABLED
		hints.domain_attr.threading = C.FI_THREAD_SAFE
		hints.domain_attr.mr_mode = mrModes &^ withheld
		hints.tx_attr.msg_order, hints.rx_attr.msg_order = orderFlags(cfg.Order), orderFlags(cfg.Order)
		hints.tx_attr.size, hints.rx_attr.size = C.size_t(cfg.TxSize), C.size_t(cfg.RxSize)
		hints.tx_attr.op_flags = level
		p.hintDomain(hints)
	}
	info, err := p.getinfo(p.node, hint)
	if err != nil && withheld != 0 {
		withheld = 0
		info, err = p.getinfo(p.node, hint)
	}
	if err != nil {
		return nil, err
	}
	if info.caps&caps != caps || info.ep_attr._type != endpointTypes[cfg.Type] {
		defer C.fi_freeinfo(info)
		return nil, fmt.Errorf("fi_getinfo gave another type of endpoint, or only %s: %w", spell(info.caps, C.FI_TYPE_CAPS), ofi.ErrUnsupported)
	}
	if size := info.domain_attr.cq_data_size; cfg.Caps&ofi.CapData != 0 && size < dataSize {
		C.fi_freeinfo(info)
		return nil, fmt.Errorf("fi_getinfo gave only %d bytes of CQ data: %w", size, ofi.ErrUnsupported)
	}
	if p.opts.Register {
		info.domain_attr.mr_mode |= C.FI_MR_LOCAL
	}
	return info, nil
}

func (p *Provider) hintDomain(hints *C.struct_fi_info) {
	if p.opts.Domain != "" {
		hints.domain_attr.name = C.CString(p.opts.Domain)
	}
}

// getinfo returns the provider's first answer. Hints that hint leaves alone accept anything.
func (p *Provider) getinfo(node string, hint func(*C.struct_fi_info)) (*C.struct_fi_info, error) {
	hints := C.fi_allocinfo()
	defer C.fi_freeinfo(hints)
	hints.fabric_attr.prov_name = C.CString(p.name)
	hints.mode = ^C.uint64_t(0)
	hints.domain_attr.mr_mode = ^C.int(C.FI_MR_BASIC | C.FI_MR_SCALABLE)
	hint(hints)

	var (
		source *C.char
		flags  C.uint64_t
		list   *C.struct_fi_info
	)
	if node != "" {
		source, flags = C.CString(node), C.FI_SOURCE
		defer C.free(unsafe.Pointer(source))
	}
	if err := p.call("fi_getinfo", func() C.int { return C.fi_getinfo(C.SHIM_API, source, nil, flags, hints, &list) }); err != nil {
		return nil, err
	}
	defer C.fi_freeinfo(list)
	// A request for "tcp" is also answered with the providers layered over it, and some providers ignore the domain.
	for info := list; info != nil; info = info.next {
		if strings.EqualFold(C.GoString(info.fabric_attr.prov_name), p.name) &&
			(hints.domain_attr.name == nil || C.GoString(info.domain_attr.name) == p.opts.Domain) {
			return C.fi_dupinfo(info), nil
		}
	}
	return nil, fmt.Errorf("fi_getinfo gave only others, such as %q with the domain %q: %w",
		C.GoString(list.fabric_attr.prov_name), C.GoString(list.domain_attr.name), ofi.ErrUnsupported)
}

// answers reports whether getinfo finds anything.
func (p *Provider) answers(node string, hint func(*C.struct_fi_info)) bool {
	info, err := p.getinfo(node, hint)
	C.fi_freeinfo(info)
	return err == nil
}

// explainRefusal finds which part of the request the provider turns down, since fi_getinfo's code seldom tells.
func (p *Provider) explainRefusal() string {
	switch {
	case !p.answers("", func(*C.struct_fi_info) {}):
		return fmt.Sprintf("no provider %q is available (`fi_info` lists those that are, and FI_LOG_LEVEL=info says why others are not)", p.name)
	case !p.answers("", p.hintDomain):
		return fmt.Sprintf("%s has no domain %q", p.name, p.opts.Domain)
	case !p.answers(p.node, p.hintDomain):
		return fmt.Sprintf("%s does not take the node %q", p.name, p.node)
	}
	if info, err := p.getinfo(p.node, p.hintDomain); err == nil {
		defer C.fi_freeinfo(info)
		if mode, mrMode := info.mode&^modes, info.domain_attr.mr_mode&^mrModes; mode != 0 || mrMode != 0 {
			return fmt.Sprintf("%s asks for mode %s and mr_mode %s, beyond what is offered", p.name,
				spell(mode, C.FI_TYPE_MODE), spell(mrMode, C.FI_TYPE_MR_MODE))
		}
	}
	return p.name + " has no reliable endpoints with FI_MSG or FI_TAGGED, FI_ORDER_SAS, FI_RM_ENABLED and FI_THREAD_SAFE"
}

// beyondAnyBuffer is the size from which a limit is none.
const beyondAnyBuffer = 1 << 40

// maxLen is the longest message, or 0 if it is beyond any buffer.
func maxLen(info *C.struct_fi_info) int {
	if info.ep_attr.max_msg_size >= beyondAnyBuffer {
		return 0
	}
	return int(info.ep_attr.max_msg_size)
}
