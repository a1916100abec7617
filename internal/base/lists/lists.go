// Package lists makes a new slice from another, by converting or by choosing its items. The standard package slices has neither.
package lists

import "slices"

// Map returns what convert makes of each item, in order. The result is never nil.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Where returns the items to keep, in order, and leaves the original as it is.
func Where[List ~[]T, T any](items List, keep func(T) bool) List {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
