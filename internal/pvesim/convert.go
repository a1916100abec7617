package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/param"
)

// atoi reads a number that has been checked. Absent is 0.
func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// setText adds a key unless its value is empty.
func setText(o object, key, value string) {
	if value != "" {
		o[key] = value
	}
}

// typed turns a stored value into a JSON number where its schema says that it is one.
func typed(set param.Set, key, value string) any {
	if kind := set[key].Type; kind == "boolean" || kind == "integer" {
		return atoi(value)
	}
	return value
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
