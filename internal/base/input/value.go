// Package input holds what a user has written, of which a plan may not know all.
package input

// Value is an input that may be unset, or not known until apply.
type Value[T any] struct {
	// V is the zero value unless the value is Known.
	V T
	// Set holds for an unknown value too, since hardly any turns out to be null.
	Set     bool
	Unknown bool
}

// Of is a known value.
func Of[T any](v T) Value[T] { return Value[T]{V: v, Set: true} }

// Later is a value that is not known until apply.
func Later[T any]() Value[T] { return Value[T]{Set: true, Unknown: true} }

// Known tells that the value is set, and that V holds it.
func (v Value[T]) Known() bool { return v.Set && !v.Unknown }

// Or is the other value if this one is unset.
func (v Value[T]) Or(other Value[T]) Value[T] {
	if v.Set {
		return v
	}
	return other
}

// Set is a list whose order does not count. It is sorted, and has no text twice.
type Set []string
