package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/ofispec/ofispec/internal/perturb"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/linearizability"
)

const perturbReportName = "report.json"

// perturbReport is what `ofispec perturb` prints and saves.
type perturbReport struct {
	Version int      `json:"ofispec_perturb"`
	Command []string `json:"command"`
	Status  int      `json:"status"`
	Summary string   `json:"summary"`
	*perturb.Report

	dir    string
	repeat func(*perturb.Run) string
}

func newPerturbReport(found *perturb.Report, command []string, dir string, repeat func(*perturb.Run) string) *perturbReport {
	r := &perturbReport{Version: 1, Command: command, Report: found, dir: dir, repeat: repeat}
	for _, f := range r.Failures {
		f.Repeat = repeat(f.Run)
	}
	r.Status, r.Summary = r.conclude()
	return r
}

func (r *perturbReport) failsUnperturbed() bool { return r.Unperturbed != nil && r.Unperturbed.Bad() }

// surestFailure returns one in which the program did more than break a rule, or nil.
func (r *perturbReport) surestFailure() (surest *perturb.Failure) {
	for _, f := range r.Failures {
		if f.Failure != "" && (surest == nil || surest.Doubtful) {
			surest = f
		}
	}
	return surest
}

// isMPIs leaves out a misuse, since a program can write a buffer that it has lent through MPI.
func isMPIs(f *perturb.Failure) bool { return f.ByMPI && !f.Doubtful && len(f.Misused) == 0 }

// conclude returns the exit status, and what it means here.
func (r *perturbReport) conclude() (int, string) {
	violation, misuse, unknown := linearizability.Violation.ExitCode(), linearizability.Misuse.ExitCode(), linearizability.Unknown.ExitCode()
	failure := r.surestFailure()
	switch {
	case r.failsUnperturbed() && r.Unperturbed.Failure == "":
		return misuse, "the program breaks a rule unperturbed"
	case r.failsUnperturbed() && len(r.Unperturbed.Broken) > 0:
		return violation, "the program fails unperturbed, and its provider breaks a rule"
	case r.failsUnperturbed():
		return exitFailed, "the program fails unperturbed"
	case failure != nil && failure.Doubtful:
		return exitFailed, "the program failed, but nothing shows that a freedom is why"
	case failure != nil && isMPIs(failure):
		return exitFailed, "the program's MPI library seems to fail when its provider takes its freedoms"
	case failure != nil:
		return exitFailed, "the program fails when its provider takes its freedoms"
	case len(r.Failures) > 0:
		return misuse, "the program breaks a rule when its provider takes its freedoms"
	case len(r.ProviderFaults) > 0:
		return violation, "the real provider breaks a rule"
	case len(r.Illegal) > 0:
		return unknown, "unknown: a perturbed run was illegal"
	case r.Interrupted:
		return unknown, "unknown: it was interrupted"
	case r.Unjudged != nil || r.Unperturbed.Verdict == linearizability.Unknown:
		return unknown, "unknown: a run has no verdict"
	case r.Perturbed == 0:
		return unknown, "unknown: nothing was perturbed, since the program gave these freedoms no chance"
	}
	return 0, "ok"
}

func (r *perturbReport) save() error {
	file, err := os.Create(filepath.Join(r.dir, perturbReportName))
	if err != nil {
		return err
	}
	return errors.Join(r.print(file, true), file.Close())
}

