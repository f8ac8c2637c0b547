// Package worker puts one endpoint of a provider behind a small JSON Lines
// protocol, which docs/worker-protocol.md describes.
//
// A worker owns the buffers: it fills them, guards them, identifies what
// arrives in them, and overwrites them as soon as the contract allows. It keeps
// no clock and judges nothing.
//
// [Serve] is the worker's side, for any [ofi.Provider]. The coordinator's side
// is a [Worker]: a child [Process], or a [Local] that runs the same code with no
// pipe in between.
package worker
