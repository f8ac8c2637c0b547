// Package onesided is the contract for regions, bytes, order, fences, atomics and
// counters, as a state machine. Like package contract it chooses nothing, and its
// graph is held equal to that of the TLA+ specs.
//
// A [State] wraps a [contract.State], which knows a put, get or atomic only as a
// post that is copied, arrives, and lands or is denied. This layer adds the steps
// that move its bytes and count it, and says when the inner steps and the calls may
// happen. Its methods have the names and the meaning of the inner ones.
//
// A step moves any range of bytes at once, and memory is held as the contents that
// were written to it, so a long transfer costs no more than a short one. A byte that
// no content gave is unknown, and matches anything. Hashes are not compared.
package onesided
