// Package repro turns a finding on libfabric into a short C program that shows it,
// and that needs nothing but `cc FILE -lfabric`.
//
// A script holds the scenario's calls as C statements. A check then adds the tests of
// one clause of the broken rule. It works out here what the calls alone decide, such
// as which message fits which receive, and leaves to the program only what depends on
// the provider. So a program passes on any provider that keeps the rule, however that
// one's run differs from the recorded one. The templates in c/ add the setup and the
// helpers that the statements use.
//
// A region starts as zeros, and each put or store writes a letter of its own. A look has no
// code until a check asks which letters may be there, given the signs of a landing so far.
//
// To cover another call, give it a case in script.call, and put any helper in c/ under
// {{if uses "name"}}. To cover another rule, add a row to checks.
package repro
