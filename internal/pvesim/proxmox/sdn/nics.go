package sdn

import (
	"cmp"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/core/task"
)

// CheckVNetTag has the refusals of a NIC as its VM starts: QEMU's of its MTU, and those of the script that plugs it in.
func (s *State) CheckVNetTag(j *task.Job, nic map[string]string) error {
	name := nic["bridge"]
	if mtu, limit := param.Atoi(nic["mtu"]), s.mtu(j.Host, name); name != "" && mtu > limit && (nic["virtio"] != "" || nic["model"] == "virtio") {
		return reply.Fail("netdev: MTU '%d' is bigger than the bridge MTU '%d'", mtu, limit)
	}
	switch vnet, bridge := s.running[kindVNet][name], j.Host.Bridge(name); {
	case nic["tag"]+nic["trunks"] == "" || vnet.Flag("vlanaware") || bridge.VLANAware:
		return nil
	case vnet != nil:
		j.Log("vm vlans are not allowed on vnet %s", name)
	case nic["trunks"] != "":
		j.Log("vlan aware feature need to be enabled to use trunks")
	case bridge.HostOnly:
		j.Log("no physical interface on bridge '%s'", name)
	default:
		return nil
	}
	return reply.Fail("start failed: QEMU exited with code 1")
}

// mtu is what the kernel gives a bridge or a VNet. A tunnel runs over the host's first bridge.
func (s *State) mtu(h *cluster.Host, name string) int {
	vnet := s.running[kindVNet][name]
	if vnet == nil {
		return cmp.Or(h.Bridge(name).MTU, h.Bridge(name).PortMTU, 1500)
	}
	switch zone := s.running[kindZone][vnet[kindZone]]; {
	case zone["mtu"] != "":
		return param.Atoi(zone["mtu"])
	case zone["type"] == "vxlan" || zone["type"] == "evpn":
		return s.mtu(h, h.Bridges[0].Name) - 50
	default:
		return s.mtu(h, zone["bridge"])
	}
}

// IPSets names the firewall's sets for each applied VNet that the caller may audit.
func (s *State) IPSets(c *api.Call) (names []string) {
	for _, id := range param.SortedKeys(s.running[kindVNet]) {
		if c.May(acl.ZonePath(s.running[kindVNet][id][kindZone])+"/"+id, "SDN.Audit", "SDN.Allocate") {
			names = append(names, id+"-all", id+"-gateway", id+"-no-gateway", id+"-dhcp")
		}
	}
	return names
}
