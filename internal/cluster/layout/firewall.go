package layout

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/addressing"
	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/pve/firewall"
)

// NodeFirewall is a role's share of the firewall: only the ports that it serves.
type NodeFirewall struct {
	ClusterCIDRs Names                            `hcl:"cluster_cidrs"`
	Presets      input.Value[map[string]Texts]    `hcl:"presets"`
	Rules        input.Value[map[string]NodeRule] `hcl:"rules"`
}

var presetNames = []string{"kubernetes_api", "talos_api", "etcd", "http", "https"}

// nodeCIDRs are the networks of the nodes of every region. They are unset without a firewall.
func (b *builder) nodeCIDRs() Names {
	if !b.Has.Firewall {
		return Names{}
	}
	cidr, _ := b.cidr()
	given := b.in.Firewall.V.ClusterCIDRs
	ipv6 := onlyIf(derive(given, !slices.ContainsFunc(given.V, isIPv6)), masked(b.Network.IPv6.V.CIDR))
	return union(given.Or(masked(cidr)), ipv6, b.in.Join.V.ClusterCIDRs)
}

// admits trusts an IP set or an alias to hold the address, since only Proxmox knows what is in it.
func admits(sources []string, address string) bool {
	return covers(sources, address) || slices.ContainsFunc(sources, firewall.IsReference)
}

func isIPv6(source string) bool { return strings.Contains(source, ":") }

func (b *builder) firewall(role string) (unset input.Value[NodeFirewall]) {
	if !b.Has.Firewall {
		return unset
	}
	vip := onlyIf(isSet(b.APIVIP), input.Of(input.Set{b.APIVIP.V}))
	return input.Of(NodeFirewall{union(b.NodeCIDRs, masked(b.Network.PodCIDR), masked(b.Network.IPv6.V.PodCIDR), vip), b.presets(role), b.rules(role)})
}

func masked(cidr Text) Names {
	if network, err := netip.ParsePrefix(cidr.V); err == nil {
		return input.Of(input.Set{network.Masked().String()})
	}
	return Names{Set: cidr.Set, Unknown: cidr.Set}
}

func union(sets ...Names) Names {
	var all input.Set
	for _, set := range sets {
		if set.Unknown {
			return input.Later[input.Set]()
		}
		all = append(all, set.V...)
	}
	slices.Sort(all)
	return input.Of(slices.Compact(all))
}

func (b *builder) presets(role string) input.Value[map[string]Texts] {
	given, translated := b.in.Firewall.V.Presets, b.in.Firewall.V.NATCIDRs
	open, api := input.Of([]string{}), given.V["kubernetes_api"]
	presets := map[string]Texts{"http": open, "https": open}
	maps.Copy(presets, given.V)
	presets["kubernetes_api"] = unknownIf(api.Unknown || translated.Unknown, distinct(slices.Concat(api.V, translated.V)))

	served := []string{"talos_api", "http", "https"}
	if role == distro.ControlPlane {
		served = []string{"talos_api", "kubernetes_api", "etcd"}
		// MetalLB may announce an address from any node, whether or not it runs the ingress controller.
		if b.Schedulable.V || b.Has.Ingress {
			served = append(served, "http", "https")
		}
	}
	maps.DeleteFunc(presets, func(name string, _ Texts) bool { return !slices.Contains(served, name) })
	return unknownIf(given.Unknown || role == distro.ControlPlane && b.Schedulable.Unknown, presets)
}

func (b *builder) rules(role string) input.Value[map[string]NodeRule] {
	given, rules := b.in.Firewall.V.Rules, map[string]NodeRule{}
	for name, rule := range given.V {
		given.Unknown = given.Unknown || rule.Roles.Unknown
		if !rule.Roles.Set || slices.Contains(rule.Roles.V, role) {
			rules[name] = rule.NodeRule
		}
	}
	return derive(given, rules)
}

func (b *builder) checkFirewall() {
	given := b.in.Firewall.V
	if !b.Has.Firewall {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(given.Presets.V)) {
		if !slices.Contains(presetNames, name) {
			b.faults.AddUnknownKey("firewall.presets", name, input.Suggest(name, presetNames), presetNames)
			b.faults[len(b.faults)-1].Text += " Put other ports in firewall.rules."
		} else if name == "talos_api" && b.Has.Bootstrap {
			b.faults.Add("firewall.presets.talos_api", "It is for Talos nodes. Remove it.")
		}
	}
	bothRoles := input.Of(input.Set{distro.ControlPlane, distro.Worker})
	for _, name := range slices.Sorted(maps.Keys(given.Rules.V)) {
		if roles := given.Rules.V[name].Roles; roles.Known() && (len(roles.V) == 0 || len(missingFrom(roles, bothRoles)) > 0) {
			b.faults.Add(input.Path("firewall.rules", name)+".roles", "The roles are control-plane and worker. Leave roles out for both.")
		}
	}
	// A node has no route on the external link, so it reaches that VIP by its first NIC, as any client would.
	behindSNAT := b.Has.SDN && b.Network.SDN.V.SNAT.Or(yes).V
	if behindSNAT && b.Network.External.V.APIVIP.Known() && !given.NATCIDRs.Set {
		b.faults.Add("firewall.nat_cidrs", "Nodes reach network.external.api_vip through the SNAT of network.sdn, so the firewall would refuse their joins. "+
			"Set firewall.nat_cidrs to the exit hosts' uplink addresses, which may then reach the Kubernetes API.")
	}
	b.checkFirewallAdmitsNodes()
}

func (b *builder) checkFirewallAdmitsNodes() {
	const path = "firewall.cluster_cidrs"
	given, joined := b.in.Firewall.V.ClusterCIDRs, b.in.Join.V.ClusterCIDRs
	var shutOut []string
	for _, name := range b.names {
		for _, address := range addressing.Known(b.Addresses[name].V, addressing.Static(b.ipv6Address(name).V)) {
			if !admits(b.NodeCIDRs.V, address) {
				shutOut = append(shutOut, fmt.Sprintf("%s (%s)", name, address))
			}
		}
	}
	switch cidr, _ := b.cidr(); {
	case !given.Set && !cidr.Set, given.Known() && len(given.V) == 0:
		b.faults.Add(path, "The firewall has to know the nodes' addresses, or it would cut them off from each other. With DHCP, set network.cidr to their network, or list their ranges in firewall.cluster_cidrs.")
	case b.Network.IPv6.Known() && !b.Network.IPv6.V.CIDR.Set && !given.Unknown && !slices.ContainsFunc(given.V, isIPv6) && !slices.ContainsFunc(given.V, firewall.IsReference):
		b.faults.Add(path, "The firewall has to know the nodes' IPv6 addresses too. Set network.ipv6.cidr, or list their IPv4 and IPv6 ranges in firewall.cluster_cidrs.")
	case !given.Set && b.Has.Join && !joined.Unknown && len(joined.V) == 0:
		b.faults.Add(path, "The call that this one joins has no firewall, so its nodes' network is not known here. List every region's in firewall.cluster_cidrs.")
	case b.NodeCIDRs.Known() && given.Set && len(shutOut) > 0:
		b.faults.Add(path, "It leaves out %s, which the other nodes would then refuse. It takes the place of the nodes' network, so list that too.", listFirst(shutOut))
	}
}
