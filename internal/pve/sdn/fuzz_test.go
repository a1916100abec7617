package sdn

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzAnAliasKeepsItsRangeAndAForeignOneHasNoFields(f *testing.F) {
	f.Add("10.50.0.0/24", int64(1450))
	f.Add("theirs cidr=10.0.0.0/8 mtu=1", int64(0))
	f.Fuzz(func(t *testing.T, text string, mtu int64) {
		if !strings.HasPrefix(text, mark) && markField(text, "cidr")+markField(text, "mtu") != "" {
			t.Fatalf("%q passes for a mark", text)
		}
		if cidr, err := ParseCIDR(text); err == nil {
			written := alias(Network{CIDR: cidr, MTU: mtu})
			if markField(written, "cidr") != cidr.String() || markField(written, "mtu") != strconv.FormatInt(mtu, 10) {
				t.Fatalf("%q does not read back", written)
			}
		}
	})
}
