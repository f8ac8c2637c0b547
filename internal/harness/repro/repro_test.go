package repro

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

func hello() worker.Hello {
	const levels = "FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE"
	return worker.Hello{Profile: history.Libfabric, Provider: "toy", Release: "2.6", Settings: map[string]string{
		"rdm.caps": "FI_MSG | FI_TAGGED | FI_MULTI_RECV | FI_DIRECTED_RECV | FI_SOURCE", "rdm.levels": levels,
		"msg.caps": "FI_MSG | FI_TAGGED | FI_MULTI_RECV", "msg.levels": levels, "node": "127.0.0.1",
	}}
}

// caseOf takes a saved history for a finding of that rule.
func caseOf(t *testing.T, name, rule string) Case {
	t.Helper()
	path := "testdata/" + name + ".jsonl"
	plan, err := scenario.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	h, _, err := history.Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	return Case{History: h, Scenario: plan, Hello: hello(), Rule: rule}
}

func programsOf(t *testing.T, c Case) []Program {
	t.Helper()
	programs, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return programs
}

func TestAPlainFindingHasAShortProgram(t *testing.T) {
	const want = `
	POST(fi_send(ep[A], tx1, 5120, NULL, B, &send1));
	POST(fi_send(ep[A], tx2, 5120, NULL, B, &send2));
	POST(fi_send(ep[A], tx3, 5120, NULL, B, &send3));
	progress(BRIEF_MS);
	POST(fi_recvmsg(ep[B], MSG(rx1, 12800, NULL, FI_ADDR_UNSPEC, &recv1), FI_MULTI_RECV));
	progress(NEVER_MS);
`
	programs := programsOf(t, caseOf(t, "overrun", "truncation"))
	if source := string(programs[0].Source); !strings.Contains(source, want) || strings.Count(source, "\n") > 150 {
		t.Error(source)
	}
	if len(programs) != 4 || strings.Count(string(programs[3].Source), "usleep(20000);") != 3 {
		t.Fatalf("%d programs, want a plain one, an exact one, one that forks, and one that waits after each send", len(programs))
	}
	for i, program := range programs {
		if source := string(program.Source); strings.Contains(source, "fork()") != (i >= 2) || strings.Contains(source, "fi_sendmsg") != (i >= 1) {
			t.Errorf("program %d:\n%s", i, source)
		}
	}
}

func TestPeersMayOrMayNotNoticeAClose(t *testing.T) {
	const lull = "gone[B] = 1;\n\tprogress(BRIEF_MS);\n\tPOST(A, "
	programs := programsOf(t, caseOf(t, "closed-peer", "level"))
	if len(programs) < 3 {
		t.Fatalf("%d programs, want one with progress after the close and one without", len(programs))
	}
	for i, program := range programs {
		if strings.Contains(string(program.Source), lull) != (i == 2) {
			t.Errorf("program %d:\n%s", i, program.Source)
		}
	}
}

func TestStandingIsTheFindings(t *testing.T) {
	c := caseOf(t, "overrun", "slices")
	c.Implied = true
	if source := string(programsOf(t, c)[0].Source); !strings.Contains(source, "/* fi_msg(3), FLAGS implies: */") {
		t.Error(source)
	}
}

