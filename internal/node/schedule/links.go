package schedule

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

const (
	vxlanOverhead = 50
	hostSilent    = "does not answer"
)

// NICs returns the cards that the node will have here, with what they keep of the template's. Without a template,
// one that names no bridge has none.
func (c *Candidate) NICs(desired spec.Node) []proxmox.NIC {
	have := c.Template.Settings
	if desired.NetworksOn(have) == nil {
		return have.NICs()
	}
	var nics []proxmox.NIC
	written := desired.NICSettings(have, true)
	for i, n := range desired.NetworksOn(have) {
		if n.Bridge != "" || have != nil {
			nics = append(nics, written.NIC(i))
		}
	}
	return nics
}

// NICAttribute names a field of a NIC, or all of networks if the NIC is the template's.
func NICAttribute(desired spec.Node, nic proxmox.NIC, field string) string {
	if desired.Networks == nil {
		return "networks"
	}
	return spec.NetworkAttribute(nic.Index, field)
}

// RequireLinks rules out the hosts on which a NIC's bridge is not up, or cannot carry its VLAN or its MTU. Proxmox
// accepts such a NIC, and then fails to start the VM or drops its packets.
func (cs *Candidates) RequireLinks(ctx context.Context, desired spec.Node) error {
	var refusal *problem.Problem
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		for _, nic := range candidate.NICs(desired) {
			l, found := cs.link(ctx, candidate.Host.Name, desired, nic)
			if !found {
				continue
			}
			if p := cmp.Or(l.checkUp(ctx, cs), l.checkVLAN(), l.checkMTU(ctx)); p != nil {
				refusal = cmp.Or(refusal, p)
				return p.Summary
			}
		}
		return ""
	})
	if nowhere {
		return refusal
	}
	return nil
}

// HostsLacking returns the hosts that are up and cannot carry one of the networks. It passes over a network that no
// host carries: the plan may be about to make it, and otherwise its nodes report it.
func HostsLacking(ctx context.Context, inv *inventory.Inventory, networks []spec.Network) (lacking []string, err error) {
	listing, err := inv.RecentListing(ctx)
	if err != nil {
		return nil, err
	}
	for _, network := range networks {
		desired, cs := spec.Node{}, &Candidates{Inventory: inv, Listing: listing}
		desired.Networks = []spec.Network{network}
		if cs.Allow(desired, nil) != nil || cs.requireBridges(ctx, desired) != nil || cs.RequireLinks(ctx, desired) != nil {
			continue
		}
		for _, candidate := range cs.All {
			if candidate.whyNot != "" && candidate.Host.Online && candidate.whyNot != hostSilent {
				lacking = append(lacking, candidate.Host.Name)
			}
		}
	}
	return lacking, nil
}

// link is one NIC on one host's bridge.
type link struct {
	inventory  *inventory.Inventory
	node       spec.Node
	nic        proxmox.NIC
	host, name string
	bridges    map[string]proxmox.Bridge
	bridge     proxmox.Bridge
	vnet       inventory.SiteVNet
}

// link finds nothing for a missing bridge or a managed VNet, which have their own checks.
func (cs *Candidates) link(ctx context.Context, host string, desired spec.Node, nic proxmox.NIC) (l link, found bool) {
	l = link{inventory: cs.Inventory, node: desired, nic: nic, host: host, name: nic.Properties.Get("bridge")}
	l.bridges, _ = cs.Inventory.Bridges(ctx, host, time.Time{})
	l.bridge, found = l.bridges[l.name]
	if _, managed := cs.Inventory.ManagedVNet(ctx, host, l.name); managed {
		return l, false
	}
	l.vnet = cs.Inventory.SiteVNetOn(ctx, host, l.name)
	return l, found
}

func (l link) refuse(field, summary, format string, args ...any) *problem.Problem {
	p := problem.At(NICAttribute(l.node, l.nic, field), summary, format, args...)
	if l.node.Networks == nil {
		p.Detail += fmt.Sprintf(" It is the template's net%d, which networks would replace.", l.nic.Index)
	}
	return p
}

