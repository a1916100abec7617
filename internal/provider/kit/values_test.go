package kit

import (
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func TestUnknownNumbersAreCountedAndNotTakenForZero(t *testing.T) {
	for name, test := range map[string]struct {
		set     types.Set
		known   []int
		unknown int
	}{
		"null":           {types.SetNull(types.Int64Type), nil, 0},
		"known":          {NumberSet([]int{100, 101}), []int{100, 101}, 0},
		"partly unknown": {types.SetValueMust(types.Int64Type, []attr.Value{types.Int64Unknown(), types.Int64Value(100)}), []int{100}, 1},
		"wholly unknown": {types.SetUnknown(types.Int64Type), nil, 1},
	} {
		if known, unknown := KnownNumbers(test.set); !slices.Equal(known, test.known) || unknown != test.unknown {
			t.Errorf("%s: got %v and %d unknown", name, known, unknown)
		}
	}
}
