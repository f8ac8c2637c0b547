// Package random holds only a test, which records real processes while they make
// random calls, and has the checker judge them. docs/transport-proof.md explains it.
package random
