package addressing

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// DefaultAnchorNetwork holds none of the reserved addresses.
const DefaultAnchorNetwork = "169.254.32.0/20"

// LinkLocal is where anchors lie.
var LinkLocal = netip.MustParsePrefix("169.254.0.0/16")

var reservedLinkLocal = []netip.Prefix{
	netip.MustParsePrefix("169.254.0.0/24"),     // RFC 3927
	netip.MustParsePrefix("169.254.255.0/24"),   // RFC 3927
	netip.MustParsePrefix("169.254.1.1/32"),     // Calico's gateway
	netip.MustParsePrefix("169.254.20.10/32"),   // node-local DNS
	netip.MustParsePrefix("169.254.116.108/32"), // Talos's host DNS
	netip.MustParsePrefix("169.254.169.254/32"), // metadata services
}

// ParseAnchorNetwork reads a link-local network that has room for anchors.
func ParseAnchorNetwork(text string) (netip.Prefix, error) {
	network, err := ParseNetwork(text)
	switch {
	case err != nil:
		return network, err
	case !LinkLocal.Contains(network.Addr()) || network.Bits() < LinkLocal.Bits() || network.Bits() > 28:
		return network, fmt.Errorf("%s is not a network of /16 to /28 within %s, such as %s", network, LinkLocal, DefaultAnchorNetwork)
	case isReservedLinkLocal(network):
		return network, fmt.Errorf("%s is reserved, as are all of the first and last /24 of %s: take another, such as %s", network, LinkLocal, DefaultAnchorNetwork)
	}
	return network, nil
}

func isReservedLinkLocal(network netip.Prefix) bool {
	return slices.ContainsFunc(reservedLinkLocal, func(p netip.Prefix) bool { return p.Bits() <= network.Bits() && p.Overlaps(network) })
}

// Anchor is a node's /32 in a network from ParseAnchorNetwork. Running nodes hold these, so neither
// the hash nor the reserved addresses may ever change.
func Anchor(network netip.Prefix, cluster, name string) (netip.Prefix, error) {
	if cluster == "" || name == "" {
		return netip.Prefix{}, errors.New("an anchor needs both the cluster's name and the node's")
	}
	hostBits := uint16(1<<(32-network.Bits()) - 1)
	for sum := sha256.Sum256([]byte(cluster + "/" + name)); ; sum = sha256.Sum256(sum[:]) {
		address := network.Addr().As4()
		binary.BigEndian.PutUint16(address[2:], binary.BigEndian.Uint16(address[2:])|binary.BigEndian.Uint16(sum[:])&hostBits)
		if anchor := netip.PrefixFrom(netip.AddrFrom4(address), 32); !isReservedLinkLocal(anchor) {
			return anchor, nil
		}
	}
}
