// Package transport measures impl between two pinned processes, in turn with
// the benchmark tools of libfabric and UCX.
//
// [Run] starts the program again in a network namespace of its own, where
// [RunIsolated] runs the rounds. A round is a series of heats, and a heat is a
// few measurements that are compared with each other. Each of ours is a job,
// whose two sides are the program once more, in [Serve].
//
// A host may move virtual CPUs closer or further apart at any time. So a bare
// cache line is timed around every measurement, and that gives the heat its placement.
//
// To add a figure, note it in a heat of figures_linux.go.
package transport
