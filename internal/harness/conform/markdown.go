package conform

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/ofispec/ofispec/internal/harness/repro"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/ofi"
)

// bugReport is the finding in Markdown, for libfabric's maintainers. The program is zero if there is none.
// Whatever a worker or a program said goes into a code span or a fence, where it can only be text.
func bugReport(f *Finding, hello worker.Hello, program repro.Program) []byte {
	var md bytes.Buffer
	fmt.Fprintf(&md, "# %s in libfabric %s: %s\n\n", code(hello.Provider), code(hello.Release), f.headline(program.Expected))
	if doubt := f.doubt(); doubt != "" {
		fmt.Fprintf(&md, "**Warning:** %s\n\n", doubt)
	}
	writeFacts(&md, f, hello)

	fmt.Fprint(&md, "\n## What happens\n\n")
	var comparison []string
	if program.Expected != "" {
		comparison = append(comparison, "expected: "+program.Expected)
	}
	comparison = append(comparison, "got:      "+cmp.Or(f.Reproduction.got(), f.Message))
	fence(&md, "text", comparison)
	if len(program.Calls) > 0 {
		fmt.Fprint(&md, "\n## The calls\n\nEach has its line in the recorded history, and the endpoint that made it. "+
			"The application overwrites a buffer as soon as it has it back: at its last completion, when a send with `FI_INJECT` returns, or after `fi_close`.\n\n")
		var calls []string
		for _, call := range program.Calls {
			calls = append(calls, fmt.Sprintf("%3d  %-2s %s", call.Line, call.Endpoint, call.Text))
		}
		fence(&md, "text", append(calls, "", f.Message))
	}
	// The stacks of a worker in Go have no frame of libfabric.
	if stderr, _, _ := strings.Cut(f.Stderr, "\ngoroutine "); stderr != "" {
		fmt.Fprint(&md, "\n## Standard error\n\n")
		fence(&md, "text", firstLines(stderr, reportedStderrLines))
	}
	writeReproducer(&md, f, program)
	return md.Bytes()
}

const reportedStderrLines = 20

// headline falls back on the name of the rule, which means little to libfabric's maintainers.
func (f *Finding) headline(expected string) string {
	switch {
	case f.Function != "":
		return f.Rule + " in " + code(f.Function)
	case expected != "":
		return "expected that " + expected
	}
	return f.Rule + with(f.When)
}

func writeFacts(md *bytes.Buffer, f *Finding, hello worker.Hello) {
	fact := func(name, value string) {
		if value != "" {
			fmt.Fprintf(md, "- **%s:** %s\n", name, value)
		}
	}
	var settings []string
	// The settings of the other type of endpoint do not matter.
	unused := "msg."
	if f.outcome.Scenario.Endpoints[0].Config().Type == ofi.Connected {
		unused = "rdm."
	}
	for _, name := range slices.Sorted(maps.Keys(hello.Settings)) {
		if !strings.HasPrefix(name, unused) {
			settings = append(settings, "\n  - "+code(name+": "+hello.Settings[name]))
		}
	}
	fact("Provider", code(hello.Provider))
	fact("Version", code(hello.Release))
	fact("Settings", strings.Join(settings, ""))
	fact("Standing", f.Standing.phrase())
	fact("Man page", f.ManPage)
	fact("Caveat", f.Caveat)
	if len(f.After) > 0 {
		fact("After", f.afterPhrase())
	}
	fact("Found by", "`ofispec conform`, as "+code(f.ID))
}

func writeReproducer(md *bytes.Buffer, f *Finding, program repro.Program) {
	fmt.Fprint(md, "\n## To reproduce\n\n")
	if f.Reproducer == "" {
		fence(md, "text", []string{f.Reproduction.Problem})
		return
	}
	name := filepath.Base(f.Reproducer)
	fmt.Fprint(md, "The program exits with 1 if this shows, and with 0 if not.\n\n")
	fence(md, "sh", []string{"cc " + shellquote.Join(compileArgs(name)...) + " && ./a.out", "# " + f.Reproduction.String()})
	if output := f.Reproduction.output; output != "" {
		fmt.Fprint(md, "\n<details><summary>Its output</summary>\n\n")
		fence(md, "text", strings.Split(output, "\n"))
		fmt.Fprint(md, "\n</details>\n")
	}
	fmt.Fprintf(md, "\n<details><summary>%s</summary>\n\n", name)
	verbatim(md, "c", string(program.Source))
	fmt.Fprint(md, "\n</details>\n")
}

// code returns a code span.
func code(text string) string {
	text = printable.Text(text)
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	ticks := backticksAround(text, 1)
	return ticks + " " + text + " " + ticks
}

func fence(md *bytes.Buffer, language string, lines []string) {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(printable.Text(line) + "\n")
	}
	verbatim(md, language, text.String())
}

func verbatim(md *bytes.Buffer, language, text string) {
	ticks := backticksAround(text, 3)
	fmt.Fprintf(md, "%s%s\n%s\n%s\n", ticks, language, strings.TrimSuffix(text, "\n"), ticks)
}

// backticksAround returns more of them than the text has in a row.
func backticksAround(text string, least int) string {
	for _, run := range strings.FieldsFunc(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
