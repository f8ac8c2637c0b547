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
	// received 8388608 bytes, of which 8388608 are 'a'
	// received 8388608 bytes, of which 8388608 are 'b'
	// received 8388608 bytes, of which 8388608 are 'c'
}
