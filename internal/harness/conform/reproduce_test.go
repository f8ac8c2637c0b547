//go:build unix

package conform

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/faults"
	"github.com/ofispec/ofispec/internal/harness/repro"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// posingAsLibfabric is a faulty simulator with the hello of the real library on that host.
func posingAsLibfabric(t *testing.T, host string) *scenario.Target {
	return faultyWhile(t, host, func() bool { return true })
}

func faultyWhile(t *testing.T, host string, faulty func() bool) *scenario.Target {
	hello := simulator(t).Hello()
	hello.Provider, hello.Release, hello.Host = "tcp;ofi_rxm", "2.6", host
	hello.Settings = map[string]string{"LD_LIBRARY_PATH": "/opt/ofi", "rdm.caps": "FI_MSG", "msg.caps": "FI_MSG"}
	all := faults.All()
	fault := all[slices.IndexFunc(all, func(f faults.Fault) bool { return f.Name == "zeroes-truncated-lengths" })]
	return scenario.InProcess(hello, func(seed uint64) scenario.Local {
		if !faulty() {
			return scenario.LocalOf(sim.New(refmodel.Libfabric(), seed))
		}
		return scenario.LocalOf(fault.Wrap(sim.New(refmodel.Libfabric(), seed)))
	})
}

func contents(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestFindingInLibfabricStandsAlone(t *testing.T) {
	fakeCompiler(t, "", `echo "got: olen 0 from $LD_LIBRARY_PATH"; exit 1`)
	here, err := os.Hostname()
	require.NoError(t, err)
	f := mustRun(t, posingAsLibfabric(t, here), Options{Shard: Shard{1, 8}}).Findings[0]
	require.GreaterOrEqual(t, f.Reproduction.Showed, fewestRuns)
	require.Contains(t, contents(t, f.File), `"provider":"tcp;ofi_rxm","version":"2.6"`)
	for _, part := range []string{
		"`tcp;ofi_rxm` in libfabric `2.6`", "`LD_LIBRARY_PATH: /opt/ofi`", "breaks a stated promise", "fi_cq(3), COMPLETION FIELDS",
		"\nexpected: ", "\ngot:      olen 0 from /opt/ofi\n", f.Reproduction.String(), contents(t, f.Reproducer),
	} {
		require.Contains(t, contents(t, f.BugReport), part)
	}
	require.NotEqual(t, strings.Contains(contents(t, f.BugReport), "rdm.caps"), strings.Contains(contents(t, f.BugReport), "msg.caps"))

	f = mustRun(t, posingAsLibfabric(t, "not-"+here), Options{Shard: Shard{1, 8}}).Findings[0]
	require.FileExists(t, f.Reproducer)
	require.Equal(t, "not run: a worker is on another host", f.Reproduction.String())

	f = mustRun(t, simulator(t, "zeroes-truncated-lengths"), Options{Shard: Shard{1, 8}}).Findings[0]
	require.Empty(t, f.Reproducer+f.BugReport, "the simulator is not libfabric")
}

func TestFindingThatItsProgramNeverShowsHasAWarning(t *testing.T) {
	here, err := os.Hostname()
	require.NoError(t, err)
	for program, warns := range map[string]bool{"exit 0": true, "exit 1": false} {
		fakeCompiler(t, "", program)
		f := mustRun(t, posingAsLibfabric(t, here), Options{Shard: Shard{1, 8}}).Findings[0]
		require.Equal(t, warns, strings.Contains(strings.Join(f.details(), "\n"), "warning:  the program never showed this"))
		require.Equal(t, warns, strings.Contains(contents(t, f.BugReport), "**Warning:**"))
	}
}

func TestFindingThatDoesNotShowAloneGetsNoBugReport(t *testing.T) {
	fakeCompiler(t, "", "exit 0")
	here, err := os.Hostname()
	require.NoError(t, err)
	var alone atomic.Bool
	target := faultyWhile(t, here, func() bool { return !alone.Load() })
	report := mustRun(t, target, Options{Shard: Shard{1, 8}, Progress: func(p Progress) { alone.Store(p.Programs > 0) }})
	f := report.Findings[0]
	require.True(t, f.Unconfirmed)
	require.Empty(t, f.BugReport)
	require.NoFileExists(t, f.stem+".md")
	require.Contains(t, f.title(), "(unconfirmed)")
	require.Equal(t, linearizability.Violation, report.Verdict, "its history still breaks a rule")
}

func TestAnEarlierRunsFilesAreNotTakenForThisOnes(t *testing.T) {
	r := newRun(simulator(t), Options{}, 0)
	stem := filepath.Join(t.TempDir(), "payload")
	r.Out, r.hello = filepath.Dir(stem), posingAsLibfabric(t, "").Hello()
	// It has no program, and does not show alone.
	quiet := scenario.Scenario{Endpoints: []scenario.Endpoint{{Name: "A"}}}
	r.report.Findings = []*Finding{{Rule: "payload", stem: stem, outcome: &scenario.Outcome{Scenario: quiet}, whole: quiet}}
	for _, extension := range []string{".c", ".md"} {
		require.NoError(t, os.WriteFile(stem+extension, []byte("of another provider"), 0o600))
	}
	require.NoError(t, r.reproduce(t.Context()))
	require.NoFileExists(t, stem+".c")
	require.NoFileExists(t, stem+".md")
}

func TestProgramHasOnlyTheWorkersSettings(t *testing.T) {
	fakeCompiler(t, "", `echo "got: ${FI_SHM_DISABLE_CMA-unset}"; exit 1`)
	t.Setenv("FI_SHM_DISABLE_CMA", "1")
	require.Equal(t, "unset", trial{limit: time.Minute}.run(t.Context()).got())
}

func TestProgramsOfAnExclusiveWorkerTakeTurns(t *testing.T) {
	fakeCompiler(t, "", `mkdir "$HERE/turn" || exit 2; sleep 0.01; rmdir "$HERE/turn"; exit 1`)
	here, err := os.Hostname()
	require.NoError(t, err)
	target := posingAsLibfabric(t, here)
	first := mustRun(t, target, Options{Shard: Shard{1, 8}}).Findings[0]
	second := *first
	second.stem += "_2"

	hello := target.Hello()
	hello.Exclusive = true
	r := newRun(scenario.InProcess(hello, nil), Options{Jobs: 4, Out: filepath.Dir(first.stem)}, 0)
	r.report.Findings = []*Finding{first, &second}
	require.NoError(t, r.reproduce(t.Context()))
	require.Empty(t, first.Reproduction.Problem+second.Reproduction.Problem)
}

func TestEchoOfAnEarlierFindingIsToldByItsProgram(t *testing.T) {
	f := Finding{After: []string{"slices"}, Reproduction: &Reproduction{Runs: 3}}
	require.Contains(t, f.doubt(), "echo")
	f.Reproduction.Showed = 1
	require.False(t, f.mayBeEcho())
	f.Reproduction = &Reproduction{Problem: "there is no C compiler"}
	require.False(t, f.mayBeEcho())

	hazard := Finding{symptom: scenario.Symptom{Hazard: linearizability.LostAfterTruncation}, outcome: &scenario.Outcome{}, Reproduction: &Reproduction{Runs: 3}}
	require.False(t, hazard.mayBeEcho())
	hazard.outcome.Result.Findings = []linearizability.Finding{{Rule: refmodel.Truncation}}
	require.True(t, hazard.mayBeEcho())
}

func TestWorkersTextStaysTextInMarkdown(t *testing.T) {
	const hostile = "`` @all <img>\x1b\n```\n# mine"
	f := &Finding{
		Rule: "crash", ID: "crash-0", Message: hostile, Stderr: hostile, Function: hostile,
		Reproducer: "crash.c", Reproduction: &Reproduction{Problem: hostile, output: hostile},
		outcome: &scenario.Outcome{Scenario: scenario.Scenario{Endpoints: []scenario.Endpoint{{}}}},
	}
	hello := worker.Hello{Provider: hostile, Release: hostile, Settings: map[string]string{hostile: hostile}}
	md := string(bugReport(f, hello, repro.Program{Source: []byte("/*\n````\n@all */\n"), Calls: []repro.Call{{Text: hostile}}}))
	require.NotContains(t, md, "\x1b")

	// As in CommonMark, a run of backticks opens code, and the next run that is as long closes it.
	var prose strings.Builder
	for open := 0; md != ""; {
		ticks := len(md) - len(strings.TrimLeft(md, "`"))
		switch {
		case ticks == 0 && open == 0:
			prose.WriteByte(md[0])
		case open == 0:
			open = ticks
		case ticks == open:
			open = 0
		}
		md = md[max(ticks, 1):]
	}
	require.Contains(t, prose.String(), "## To reproduce")
	require.NotRegexp(t, "@all|<img>|mine", prose.String())
}

func TestTheProgramThatShowsIsChosen(t *testing.T) {
	fakeCompiler(t, `cp "$2" "$HERE/source"`, `. "$HERE/source"`)
	for want, sources := range map[int][]string{
		0: {"exit 1", "exit 1 # less plain"},
		1: {"exit 0", "exit 1", "exit 2"},
		2: {"exit 2", "exit 0", `rm "$HERE/flag" && exit 0; touch "$HERE/flag"; exit 1`, "exit 0"},
	} {
		var programs []repro.Program
		for _, source := range sources {
			programs = append(programs, repro.Program{Source: []byte(source), Limit: time.Minute})
		}
		best, result := mostReliable(t.Context(), programs, nil)
		require.Equal(t, programs[want], best)
		require.Positive(t, result.Showed)
	}
}
