package addressing

import "net/netip"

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
