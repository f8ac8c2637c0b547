package main

import (
	"testing"

	"github.com/ofispec/ofispec/examples/internal/twin"
)

func TestMain(m *testing.M) {
	if twin.IsServer() {
		main()
	} else {
		m.Run()
	}
}

func Example() {
	main()
	// Output:
	// sent 1000 messages through a queue of 8, with no part refused
	// received 1000 whole messages
}
