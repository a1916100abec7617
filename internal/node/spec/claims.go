package spec

import (
	"fmt"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/change"
)

// Claim is an address, a MAC address or a VM id, which only one VM may have. It is unrelated to the claim in a mark.
type Claim = change.Claim

// IDClaim is the Kind of a claim on a VM id.
const IDClaim = "vm_id"

// Claim returns the claim on one field of the NIC with this index, or none for an empty value.
func (n Network) Claim(index int, field, value string) []Claim {
	if value == "" {
		return nil
	}
	kind := "address"
	if field == "mac_address" {
		kind = "MAC address"
	}
	return []Claim{{Kind: kind, Value: value, Network: fmt.Sprint(n.Bridge, ".", n.VLAN), Attribute: NetworkAttribute(index, field)}}
}

// NetworkClaims returns the claims on the static addresses and fixed MACs of some NICs.
func NetworkClaims(networks []Network) (claims []Claim) {
	for i, n := range networks {
		claims = slices.Concat(claims, n.Claim(i, "address", addressing.Static(n.Address)),
			n.Claim(i, "ipv6_address", addressing.Static(n.IPv6Address)), n.Claim(i, "mac_address", n.MAC))
	}
	return claims
}

// Claims returns what a new VM for the spec would take.
func (s Node) Claims() []Claim {
	claims := append(NetworkClaims(s.Networks), s.GuestClaim()...)
	if s.ID != 0 {
		claims = append(claims, Claim{Kind: IDClaim, Value: strconv.Itoa(s.ID), Attribute: "vm_id"})
	}
	return claims
}

// GuestClaim returns the claim on guest_address, if that is set.
func (s Node) GuestClaim() []Claim {
	if len(s.Networks) == 0 || s.GuestAddress == "" {
		return nil
	}
	claim := s.Networks[0].Claim(0, "address", s.GuestAddress)
	claim[0].Attribute = "guest_address"
	return claim
}

// MovesGuestFrom tells whether guest_address changes from one address to another.
func (s Node) MovesGuestFrom(was Node) bool {
	return s.GuestAddress != "" && was.GuestAddress != "" && s.GuestAddress != was.GuestAddress
}

// InheritingFrom returns the spec with the bridges and VLANs that it would inherit from a VM or a template.
func (s Node) InheritingFrom(have proxmox.Settings) Node {
	nics := s.NICSettings(have, true)
	s.Networks = slices.Clone(s.Networks)
	for i := range s.Networks {
		found := FoundNetwork(nics.NIC(i))
		s.Networks[i].Bridge, s.Networks[i].VLAN = found.Bridge, found.VLAN
	}
	return s
}
