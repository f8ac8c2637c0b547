// Package apptest tests an application against the worst provider that is still legal:
//
//	func TestExchange(t *testing.T) {
//		apptest.Run(t, func(p ofi.Provider) error {
//			// Open endpoints on p, start goroutines, and return an error if the result is wrong.
//		})
//	}
//
// The application runs as it is written, with its own goroutines, mutexes, contexts and timers.
// [Run] owns the provider's choices, the order of the goroutines' calls, and the clock,
// which moves only when nothing else can. See examples/rpc for a whole one.
//
// The provider is that of package sim, with all its optional interfaces. It is an
// [ofi.Recoverer], and has the method Crash(ofi.Addr) error.
//
// # Hostile choices
//
// In the friendly run, messages move at once, goroutines take turns, and nothing is refused, lost
// or reordered. Each departure from that is one hostile choice: to refuse a post, say, or to hold a
// message or a goroutine back until nothing else can move. A goroutine may be held before its call takes effect or after,
// so another may read the entry of a post that has yet to return. If the application pauses for up to 100 ms before
// each poll, one choice also leaves the transfers where they are for such a pause. A failure is shrunk to as few
// choices as can be found, told as a story, and saved as the list of them.
//
// # What fails
//
// A run fails if the function returns an error or panics, if it hangs, or on a misuse, even a harmless one:
//
//   - a buffer is written or freed while it is lent (a write of the same bytes cannot be seen);
//   - it is posted again, unless both posts only read it;
//   - in the strict profile, a context is used twice at once, or a connection ended with sends outstanding.
//
// A hang is a long time on the clock in which nothing happens ([Patience]), or a run with no end ([Steps]).
//
// Prefer an error to t.Error, after which a failure cannot be shrunk.
//
// # A panic on another goroutine
//
// That ends the process, as always in Go. But [Run] keeps an idle process as a watcher,
// which then runs that one test again in new processes, until the failure is shrunk and saved.
// Its story follows Go's trace. From then on the saved run is tried in a new process,
// so it is an ordinary failure, and the other tests go on.
//
// For this the test must come to the same call of Run when it is run alone, and TestMain and init functions
// must bear being run again meanwhile, also after the bug is mended, while the file is there. If the new process
// does not get that far, the saved run is tried in the test's own. Such a failure is not replayed to look for a race
// of the application's own.
//
// On Unix the watcher waits in /bin/sh. Elsewhere it is the test binary, so each call of Run may run init functions again.
// Run replaces any file given to [runtime/debug.SetCrashOutput].
//
// # Every behaviour
//
// A behaviour is all that the application can observe in a run: the order of its calls, their answers,
// and the bytes of its buffers. [Exhaustive] tries each that needs no more hostile choices than its
// bound, and skips a run when it comes to a state that it has searched from. So that there is an end,
//
//   - an endpoint does not make the same needless refusal or empty answer twice running;
//   - a call that changed nothing, made again from the same place, waits until something has changed or nothing else can move;
//   - with [Unbounded], a call returns as soon as it has taken effect;
//   - a gap in a multi-receive buffer is 0, 1 or 63 bytes, a credit answer is all or nothing, and a put or get is torn once, at its first, middle or last word.
//
// Random runs keep only to the last.
//
// # Limits
//
// What goroutines do between two calls is not steered: which gets a lock first, which of two timers
// for the same instant fires first, or which case a select takes. If that defeats a replay, the report says so.
//
// A loop that waits must block, call the provider or call [runtime.Gosched]. One that only spins is never stopped.
//
// A goroutine that is in a call when its run ends is ended there, and runs only its deferred functions.
//
// The function runs in a bubble of [testing/synctest], so it must not wait for real input or for
// goroutines from outside, nor leave a channel or a cancel function to t.Cleanup.
//
// Time passes while goroutines wait for a sync.Mutex, RWMutex or Once, though in a plain bubble it does not.
// For that, one file writes to the private data of Go's runtime, once a probe has found its layout to be as expected.
// On a release of Go where it is not, a run that needs this fails as undecided, and names the release. Other runs are unaffected.
//
// Nobody can tell who holds a mutex. If that is a goroutine from outside, as it may be for a log, it gets 100 ms
// of real time while it computes or writes, and 1 ms otherwise. Then the clock moves on without it.
//
// Goroutines that a run leaves waiting for ever cannot be ended, and slow later runs in which a mutex is waited for.
// A test that passes logs those of its first run.
//
// The process runs on one processor meanwhile, and parallel tests that call Run take turns.
//
// # Environment
//
//	OFISPEC_RUNS=N   the number of random runs
//	OFISPEC_SEED=N   their seed
package apptest
