// Package proof holds only tests: they model-check and fuzz the shipped engine on
// a simulated kernel. docs/transport-proof.md explains them.
package proof
