// Package simulator is the contract run as a provider, with real buffers.
//
// The contract decides what may happen, and the simulator only chooses among that.
// Its choices come from a seed ([New], for package sim), or from a driver ([NewSteered],
// for package apptest). A seeded provider takes hidden steps inside calls, as it likes.
// A steered one takes them when it is told to, and asks about each freedom only where that matters.
// Both go through the few functions of choice.go.
package simulator
