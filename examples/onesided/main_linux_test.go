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
	// after the put's own notice: every byte of it
	// after a count of all the puts: every byte of it
	// after a message that waited for delivery: every byte of it
	// after a message fenced at delivery: every byte of it
}
