package repro

import (
	"cmp"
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

func TestStepsAreTheScenario(t *testing.T) {
	const want = `static void steps(void)
{
	POST(&send1, fi_sendmsg(A.ep, msg_of(&send1), FI_INJECT_COMPLETE | FI_COMPLETION));
	POST(&send2, fi_sendmsg(A.ep, msg_of(&send2), FI_INJECT_COMPLETE | FI_COMPLETION));
	POST(&send3, fi_sendmsg(A.ep, msg_of(&send3), FI_INJECT_COMPLETE | FI_COMPLETION));
	progress(ALL, BRIEF_MS);
	POST(&recv1, fi_recvmsg(B.ep, msg_of(&recv1), FI_MULTI_RECV));
`
	programs := programsOf(t, caseOf(t, "overrun", "slices"))
	if len(programs) != 3 || strings.Count(string(programs[2].Source), "sleep_us(PACE_US);") != 3 {
		t.Fatalf("%d programs, want one with one process, one with several, and one that waits after each send", len(programs))
	}
	for i, program := range programs[:2] {
		source := string(program.Source)
		if !strings.Contains(source, want) || !strings.Contains(source, "/* fi_msg(3), FLAGS promises: */") || strings.Contains(source, "fork()") != (i == 1) {
			t.Errorf("program %d:\n%s", i, source)
		}
	}
}

func TestPeersMayOrMayNotNoticeAClose(t *testing.T) {
	const lull = "closed(&B);\n\tprogress(ALL, BRIEF_MS);\n\tPOST(&send2"
	programs := programsOf(t, caseOf(t, "closed-peer", "level"))
	if len(programs) < 2 {
		t.Fatalf("%d programs, want one with progress after the close and one without", len(programs))
	}
	for i, program := range programs {
		if strings.Contains(string(program.Source), lull) != (i == 1) {
			t.Errorf("program %d:\n%s", i, program.Source)
		}
	}
}

func TestStepsSayThatAClosedEndpointsBuffersAreOverwritten(t *testing.T) {
	for rule, says := range map[string]bool{"payload": true, "level": false} {
		if source := string(programsOf(t, caseOf(t, "closed-peer", rule))[0].Source); strings.Contains(source, "closed() has overwritten") != says {
			t.Errorf("%s:\n%s", rule, source)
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
	library := load([]string{"checks"}, nil)
	for _, c := range checks {
		if c.when != atBreakdown && !slices.ContainsFunc(library, func(d definition) bool { return d.name == c.function }) {
			t.Errorf("%s: the library has no %s", c.rule, c.function)
		}
	}
}

// everyCheck calls back with the programs of each check for a history.
func everyCheck(t *testing.T, name string, with func(check, []byte)) {
	t.Helper()
	c := caseOf(t, name, "")
	setup, err := setupOf(c.Hello, c.Scenario.Endpoints[0].Config().Type)
	if err != nil {
		t.Fatal(err)
	}
	for _, check := range checks {
		s, err := scriptOf(c, setup, check)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range s.variants() {
			with(check, source(s, check, false, v))
		}
	}
}

func TestProgramsHoldOnlyWhatTheyUse(t *testing.T) {
	definitions := regexp.MustCompile(`(?m)^(?:#define (\w+)|static [^(=]*\b(\w+)\(.*\)\n{)`)
	everyCheck(t, "canceled-buffer", func(c check, source []byte) {
		code := codeOf(string(source))
		for _, found := range definitions.FindAllStringSubmatch(code, -1) {
			name := found[1] + found[2]
			// The check of a lost wake-up has no caller here, since nothing sleeps.
			if strings.Count(code, name) < 2 && name != "_GNU_SOURCE" && c.when != atWake {
				t.Errorf("%s: %s is not used", c.function, name)
			}
		}
		if strings.Contains(code, "#if") || strings.Contains(code, "ASK(") || strings.Contains(code, "SET_ENVIRONMENT") {
			t.Errorf("%s: a mark of the library is left:\n%s", c.function, source)
		}
	})
}

func TestImpossibleTestsAreFolded(t *testing.T) {
	fold := folder(conditions{"MULTI": true})
	for code, want := range map[string]string{
		"if (a || s->at->gone || may_drop())":        "if (a)",
		"if (s->canceled ||\n\t    may_drop() || a)": "if (a)",
		"return !r->quiet && a && !too_long(s);":     "return a;",
		"x = a || !e->gone && b;":                    "x = a || b;",
		// Here the test decides something, or can be true.
		"if (a || !e->gone)":            "",
		"if (a || e->gone && b)":        "",
		"if (a && e->gone || b)":        "",
		"if (a || e->gone > s->posted)": "",
		"if (a || r->multi)":            "",
	} {
		if got := fold(code); got != cmp.Or(want, code) {
			t.Errorf("%q became %q", code, got)
		}
	}
	for name, has := range map[string]bool{"closed-peer": false, "overrun": true} {
		if source := string(programsOf(t, caseOf(t, name, "match-order"))[0].Source); strings.Contains(source, "may_drop") != has {
			t.Errorf("%s:\n%s", name, source)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const odd = "\"*/ stray /* ??/\n\tSET_ENVIRONMENT;\n#if stray \\\x1b %s é\\"
	c := caseOf(t, "overrun", "slices")
	c.Hello.Provider, c.Hello.Release, c.Message = odd, odd, odd
	for _, key := range []string{"node", "domain", "FI_VARIABLE", odd} {
		c.Hello.Settings[key] = odd
	}
	c.Scenario.Endpoints = append(c.Scenario.Endpoints, scenario.Endpoint{Name: odd})
	for _, program := range programsOf(t, c) {
		source := string(program.Source)
		if strings.Contains(codeOf(source), "stray") || regexp.MustCompile(`[^\t\n -~]|\?\?|\\\n`).MatchString(source) {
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
