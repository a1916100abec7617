package problem

import (
	"cmp"
	"slices"
	"strings"
)

// Choices lists the values that would have worked.
func Choices(values []string) string {
	const most = 20
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if len(values) > most {
		values = append(values[:most], "and more")
	}
	return cmp.Or(strings.Join(values, ", "), "(none is visible)")
}
