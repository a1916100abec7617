package addressing

import (
	"strings"
	"testing"
)

func FuzzARangeReadsBackAndItsPrefixesCoverItExactly(f *testing.F) {
	for _, seed := range []string{"192.0.2.3 - 192.0.2.200", "0.0.0.0/0", "::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "2001:db8::/64", "255.255.255.255"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRange(text)
		if err != nil {
			return
		}
		next, prefixes := r.From, r.Prefixes()
		for _, prefix := range prefixes {
			if prefix.Addr() != next || prefix != prefix.Masked() {
				t.Fatalf("%q has a gap before %s", text, prefix)
			}
			next = RangeOf(prefix).To.Next()
		}
		if again, err := ParseRange(r.String()); err != nil || again != r || next != r.To.Next() || len(prefixes) > 2*r.From.BitLen() {
			t.Fatalf("%q is %s, which reads back as %s, %v", text, prefixes, again, err)
		}
	})
}

// These become values of a property string, which has no escapes.
func FuzzAnAddressHasOneSpellingThatAddsNoProperty(f *testing.F) {
	for _, seed := range []string{" 192.0.2.21/255.255.255.0", "2001:DB8::21/64", "DHCP", "fe80::1%a,gw=b", "bc-24-11-00-00-01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mac := func(_ Family, text string) (string, error) { return NormalizeMAC(text) }
		for _, normalize := range []func(Family, string) (string, error){Normalize, NormalizeGateway, mac} {
			for _, family := range []Family{IPv4, IPv6} {
				once, _ := normalize(family, text)
				if twice, _ := normalize(family, once); twice != once || strings.ContainsAny(once, ",= \n") {
					t.Fatalf("%q became %q, then %q", text, once, twice)
				}
			}
		}
	})
}
