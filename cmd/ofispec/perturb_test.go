package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/perturb"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func TestPerturbRefusesBadUsageBeforeItMakesAnything(t *testing.T) {
	t.Chdir(t.TempDir())
	for says, args := range map[string][]string{
		"give the command to perturb": {},
		"no freedom is called":        {"--only", "lie", "go"},
		"no freedom is left":          {"--only", "refuse", "--without", "refuse", "go"},
		"1 or more":                   {"--runs", "0", "go"},
		"--hang-after":                {"--hang-after", "1ms", "go"},
	} {
		got := ofispec(t.Context(), nil, append([]string{"perturb"}, args...)...)
		assert.Equal(t, exitBadInput, got.code, args)
		assert.Contains(t, got.stderr, says)
	}
	left, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestPerturbAProgramWithNoLibfabric(t *testing.T) {
	if _, err := hook.BuildPerturbing(t.Context(), ""); err != nil {
		t.Skip(err)
	}
	got := ofispec(t.Context(), nil, "perturb", "--out", t.TempDir(), "true")
	assert.Equal(t, exitBadInput, got.code)
	assert.Contains(t, got.stderr, "no transfer was recorded")

	dir := t.TempDir()
	got = ofispec(t.Context(), nil, "perturb", "--json", "--out", dir, "sh", "-c", "exit 9")
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stdout, `"summary": "the program fails unperturbed"`)
	assert.Contains(t, got.stdout, `"failures": []`)
	saved, err := os.ReadFile(filepath.Join(dir, "report.json"))
	require.NoError(t, err)
	assert.Equal(t, got.stdout, string(saved))

	got = ofispec(t.Context(), nil, "perturb", "--out", t.TempDir(), "sh", "-c", `printf '\033[2Jboom\n'; exit 9`)
	assert.Contains(t, got.stdout, "boom")
	assert.NotContains(t, got.stdout, "\033")

	got = ofispec(t.Context(), nil, "perturb", "--print-env", "--seed", "7", "--out", t.TempDir())
	assert.Contains(t, got.stdout, "export OFISPEC_PERTURB=7,")
}

func TestADamagedLogDoesNotCostTheReport(t *testing.T) {
	library, err := hook.BuildPerturbing(t.Context(), "")
	if err != nil {
		t.Skip(err)
	}
	cmd := newPerturbCommand()
	cmd.SetContext(t.Context())
	runner := trialRunner{
		flags: recordFlags{payloads: "sampled"}, cmd: cmd, library: library, dir: t.TempDir(), made: []string{"the first"},
		command: []string{"sh", "-c", `yes | head -c 99999 >"$OFISPEC_RECORD_DIR/1` + hook.Extension + `"; exit 9`},
	}
	run, err := runner.run(perturb.Trial{})
	require.NoError(t, err)
	assert.Equal(t, linearizability.Unknown, run.Verdict)
	assert.Contains(t, run.Account, "1"+hook.Extension)
}

func TestTheRepeatingCommandSurvivesAShell(t *testing.T) {
	var flags perturbFlags
	cmd := newRecordCommand()
	require.NoError(t, cmd.ParseFlags([]string{"--provider", "tcp;ofi_rxm", "--out", "taken", "--no-stores"}))
	flags.check.waive = []string{"peek", "once"}
	command := []string{"./my app", "$(date)", "it's", "#", "", "~", "a\nb\x1b1'\\", "\xff\u202e", "é"}
	line := flags.repeatCommand(cmd, command, &perturb.Run{Seed: 7, Freedoms: perturb.Names{Freedoms: hook.Refuse.Set()}})
	assert.Equal(t, printable.Text(line), line)

	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	out, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+line).Output()
	require.NoError(t, err)
	want := strings.Fields("ofispec perturb --seed 7 --same-seed --only refuse --no-stores=true --provider=tcp;ofi_rxm --waive=peek,once --")
	assert.Equal(t, append(want, command...), strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"))
}

func TestPerturbPassesOnlyWhatWasPerturbedAndJudged(t *testing.T) {
	good := &perturb.Run{Verdict: linearizability.OK}
	broke := []*perturb.Run{{Verdict: linearizability.Violation, Broken: []refmodel.Rule{refmodel.Once}}}
	misuse := &perturb.Run{Verdict: linearizability.Misuse, Misused: []refmodel.Rule{refmodel.OwnedBuffer}}
	crash := &perturb.Run{Verdict: linearizability.OK, Failure: "crashed", Freedoms: perturb.Names{Freedoms: hook.Refuse.Set()}}
	inMPI := *crash
	inMPI.ByMPI = true
	for says, c := range map[string]struct {
		status int
		found  perturb.Report
	}{
		": ok (":                    {0, perturb.Report{Unperturbed: good, Perturbed: 1}},
		"nothing was perturbed":     {4, perturb.Report{Unperturbed: good}},
		"it was interrupted":        {4, perturb.Report{Interrupted: true}},
		"has no verdict":            {4, perturb.Report{Unperturbed: good, Perturbed: 1, Unjudged: &perturb.Run{Verdict: linearizability.Unknown}}},
		"bug in ofispec":            {4, perturb.Report{Unperturbed: good, Perturbed: 1, Illegal: broke}},
		"provider breaks once":      {1, perturb.Report{Unperturbed: good, Perturbed: 1, ProviderFaults: broke}},
		"breaks a rule unperturbed": {3, perturb.Report{Unperturbed: misuse}},
		"breaks a rule when":        {3, perturb.Report{Unperturbed: good, Failures: []*perturb.Failure{{Run: misuse}}}},
		"the bug is the library's":  {5, perturb.Report{Unperturbed: good, Failures: []*perturb.Failure{{Run: &inMPI}}}},
		"nothing shows that a":      {5, perturb.Report{Unperturbed: good, Failures: []*perturb.Failure{{Run: &inMPI, Doubtful: true}}}},
		"That may be chance":        {5, perturb.Report{Unperturbed: good, Failures: []*perturb.Failure{{Run: crash, Repeats: 5, Doubtful: true}}}},
		"may be the same failure":   {5, perturb.Report{Unperturbed: crash, Failures: []*perturb.Failure{{Run: crash, Repeats: 5}}}},
		"fi_msg(3), RETURN VALUE":   {5, perturb.Report{Unperturbed: good, Failures: []*perturb.Failure{{Run: crash}}, ProviderFaults: broke}},
	} {
		var text strings.Builder
		r := newPerturbReport(&c.found, nil, t.TempDir(), func(*perturb.Run) string { return "again" })
		require.NoError(t, r.print(&text, false))
		assert.Equal(t, c.status, r.Status, says)
		assert.Contains(t, strings.Join(strings.Fields(text.String()), " "), says)
	}
}
