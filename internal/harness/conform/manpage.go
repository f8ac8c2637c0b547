package conform

import (
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

// citation returns the section that speaks of the finding's own case. A rule can rest on several.
func (f *Finding) citation() string {
	switch rule := f.symptom.Rule; {
	case rule == refmodel.HandsOff && slices.Contains(f.When, TraitMulti):
		return refmodel.Slices.ManPage()
	case rule == refmodel.Payload && strings.Contains(f.Message, "source"):
		return "fi_cq(3), fi_cq_readfrom"
	case rule == refmodel.Payload && slices.Contains(f.When, TraitClose):
		return "fi_endpoint(3), fi_close"
	case rule != refmodel.MatchOrder || !strings.Contains(f.Message, "does not fit"):
		return rule.ManPage()
	case slices.ContainsFunc(f.outcome.History.Calls, func(c history.Call) bool { return c.Op == history.Recv && c.Peer != "" }):
		return "fi_getinfo(3), FI_DIRECTED_RECV"
	}
	return "fi_tagged(3), DESCRIPTION"
}

// manPages has each page with the beginnings of the names of its calls.
var manPages = []struct {
	page     string
	prefixes []string
}{
	{"fi_rma(3)", []string{"fi_read", "fi_write", "fi_inject_write"}},
	{"fi_atomic(3)", []string{"fi_atomic", "fi_inject_atomic", "fi_fetch_atomic", "fi_compare_atomic"}},
	{"fi_cntr(3)", []string{"fi_cntr_"}},
	{"fi_msg(3)", []string{"fi_send", "fi_recv", "fi_inject"}},
	{"fi_tagged(3)", []string{"fi_tsend", "fi_trecv", "fi_tinject"}},
	{"fi_cq(3)", []string{"fi_cq_"}},
	{"fi_eq(3)", []string{"fi_eq_"}},
	{"fi_av(3)", []string{"fi_av_"}},
	{"fi_mr(3)", []string{"fi_mr_"}},
	{"fi_cm(3)", []string{"fi_connect", "fi_listen", "fi_accept", "fi_shutdown", "fi_getname", "fi_setname"}},
	{"fi_getinfo(3)", []string{"fi_getinfo"}},
	{"fi_fabric(3)", []string{"fi_fabric"}},
	{"fi_domain(3)", []string{"fi_domain"}},
	{"fi_endpoint(3)", []string{
		"fi_endpoint", "fi_ep_", "fi_passive_ep", "fi_pep_", "fi_enable", "fi_close", "fi_cancel",
		"fi_setopt", "fi_getopt", "fi_tx_size_left", "fi_rx_size_left",
	}},
}

// manPageOf names the page and section of a call, or of the first of several, or is "".
func manPageOf(function string) string {
	function, _, _ = strings.Cut(function, " ")
	for _, m := range manPages {
		if slices.ContainsFunc(m.prefixes, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
			return m.page + ", " + function
		}
	}
	return ""
}
