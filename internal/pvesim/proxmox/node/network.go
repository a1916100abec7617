package node

import (
	"net/netip"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/proxmox/sdn"
	"terraform-provider-pve/internal/pvesim/world"
)

func describeBridge(b world.Bridge, position int) reply.Object {
	o := reply.Object{
		"type": "bridge", "active": 1, "autostart": 1, "priority": 3 + position, "families": []string{"inet"},
		"method": "manual", "method6": "manual", "bridge_ports": "", "bridge_stp": "off", "bridge_fd": "0",
	}
	if prefix, err := netip.ParsePrefix(b.CIDR); err == nil {
		o["method"], o["cidr"], o["address"], o["netmask"] = "static", b.CIDR, prefix.Addr().String(), strconv.Itoa(prefix.Bits())
	}
	reply.SetText(o, "gateway", b.Gateway)
	if b.MTU != 0 {
		o["mtu"] = strconv.Itoa(b.MTU)
	}
	if b.VLANAware {
		o["bridge_vlan_aware"], o["bridge_vids"] = 1, "2-4094"
	}
	return o
}

// listInterfaces leaves out the bridges that the user may not see.
func (s *Service) listInterfaces(c *api.Call) (any, error) {
	list := append([]reply.Object{}, s.SDN.VNetInterfaces(c)...)
	if !slices.Contains([]string{"", "bridge", "any_bridge", "any_local_bridge", "include_sdn"}, c.Text("type")) {
		return list, nil
	}
	for i, b := range c.Host.Bridges {
		if sdn.MaySeeBridge(c.Job, acl.ZonePath(acl.LocalZone)+"/"+b.Name) {
			o := describeBridge(b, i)
			o["iface"] = b.Name
			list = append(list, o)
		}
	}
	return list, nil
}

func readInterface(c *api.Call) (any, error) {
	for i, b := range c.Host.Bridges {
		if b.Name == c.Text("iface") {
			return describeBridge(b, i), nil
		}
	}
	return nil, reply.BadParam("iface", "interface does not exist")
}
