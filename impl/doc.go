// Package impl is a transport between the processes of one Linux machine, over
// shared memory. It keeps the strict profile of docs/semantics.md, and
// docs/transport.md describes how.
//
// Endpoints find each other by name:
//
//	provider, err := impl.New(impl.Options{})
//	...
//	ep, err := provider.Open("client", ofi.Config{})
//	...
//	defer ep.Close()
//	err = ep.Send(request, ofi.Send{To: "server", Context: 1, Level: ofi.LevelDelivery})
//	...
//	var entries [16]ofi.Entry
//	n, err := ep.Read(ctx, entries[:])
//
// A send to a name that no live endpoint has, yet or any more, is refused with
// [ofi.ErrPeerGone] and has no effect, so a client may retry until its server is up.
//
// # Progress
//
// Data moves only inside the application's calls, so both sides must keep
// reading: Poll for the lowest latency, or Read, which spins briefly and then
// sleeps. A message of up to 16 KiB normally leaves its sender at once. A longer
// one waits there until the peer has posted a receive for it.
//
// An endpoint is safe for any number of goroutines. If only one uses it at a time,
// [Options].SingleGoroutine saves the lock.
//
// # Memory
//
// Every endpoint is an [ofi.Allocator]. A long message from [ofi.SharedMemory] is
// copied once, by its receiver; from other memory it is copied twice. A message
// received into [ofi.PersistentMemory], all of an allocation or any part, with
// [ofi.Recv].Persistent set, survives the death of the process until its bytes are
// written, reposted or freed, and [Provider.Recover] returns it.
//
// # One-sided transfers
//
// Every endpoint is also an [ofi.RMA], an [ofi.Atomics] and an [ofi.Counting]: ask
// for what you need in [ofi.Config]. A peer reads and writes a region in
// memory from Alloc itself, with one copy and no call at the target. Any other
// memory works too, but then the target must keep reading, or wait on a counter.
// Check the result of a region's Close before you reuse its memory: if peers are
// stopped in the middle of transfers it can fail, and must then be called again.
//
// # Failure
//
// When a peer closes or dies, sends and transfers to it end with [ofi.ErrPeerGone], and an
// [ofi.EventError] names it if sends that had already ended may be lost. A peer
// that damages the memory it shares is cut off in the same way, with [ofi.ErrIO].
package impl
