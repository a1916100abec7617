package schedule

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
)

func (cs *Candidates) requireBridges(ctx context.Context, desired spec.Node) error {
	offered := map[string][]string{}
	var all []string
	for _, candidate := range cs.Eligible() {
		name := candidate.Host.Name
		bridges, err := cs.Inventory.Bridges(ctx, name, time.Time{})
		if proxmox.IsHostDown(err) {
			candidate.whyNot = hostSilent
		} else if err != nil {
			return err
		}
		offered[name] = cs.Inventory.Plan.BridgesOn(name, bridges)
		all = append(all, offered[name]...)
	}
	var index int
	var missing string
	nowhere := cs.Exclude(func(candidate *Candidate) string {
		for i, bridge := range candidate.bridges(desired) {
			if bridge != "" && !slices.Contains(offered[candidate.Host.Name], bridge) {
				index, missing = i, bridge
				return "has no bridge " + bridge
			}
		}
		return ""
	})
	if !nowhere {
		return nil
	}
	attribute := "networks"
	if desired.Networks != nil {
		attribute = spec.NetworkAttribute(index, "bridge")
	}
	if cs.Inventory.SiteVNet(ctx, missing).State == "new" {
		return problem.At(attribute, "The VNet "+missing+" has not been applied",
			"No host has it yet. Press Apply under Datacenter > SDN, or run `pvesh set /cluster/sdn`, which applies every pending change.")
	}
	if hosts := cs.vnetHosts(ctx, missing); len(hosts) > 0 {
		return problem.At(attribute, "No allowed host is in the network "+missing,
			"Its zone is on %s, and %s cannot run there. Add one of those to the node's hosts, or add a host of the node to the network's.",
			problem.Choices(hosts), desired.Name)
	}
	return problem.At(attribute, "Unknown bridge "+missing,
		"No allowed host has a bridge or VNet named %s beside the node's others, or these credentials lack SDN.Use on it. Set %s to one of: %s.",
		missing, spec.NetworkAttribute(index, "bridge"), problem.Choices(all))
}

// requireVNets checks a new node's NICs against the managed VNets that they are on, and against any other bridge.
func (cs *Candidates) requireVNets(ctx context.Context, desired spec.Node, unknown spec.Unknown) error {
	errs := []error{cs.RequireLinks(ctx, desired)}
	judged := map[int]bool{}
	for _, candidate := range cs.Eligible() {
		for i, name := range candidate.bridges(desired) {
			network, managed := cs.Inventory.ManagedVNet(ctx, candidate.Host.Name, name)
			if !managed || judged[i] {
				continue
			}
			judged[i] = true
			if desired.Networks == nil {
				return problem.At("networks", "The network "+name+" has no DHCP",
					"The template's NIC is on it. Set networks, with a static address for %s.", desired.Name)
			}
			errs = append(errs, checkAddress(network, desired, i, name), CheckNIC(network, desired, i, name), CheckResolver(desired, i, name, unknown))
			if nic := candidate.Template.Settings.NIC(i); nic.MAC() != "" && nic.Properties.Get("virtio") == "" {
				problem.Warn(ctx, problem.At("template", desired.Name+" will not learn the MTU of "+name,
					"Only a VirtIO card tells the guest, and net%d of template %d is another model, so large packets may be lost. Give the template a VirtIO card.",
					i, candidate.Template.ID))
			}
		}
	}
	return errors.Join(errs...)
}

