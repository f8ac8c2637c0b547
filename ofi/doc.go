// Package ofi is the vocabulary that the rest of ofispec shares: what a
// provider offers, what an application posts, and what it reads back. It holds
// no logic. The meaning of each call is set out in docs/semantics.md and made
// executable by package refmodel.
//
// An application opens an [Endpoint] from a [Provider], posts buffers, and
// reads one [Entry] for each post:
//
//	ep, err := provider.Open("client", ofi.Config{})
//	...
//	err = ep.Send(request, ofi.Send{To: "server", Context: 1, Level: ofi.LevelDelivery})
//	...
//	var entries [16]ofi.Entry
//	n, err := ep.Read(ctx, entries[:])
//
// A buffer belongs to the provider from its post until its final entry is read.
// Refusals are [Errno] values, perhaps wrapped: test them with [errors.Is].
//
// Some endpoints also offer [RMA], [Atomics] and [Counting], which [As] finds.
//
// To have a transport of your own tested, implement [Provider] and [Endpoint],
// and embed [Unsupported] for whatever it lacks.
package ofi