func (l link) checkUp(ctx context.Context, cs *Candidates) *problem.Problem {
	switch {
	case !l.bridge.Active && !l.bridge.IsOVS:
		return l.refuse("bridge", "The bridge "+l.name+" is not up", "%s has it only in its configuration. Run `ifreload -a` there, or press Apply Configuration.", l.host)
	case l.vnet.State == "deleted":
		return l.refuse("bridge", "The VNet "+l.name+" is being deleted", "It goes when the SDN is next applied, and %s would be cut off. Name another bridge, or undo the deletion.", l.node.Name)
	case l.vnet.ZoneType == "":
		return nil
	}
	state := l.inventory.VNetState(ctx, l.host, l.vnet.Zone, l.name)
	// Every host is pending while the SDN is being applied, so that counts only against one that lags behind another.
	lags := state.Status == "pending" && slices.ContainsFunc(cs.All, func(other Candidate) bool {
		return other.whyNot == "" && l.inventory.VNetState(ctx, other.Host.Name, l.vnet.Zone, l.name).Status == "available"
	})
	if state.Status == "error" || lags {
		return l.refuse("bridge", "The VNet "+l.name+" is not up", "%s says: %s. Mend that, and run `pvesh set /cluster/sdn`.", l.host, state.Reason)
	}
	return nil
}

func (l link) checkVLAN() *problem.Problem {
	tag := l.nic.VLAN()
	tagged := tag != 0 || l.nic.Properties.Get("trunks") != ""
	switch {
	case !tagged || l.bridge.IsOVS:
	case l.bridge.RefusesTags || l.vnet.Zone != "" && !l.vnet.VLANAware:
		own := ""
		if l.vnet.ZoneType == "vlan" {
			own = fmt.Sprintf(" The VNet already puts its guests in VLAN %d.", l.vnet.Tag)
		}
		return l.refuse("vlan", "The VNet "+l.name+" takes no VLAN tag", "It is not VLAN-aware, so Proxmox would not start %s.%s Remove vlan.", l.node.Name, own)
	case l.bridge.IsVNet:
	case l.bridge.VLANAware && tag != 0 && !l.bridge.CarriesVLAN(tag):
		return l.refuse("vlan", fmt.Sprintf("The bridge %s does not carry VLAN %d", l.name, tag),
			"On %s it lets only %s through, so %s would be cut off. Set vlan to one of those, or add it to the bridge's VLAN IDs.", l.host, l.bridge.VLANs, l.node.Name)
	case !l.bridge.VLANAware && len(l.bridge.Ports) == 0:
		return l.refuse("vlan", "The bridge "+l.name+" takes no VLAN tag",
			"On %s it has no port and is not VLAN-aware, so Proxmox would not start %s. Remove vlan, or make the bridge VLAN-aware.", l.host, l.node.Name)
	}
	return nil
}

func (l link) checkMTU(ctx context.Context) *problem.Problem {
	wanted := l.nic.MTU()
	if wanted <= spec.BridgeMTU {
		return nil
	}
	if limit := l.mtu(ctx); limit != 0 && wanted > limit {
		return l.refuse("mtu", fmt.Sprintf("%s does not carry an MTU of %d", l.name, wanted),
			"On %s its MTU is %d, so %s would not start, or would lose large packets. Set mtu to %[2]d or less, or raise it there first: "+
				"on the bridge, its ports and the switch, and in a VNet's zone.", l.host, limit, l.node.Name)
	}
	return nil
}

// mtu is the most that the link carries, or 0 if that is not known.
func (l link) mtu(ctx context.Context) int {
	switch v := l.vnet; {
	case !l.bridge.IsVNet:
		return l.bridgeMTU(ctx, l.bridge)
	case v.Uplink != "":
		if uplink, visible := l.bridges[v.Uplink]; visible {
			carried := l.bridgeMTU(ctx, uplink)
			return min(cmp.Or(v.MTU, carried), cmp.Or(carried, v.MTU))
		}
	case v.MTU == 0 && v.ZoneType == "simple":
		return proxmox.EthernetMTU
	case v.MTU == 0 && v.IsTunnel():
		// It follows the interface that reaches the peers, which is at best the widest.
		interfaces, err := l.inventory.Interfaces(ctx, l.host)
		if err != nil {
			return 0
		}
		widest := proxmox.EthernetMTU
		for _, each := range interfaces {
			widest = max(widest, each.MTU)
		}
		return widest - vxlanOverhead
	}
	return l.vnet.MTU
}

func (l link) bridgeMTU(ctx context.Context, bridge proxmox.Bridge) int {
	return bridge.EffectiveMTU(func() (map[string]proxmox.Interface, error) { return l.inventory.Interfaces(ctx, l.host) })
}
