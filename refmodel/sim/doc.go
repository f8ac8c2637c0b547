// Package sim is the worst provider that the contract allows. It runs the
// contract's state machine in memory, with real buffers, and wherever that
// leaves a choice it makes one from a seed. An application that works on a
// friendly transport by luck fails here, and fails again with the same seed.
//
//	for seed := range uint64(500) {
//		provider := sim.New(refmodel.Libfabric(), seed)
//		if err := runApplication(provider); err != nil {
//			t.Fatalf("seed %d: %v", seed, err)
//		}
//	}
//
// For an application with goroutines, and to have a failure replayed, shrunk and explained, use package apptest.
//
// # What it does to you
//
// Each seed has habits of its own, so try a few hundred. Between them they:
//
//   - read a send's buffer as late as they may, and complete sends in any order;
//   - hold a send, at any level, until its message has a receive;
//   - refuse posts that no credit covers, and answer for the fullest of several
//     hidden queues, one for each target and size class;
//   - return short or empty polls while entries are ready;
//   - leave gaps in multi-receive buffers, and truncate or move on when one runs short;
//   - lose what a cancel, a close, a crash or a broken connection lets them lose,
//     and fail sends whose messages were received;
//   - in the libfabric profile: reorder receive entries, omit sources, block
//     messages and acknowledgements behind an unwanted message, fail a message that
//     is too long at its sender, break a connection on a truncation, drop a broken
//     connection's entries and events, and give an error with no context after a peer has gone;
//   - in that of a release, from [refmodel.ProfileOf]: release a buffer with an error
//     that overtakes its other entries, and before 2.1 also disable both endpoints
//     on a truncation, and never end a send to a peer that is gone.
//
// It does not use libfabric's freedom to call anything unsupported, except for
// commit and finish, which that profile lacks.
//
// # One-sided transfers
//
// Its endpoints have every feature of [ofi.Caps], and counters of every kind, if
// they are opened with them. A region is your own buffer, which changes only
// inside calls: spin on [ofi.Region.Look], not on the bytes. Between them the seeds:
//
//   - tear puts and gets, move their pieces in any order, and land them as late as they may;
//   - go on writing after an error entry, cut a put short at deregister, and give its key out again;
//   - let a denied put succeed below delivery;
//   - count before or after the notice, and in any order;
//   - in the libfabric profile: tear words, write bytes twice, land a put after
//     deregister, leave bytes of a refused put or an overrun, hold a transfer behind
//     an unwanted message, reorder notices, and spoil a word that is read or put under an atomic;
//   - there too, grant only some of the bits in [ofi.Config.Order], and those with limits, differently at each endpoint;
//   - there too, keep a denial silent, or have it fail or lose its neighbours or
//     break the connection; count after the entry, count peeks and denials, and wait through an old error.
//
// Each endpoint is a domain of its own, with no registration cache, and a notice uses up no receive.
//
// # Progress and time
//
// There is no clock and no goroutine: the provider moves only inside calls. A
// correct application finishes, whether it polls or blocks. A blocking call
// sleeps only if nothing but another goroutine's call can satisfy it, so with a
// context that has already ended it tells at once whether it would hang.
//
// One goroutine can set up both ends of a connection: Listen, then Connect,
// which returns without waiting for Accept.
//
// [Provider.Settle] stands for the passing of time, and [Provider.Crash] for
// the death of a process.
//
// Queues may be deep: a post, a poll or a hidden step takes no pass over them.
// An idle, a shutdown and a close each take one, and so does matching at an
// endpoint with more than eight ignore masks. So do a fence, a denial, and each
// step of a put, get or atomic, over those in flight. Small queues find more bugs.
//
// All methods are safe for concurrent use. A seed repeats exactly if the calls
// come in the same order, as they do from one goroutine.
package sim
