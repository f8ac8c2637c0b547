package calls

import "iter"

// Fields is a set of fields. It is two words and not an array, so that it stays in registers.
type Fields struct{ low, high uint64 }

// FieldsOf returns the set of the given fields.
func FieldsOf(members ...Field) Fields { return Fields{}.With(members...) }

// AllFields holds every field.
var AllFields = func() (all Fields) {
	for f := FieldVersion; int(f) < len(fieldNames); f++ {
		all.Add(f)
	}
	return all
}()

// A shift by 64 or more gives 0, so each field lands in one word.
func (f Field) set() Fields { return Fields{1 << f, 1 << (f - 64)} }

// Add puts a field into the set.
func (s *Fields) Add(f Field) { *s = s.Plus(f.set()) }

// With returns the set with more fields.
func (s Fields) With(more ...Field) Fields {
	for _, f := range more {
		s.Add(f)
	}
	return s
}

// Without returns the set less one field.
func (s Fields) Without(f Field) Fields { return s.Minus(f.set()) }

// Plus returns the union.
func (s Fields) Plus(t Fields) Fields { return Fields{s.low | t.low, s.high | t.high} }

// Minus returns the difference.
func (s Fields) Minus(t Fields) Fields { return Fields{s.low &^ t.low, s.high &^ t.high} }

// Among returns the intersection.
func (s Fields) Among(t Fields) Fields { return Fields{s.low & t.low, s.high & t.high} }

// Has reports whether f is in the set.
func (s Fields) Has(f Field) bool { return s.Meets(f.set()) }

// Meets reports whether the sets share a field.
func (s Fields) Meets(t Fields) bool { return s.low&t.low|s.high&t.high != 0 }

// IsEmpty reports whether the set has no field.
func (s Fields) IsEmpty() bool { return s == Fields{} }

// Each yields the fields of the set, in order.
func (s Fields) Each() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for f, rest := FieldVersion, s; !rest.IsEmpty(); f, rest = f+1, rest.Without(f) {
			if rest.Has(f) && !yield(f) {
				return
			}
		}
	}
}