func checkAddress(vnet inventory.VNet, desired spec.Node, index int, name string) error {
	attribute, text := spec.NetworkAttribute(index, "address"), desired.Networks[index].Address
	if text == addressing.DHCP {
		subnet := "its subnet"
		if vnet.CIDR.IsValid() {
			subnet = vnet.CIDR.String()
		}
		return problem.At(attribute, "The network "+name+" has no DHCP", "Give %s a static address in %s, and the network's gateway.", desired.Name, subnet)
	}
	address, err := netip.ParsePrefix(text)
	if err != nil || !vnet.CIDR.IsValid() { // The NIC has no address, or the subnet is not known until apply.
		return nil
	}
	subnet, ip := vnet.CIDR.Masked(), address.Addr()
	switch {
	case !subnet.Contains(ip):
		return problem.At(attribute, ip.String()+" is outside the network "+name, "Nothing would route to it. Give %s an address in %s.", desired.Name, subnet)
	case address.Bits() != subnet.Bits():
		return problem.At(attribute, "The prefix length is not that of the network "+name, "Its subnet is %s. Write %s/%d.", subnet, ip, subnet.Bits())
	case ip == subnet.Addr().Next():
		return problem.At(attribute, ip.String()+" is the gateway of the network "+name, "Give %s another address in %s.", desired.Name, subnet)
	}
	return nil
}

// CheckNIC refuses a VLAN or an MTU on a VNet that Proxmox would accept, and then fail to start the VM with.
func CheckNIC(vnet inventory.VNet, desired spec.Node, index int, name string) error {
	switch n := desired.Networks[index]; {
	case n.VLAN != 0:
		return problem.At(spec.NetworkAttribute(index, "vlan"), "The network "+name+" has no VLANs", "Proxmox starts no VM with a tag on an EVPN VNet. Remove vlan.")
	case vnet.MTU != 0 && n.MTU > vnet.MTU:
		return problem.At(spec.NetworkAttribute(index, "mtu"), "The MTU of "+desired.Name+" is above that of "+name,
			"Proxmox starts no VM with %d on a network with %d. Remove mtu, and the NIC follows the network.", n.MTU, vnet.MTU)
	}
	return nil
}

// CheckResolver requires dns of a node whose main NIC is on the VNet, unless it sets up its own network, as Talos does.
func CheckResolver(desired spec.Node, index int, name string, unknown spec.Unknown) error {
	n := desired.Networks[index]
	primary := addressing.Static(n.Address) != "" && (index == 0 || n.Gateway != "")
	if !primary || unknown["dns"] || desired.DNS != nil && len(desired.DNS.Servers) > 0 || desired.CloudInit.NetworkData.Text != "" {
		return nil
	}
	return problem.At("dns", desired.Name+" needs dns on the network "+name,
		"No DHCP names a resolver there, and the host's own is often out of reach from inside the zone. Set dns.servers.")
}

// vnetHosts returns the hosts that are up and in the zone of a VNet.
func (cs *Candidates) vnetHosts(ctx context.Context, name string) []string {
	var hosts []string
	for _, host := range cs.Listing.Hosts {
		if !host.Online || !proxmox.MayBeVNet(name) {
			continue
		}
		bridges, _ := cs.Inventory.Bridges(ctx, host.Name, time.Time{})
		if network, managed := cs.Inventory.ManagedVNet(ctx, host.Name, name); managed && network.Reaches(host.Name) || !managed && bridges[name].IsVNet {
			hosts = append(hosts, host.Name)
		}
	}
	return hosts
}

// WithVNetMTU returns a spec to write NICs from, in which those on a managed VNet, or on another that carries less
// than Ethernet does, follow its MTU unless they name one.
func WithVNetMTU(ctx context.Context, inv *inventory.Inventory, desired spec.Node, host string, have proxmox.Settings) spec.Node {
	desired.Networks = slices.Clone(desired.Networks)
	for i, n := range desired.Networks {
		name := cmp.Or(n.Bridge, have.NIC(i).Properties.Get("bridge"))
		if _, managed := inv.ManagedVNet(ctx, host, name); managed || proxmox.MayBeVNet(name) && have.NIC(i).MTU() == 0 && isNarrow(inv.SiteVNetOn(ctx, host, name)) {
			desired.Networks[i].MTU = cmp.Or(n.MTU, spec.BridgeMTU)
		}
	}
	return desired
}

func isNarrow(v inventory.SiteVNet) bool {
	return v.MTU != 0 && v.MTU < proxmox.EthernetMTU || v.MTU == 0 && v.IsTunnel()
}
