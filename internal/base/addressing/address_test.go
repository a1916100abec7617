package addressing

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestAddressesHaveOneSpelling(t *testing.T) {
	for _, c := range []struct {
		family     Family
		text, want string
	}{
		{IPv4, " DHCP\n", "dhcp"},
		{IPv4, "none", ""},
		{IPv4, "192.0.2.21/255.255.255.0", "192.0.2.21/24"},
		{IPv4, "192.0.2.0/31", "192.0.2.0/31"},
		{IPv6, "2001:DB8:0:0::21/64", "2001:db8::21/64"},
		{IPv6, "auto", "auto"},
	} {
		if got, err := Normalize(c.family, c.text); got != c.want || err != nil {
			t.Errorf("%q: got %q, %v", c.text, got, err)
		}
	}
}

func TestBadAddressesNameTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.21":                    `"192.0.2.21/24"`,
		"192.0.2.2510/24":               "not an IPv4 address",
		"2001:db8::1/64":                "not an IPv4 address",
		"auto":                          "not an IPv4 address",
		"192.0.2.21/33":                 "from 1 to 32",
		"192.0.2.21/255.0.255.0":        "from 1 to 32",
		"192.0.2.0/24":                  "host's address",
		"192.0.2.255/24":                "host's address",
		"ip=192.0.2.21/24,gw=192.0.2.1": "own attribute",
	} {
		if _, err := Normalize(IPv4, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v lacks %q", text, err, want)
		}
	}
}

func TestAcceptedAddressesAreStableAndStayOneValue(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	accepted := 0
	for range 20000 {
		text := []byte([]string{"192.0.2.21/24", "2001:db8::21/64"}[random.IntN(2)])
		text[random.IntN(len(text))] = "0123456789aF:./,=% "[random.IntN(19)]
		for _, family := range []Family{IPv4, IPv6} {
			got, err := Normalize(family, string(text))
			if err != nil {
				continue
			}
			accepted++
			if again, _ := Normalize(family, got); again != got || strings.ContainsAny(got, ",=% ") {
				t.Fatalf("%q became %q, then %q", text, got, again)
			}
		}
	}
	if accepted == 0 {
		t.Fatal("nothing was accepted")
	}
}

func TestPrimarySkipsVIPsAndSticks(t *testing.T) {
	var onNIC []netip.Prefix
	for _, text := range []string{"192.0.2.10/32", "169.254.1.1/16", "fe80::1/64", "192.0.2.21/24", "192.0.2.22/24", "2001:db8::7/128"} {
		onNIC = append(onNIC, netip.MustParsePrefix(text))
	}
	for previous, want := range map[string]string{"": "192.0.2.21", "192.0.2.22": "192.0.2.22", "192.0.2.99": "192.0.2.21"} {
		if got := Primary(IPv4, onNIC, previous); got != want {
			t.Errorf("after %q: got %q", previous, got)
		}
	}
	if got := Primary(IPv6, onNIC, ""); got != "" {
		t.Errorf("SLAAC took %q", got)
	}
	if got := PrimaryLease(onNIC, ""); got != "2001:db8::7" {
		t.Errorf("DHCPv6 took %q", got)
	}
}
