package addressing

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"testing"
)

func TestBlocksCoverANetworkFromItsEleventhAddressUpToItsBroadcast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		host := netip.AddrFrom4([4]byte{byte(random.Uint()), byte(random.Uint()), byte(random.Uint()), byte(random.Uint())})
		network, err := ParseNetwork(netip.PrefixFrom(host, 20+random.IntN(13)).Masked().String())
		if err != nil {
			t.Fatal(err)
		}
		want := network.Addr()
		for range 11 {
			want = want.Next()
		}
		for n := int64(0); ; n, want = n+1, want.Next() {
			got, err := NodeAddress(network, n/BlockSize, n%BlockSize)
			if !network.Contains(want.Next()) {
				if err == nil && network.Bits() < 26 {
					t.Fatalf("%s has no node %d, but gave %s", network, n, got)
				}
				break
			}
			if got != want {
				t.Fatalf("node %d of %s is %s (%v), want %s", n, network, got, err, want)
			}
		}
	}
}

func TestPlacesOutsideEveryBlockAreRefused(t *testing.T) {
	everything := netip.MustParsePrefix("0.0.0.0/0")
	for _, place := range [][2]int64{{-1, 0}, {0, -1}, {0, 50}, {math.MaxInt64, 0}, {math.MaxInt64/50 + 1, 0}, {1 << 32 / 50, 49}} {
		if got, err := NodeAddress(everything, place[0], place[1]); err == nil {
			t.Errorf("block and index %v gave %s", place, got)
		}
	}
}

func TestASmallNetworkHasSmallBlocks(t *testing.T) {
	for _, c := range []struct {
		cidr         string
		block, index int64
		want         string
	}{
		{"192.0.2.64/26", 1, 1, "192.0.2.126"}, {"192.0.2.64/26", 1, 2, "192.0.2.87"}, {"192.0.2.64/26", 2, 0, "192.0.2.95"},
		{"192.0.2.32/27", 0, 8, "192.0.2.51"}, {"192.0.2.32/27", 1, 0, "192.0.2.48"}, {"192.0.2.32/27", 1, 14, "192.0.2.62"}, {"192.0.2.32/27", 3, 0, "192.0.2.58"},
		{"192.0.2.16/28", 0, 2, "192.0.2.29"}, {"192.0.2.16/28", 1, 0, "192.0.2.19"},
		{"192.0.2.32/27", 1, 15, "invalid IP"}, {"192.0.2.32/27", 4, 0, "invalid IP"}, {"192.0.2.16/28", 0, 4, "invalid IP"},
	} {
		if got, err := NodeAddress(netip.MustParsePrefix(c.cidr), c.block, c.index); got.String() != c.want || got.IsValid() != (err == nil) {
			t.Errorf("index %d of block %d in %s is %s (%v), want %s", c.index, c.block, c.cidr, got, err, c.want)
		}
	}
}

// A change of these would renumber running nodes.
func TestIPv6AddressesAreTheSameInEveryRelease(t *testing.T) {
	network := netip.MustParsePrefix("2001:db8:0:7::/64")
	for want, got := range map[string]netip.Addr{
		"2001:db8:0:7::61": NumberedIPv6(network, 61), "2001:db8:0:7::6:5534": NumberedIPv6(network, 65534), "2001:db8:0:7:0:1cd5:7616:d526": NamedIPv6(network, "prod-cp-1"),
	} {
		if got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
