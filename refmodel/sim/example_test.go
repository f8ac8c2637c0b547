package sim_test

import (
	"context"
	"fmt"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// A sender that reuses its buffer at once works on any provider that copies
// small messages eagerly. The simulator shows that nothing promised it would.
func Example() {
	received := func(seed uint64, inject bool) string {
		provider := sim.New(refmodel.Strict(), seed)
		sender, _ := provider.Open("sender", ofi.Config{})
		receiver, _ := provider.Open("receiver", ofi.Config{})

		source, target := []byte("first"), make([]byte, 5)
		_ = receiver.Recv(target, ofi.Recv{})
		_ = sender.Send(source, ofi.Send{To: "receiver", Inject: inject})
		copy(source, "later")
		_, _ = receiver.Read(context.Background(), make([]ofi.Entry, 1))
		return string(target)
	}
	fmt.Println(received(1, false))
	fmt.Println(received(1, true))
	// Output:
	// later
	// first
}
