package yamltext

import (
	"fmt"
	"strings"
	"testing"
)

func TestAliasesCountAsWhatTheyStandFor(t *testing.T) {
	doubling := "a0: &a0 x\n"
	for i := range 100 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		text        string
		least, most int
	}{
		"none":                {"a: b && c *\n", 12, 12},
		"a text three times":  {"a: &a " + long + "\nb: [*a, *a]\n", 3000, 3100},
		"in a later document": {"a: b\n---\na: &a {k: " + long + "}\nb: {<<: *a}\n", 2000, 2100},
		"a cycle":             {"a: &a [*a]\n", 11, 20},
		"100 doublings":       {doubling, ceiling, ceiling},
	} {
		if got := ExpandedSize(c.text); got < c.least || got > c.most {
			t.Errorf("%s: got %d, want %d to %d", name, got, c.least, c.most)
		}
	}
}
