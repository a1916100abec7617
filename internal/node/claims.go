package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/addressing"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
	"terraform-provider-pve/internal/talos"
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
	claims := append(networkClaims(s.Networks), s.guestClaims()...)
	if s.ID != 0 {
		claims = append(claims, Claim{Kind: idClaim, Value: strconv.Itoa(s.ID), Attribute: "vm_id"})
	}
	return claims
}

// guestClaims is for Talos, whose static addresses Proxmox is not told of.
func (s Spec) guestClaims() (claims []Claim) {
	if !slices.ContainsFunc(s.Networks, func(n Network) bool { return n.Address == "" }) {
		return nil
	}
	links := talos.StaticAddresses(s.CloudInit.UserData.Text)
	for i, n := range s.Networks {
		for _, address := range links["eth"+strconv.Itoa(i)] {
			claims = append(claims, n.claim(i, "address", addressing.Static(address))...)
		}
	}
	return claims
}

// claims returns what the node's VM has: also the MAC addresses that it was given, and the address
// that its guest reports.
func (n *Node) claims() []Claim {
	claims := append(networkClaims(n.Spec.Networks), Claim{Kind: idClaim, Value: strconv.Itoa(n.ID), Attribute: "vm_id"})
	for i, network := range n.Spec.Networks[:min(len(n.Spec.Networks), len(n.MACs))] {
		claims = append(claims, network.claim(i, "mac_address", n.MACs[i])...)
	}
	if len(n.Spec.Networks) > 0 && n.Spec.Started && !n.Spec.addressIsStatic() {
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

// checkClaims comes before a stopped VM is started. Two VMs may share an address while one stays off.
func (u update) checkClaims(ctx context.Context) error {
	if !u.node.Spec.Started || u.before.Started {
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
		held := s.heldClaims(ctx, listing.Guests[r.id], settings, claims, akin)
		if i := slices.IndexFunc(claims, func(c Claim) bool { return slices.ContainsFunc(held, c.Same) }); i >= 0 {
			if err := s.refuseHolder(ctx, spec, claims[i], r, akin); err != nil {
				return err
			}
		}
	}
	return nil
}

// heldClaims may leave out what is not among wanted. It asks a guest of the same cluster, once a
// run, if that sets up its network by itself.
func (s *Service) heldClaims(ctx context.Context, guest proxmox.Guest, settings proxmox.Settings, wanted []Claim, akin bool) (held []Claim) {
	askGuest := akin && settings["net0"] != "" && settings["ipconfig0"] == "" && settings.AgentEnabled()
	if !askGuest && !mentions(settings, wanted) {
		return nil
	}
	var interfaces []proxmox.GuestInterface
	if askGuest {
		interfaces, _ = s.planned.interfaces.get(ctx, guest.ID, func() ([]proxmox.GuestInterface, error) {
			glance, cancel := context.WithTimeout(ctx, agentGlance)
			defer cancel()
			found, _ := s.api.GuestInterfaces(glance, proxmox.VM{Host: guest.Host, ID: guest.ID}) // A guest without an agent cannot tell.
			return found, nil
		})
	}
	for _, nic := range settings.NICs() {
		network := foundNetwork(nic)
		held = append(held, networkClaims([]Network{network})...)
		for _, each := range interfaces {
			for _, address := range each.Addresses {
				if strings.EqualFold(each.MAC, network.MAC) {
					held = append(held, network.claim(0, "address", address.Addr().String())...)
				}
			}
		}
	}
	return held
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
		"%s would start with it while %s (VM %d, cluster %s) has it, so it was not started or replaced. Give it another, or first remove %[2]s or move that to a free one, and apply again.",
		spec.Name, holder.mark.Name, holder.id, holder.mark.Cluster)
}
