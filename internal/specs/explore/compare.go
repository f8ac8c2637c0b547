package explore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/specs/explore/graph"
	"github.com/ofispec/ofispec/internal/specs/modelcheck"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/spec"
)

// Run is TLC's check of one model, compared with the Go model.
type Run struct {
	Report
	model  *Model
	record record
}

// Job returns the TLC run that checks the model with its present bounds.
func (m *Model) Job() tlc.Job {
	job := tlc.Job{
		Files: spec.Files(), Module: m.Module, Config: m.Config,
		Extra: map[string]string{m.Config: string(m.config)},
	}
	if m.Model == Scale {
		job.Long = true
	} else {
		// One worker finds a shortest counterexample, and the same one each time.
		job.Workers, job.Graph = 1, m.Breaks == "" && m.driver != nil
	}
	return job
}

// RunTLC has TLC check the spec. It then compares the graph of a right design
// with the Go model's, and replays the counterexample of a wrong one on the Go model.
func (m *Model) RunTLC(ctx context.Context, tool *tlc.Tool, progress func(tlc.Stats)) (*Run, error) {
	return m.runTLC(ctx, tool, spec.Files(), progress)
}

func (m *Model) runTLC(ctx context.Context, tool *tlc.Tool, files fs.FS, progress func(tlc.Stats)) (*Run, error) {
	job := m.Job()
	job.Files, job.Progress = files, progress
	result, err := tool.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	source, err := m.source(files)
	if err != nil {
		return nil, err
	}
	run := &Run{model: m}
	run.Report = Report{
		Model: m.Name, Outcome: result.Outcome.String(), Property: result.Property,
		States: result.States, Transitions: result.Generated, Depth: result.Depth,
	}
	run.record = record{
		Source: source, TLC: result.Version, Outcome: run.Outcome, Property: run.Property,
		Generated: result.Generated, States: result.States, Depth: result.Depth,
	}
	m.judge(&run.Report)
	for i := 1; i < len(result.Trace); i++ {
		step := stepOf(result.Trace[i])
		run.record.Trace, run.Story = append(run.record.Trace, step), append(run.Story, Line{Step: step, Text: step})
	}
	switch {
	case run.Status != Expected && len(result.Trace) > 0:
		run.noteLoop(result.Loop)
	case run.Status == Expected && m.Model != Scale && m.driver != nil:
		run.conclude(run.compare(ctx, result))
	}
	return run, ctx.Err()
}

var punctuation = strings.NewReplacer("<<", "", ">>", "", `"`, "", ",", "")

// stepOf returns the label of the step that led to a state of TLC's.
func stepOf(s tlc.State) string {
	tuple, found := s.Var("last")
	if !found {
		return s.Action
	}
	return strings.Join(strings.Fields(punctuation.Replace(tuple)), " ")
}

func (r *Run) compare(ctx context.Context, result *tlc.Result) error {
	m := r.model
	if m.Breaks != "" {
		own := modelcheck.Check(ctx, m.driver, m.properties(), modelcheck.Options{})
		if own.Property != m.Breaks || own.Trace == nil {
			return fmt.Errorf("on the Go model the outcome is %v %s", own.Outcome, own.Property)
		}
		actions, err := m.retrace(r.record.Trace, len(own.Trace.Actions))
		if err == nil {
			r.Story = m.driver.tell(actions)
		}
		return err
	}
	specified, err := canonicalOfTLC(result.Graph)
	if err != nil {
		return fmt.Errorf("in the spec, %w", err)
	}
	r.record.Graph = new(specified.Summary())

	// The bound keeps a model that allows too much from running away.
	own := modelcheck.Check(ctx, m.driver, modelcheck.Properties[*state, action]{},
		modelcheck.Options{Graph: true, MaxStates: 100*result.States + 100_000})
	if own.Graph == nil {
		return errors.New("the Go model's graph is incomplete: " + own.Reason)
	}
	modelled, err := m.driver.canonical(own.Graph)
	if err != nil {
		return err
	}
	return describe(graph.Diff(specified, modelled))
}

func describe(difference *graph.Difference) error {
	if difference == nil {
		return nil
	}
	var text strings.Builder
	text.WriteString("the spec and the Go model differ. After the steps\n")
	for i, step := range difference.Path {
		fmt.Fprintf(&text, "  %2d. %s\n", i+1, step)
	}
	allows := "the Go model"
	if difference.InFirst {
		allows = "the spec"
	}
	return fmt.Errorf("%sonly %s allows: %s", text.String(), allows, difference.Step)
}

func canonicalOfTLC(g *tlc.Graph) (graph.Canonical, error) {
	if g == nil || len(g.Initial) != 1 {
		return graph.Canonical{}, errors.New("there is no graph with one initial state")
	}
	labels := make([]string, len(g.States))
	for i, s := range g.States {
		labels[i] = stepOf(s)
	}
	// Node 0 is a copy of the initial state, wherever TLC has put that.
	labelled := make(graph.Graph, 0, len(g.Edges)+1)
	for _, edges := range slices.Concat(g.Edges[g.Initial[0]:][:1], g.Edges) {
		var out []graph.Edge
		for _, e := range edges {
			out = append(out, graph.Edge{Label: labels[e.To], To: e.To + 1})
		}
		labelled = append(labelled, out)
	}
	return labelled.Canonical()
}

func (d *driver) canonical(g *modelcheck.Graph[action]) (graph.Canonical, error) {
	labels := map[action]string{}
	labelled := make(graph.Graph, g.Len())
	for from := range labelled {
		for a, to := range g.Edges(from) {
			if labels[a] == "" {
				labels[a] = d.label(a)
			}
			labelled[from] = append(labelled[from], graph.Edge{Label: labels[a], To: to})
		}
	}
	canonical, err := labelled.Canonical()
	if err != nil {
		return canonical, fmt.Errorf("in the Go model, %w", err)
	}
	return canonical, nil
}

// retrace replays TLC's counterexample on the Go model, where it must break the
// same invariant, and be as short as the explorer's own.
func (m *Model) retrace(steps []string, shortest int) ([]action, error) {
	d := m.driver
	s := d.Initial()
	var taken []action
	for i, step := range steps {
		for _, a := range d.AppendActions(nil, s) {
			if d.label(a) == step && d.Do(s, a) {
				taken = append(taken, a)
				break
			}
		}
		if len(taken) <= i {
			return nil, describe(&graph.Difference{Path: steps[:i], Step: step, InFirst: true})
		}
	}
	if d.invariants[m.Breaks](s) {
		return nil, fmt.Errorf("TLC's counterexample does not break %s on the Go model", m.Breaks)
	}
	if len(steps) != shortest {
		return nil, fmt.Errorf("TLC's shortest counterexample has %d steps, and the Go model's %d", len(steps), shortest)
	}
	return taken, nil
}
