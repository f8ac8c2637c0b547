package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/spec"
)

// Model is a configuration, ready for the built-in checker or for TLC.
type Model struct {
	spec.Model
	config config
	// resized says that the bounds are not those of the file, so the lock does not apply.
	resized bool
	// driver is nil for a model that only TLC checks.
	driver *driver
	// adjust, if set, changes the profile. Tests use it to change the rules.
	adjust func(*contract.Profile)
}

// protocols holds the driver of each module.
var protocols = map[string]func(*driver){
	"MCCompletion": completion, "MCClose": closing, "MCShutdown": shutdown,
	"MCCredits": credits, "MCMultiRecv": multiRecv, "MCMatching": matching,
	"MCReserve": reserve, "MCQueues": queues, "MCAddresses": addresses, "MCHazards": hazards, "Unfilled": unfilled,
	"MCPuts": puts, "MCRegions": regions, "MCOrder": order, "MCAtomics": atomics, "MCCounters": counters, "MCFabric": fabric,

	"TwoCompletions": twoCompletions, "BestEffortClose": bestEffortClose, "ShutdownAsEnd": shutdownAsEnd,
	"DeliveryAsDurable": deliveryAsDurable, "EarlyReuse": earlyReuse, "SummedCredits": summedCredits,
	"ErrorsOvertake": errorsOvertake, "SharedErrorSource": sharedErrorSource,
	"FlagAfterData": flagAfterData, "GetAsFlush": getAsFlush, "CountAsPrefix": countAsPrefix, "FreeAfterDeregister": freeAfterDeregister,

	Scale.Module: scale,
}

// oldRelease stands for those of libfabric before 2.1.
const oldRelease = "2.0"

// variants holds the third profile that some modules have, as what follows "libfabric-".
var variants = map[string]string{"MCClose": oldRelease, "MCHazards": oldRelease, "MCFabric": "unordered"}

// Select returns the named models, or with no names all but [Scale]. Each setting,
// such as Sends=3, replaces a constant of their configurations.
func Select(names, settings []string) ([]*Model, error) {
	for _, m := range spec.Refinements() {
		if slices.Contains(names, m.Name) {
			return nil, fmt.Errorf("only TLC checks the model %s: run `ofispec tlc %[1]s`", m.Name)
		}
	}
	return selectFrom(spec.Models(), names, settings)
}

// SelectForTLC is Select, but includes [spec.Refinements], which cannot be explored.
func SelectForTLC(names, settings []string) ([]*Model, error) {
	models, err := selectFrom(append(spec.Models(), spec.Refinements()...), names, settings)
	if errors.Is(err, errUnknown) {
		err = fmt.Errorf("%w, and a spec of your own is a file that ends in .tla", err)
	}
	return models, err
}

var errUnknown = errors.New("unknown model")

func selectFrom(chosen []spec.Model, names, settings []string) ([]*Model, error) {
	if len(names) > 0 {
		known := append(slices.Clip(chosen), Scale)
		chosen = nil
		for _, name := range names {
			i := slices.IndexFunc(known, func(m spec.Model) bool { return m.Name == name })
			if i < 0 {
				return nil, fmt.Errorf("%w %q: `ofispec explore --list` names them", errUnknown, name)
			}
			chosen = append(chosen, known[i])
		}
	}
	var models []*Model
	for _, listed := range chosen {
		m, err := load(listed, settings)
		if err != nil {
			return nil, fmt.Errorf("model %s: %w", listed.Name, err)
		}
		models = append(models, m)
	}
	return models, nil
}

func load(listed spec.Model, settings []string) (*Model, error) {
	text, err := fs.ReadFile(spec.Files(), listed.Config)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: listed, config: config(unixLines(text)), resized: len(settings) > 0}
	for _, setting := range settings {
		if m.config, err = m.config.with(setting); err != nil {
			return nil, err
		}
	}
	if slices.Contains(spec.Refinements(), listed) {
		return m, nil
	}
	return m, m.build()
}

