// Package libfabric presents a provider of the real libfabric library as an
// ofi.Provider. It needs cgo and the build tag "libfabric"; without the tag the
// package is empty.
//
// It translates and never repairs: an offset outside its buffer, a length of
// zero on a truncation and a read that never returns all reach the caller as
// they are. Providers do crash and write out of bounds, so use this package
// only in a process that can be lost, and only with buffers that are outside
// the Go heap.
package libfabric
