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
		// That a read does not block is stated, and that a wait keeps to its timeout. That other calls return, or that a peek is answered, goes without saying.
		f.ManPage = manPageOf(f.Function)
		f.Implied = symptom.Failure != worker.Hang || !strings.HasPrefix(f.Function, "fi_cq_read") && f.Function != "fi_cntr_wait" ||
			f.outcome.Failure.Op == worker.OpOf(history.Peek)
	default:
		f.ManPage, f.Implied = f.citation(), breachOf(f.outcome, symptom).Implied
	}
	for _, c := range caveats {
		if c.concerns(hello) && slices.ContainsFunc(c.traits, func(t Trait) bool { return slices.Contains(f.When, t) }) {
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
	traits []Trait
	text   string
}

var caveats = []caveat{
	{"shm", "2.2", []Trait{TraitPeek}, "fi_shm(7) of this release does not list FI_PEEK, though the provider accepts the flag"},
	{"shm", "2.2", []Trait{TraitCounter}, "fi_shm(7) of this release disclaims counters, though one can be opened and bound"},
	{"ofi_rxd", "", []Trait{TraitMulti}, "fi_rxd(7) disclaims multi-receive buffers, though fi_getinfo grants FI_MULTI_RECV"},
	{"ofi_rxd", "", []Trait{TraitPut, TraitGet, TraitAtomic}, "fi_rxd(7) does not list FI_RMA or FI_ATOMIC, though fi_getinfo grants them"},
	{"ofi_rxd", "", []Trait{TraitCounter}, "fi_rxd(7) disclaims counters, though one can be opened and bound"},
}

func (c caveat) concerns(hello worker.Hello) bool {
	// Go's releases are numbered as libfabric's are.
	return slices.Contains(strings.Split(hello.Provider, ";"), c.name) &&
		(c.before == "" || version.Compare("go"+hello.Release, "go"+c.before) < 0)
}
