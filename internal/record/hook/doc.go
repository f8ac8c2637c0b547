// Package hook records what an unmodified program asks of libfabric.
//
// The hook is a C library, in src, that libfabric loads as a hook provider. [Build] compiles it, and [Settings.Environ] gives the
// variables that load it. Each process that uses libfabric then writes one log. [Watch] tells what a process is doing now,
// [NewLog] reads its calls, and [Symbols] names their callers.
//
// The library of [BuildPerturbing] has one more layer, src/perturb, between the recorder and the provider. It takes the freedoms of a
// [Perturbation], so the log shows a worse provider than the real one.
//
// A log holds facts in libfabric's terms, and leaves their meaning to its reader. It leaves out only polls that say nothing new.
// A poll is an empty read, a refused post, a failed peek, or a read of a counter that has not changed. Between two calls of a process
// that are not polls, each thread logs only the first of each poll, and at most 8 different ones.
package hook
