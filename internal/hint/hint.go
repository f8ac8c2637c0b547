// Package hint holds a type that the released signatures of package refmodel name.
package hint

// Hints has no use. Only nil can be passed for it from outside this module.
type Hints struct{}
