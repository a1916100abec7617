package pvesim

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

func (h *host) hasBridge(name string) bool {
	return slices.Contains(h.sdn.bridges, name) || slices.ContainsFunc(h.Bridges, func(b Bridge) bool { return b.Name == name })
}

func (b Bridge) describe(position int) object {
	o := object{
		"type": "bridge", "active": 1, "autostart": 1, "priority": 3 + position, "families": []string{"inet"},
		"method": "manual", "method6": "manual", "bridge_ports": "", "bridge_stp": "off", "bridge_fd": "0",
	}
	if prefix, err := netip.ParsePrefix(b.CIDR); err == nil {
		o["method"], o["cidr"], o["address"], o["netmask"] = "static", b.CIDR, prefix.Addr().String(), strconv.Itoa(prefix.Bits())
	}
	setText(o, "gateway", b.Gateway)
	if b.MTU != 0 {
		o["mtu"] = strconv.Itoa(b.MTU)
	}
	if b.VLANAware {
		o["bridge_vlan_aware"], o["bridge_vids"] = 1, "2-4094"
	}
	return o
}

// listInterfaces leaves out the bridges that the user may not see.
func listInterfaces(c *call) (any, error) {
	list := append([]object{}, c.vnetInterfaces()...)
	if !slices.Contains([]string{"", "bridge", "any_bridge", "any_local_bridge", "include_sdn"}, c.text("type")) {
		return list, nil
	}
	for i, b := range c.host.Bridges {
		if c.maySeeBridge(zoneACLPath(localZone) + "/" + b.Name) {
			o := b.describe(i)
			o["iface"] = b.Name
			list = append(list, o)
		}
	}
	return list, nil
}

// maySeeBridge is also true with a right to just one of its VLANs.
func (j *job) maySeeBridge(path string) bool {
	for e := range j.access.Entries {
		if strings.HasPrefix(e.Path, path+"/") && j.may(e.Path, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return j.may(path, "SDN.Audit", "SDN.Use")
}

func readInterface(c *call) (any, error) {
	for i, b := range c.host.Bridges {
		if b.Name == c.text("iface") {
			return b.describe(i), nil
		}
	}
	return nil, badParam("iface", "interface does not exist")
}
