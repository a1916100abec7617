// Package addressing reads the addresses that users write, and picks a node's primary one.
package addressing

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Family is IPv4 or IPv6.
type Family int

// The two families.
const (
	IPv4 Family = 4
	IPv6 Family = 6
)

// The ways to get an address other than naming one. None is stored as the empty string.
const (
	DHCP = "dhcp"
	Auto = "auto"
	None = "none"
)

func (f Family) holds(a netip.Addr) bool {
	return a.Zone() == "" && !a.Is4In6() && a.Is4() == (f == IPv4)
}

func (f Family) example() netip.Prefix {
	if f == IPv4 {
		return netip.MustParsePrefix("192.0.2.21/24")
	}
	return netip.MustParsePrefix("2001:db8::21/64")
}

// Normalize returns an interface address in its one spelling: a CIDR, DHCP, Auto, or "" for None.
func Normalize(family Family, text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case text == None:
		return "", nil
	case text == DHCP, text == Auto && family == IPv6:
		return text, nil
	case strings.Contains(text, "="):
		return "", fmt.Errorf("%q is Proxmox's ipconfig syntax. Write the address alone, as in %q, and the gateway in its own attribute", text, family.example())
	}
	host, mask, hasMask := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	if err != nil || !family.holds(address) {
		return "", fmt.Errorf("%q is not an IPv%d address. Write one with its prefix length, as in %q, or %q", text, family, family.example(), DHCP)
	}
	if !hasMask {
		return "", fmt.Errorf("%q has no prefix length. Add the subnet's, as in \"%s/%d\"", text, address, family.example().Bits())
	}
	prefix, err := withMask(address, mask)
	if err != nil {
		return "", fmt.Errorf("%q has an impossible prefix length. Write one from 1 to %d, as in \"%s/%d\"", text, address.BitLen(), address, family.example().Bits())
	}
	if !address.IsGlobalUnicast() && !address.IsLoopback() && !address.IsLinkLocalUnicast() || isSubnetEdge(prefix) {
		return "", fmt.Errorf("%q is a network, broadcast or otherwise reserved address. Choose a host's address in that subnet", text)
	}
	return prefix.String(), nil
}

// withMask also takes a dotted netmask.
func withMask(address netip.Addr, mask string) (netip.Prefix, error) {
	if dotted, err := netip.ParseAddr(mask); err == nil && dotted.Is4() && address.Is4() {
		ones, _ := net.IPMask(dotted.AsSlice()).Size()
		mask = fmt.Sprint(ones)
	}
	prefix, err := netip.ParsePrefix(address.String() + "/" + mask)
	if err == nil && prefix.Bits() == 0 {
		return prefix, errors.New("no prefix")
	}
	return prefix, err
}

func isSubnetEdge(p netip.Prefix) bool {
	return p.Addr().Is4() && p.Bits() < 31 && (p.Addr() == p.Masked().Addr() || !p.Contains(p.Addr().Next()))
}

// NormalizeGateway returns a gateway in its one spelling.
func NormalizeGateway(family Family, text string) (string, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || !family.holds(address) {
		return "", fmt.Errorf("%q is not an IPv%d address. Write the gateway without a prefix length, as in %q", text, family, family.example().Masked().Addr().Next())
	}
	return address.String(), nil
}

// Static returns the address in a normalised CIDR, or "" for the dynamic kinds.
func Static(normalized string) string {
	if prefix, err := netip.ParsePrefix(normalized); err == nil {
		return prefix.Addr().String()
	}
	return ""
}

// OnLink tells whether a gateway lies in the subnet of a normalised CIDR.
func OnLink(cidr, gateway string) bool {
	prefix, _ := netip.ParsePrefix(cidr)
	address, _ := netip.ParseAddr(gateway)
	return prefix.Contains(address) || address.IsLinkLocalUnicast()
}

// NormalizeMAC returns a unicast MAC address as Proxmox spells it.
func NormalizeMAC(text string) (string, error) {
	mac, err := net.ParseMAC(strings.TrimSpace(text))
	if err != nil || len(mac) != 6 {
		return "", fmt.Errorf("%q is not a MAC address. Write six pairs of hex digits, as in \"BC:24:11:00:00:01\"", text)
	}
	if mac[0]&1 == 1 {
		return "", fmt.Errorf("%q is a multicast address. Make its first byte even", text)
	}
	return strings.ToUpper(mac.String()), nil
}

// Known returns those of a node's addresses that it has.
func Known(addresses ...string) []string {
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}

// Primary picks a node's own address among those on its NIC, or "" if it has none yet. The
// previous choice stands while it is there, so that a second address never displaces it.
func Primary(family Family, onNIC []netip.Prefix, previous string) string {
	choice := ""
	for _, prefix := range onNIC {
		address := prefix.Addr()
		switch {
		case !family.holds(address) || !address.IsGlobalUnicast():
		case address.String() == previous:
			return previous
		case choice == "" && !prefix.IsSingleIP():
			choice = address.String()
		}
	}
	return choice
}

// PrimaryLease is Primary for DHCPv6, whose leases are host routes like a VIP's. A lone one is
// taken for the lease; among several there is no telling.
func PrimaryLease(onNIC []netip.Prefix, previous string) string {
	if choice := Primary(IPv6, onNIC, previous); choice != "" {
		return choice
	}
	var global []string
	for _, prefix := range onNIC {
		if IPv6.holds(prefix.Addr()) && prefix.Addr().IsGlobalUnicast() {
			global = append(global, prefix.Addr().String())
		}
	}
	if len(global) == 1 {
		return global[0]
	}
	return ""
}
