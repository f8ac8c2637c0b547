// Package proptest tests a provider against the contract, from an ordinary Go test:
//
//	func TestContract(t *testing.T) {
//		proptest.Run(t, mytransport.New())
//	}
//
// [Run] plays a directed scenario for each rule, and then random ones drawn
// with rapid from a fixed seed. It uses several goroutines on an endpoint,
// guards every buffer, and overwrites each the moment the contract allows. Each
// run is recorded and judged by package linearizability.
//
// The provider may answer [ofi.ErrUnsupported] to whatever it lacks. With -v the
// test logs how often each rule was put to the test, and which never were.
//
// A failure is shrunk to a few calls, printed with the rule that it breaks, and
// saved under testdata/ofispec as a history that "ofispec check" reads. The
// environment steers a run without a change to the test:
//
//	OFISPEC_REPLAY=FILE   run only the scenario of a saved history
//	OFISPEC_RUNS=N        the number of random scenarios
//	OFISPEC_SEED=N        the seed of the first one
//
// To have endpoints killed, pass [AcrossProcesses], or give the provider a method
//
//	Crash(ofi.Addr) error
//
// A provider that needs no time to pass, as a simulator does not, can make the
// run fast and repeatable with a method
//
//	Settle()
//
// after which polls return everything that is owed.
package proptest
