package pvesim

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

const anyZoneOptions = "nodes mtu dns reversedns dnszone ipam "

var (
	sdnZoneOptions = param.Set{
		"nodes": param.Node.List(), "mtu": param.Int, "ipam": param.String, "dhcp": param.Enum("dnsmasq"),
		"dns": param.String, "reversedns": param.String, "dnszone": param.DNSName,
		"bridge": param.String, "bridge-disable-mac-learning": param.Bool,
		"peers": param.IP.List(), "vxlan-port": param.Int.Min(1).Max(65536),
		sdnController: param.String, "vrf-vxlan": param.Int, "mac": param.MAC, "rt-import": param.String,
		"exitnodes": param.Node.List(), "exitnodes-primary": param.Node, "exitnodes-local-routing": param.Bool,
		"advertise-subnets": param.Bool, "disable-arp-nd-suppression": param.Bool,
	}
	sdnZonePlugins = map[string]sdnPlugin{
		"simple": {optional: anyZoneOptions + "dhcp"},
		"vlan":   {required: "bridge", optional: anyZoneOptions + "bridge-disable-mac-learning"},
		"vxlan":  {required: "peers", optional: anyZoneOptions + "vxlan-port"},
		"evpn": {required: "vrf-vxlan controller", optional: anyZoneOptions + "exitnodes exitnodes-primary exitnodes-local-routing " +
			"advertise-subnets disable-arp-nd-suppression bridge-disable-mac-learning rt-import vxlan-port mac"},
	}
)

func sdnZoneRoutes() []route {
	const all, one = sdnPath + "/zones", sdnPath + "/zones/{zone}"
	types, allocate := param.Enum(sortedKeys(sdnZonePlugins)...), needs("/sdn/zones/{zone}", "SDN.Allocate")
	create := param.Set{"type": types.Required(), sdnZone: param.String.Required()}
	return []route{
		{"GET " + all, sdnViews.With(param.Set{"type": types}), nil, listSDNZones},
		{"POST " + all, sdnZoneOptions.With(sdnToken, create), needs("/sdn/zones", "SDN.Allocate"), createSDNZone},
		{"GET " + one, sdnViews, allocate, readingSDN(sdnZone, sdnZoneOptions)},
		{"PUT " + one, sdnZoneOptions.With(sdnEdit), allocate, updateSDNZone},
		{"DELETE " + one, sdnToken, allocate, deleteSDNZone},
	}
}

func zoneACLPath(zone string) string { return "/sdn/zones/" + zone }

func listSDNZones(c *call) (any, error) {
	return c.listSDN(c.sdnView(sdnZone, sdnZoneOptions), zoneACLPath), nil
}

func createSDNZone(c *call) (any, error) {
	section, err := c.sdnSection(config{"type": c.text("type")}, sdnZoneOptions, sdnZonePlugins[c.text("type")])
	if err = firstError(c.checkSDNName(sdnZone), c.checkVXLANRange("vrf-vxlan"), err); err != nil {
		return nil, err
	}
	return nil, c.createSDN(sdnZone, c.text(sdnZone), section, c.checkSDNZone)
}

func updateSDNZone(c *call) (any, error) {
	if err := c.checkVXLANRange("vrf-vxlan"); err != nil {
		return nil, err
	}
	return nil, c.updateSDN(sdnZone, sdnZoneOptions, sdnZonePlugins, c.checkSDNZone)
}

func (c *call) checkSDNZone(id string, zone config) error {
	for _, key := range []string{"nodes", "exitnodes"} {
		if zone[key] != "" {
			zone[key] = strings.Join(sortedSet(param.Split(zone[key])), ",")
		}
	}
	for subnet := range c.sdn.staged[sdnSubnet] {
		if strings.HasPrefix(subnet, id+"-") && zone["ipam"] != c.sdn.staged[sdnZone][id]["ipam"] {
			return badParam("ipam", "can't change ipam if a subnet is already defined in this zone")
		}
	}
	for _, key := range []string{"dns", "reversedns"} {
		if zone[key] != "" { // pvesim has no DNS plugins
			return badParam(key, "%s don't exist", zone[key])
		}
	}
	switch {
	case zone["dnszone"] != "":
		return badParam("dnszone", "missing dns server")
	case zone["ipam"] != "" && zone["ipam"] != builtinIPAM:
		return badParam("ipam", "%s not existing", zone["ipam"])
	case zone["type"] == "evpn":
		return c.checkEVPNZone(id, zone)
	}
	return nil
}

func (c *call) checkEVPNZone(id string, zone config) error {
	const module = "Network/SDN/Zones/EvpnPlugin"
	name := zone[sdnController]
	if controller := c.sdn.staged[sdnController][name]; controller == nil {
		return sdnDied(module, 354, "controller %s don't exist", name)
	} else if controller["type"] != "evpn" {
		return sdnDied(module, 356, "%s is not a evpn controller type", name)
	}
	if other := c.sdn.staged.find(sdnZone, "vrf-vxlan", zone["vrf-vxlan"], id); other != "" {
		return sdnDied(module, 368, "vrf-vxlan %s is already declared in %s", zone["vrf-vxlan"], other)
	}
	if zone["mac"] == "" {
		zone["mac"] = c.randomMAC()
	}
	return nil
}

func deleteSDNZone(c *call) (any, error) {
	var inUse error
	if vnet := c.sdn.staged.find(sdnVNet, sdnZone, c.text(sdnZone), ""); vnet != "" {
		inUse = sdnDied("Network/SDN/Zones/Plugin", 149, "zone %s is used by vnet %s", c.text(sdnZone), vnet)
	}
	return nil, c.deleteSDN(sdnZone, inUse)
}