func (r *perturbReport) print(out io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s (%s)\n", printable.Text(filepath.Clean(r.dir)+string(filepath.Separator)), r.Summary, r.counts())
	if r.failsUnperturbed() {
		fmt.Fprintf(&b, "\nWith no freedom taken, it went wrong in 1 of %s. Mend that first.\n", english.Plural(r.UnperturbedRuns, "run", ""))
		printRun(&b, r.Unperturbed)
	}
	for _, f := range r.Failures {
		r.printFailure(&b, f)
	}
	for _, run := range r.ProviderFaults {
		if run != r.Unperturbed || !run.Bad() {
			fmt.Fprintf(&b, "\nThe real provider breaks %v with no freedom taken, so later runs waive it.\n", run.Broken[0])
			printRun(&b, run)
		}
	}
	for _, run := range r.Illegal {
		b.WriteString("\n" + wrapped("", fmt.Sprintf("Seed %d broke %v, which no unperturbed run did (of %d). That is a bug in ofispec, "+
			"unless the real provider has a fault that only this timing brings out: if it is known for one, give --waive %[2]v. "+
			"The run says nothing of the program.",
			run.Seed, run.Broken[0], r.UnperturbedRuns)))
		printRun(&b, run)
		fmt.Fprintf(&b, "\n  To repeat it: %s\n", r.repeat(run))
	}
	for _, run := range []*perturb.Run{r.Unperturbed, r.Unjudged} {
		if run != nil && !run.Bad() && run.Verdict == linearizability.Unknown {
			b.WriteString("\nThis run has no verdict.\n")
			printRun(&b, run)
		}
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func (r *perturbReport) counts() string {
	text := fmt.Sprintf("%d of %s perturbed", r.Perturbed, english.Plural(r.Runs, "run", ""))
	var taken []string
	for _, name := range perturb.Every.Names() {
		if n, allowed := r.Taken[name]; allowed && r.Runs > 0 {
			taken = append(taken, fmt.Sprintf("%s in %d", name, n))
		}
	}
	if len(taken) > 0 {
		text += ": " + strings.Join(taken, ", ")
	}
	if r.Interrupted {
		text += "; cut short"
	}
	return text
}

func (r *perturbReport) howOften(f *perturb.Failure) string {
	text := fmt.Sprintf("With %s, seed %d went wrong", english.WordSeries(f.Freedoms.Names(), "and"), f.Seed)
	if f.Repeats == 0 {
		return text + ". It was interrupted before it had found the fewest freedoms, or repeated the run."
	}
	text += fmt.Sprintf(" again in %d of %s. ", f.Failed, english.Plural(f.Repeats, "run", ""))
	if r.failsUnperturbed() {
		return text + "That may be the same failure as the unperturbed one."
	}
	text += fmt.Sprintf("Unperturbed, none of %d did.", r.UnperturbedRuns)
	if f.Doubtful {
		text += " That may be chance, and fewer freedoms or none may do: give a higher --repeats."
	}
	return text
}

func (r *perturbReport) printFailure(b *strings.Builder, f *perturb.Failure) {
	b.WriteString("\n" + wrapped("", r.howOften(f)))
	if f.Verdict == linearizability.Unknown {
		b.WriteString("The run has no verdict, so nothing shows that the provider stayed legal.\n")
	}
	if isMPIs(f) {
		b.WriteString("\n" + wrapped("", fmt.Sprintf("Your MPI library made these calls, and it must hide a provider's freedoms from you. "+
			"So the bug is the library's, and the advice below is for its authors, unless your program counts on timing that MPI does not promise. "+
			"To look past it, give --without %v.", f.Blamed())))
	}
	for freedom := range f.Freedoms.All() {
		d := perturb.Describe(freedom)
		fmt.Fprintf(b, "\n  %v\n%s%s%s", freedom, wrapped("    ", d.Does), wrapped("    ", d.Why), wrapped("    ", d.Advice))
	}
	printRun(b, f.Run)
	fmt.Fprintf(b, "\n  To repeat it: %s\n", f.Repeat)
}

// printRun shows the checker's account, and for a program that failed the start of what it printed.
func printRun(b *strings.Builder, run *perturb.Run) {
	const shownParagraphs, shownLines, shownBytes = 5, 6, 4096
	b.WriteString("\n")
	paragraphs := strings.SplitAfter(run.Account, "\n\n")
	if len(paragraphs) > shownParagraphs+1 {
		paragraphs = append(paragraphs[:shownParagraphs], "  For the rest: "+shellLine([]string{"ofispec", "check", run.Recording})+"\n")
	}
	for line := range strings.Lines(strings.Join(paragraphs, "")) {
		b.WriteString(strings.TrimRight("  "+line, " \n") + "\n")
	}
	path := filepath.Join(run.Recording, outputName)
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, shownBytes))
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	if run.Failure == "" || len(lines) == 0 {
		return
	}
	fmt.Fprintf(b, "\n  %s begins:\n", printable.Text(path))
	for _, line := range lines[:min(len(lines), shownLines)] {
		fmt.Fprintf(b, "    %s\n", shortened(printable.Text(line)))
	}
}

// wrapped breaks a paragraph into indented lines.
func wrapped(indent, text string) string {
	const width = 80
	var b strings.Builder
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+len(word) > width {
			b.WriteString(strings.TrimRight(line, " ") + "\n")
			line = indent
		}
		line += word + " "
	}
	return b.String() + strings.TrimRight(line, " ") + "\n"
}
