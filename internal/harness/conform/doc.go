// Package conform runs scenarios against a provider and reports which rules it
// keeps.
//
// A run has two phases. The survey tries every scenario once, with short waits.
// Whatever looks wrong is then confirmed with long waits and shrunk, simplest
// first. One fault usually shows in many scenarios, so a suspect is passed over
// if it has the symptom and the wording of a finding, and each of its [Trait]s.
//
// Nothing here knows of any particular provider.
package conform
