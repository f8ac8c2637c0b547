// Package perturb finds out which of a provider's freedoms a program cannot bear.
//
// The hook takes the freedoms (see hook.Perturbation), and the checker judges each run. This package decides what to run next,
// and whose fault a bad run is. It starts no process itself:
//
//	freedoms, err := perturb.Choose(only, without)
//	report, err := perturb.Search{Seeds: seeds, Freedoms: freedoms, Repeats: 5, Run: run, Tell: tell}.Do()
//
// Nothing is put down to a perturbation until unperturbed runs have failed to show it:
//
//	             unperturbed too           only when perturbed
//	a failure    the program just fails    a [Failure], with the fewest freedoms that cause it
//	a violation  the provider's fault      an illegal perturbation, which is our bug
package perturb
