package conform

import (
	"go/version"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

// Standing is what the man pages make of a finding. The strict profile states all of its rules.
type Standing string

// The standings.
const (
	Stated  Standing = "stated"  // it breaks a promise that a page states
	Implied Standing = "implied" // it breaks one that the pages only imply
	Hazard  Standing = "hazard"  // a page allows it, and an application can come to harm
)

func (s Standing) phrase() string {
	switch s {
	case Implied:
		return "breaks an implied promise"
	case Hazard:
		return "a legal hazard"
	default:
		return "breaks a stated promise"
	}
}

// weigh sets the finding's standing in the libfabric profile, which goes by the case and not only by the rule.
func (f *Finding) weigh(hello worker.Hello) {
	switch symptom := f.symptom; {
	case symptom.Hazard != "":
		f.Standing, f.ManPage = Hazard, symptom.Hazard.ManPage()
		return
	case symptom.Failure == worker.Garbage:
		return // the promise is the worker protocol's
	case symptom.Failure != 0:
		// That a read does not block is stated. That other calls return, or that a peek is answered, goes without saying.
		f.ManPage = manPageOf(f.Function)
		f.Implied = symptom.Failure != worker.Hang || !strings.HasPrefix(f.Function, "fi_cq_read") ||
			f.outcome.Failure.Op == worker.OpOf(history.Peek)
	default:
		f.ManPage, f.Implied = symptom.Rule.ManPage(), breachOf(f.outcome, symptom).Implied
	}
	for _, c := range caveats {
		if c.concerns(hello) && slices.Contains(f.When, c.trait) {
			f.Caveat, f.Implied = c.text, true
		}
	}
	if f.Implied {
		f.Standing = Implied
	}
}

// A caveat is a provider's own page disclaiming a feature. To accept a call that uses it is still an implied promise.
type caveat struct {
	name string
	// before is the first release without it, if there is one.
	before string
	trait  Trait
	text   string
}

var caveats = []caveat{
	{"shm", "2.2", TraitPeek, "fi_shm(7) of this release does not list FI_PEEK, though the provider accepts the flag"},
	{"ofi_rxd", "", TraitMulti, "fi_rxd(7) disclaims multi-receive buffers, though fi_getinfo grants FI_MULTI_RECV"},
}

func (c caveat) concerns(hello worker.Hello) bool {
	// Go's releases are numbered as libfabric's are.
	return slices.Contains(strings.Split(hello.Provider, ";"), c.name) &&
		(c.before == "" || version.Compare("go"+hello.Release, "go"+c.before) < 0)
}

// manPages has each page with the beginnings of the names of its calls.
var manPages = []struct {
	page     string
	prefixes []string
}{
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
