package preflight

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/schedule"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
)

// checkNetworks checks that a new node will reach the other nodes of its cluster, and takes no host's address.
func (c *Checker) checkNetworks(ctx context.Context, desired spec.Node, candidates *schedule.Candidates, unknown spec.Unknown) error {
	eligible := candidates.Eligible()
	if unknown["networks"] || len(eligible) == 0 {
		return nil
	}
	host := eligible[0].Host.Name
	hosts := lists.Map(eligible, func(candidate *schedule.Candidate) string { return candidate.Host.Name })
	var errs []error
	for _, nic := range eligible[0].NICs(desired) {
		name := nic.Properties.Get("bridge")
		if _, managed := c.inventory.ManagedVNet(ctx, host, name); managed {
			continue
		}
		vnet := c.inventory.SiteVNetOn(ctx, host, name)
		a := attachment{node: desired, nic: nic, bridge: name, hosts: hosts}
		errs = append(errs, c.checkNeighbours(ctx, a, vnet))
		errs = append(errs, c.checkHostAddresses(ctx, a, vnet, candidates.Listing))
	}
	return errors.Join(errs...)
}

// checkEditedNetworks checks a running node's NICs against its own host. A rebuild would erase the node before its start found the fault.
func (c *Checker) checkEditedNetworks(ctx context.Context, own *schedule.Candidates, before state.Node, desired spec.Node) error {
	if len(own.All) == 0 {
		return nil
	}
	var errs []error
	applied := before.Record.Applied.Networks
	for _, nic := range own.All[0].NICs(desired) {
		name := nic.Properties.Get("bridge")
		if _, managed := c.inventory.ManagedVNet(ctx, before.Host, name); managed || nic.Index < len(applied) && applied[nic.Index] == desired.Networks[nic.Index] {
			continue
		}
		bridges, err := c.inventory.Bridges(ctx, before.Host, time.Time{})
		if offered := c.inventory.Plan.BridgesOn(before.Host, bridges); err == nil && !slices.Contains(offered, name) {
			errs = append(errs, problem.At(spec.NetworkAttribute(nic.Index, "bridge"), "Unknown bridge "+name,
				"%s runs on %s, which has no bridge or VNet of that name, or these credentials lack SDN.Use on it. Make it there, or name one of: %s.",
				desired.Name, before.Host, problem.Choices(offered)))
		}
		errs = append(errs, c.checkHostAddresses(ctx, attachment{node: desired, nic: nic}, c.inventory.SiteVNetOn(ctx, before.Host, name), own.Listing))
	}
	return errors.Join(append(errs, own.RequireLinks(ctx, desired))...)
}

// attachment is a NIC of a node, with the hosts that the node is or may be on.
type attachment struct {
	node   spec.Node
	nic    proxmox.NIC
	bridge string
	hosts  []string
}

// checkNeighbours refuses a network on which a cluster's nodes could not reach each other. Kubernetes uses the
// first NIC, so for another there is at most a warning.
func (c *Checker) checkNeighbours(ctx context.Context, a attachment, vnet inventory.SiteVNet) error {
	primary, simple := a.nic.Index == 0, vnet.ZoneType == "simple"
	isolated := vnet.Isolated && primary
	// Only a simple zone's VNets, and one VNet of a QinQ zone, have no tag.
	mayBeLocal := vnet.Zone != "" && vnet.ZoneType == "" && vnet.Tag == 0 || c.isHostOnly(ctx, a.hosts[0], a.bridge)
	if !simple && !isolated && !mayBeLocal {
		return nil
	}
	running, err := c.neighbourHosts(ctx, a)
	if err != nil {
		return err
	}
	others := append(c.noteAttachment(a), running...)
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(others, a.hosts))))
	attribute, cluster := schedule.NICAttribute(a.node, a.nic, "bridge"), a.node.Cluster
	switch {
	case isolated && slices.ContainsFunc(a.hosts, func(host string) bool { return slices.Contains(others, host) }):
		return problem.At(attribute, "The VNet "+a.bridge+" isolates the nodes of "+cluster,
			"With isolate-ports, two that share a host cannot reach each other. Turn that off on the VNet, name another bridge, or give each node a host of its own in hosts.")
	case len(others) == 0 || len(all) == 1:
		return nil
	case simple:
		p := problem.At(attribute, "The VNet "+a.bridge+" does not join the hosts of "+cluster,
			"Its zone %s is a simple zone, which gives each host a separate bridge, and the nodes may be on %s. "+
				"Set hosts to one and the same host for all of them, or use a VNet of a VLAN, QinQ, VXLAN or EVPN zone.", vnet.Zone, problem.Choices(all))
		// Nodes that already run on several hosts show that the site routes between them.
		if primary && len(running) < 2 {
			return p
		}
		problem.Warn(ctx, p)
	case mayBeLocal:
		problem.Warn(ctx, problem.At(attribute, a.bridge+" may not join the hosts of "+cluster,
			"It has no port and no tag, so nodes on different hosts reach each other over it only if you route between the hosts. "+
				"Otherwise set hosts to one and the same host for all of them, or name another bridge."))
	}
	return nil
}

