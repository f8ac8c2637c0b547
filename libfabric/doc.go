// Package libfabric is the real libfabric library as an [ofi.Provider]. An
// application that was tested on the simulator, in its libfabric profile, runs
// on it unchanged:
//
//	provider, err := libfabric.New("tcp;ofi_rxm", libfabric.Options{})
//	...
//	defer provider.Close()
//	err = runApplication(provider) // in tests: sim.New(refmodel.Libfabric(), seed)
//
// It needs Linux, cgo, and the headers of libfabric 1.17 or later. Build with
// "-tags libfabric"; without the tag the package is empty.
//
// # Names
//
// Endpoints find each other by name in a directory. Processes that share
// Options.Dir are one fabric, also across hosts if its file system has working
// locks. As on the simulator, a name can be used once, so give each run an empty
// directory.
//
// When Open returns, the new connectionless endpoint and all the others know
// each other. Until then a send to its name gives [ofi.ErrInvalid], and a receive
// from it [ofi.ErrAgain]. Connect waits for its peer to listen, but not for Accept.
//
// # What it does for you
//
// Any Go memory may be posted. It is pinned until the post's final entry, and
// registered for as long if the provider asks for that. A goroutine drives each
// endpoint's progress, so that one which nobody polls still answers its peers.
// Closing a connectionless endpoint waits up to five seconds for its sends.
//
// # One-sided transfers
//
// Endpoints are [ofi.RMA], [ofi.Atomics] and [ofi.Counting]. Open gives
// [ofi.ErrUnsupported] if the provider lacks one of the Caps or Counters, and
// grants as many of the Order bits as it can. A counter's Wait polls.
//
// A transfer that is under way may go on after its region is closed. So a region's
// memory stays pinned until its endpoint closes: register the same buffers again
// rather than new ones, and put one to another use only once its peers are done.
// The buffer of a get that is unfinished when its endpoint closes may still be
// written. It is never collected, and must not be reused.
//
// # What it does not
//
// A call that the provider lacks gives [ofi.ErrUnsupported]. Those that the
// simulator has and many providers lack are Credits, Wait, a Peek with no tag, a
// tagged multi-receive buffer, and levels above [ofi.LevelDelivery]. Its
// [ofi.Allocator] gives ordinary memory for [ofi.SharedMemory], and no other.
//
// A provider's faults are passed on, and some overwrite memory or end the
// process: see docs/libfabric.md. To learn whether a run met one, pass the
// provider through a [history.Recorder], and check the history.
package libfabric
