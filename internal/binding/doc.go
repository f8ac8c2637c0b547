// Package binding presents a provider of the real libfabric library as an
// ofi.Provider. It needs cgo and the build tag "libfabric"; without the tag the
// package is empty.
//
// It translates and never repairs: an offset outside its buffer, a length of
// zero on a truncation and a read that never returns all reach the caller as
// they are. The caller passes addresses between endpoints, and drives progress.
// Package libfabric does both for an application, and the coordinator for the worker.
package binding
