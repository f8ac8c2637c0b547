// Package conform runs scenarios against a provider and reports which rules it
// keeps.
//
// A run has two phases. The survey tries every scenario once, with short waits.
// Whatever looks wrong is then confirmed with long waits and shrunk, simplest
// first. One fault usually shows in many scenarios, so a suspect is passed over
// if it has the symptom and the wording of a finding, and each of its [Trait]s.
//
// A legal hazard goes the same way, and is reported apart. Last, each finding in
// libfabric gets a C program, which is compiled and run, and a bug report.
//
// Nothing here knows of any particular provider, but for what its man page disclaims.
package conform