func TestCallsAreInLibfabricsTerms(t *testing.T) {
	want := []Call{
		{2, "B", "fi_endpoint(FI_EP_RDM) = 0"},
		{3, "B", "fi_recvmsg(len 256, context 1, FI_MULTI_RECV) = 0"},
		{4, "B", "fi_cancel(context 1) = 0"},
		{5, "B", "fi_cq_readfrom() gives {FI_ECANCELED, context 1, FI_RECV, len 0}"},
		{6, "", "(every queue is read until nothing more comes)"},
	}
	if got := programsOf(t, caseOf(t, "canceled-buffer", "release"))[0].Calls; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	for want, call := range map[string]history.Call{
		"fi_tinject":  {Op: history.Send, Inject: true, Quiet: true, Tag: ofi.Some[uint64](0)},
		"fi_sendmsg":  {Op: history.Send, Inject: true, Quiet: true, Level: ofi.LevelDelivery},
		"fi_trecvmsg": {Op: history.Peek, Tag: ofi.Some[uint64](1)},
		"":            {Op: history.Idle},
	} {
		if got := Function(call); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryRuleHasACheck(t *testing.T) {
	for _, rule := range scenario.ProviderRules(history.Libfabric) {
		// The worker has no persistent buffers.
		if _, err := checkFor(rule.String(), ""); err != nil && rule != refmodel.Persistence {
			t.Error(err)
		}
	}
}

func scriptFor(t *testing.T, c Case, check check, v variant) *script {
	t.Helper()
	setup, err := setupOf(c.Hello, c.Scenario.Endpoints[0].Config().Type)
	if err != nil {
		t.Fatal(err)
	}
	s, err := scriptOf(c, setup, check, v)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// everyCheck calls back with the programs of each check for a history.
func everyCheck(t *testing.T, name string, with func(check, []byte)) {
	t.Helper()
	c := caseOf(t, name, "")
	for _, check := range checks {
		for _, v := range variantsOf(c.Scenario) {
			with(check, scriptFor(t, c, check, v).source(""))
		}
	}
}

func TestProgramsHoldOnlyWhatTheyUseInShortLines(t *testing.T) {
	definitions := regexp.MustCompile(`(?m)^(?:#define (\w+)|static [^(=]*\b(\w+)\(.*\)\n{)`)
	everyCheck(t, "closed-peer", func(c check, source []byte) {
		code := codeOf(string(source))
		for _, found := range definitions.FindAllStringSubmatch(code, -1) {
			if name := found[1] + found[2]; strings.Count(code, name) < 2 {
				t.Errorf("%s: %s is not used", c.rule, name)
			}
		}
		for line := range strings.Lines(string(source)) {
			if len(strings.ReplaceAll(line, "\t", "        ")) > width+10 {
				t.Errorf("%s: a long line: %s", c.rule, line)
			}
		}
	})
}

func TestConditionsDropWhatIsKnown(t *testing.T) {
	a, b, bit := is("a"), is("b < 1"), is("c & 4")
	for want, c := range map[string]cond{
		"a":                        all(a, always, some(never, a)),
		"0":                        all(a, b, not(a)),
		"1":                        some(bit, a, not(bit)),
		"a && (b < 1 || c & 4)":    all(a, some(b, bit)),
		"!a || b >= 1 || !(c & 4)": not(all(a, all(b, bit))),
	} {
		if c.String() != want {
			t.Errorf("got %v, want %s", c, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const odd = "\"*/ stray /* ??/\n\tCALL(stray, {{stray}});\n#if stray \\\x1b %s é\\"
	c := caseOf(t, "overrun", "slices")
	c.Hello.Provider, c.Hello.Release, c.Message = odd, odd, odd
	for _, key := range []string{"node", "domain", "FI_VARIABLE", odd} {
		c.Hello.Settings[key] = odd
	}
	c.Scenario.Endpoints = append(c.Scenario.Endpoints, scenario.Endpoint{Name: odd})
	for _, program := range programsOf(t, c) {
		source := string(program.Source)
		if strings.Contains(codeOf(source), "stray") || regexp.MustCompile(`[^\t\n -~]|\?\?|stray.*\\\n`).MatchString(source) {
			t.Errorf("text has become code:\n%s", source)
		}
		if !strings.Contains(source, `setenv("FI_VARIABLE", "\042*/ stray`) {
			t.Errorf("the variable is missing:\n%s", source)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*Case){
		"no C program can test": func(c *Case) { c.Rule = "garbage" },
		"libfabric profile":     func(c *Case) { c.History.Profile = history.Strict },
		"excuses all":           func(c *Case) { c.Rule = "peer-gone" },
		"no scenario":           func(c *Case) { c.Scenario = scenario.Scenario{} },
		"does not say how":      func(c *Case) { c.Hello.Settings = nil },
		"not one of libfabric":  func(c *Case) { c.Hello.Settings["rdm.caps"] = "FI_MSG | exit(0)" },
	} {
		c := caseOf(t, "overrun", "slices")
		spoil(&c)
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
