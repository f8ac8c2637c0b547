package perturb

import (
	"encoding/json"
	"slices"

	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// A Trial is one way to run the program. With no freedoms it is unperturbed.
type Trial struct {
	Seed     uint64
	Freedoms hook.Freedoms
	// Waive holds the rules that the real provider is known to break.
	Waive []refmodel.Rule
}

// A Run is how a trial went.
type Run struct {
	Seed uint64 `json:"seed"`
	// Freedoms are those that it was allowed, and Taken those of them that made a difference.
	Freedoms Names         `json:"freedoms"`
	Taken    hook.Freedoms `json:"-"`
	// Failure says how the program crashed, hung or failed, if it did.
	Failure string                  `json:"failure,omitempty"`
	Verdict linearizability.Verdict `json:"verdict"`
	// Broken are the rules that the provider broke, and Misused those that the program did. Waived ones are in neither.
	Broken  []refmodel.Rule `json:"broken,omitempty"`
	Misused []refmodel.Rule `json:"misused,omitempty"`
	// ByMPI says that the calls to libfabric were an MPI library's.
	ByMPI bool `json:"by_mpi,omitempty"`
	// Recording is its directory, and Account the checker's words on it.
	Recording string `json:"recording"`
	Account   string `json:"-"`
}

// Bad reports whether the program failed or broke a rule.
func (r *Run) Bad() bool { return r.Failure != "" || len(r.Misused) > 0 }

// Names is a set of freedoms that is written as a list of their names.
type Names struct{ hook.Freedoms }

// MarshalJSON implements [json.Marshaler].
func (n Names) MarshalJSON() ([]byte, error) { return json.Marshal(n.Names()) }

// A Failure is a run that went wrong with the fewest freedoms that do it.
type Failure struct {
	*Run
	// Of so many Repeats with its seed and freedoms, so many Failed.
	Failed  int `json:"failed"`
	Repeats int `json:"repeats"`
	// Doubtful says that it came so seldom that the unperturbed runs may have missed it by chance.
	Doubtful bool `json:"doubtful,omitempty"`
	// Repeat is for the caller to fill: the command that does it again.
	Repeat string `json:"repeat"`
}

// Blamed is the freedom to go on without: the last, since no other needs it.
func (f *Failure) Blamed() hook.Freedom { return slices.Max(slices.Collect(f.Freedoms.All())) }

// A Report is what a search found.
type Report struct {
	// Runs counts the seeds that were tried, Perturbed those that took a freedom, and Taken those that took each that was allowed.
	Runs      int            `json:"runs"`
	Perturbed int            `json:"perturbed"`
	Taken     map[string]int `json:"taken"`
	// UnperturbedRuns counts the runs with no freedom. Unperturbed is the one that was bad, or else the first.
	UnperturbedRuns int  `json:"unperturbed_runs"`
	Unperturbed     *Run `json:"unperturbed"`

	Failures []*Failure `json:"failures"`
	// ProviderFaults are unperturbed runs in which the provider broke a rule. Later runs waive it.
	ProviderFaults []*Run `json:"provider_faults"`
	// Illegal are perturbed runs that broke a rule which no unperturbed one did: the first for each rule.
	Illegal []*Run `json:"illegal"`
	// Unjudged is the first perturbed run that ended well, and had no verdict.
	Unjudged *Run `json:"unjudged,omitempty"`
	// Interrupted says that the search was stopped before its end.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Cited returns the runs that the report speaks of, the most telling first.
func (r *Report) Cited() (runs []*Run) {
	for _, f := range r.Failures {
		runs = append(runs, f.Run)
	}
	runs = append(append(runs, r.Illegal...), r.ProviderFaults...)
	for _, run := range []*Run{r.Unjudged, r.Unperturbed} {
		if run != nil {
			runs = append(runs, run)
		}
	}
	return runs
}
