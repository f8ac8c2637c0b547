//go:build libfabric

package binding

// #include "shim.h"
import "C"

import (
	"cmp"
	"os"
	"strings"
	"unsafe"
)

// Settings returns what another program needs in order to set the provider up
// in the same way. docs/libfabric-worker.md lists the keys.
func (p *Provider) Settings() map[string]string {
	settings := map[string]string{"wait_obj": "FI_WAIT_NONE", "fi_setopt": "before fi_enable"}
	set := func(when bool, key, value string) {
		if when {
			settings[key] = value
		}
	}
	set(p.waits, "wait_obj", "FI_WAIT_UNSPEC")
	set(p.opts.LateSetopt, "fi_setopt", "after fi_enable")
	set(p.node != "", "node", p.node)
	set(p.node == p.lease.name, "node", "unique")
	set(p.opts.Domain != "", "domain", p.opts.Domain)
	for typ, o := range p.offers {
		settings[typ.String()+".caps"] = spell(o.caps, C.FI_TYPE_CAPS)
		settings[typ.String()+".mode"] = spell(o.mode, C.FI_TYPE_MODE)
		settings[typ.String()+".mr_mode"] = spell(o.mrMode, C.FI_TYPE_MR_MODE)
		settings[typ.String()+".levels"] = spell(o.levels, C.FI_TYPE_OP_FLAGS)
	}
	// Whether one process may read another's memory decides how a large message travels.
	if p.node == p.lease.name || p.lease.held() {
		scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
		settings["kernel.yama.ptrace_scope"] = cmp.Or(strings.TrimSpace(string(scope)), "none")
		settings["FI_SHM_DISABLE_CMA"] = "unset"
	}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		set(strings.HasPrefix(key, "FI_") || key == "LD_LIBRARY_PATH" || key == "LD_PRELOAD", key, value)
	}
	return settings
}

// spell writes a set of bits as a C expression.
func spell[T C.uint64_t | C.int](bits T, kind C.enum_fi_type) string {
	var text [1024]C.char
	C.fi_tostr_r(&text[0], C.size_t(len(text)), unsafe.Pointer(&bits), kind)
	return cmp.Or(strings.ReplaceAll(C.GoString(&text[0]), ", ", " | "), "0")
}
