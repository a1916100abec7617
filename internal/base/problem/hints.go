package problem

import (
	"cmp"
	"fmt"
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

// ImportHint is the way out for an object that exists and is not in this state. It ends in a block,
// so it goes last in a detail.
func ImportHint(resourceType, id string) string {
	return fmt.Sprintf("To manage it here, add this with this resource's address, and apply again:\n\n"+
		"  import {\n    to = %s.NAME\n    id = %q\n  }", resourceType, id)
}
