// Package linearizability judges recorded histories against package refmodel.
//
// A history is legal if each call can be given an instant within its interval
// such that the model, taking hidden steps in between, produces every result.
//
//	h, _, err := history.Parse(file)
//	...
//	result, err := linearizability.Check(ctx, h, linearizability.Options{})
//	...
//	for _, f := range result.Findings {
//		fmt.Println(f.Rule, f.Message)
//	}
//
// Every verdict but [Unknown] is proved. [OK] rests on a run of the model that
// was found and replayed, and a finding on a count or on a search that left no
// order untried. Treat Unknown as a failure in tests.
//
// A history proves nothing about what never happened unless it ends in an idle:
// a provider that does nothing is linearizable.
//
// [WriteHTML] draws a result. [Model] is for those who drive porcupine
// themselves. docs/checking.md explains how the checker works.
package linearizability
