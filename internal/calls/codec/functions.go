package codec

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// What libfabric's name for a call says beyond its op.

// uncovered matches the functions of libfabric for which no op stands.
var uncovered = regexp.MustCompile(`^fi_(` + strings.Join([]string{
	`(fetch_|compare_)?atomicvalid`,
	`(barrier2?|broadcast|alltoall|allreduce|allgather|reduce|reduce_scatter|scatter|gather|join|join_collective|mc_addr)`,
	`(mr|cntr|poll|wait|query|av|cq|eq|ep|pep|domain|profile|xpu|hmem|tc)_\w+`, `(scalable_ep|passive_ep|[rt]x_context|s[rt]x_context)(_bind)?`,
	`(open|import(_fid|_log)?|export_fid|(get|free)params|version|strerror|tostr(_r)?|(rx|group)_addr|tag_mpi)`,
	`(fabric2?|domain2?|getinfo|freeinfo|dupinfo|allocinfo|control|alias|open_ops|set_ops|[gs]et_val|[gs]etopt|[gs]etname|getpeer|listen|reject|poll|wait|trywait)`,
}, "|") + `)$`)

func (d *decoder) op(o *object) {
	text := d.value(calls.FieldOp)
	var known bool
	if o.Op, known = ops.find(text); known {
		if len(text) > len(o.Op.String()) {
			o.function = fold(text)
		}
	} else if uncovered.MatchString(fold(text)) {
		d.stop(fmt.Errorf("%s is a libfabric call that the contract does not cover; leave its line out", calls.Quote(text)))
	} else {
		d.stop(unknownValue(calls.FieldOp, text, ops.names))
	}
}

// noEntry is what some providers return from a cancel that finds nothing to hit.
const noEntry = "fi_enoent"

func (d *decoder) result(o *object) {
	text := d.value(calls.FieldResult)
	var known bool
	if o.Result, known = results.find(text); known {
		return
	}
	if o.Unreturned, o.missed = fold(text) == unreturned, fold(text) == noEntry; !o.Unreturned && !o.missed {
		d.stop(unknownValue(calls.FieldResult, text, append([]string{unreturned}, results.names...)))
	}
}

// imply applies those, once the whole line is known.
func (d *decoder) imply(o *object) {
	switch injects := strings.Contains(o.function, "inject"); {
	case o.missed && o.Op != calls.Cancel:
		d.failf("only a cancel can give -FI_ENOENT; use %q for any other failure", ofi.ErrIO)
	case injects && (o.given.Has(calls.FieldInject) && !o.Inject || o.given.Has(calls.FieldQuiet) && !o.Quiet):
		d.failf(`an inject call is always "inject" and "quiet"; write %q for any other`, o.Op)
	case injects:
		o.Inject, o.Quiet = true, true
	case o.function == "fi_close" && o.given.Has(calls.FieldMR):
		o.Op = calls.Deregister
	case strings.HasPrefix(o.function, "fi_fetch_") && !d.sided.Fn.Fetches():
		d.sided.Fn = map[ofi.AtomicFn]ofi.AtomicFn{ofi.Sum: ofi.FetchSum, ofi.OtherAtomic: ofi.OtherFetch}[d.sided.Fn]
	case strings.HasPrefix(o.function, "fi_cntr_") && strings.HasSuffix(o.function, "err") && !o.given.Has(calls.FieldErrors):
		d.sided.Value, d.sided.Errors = d.sided.Errors, d.sided.Value
	}
}
