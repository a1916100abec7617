package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/layout"
)

// Claim is an address, a MAC address or a VM id, which only one VM may have.
type Claim = layout.NodeClaim

const idClaim = "vm_id"

func (n Network) claim(index int, field, value string) []Claim {
	if value == "" {
		return nil
	}
	kind := "address"
	if field == "mac_address" {
		kind = "MAC address"
	}
	return []Claim{{Kind: kind, Value: value, Network: fmt.Sprint(n.Bridge, ".", n.VLAN), Attribute: networkAttribute(index, field)}}
}

func networkClaims(networks []Network) (claims []Claim) {
	for i, n := range networks {
		claims = slices.Concat(claims, n.claim(i, "address", addressing.Static(n.Address)),
			n.claim(i, "ipv6_address", addressing.Static(n.IPv6Address)), n.claim(i, "mac_address", n.MAC))
	}
	return claims
}

// Claims returns what a new VM for the spec would take.
func (s Spec) Claims() []Claim {
	claims := append(networkClaims(s.Networks), s.guestClaim()...)
	if s.ID != 0 {
		claims = append(claims, Claim{Kind: idClaim, Value: strconv.Itoa(s.ID), Attribute: "vm_id"})
	}
	return claims
}

func (s Spec) guestClaim() []Claim {
	if len(s.Networks) == 0 || s.GuestAddress == "" {
		return nil
	}
	claim := s.Networks[0].claim(0, "address", s.GuestAddress)
	claim[0].Attribute = "guest_address"
	return claim
}

// movesGuestFrom tells of a guest that is to take another address while it runs.
func (s Spec) movesGuestFrom(was Spec) bool {
	return s.GuestAddress != "" && was.GuestAddress != "" && s.GuestAddress != was.GuestAddress
}

// claims returns what the node's VM has: also the MAC addresses that were chosen for it, and its lease.
func (n *Node) claims() []Claim {
	claims := n.Spec.Claims()
	for i, network := range n.Spec.Networks[:min(len(n.Spec.Networks), len(n.MACs))] {
		claims = append(claims, network.claim(i, "mac_address", n.MACs[i])...)
	}
	if len(n.Spec.Networks) > 0 && n.Spec.Started && n.Spec.Networks[0].Address == addressing.DHCP {
		claims = append(claims, n.Spec.Networks[0].claim(0, "address", n.IPv4)...)
	}
	return claims
}

// over returns the spec with the bridges and VLANs that it would inherit from a VM or a template.
func (s Spec) over(have proxmox.Settings) Spec {
	nics := s.nicSettings(have, true)
	s.Networks = slices.Clone(s.Networks)
	for i := range s.Networks {
		found := foundNetwork(nics.NIC(i))
		s.Networks[i].Bridge, s.Networks[i].VLAN = found.Bridge, found.VLAN
	}
	return s
}

// CheckSuccessorsClaims keeps a node from being destroyed for a replacement that could not start.
func (s *Service) CheckSuccessorsClaims(ctx context.Context, n Node, claims []Claim) error {
	return s.checkClaims(ctx, n.Spec, claims, func(r resident) bool { return r.id == n.ID })
}

func (b *build) checkClaims(ctx context.Context) error {
	if !b.spec.Started {
		return nil
	}
	return b.service.checkClaims(ctx, b.spec, b.spec.over(b.site.template.settings).Claims(), func(resident) bool { return false })
}

// checkClaims comes before a stopped VM is started, or a guest moves. Two VMs may share an address while one stays off.
func (u update) checkClaims(ctx context.Context) error {
	if !u.node.Spec.Started || u.before.Started && !u.node.Spec.movesGuestFrom(u.before) {
		return nil
	}
	spec := u.node.Spec.over(u.machine.config.Next)
	spec.Cluster = ""
	return u.service.checkClaims(ctx, spec, spec.Claims(), func(r resident) bool { return r.id == u.node.ID })
}

// checkClaims is the plan's check again, against Proxmox: with -target, or with another state, the
// plan does not see the other VM. A VM that is off counts only within the spec's own cluster.
func (s *Service) checkClaims(ctx context.Context, spec Spec, claims []Claim, exempt func(resident) bool) error {
	// Proxmox itself refuses an id that is taken.
	if claims = slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return c.Kind == idClaim }); len(claims) == 0 {
		return nil
	}
	listing, err := s.listing(ctx)
	if err != nil {
		return err
	}
	residents, err := s.census(ctx, listing)
	if err != nil {
		return err
	}
	for _, r := range residents {
		akin := spec.clusterRef().counts(r.mark)
		// A namesake is this node's leftover, or is refused for its name.
		if r.mark == nil || exempt(r) || r.mark.Cluster == spec.Cluster && r.mark.Name == spec.Name {
			continue
		}
		settings, err := s.config(ctx, listing.Guests[r.id])
		if err != nil && !outOfSight(err) {
			return err
		}
		held := heldClaims(settings, r.mark, claims)
		if i := slices.IndexFunc(claims, func(c Claim) bool { return slices.ContainsFunc(held, c.Same) }); i >= 0 {
			if err := s.refuseHolder(ctx, spec, claims[i], r, akin); err != nil {
				return err
			}
		}
	}
	return nil
}

// heldClaims may leave out what is not among wanted.
func heldClaims(settings proxmox.Settings, mk *mark, wanted []Claim) []Claim {
	if !mentions(settings, wanted) {
		return nil
	}
	held := Spec{Settings: Settings{GuestAddress: mk.GuestAddress}}
	for _, nic := range settings.NICs() {
		held.Networks = append(held.Networks, foundNetwork(nic))
	}
	return held.Claims()
}

// mentions spares each create the parsing of every VM's NICs.
func mentions(settings proxmox.Settings, claims []Claim) bool {
	for _, value := range settings {
		if slices.ContainsFunc(claims, func(c Claim) bool { return strings.Contains(value, c.Value) }) {
			return true
		}
	}
	return false
}

func (s *Service) refuseHolder(ctx context.Context, spec Spec, claim Claim, holder resident, evenIfOff bool) error {
	m, err := s.find(ctx, Identity{ID: holder.id, Claim: holder.mark.Claim, quiet: true})
	running := true // Where its host does not tell.
	if err == nil {
		running, err = m.Running(ctx)
	}
	switch {
	case err != nil && !errors.Is(err, ErrOutOfReach):
		return ignoreGone(err)
	case !running && !evenIfOff && err == nil:
		return nil
	}
	return problem.At(claim.Attribute, "The "+claim.Kind+" "+claim.Value+" is still in use",
		"%s would get it while %s (VM %d, cluster %s) has it, so it was left as it is. Give it another, or first remove %[2]s or move that to a free one, and apply again.",
		spec.Name, holder.mark.Name, holder.id, holder.mark.Cluster)
}
