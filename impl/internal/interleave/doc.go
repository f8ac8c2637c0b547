// Package interleave runs a few threads in every order that can make a difference.
// Only tests use it.
//
// The threads are coroutines that call [Search.Step] before each shared access.
// A search saves no state: it runs them again from the start, along another path.
//
//	for s := new(interleave.Search); s.Next(); {
//		reset()
//		if s.Run(first, second) {
//			judge()
//		}
//	}
//
// Two orders that differ only in accesses which do not conflict end alike, so
// only one of them is run. The method is dynamic partial-order reduction with
// sleep sets. It puts no bound on preemptions.
package interleave
