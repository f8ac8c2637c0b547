package ofi

// Optional is a value that may be absent. The zero Optional is absent.
type Optional[T comparable] struct {
	Value   T
	Present bool
}

// Some returns an Optional that holds v.
func Some[T comparable](v T) Optional[T] {
	return Optional[T]{Value: v, Present: true}
}