// isHostOnly tells that a bridge has no port although another has. A host with none at all routes for its guests.
func (c *Checker) isHostOnly(ctx context.Context, host, name string) bool {
	bridges, _ := c.inventory.Bridges(ctx, host, time.Time{})
	bridge, found := bridges[name]
	return found && !bridge.IsVNet && len(bridge.Ports) == 0 &&
		slices.ContainsFunc(slices.Collect(maps.Values(bridges)), func(other proxmox.Bridge) bool { return len(other.Ports) > 0 })
}

// noteAttachment notes a planned NIC, and returns the hosts of the cluster's other planned nodes on its bridge.
func (c *Checker) noteAttachment(a attachment) (hosts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.attachments {
		if other.bridge == a.bridge && other.node.Cluster == a.node.Cluster && other.node.Name != a.node.Name {
			hosts = append(hosts, other.hosts...)
		}
	}
	c.attachments = append(c.attachments, a)
	return hosts
}

// neighbourHosts returns, once each, the hosts on which the cluster has other VMs on the bridge.
func (c *Checker) neighbourHosts(ctx context.Context, a attachment) (hosts []string, err error) {
	listing, guests, err := c.inventory.GuestsSince(ctx, time.Time{})
	for _, guest := range guests {
		if !a.node.ClusterRef().Includes(guest.Mark) || guest.Mark.Name == a.node.Name || guest.Mark.Unfinished || slices.Contains(hosts, guest.Host) {
			continue
		}
		settings, _ := c.inventory.Config(ctx, listing.Guests[guest.ID]) // Guests has read it.
		if slices.ContainsFunc(settings.NICs(), func(nic proxmox.NIC) bool { return nic.Properties.Get("bridge") == a.bridge }) {
			hosts = append(hosts, guest.Host)
		}
	}
	return hosts, err
}

// checkHostAddresses refuses a static address that a host has, as it easily may in a storage network.
func (c *Checker) checkHostAddresses(ctx context.Context, a attachment, vnet inventory.SiteVNet, listing *proxmox.Listing) error {
	if vnet.Zone != "" && vnet.Uplink == "" { // Such a zone is a network apart from the hosts'.
		return nil
	}
	n := spec.FoundNetwork(a.nic)
	for _, given := range [][2]string{{"address", n.Address}, {"ipv6_address", n.IPv6Address}} {
		wanted, err := netip.ParsePrefix(given[1])
		if err != nil || a.node.Networks == nil || a.nic.Index == 0 {
			continue
		}
		if host, name := c.hostWithAddress(ctx, listing, wanted.Addr()); host != "" {
			return problem.At(spec.NetworkAttribute(a.nic.Index, given[0]), wanted.Addr().String()+" is an address of the host "+host,
				"It is on its interface %s, and %s would take its traffic. Choose other addresses, in the module with first_address.", name, a.node.Name)
		}
	}
	return nil
}

func (c *Checker) hostWithAddress(ctx context.Context, listing *proxmox.Listing, address netip.Addr) (host, name string) {
	for _, h := range listing.Hosts {
		if !h.Online {
			continue
		}
		interfaces, _ := c.inventory.Interfaces(ctx, h.Name) // A host that does not answer cannot be checked.
		for name, found := range interfaces {
			for _, text := range found.Addresses {
				if has, _ := netip.ParseAddr(text); has == address {
					return h.Name, name
				}
			}
		}
	}
	return "", ""
}
