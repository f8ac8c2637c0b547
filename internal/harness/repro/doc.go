// Package repro turns a finding on libfabric into a C program that shows it,
// and that needs nothing but `cc FILE -lfabric`.
//
// A program has three parts. Its steps are the calls of the finding's scenario.
// Its check states one clause of the broken rule over whatever the provider
// does, so it passes on any provider that keeps the rule, however that one's
// run differs from the recorded one. The rest is drawn from the C library in
// c/, of which a program holds only what it reaches.
//
// It exits with 1 if the departure shows, with 0 if not, and with 2 if it
// could not be set up or some other call hung or crashed first.
package repro
