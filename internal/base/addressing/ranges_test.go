package addressing

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestRangesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7":                "192.0.2.7/32",
		" 192.0.2.7 - 192.0.2.9 ":  "192.0.2.7-192.0.2.9",
		"192.0.2.16-192.0.2.31":    "192.0.2.16/28",
		"0.0.0.0-255.255.255.255":  "0.0.0.0/0",
		"2001:DB8::-2001:db8:0::3": "2001:db8::/126",
		"::/0":                     "::/0",
	} {
		if got, err := ParseRange(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", text, got, err, want)
		}
	}
}

func TestBadRangesNameTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "not an address",
		"192.0.2.7-9":           "192.0.2.200-192.0.2.220",
		"192.0.2.0/33":          "not an address",
		"fe80::1%eth0":          "not an address",
		"::ffff:192.0.2.7":      "not an address",
		"192.0.2.9-192.0.2.7":   `"192.0.2.7-192.0.2.9"`,
		"192.0.2.9-2001:db8::1": "mixes",
		"192.0.2.9/24":          `"192.0.2.0/24"`,
	} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v lacks %q", text, err, want)
		}
	}
}

func TestRangesAgreeWithCountingTheirAddresses(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	at := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{255, 255, byte(254 + n/256), byte(n)}) }
	draw := func() (int, int) {
		a, b := random.IntN(512), random.IntN(512)
		return min(a, b), max(a, b)
	}
	for range 500 {
		from, to := draw()
		r := Range{at(from), at(to)}
		if again, err := ParseRange(r.String()); err != nil || again != r {
			t.Fatalf("%s read back as %v, %v", r, again, err)
		}
		otherFrom, otherTo := draw()
		prefixes, shared := r.Prefixes(), false
		for n := range 512 {
			inside, covers := from <= n && n <= to, 0
			shared = shared || inside && otherFrom <= n && n <= otherTo
			for _, prefix := range prefixes {
				if prefix.Contains(at(n)) {
					covers++
				}
			}
			if r.Contains(at(n)) != inside || covers > 1 || (covers == 1) != inside {
				t.Fatalf("%s in %s: Contains is %v and %d of %v cover it", at(n), r, r.Contains(at(n)), covers, prefixes)
			}
		}
		if other := (Range{at(otherFrom), at(otherTo)}); r.Overlaps(other) != shared {
			t.Fatalf("%s overlaps %s: want %v", r, other, shared)
		}
		if r.Overlaps(RangeOf(netip.MustParsePrefix("::/0"))) {
			t.Fatalf("%s overlaps IPv6", r)
		}
	}
}
