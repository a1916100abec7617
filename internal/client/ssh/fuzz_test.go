package ssh

import (
	"net"
	"testing"
)

func FuzzAnAddressHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"ssh://PVE1:022/", "2001:db8::1", "[fe80::1%eth0]:22", "root@pve1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseAddress(text, "it")
		if err != nil {
			return
		}
		_, _, splitErr := net.SplitHostPort(address)
		if again, err := parseAddress(address, "it"); err != nil || splitErr != nil || again != address {
			t.Fatalf("%q became %q, then %q, %v", text, address, again, err)
		}
	})
}
