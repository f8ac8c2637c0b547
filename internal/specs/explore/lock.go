package explore

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/internal/specs/explore/graph"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/spec"
)

// record is what TLC reported for one model.
type record struct {
	// Source is the hash of the configuration and of the modules that it needs.
	Source   string `json:"source"`
	TLC      string `json:"tlc"`
	Outcome  string `json:"outcome"`
	Property string `json:"property,omitempty"`
	// These counts tell states apart by their latest step too.
	Generated int `json:"generated"`
	States    int `json:"states"`
	Depth     int `json:"depth"`
	// A model that passed has a graph, and one that failed has a counterexample.
	Graph *graph.Summary `json:"graph,omitempty"`
	Trace []string       `json:"trace,omitempty"`
}

const relock = "run `go run ./cmd/ofispec tlc --write-lock spec/lock.json`"

var lock = sync.OnceValues(func() (records map[string]record, err error) {
	err = json.Unmarshal([]byte(spec.Lock()), &records)
	return records, err
})

// lockedRecord returns TLC's result, if it was for these very files.
func (m *Model) lockedRecord(files fs.FS) (record, error) {
	records, err := lock()
	if err != nil {
		return record{}, fmt.Errorf("the lock is unreadable (%w): %s", err, relock)
	}
	source, err := m.source(files)
	if err != nil {
		return record{}, err
	}
	if records[m.Name].Source != source {
		return record{}, errors.New("the spec or its configuration has changed since TLC checked it: " + relock)
	}
	return records[m.Name], nil
}

var extendsClause = regexp.MustCompile(`(?m)^(?:EXTENDS|\w+ == INSTANCE) (.*?)(?: WITH)?$`)

// source hashes the configuration, the module, and those that it extends or instantiates.
func (m *Model) source(files fs.FS) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", m.config)
	for modules := []string{m.Module}; len(modules) > 0; modules = modules[1:] {
		text, err := fs.ReadFile(files, modules[0]+".tla")
		if errors.Is(err, fs.ErrNotExist) && modules[0] != m.Module {
			continue // a standard module
		} else if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%q\n", unixLines(text))
		for _, clause := range extendsClause.FindAllStringSubmatch(unixLines(text), -1) {
			modules = append(modules, members(clause[1])...)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// holdAgainstLock says how the Go model's result differs from TLC's, or returns nil.
func (m *Model) holdAgainstLock(result modelcheck.Result[action]) error {
	locked, err := m.lockedRecord(spec.Files())
	switch {
	case err != nil:
		return err
	case locked.Outcome != result.Outcome.String() || locked.Property != result.Property:
		return fmt.Errorf("TLC's outcome was %s %s", locked.Outcome, locked.Property)
	case result.Trace != nil:
		_, err := m.retrace(locked.Trace, len(result.Trace.Actions))
		return err
	}
	canonical, err := m.driver.canonical(result.Graph)
	if err != nil {
		return err
	}
	if got := canonical.Summary(); locked.Graph == nil || got != *locked.Graph {
		return fmt.Errorf("the Go model's graph is not the one that TLC found for the spec; `ofispec tlc %s` shows the first differing step", m.Name)
	}
	return nil
}

// WriteLock puts the runs' results into the lock file. It keeps those of other
// models, whose hashes still say whether they are up to date.
func WriteLock(path string, runs []*Run) error {
	records := map[string]record{}
	old, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(old, &records)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) || records == nil {
		return fmt.Errorf("%s is not a lock that can be updated: %w", path, cmp.Or(err, fs.ErrInvalid))
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(records)), func(r record) bool { return r.Source == "" }) {
		return fmt.Errorf("%s is not a lock, and was left as it is", path)
	}
	maps.DeleteFunc(records, func(name string, _ record) bool { return !slices.Contains(NamesForTLC(), name) })
	for _, run := range runs {
		if !run.model.locked() || run.Status != Expected {
			return fmt.Errorf("the lock was not written: %s did not end as it must with the bounds in its file", run.Model)
		}
		records[run.Model] = run.record
	}
	text, err := json.MarshalIndent(records, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// CheckLock says how the run differs from the lock, or returns nil. The counts
// and the counterexample are compared only for the same version of TLC.
func (r *Run) CheckLock() error {
	if !r.model.locked() {
		return nil
	}
	locked, err := r.model.lockedRecord(spec.Files())
	if err != nil {
		return err
	}
	got := r.record
	same := got.Outcome == locked.Outcome && got.Property == locked.Property && len(got.Trace) == len(locked.Trace) &&
		(got.Graph == nil || locked.Graph != nil && *got.Graph == *locked.Graph)
	if got.TLC == locked.TLC {
		same = same && got.Generated == locked.Generated && got.States == locked.States &&
			got.Depth == locked.Depth && slices.Equal(got.Trace, locked.Trace)
	}
	if !same {
		return errors.New("TLC's result is not the one in the lock: " + relock)
	}
	return nil
}