// unixLines undoes what a checkout on Windows may have done to a file.
func unixLines(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }

func (m *Model) build() error {
	d := &driver{
		bounds:     bounds{values: m.config.constants()},
		invariants: map[string]func(*state) bool{}, liveness: map[string]leadsTo{}, sometimes: map[string]func(*state) bool{},
	}
	profiles := []string{string(history.Strict), string(history.Libfabric)}
	if variant, found := variants[m.Module]; found {
		profiles = append(profiles, string(history.Libfabric)+"-"+variant)
	}
	word, variant, _ := strings.Cut(d.word("Profile", profiles...), "-")
	name, release := history.ProfileName(word), "2.1"
	if d.variant, d.old = variant, variant == oldRelease; d.old {
		release = oldRelease
	}
	if _, oneSided := d.values["Transfers"]; oneSided {
		d.sends = d.number("Transfers", 1, maxTransfers)
	} else {
		d.sends, d.receives = d.number("Sends", 1, maxPosts), d.number("Receives", 0, maxPosts)
	}
	profile, err := refmodel.ProfileOf(name, release)
	if err = cmp.Or(d.err, err); err != nil {
		return err
	}
	d.profile, d.strict = contract.Profile(profile), name == history.Strict
	if m.adjust != nil {
		m.adjust(&d.profile)
	}
	protocols[m.Module](d)
	d.seal()
	for _, name := range m.config.properties() {
		d.assume(d.invariants[name] != nil || d.liveness[name].to != nil, "the explorer has no property %s", name)
	}
	m.driver = d
	return d.err
}

// About says in one sentence what the model covers.
func (m *Model) About() string { return m.config.about() }

// properties returns those that the configuration names, and the explorer's own checks.
func (m *Model) properties() modelcheck.Properties[*state, action] {
	d := m.driver
	props := modelcheck.Properties[*state, action]{MayStop: func(*state) bool { return false }}
	always := func(name string, holds func(*state) bool) {
		props.Always = append(props.Always, modelcheck.Predicate[*state]{Name: name, Holds: holds})
	}
	for _, name := range m.config.properties() {
		if holds, found := d.invariants[name]; found {
			always(name, holds)
		} else {
			props.LeadsTo = append(props.LeadsTo, modelcheck.LeadsTo[*state]{Name: name, From: d.liveness[name].from, To: d.liveness[name].to})
		}
	}
	always("LabelsDetermineSteps", func(s *state) bool { return s.broken&ambiguous == 0 })
	always("GoModelAccepts", func(s *state) bool { return s.broken == 0 })
	for _, set := range []fairness{providing, reading, serving} {
		props.Fair = append(props.Fair, func(a action) bool { return a.fairness() == set })
	}
	for _, name := range slices.Sorted(maps.Keys(d.sometimes)) {
		props.Sometimes = append(props.Sometimes, modelcheck.Predicate[*state]{Name: name, Holds: d.sometimes[name]})
	}
	return props
}

// Explore checks the model on the Go model. Unless its bounds were changed, it also
// holds the result against what TLC reported for the spec.
func (m *Model) Explore(ctx context.Context, opts modelcheck.Options) Report {
	opts.Graph = m.locked() && m.Breaks == ""
	result := modelcheck.Check(ctx, m.driver, m.properties(), opts)
	report := m.report(result)
	if report.Status == Expected && m.locked() {
		report.conclude(m.holdAgainstLock(result))
	}
	return report
}

// locked reports whether the lock speaks of this model.
func (m *Model) locked() bool { return !m.resized && m.Model != Scale }

// Names returns the name of every model that can be explored.
func Names() []string {
	var names []string
	for _, m := range spec.Models() {
		names = append(names, m.Name)
	}
	return append(names, Scale.Name)
}

// NamesForTLC returns the name of every model.
func NamesForTLC() []string {
	names := Names()
	for _, m := range spec.Refinements() {
		names = append(names, m.Name)
	}
	return names
}
