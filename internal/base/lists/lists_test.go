package lists

import (
	"slices"
	"strconv"
	"testing"
)

func TestMapKeepsTheOrderAndIsNeverNil(t *testing.T) {
	if got := Map([]int{2, 1}, strconv.Itoa); !slices.Equal(got, []string{"2", "1"}) {
		t.Errorf("got %q", got)
	}
	if Map(nil, strconv.Itoa) == nil {
		t.Error("no items gave nil")
	}
}

func TestWhereLeavesTheOriginalAsItIs(t *testing.T) {
	items := []int{1, 2, 3}
	got := Where(items, func(n int) bool { return n != 2 })
	if !slices.Equal(got, []int{1, 3}) || !slices.Equal(items, []int{1, 2, 3}) {
		t.Errorf("got %v, and the original is %v", got, items)
	}
}
