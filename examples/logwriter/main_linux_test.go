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
	// 3 committed:   <record 1><record 2><record 3>
	// 2 persistent:  <record 1><record 2><record 3>
	// server killed: <record 1><record 2><record 3>
	// recovered:     <record 1><record 2><record 3><record 4><record 5>
}
