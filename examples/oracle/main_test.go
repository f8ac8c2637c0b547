package main

func Example() {
	main()
	// Output:
	// open: legal
	// open: legal
	// send: legal
	// read: breaks level
	//   legal instead: [{"op":"read","ep":"A"},{"op":"read","ep":"A","result":"timeout"}]
	// recv: legal
	// read: legal
}
