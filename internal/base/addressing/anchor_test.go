package addressing

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestAnAnchorIsInItsNetworkAndNeverReserved(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	taken := []string{"169.254.169.254", "169.254.20.10", "169.254.116.108", "169.254.1.1"}
	near := append([]string{"169.254.0.9", "169.254.255.9", "169.254.40.1"}, taken...)
	for range 20000 {
		network := netip.PrefixFrom(netip.MustParseAddr(near[random.IntN(len(near))]), 16+random.IntN(13)).Masked()
		third := network.Addr().As4()[2]
		_, err := ParseAnchorNetwork(network.String())
		if reserved := network.Bits() >= 24 && (third == 0 || third == 255); reserved != (err != nil) {
			t.Fatalf("%s: %v", network, err)
		} else if reserved {
			continue
		}
		anchor, err := Anchor(network, "prod", fmt.Sprint("node-", random.Uint32()))
		third = anchor.Addr().As4()[2]
		if err != nil || anchor.Bits() != 32 || !network.Contains(anchor.Addr()) || third == 0 || third == 255 || slices.Contains(taken, anchor.Addr().String()) {
			t.Fatalf("%s gave %s, %v", network, anchor, err)
		}
	}
	for _, reserved := range reservedLinkLocal {
		if netip.MustParsePrefix(DefaultAnchorNetwork).Overlaps(reserved) {
			t.Errorf("the default network holds %s", reserved)
		}
	}
}
