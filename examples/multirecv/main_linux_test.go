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
	// 100 requests done; 33 were truncated and sent again
}
