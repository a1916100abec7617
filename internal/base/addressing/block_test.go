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
				if err == nil {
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
