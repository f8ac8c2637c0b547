// Package soak holds only a test, which kills real processes at random moments
// while they use the transport. docs/transport-proof.md explains it.
package soak
