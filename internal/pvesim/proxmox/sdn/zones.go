package sdn

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// zoneAPI serves /cluster/sdn/zones.
type zoneAPI struct{ SDN *State }

const anyZoneOptions = "nodes mtu dns reversedns dnszone ipam "

var (
	zoneOptions = param.Set{
		"nodes": param.Node.List(), "mtu": param.Int, "ipam": param.String, "dhcp": param.Enum("dnsmasq"),
		"dns": param.String, "reversedns": param.String, "dnszone": param.DNSName,
		"bridge": param.String, "bridge-disable-mac-learning": param.Bool,
		"peers": param.IP.List(), "vxlan-port": param.Int.Min(1).Max(65536),
		kindController: param.String, "vrf-vxlan": param.Int, "mac": param.MAC, "rt-import": param.String,
		"exitnodes": param.Node.List(), "exitnodes-primary": param.Node, "exitnodes-local-routing": param.Bool,
		"advertise-subnets": param.Bool, "disable-arp-nd-suppression": param.Bool,
	}
	zonePlugins = map[string]sectionType{
		"simple": {optional: anyZoneOptions + "dhcp"},
		"vlan":   {required: "bridge", optional: anyZoneOptions + "bridge-disable-mac-learning"},
		"vxlan":  {required: "peers", optional: anyZoneOptions + "vxlan-port"},
		"evpn": {required: "vrf-vxlan controller", optional: anyZoneOptions + "exitnodes exitnodes-primary exitnodes-local-routing " +
			"advertise-subnets disable-arp-nd-suppression bridge-disable-mac-learning rt-import vxlan-port mac"},
	}
)

func (s *zoneAPI) routes() []api.Route {
	const all, one = basePath + "/zones", basePath + "/zones/{zone}"
	types, allocate := param.Enum(conf.SortedKeys(zonePlugins)...), api.Needs("/sdn/zones/{zone}", "SDN.Allocate")
	create := param.Set{"type": types.Required(), kindZone: param.String.Required()}
	return []api.Route{
		api.On("GET "+all, viewParams.With(param.Set{"type": types}), nil, s.listZones),
		api.On("POST "+all, zoneOptions.With(tokenParam, create), api.Needs("/sdn/zones", "SDN.Allocate"), s.createZone),
		api.On("GET "+one, viewParams, allocate, s.SDN.readHandler(kindZone, zoneOptions)),
		api.On("PUT "+one, zoneOptions.With(editParams), allocate, s.updateZone),
		api.On("DELETE "+one, tokenParam, allocate, s.deleteZone),
	}
}

func (s *zoneAPI) listZones(c *api.Call) (any, error) {
	return visibleEntries(c, s.SDN.view(c, kindZone, zoneOptions), acl.ZonePath), nil
}

func (s *zoneAPI) createZone(c *api.Call) (any, error) {
	section, err := editSection(c, conf.Section{"type": c.Text("type")}, zoneOptions, zonePlugins[c.Text("type")])
	if err = reply.FirstError(checkName(c, kindZone), checkVXLANRange(c, "vrf-vxlan"), err); err != nil {
		return nil, err
	}
	return nil, s.SDN.create(c, kindZone, c.Text(kindZone), section, s.checkZone)
}

func (s *zoneAPI) updateZone(c *api.Call) (any, error) {
	if err := checkVXLANRange(c, "vrf-vxlan"); err != nil {
		return nil, err
	}
	return nil, s.SDN.update(c, kindZone, zoneOptions, zonePlugins, s.checkZone)
}

func (s *zoneAPI) checkZone(c *api.Call, id string, zone conf.Section) error {
	for _, key := range []string{"nodes", "exitnodes"} {
		if zone[key] != "" {
			zone[key] = strings.Join(conf.SortedSet(param.Split(zone[key])), ",")
		}
	}
	for subnet := range s.SDN.staged[kindSubnet] {
		if strings.HasPrefix(subnet, id+"-") && zone["ipam"] != s.SDN.staged[kindZone][id]["ipam"] {
			return reply.BadParam("ipam", "can't change ipam if a subnet is already defined in this zone")
		}
	}
	for _, key := range []string{"dns", "reversedns"} {
		if zone[key] != "" { // pvesim has no DNS plugins
			return reply.BadParam(key, "%s don't exist", zone[key])
		}
	}
	switch {
	case zone["dnszone"] != "":
		return reply.BadParam("dnszone", "missing dns server")
	case zone["ipam"] != "" && zone["ipam"] != builtinIPAM:
		return reply.BadParam("ipam", "%s not existing", zone["ipam"])
	case zone["type"] == "evpn":
		return s.checkEVPNZone(c, id, zone)
	}
	return nil
}

func (s *zoneAPI) checkEVPNZone(c *api.Call, id string, zone conf.Section) error {
	const module = "Network/SDN/Zones/EvpnPlugin"
	name := zone[kindController]
	if controller := s.SDN.staged[kindController][name]; controller == nil {
		return perlError(module, 354, "controller %s don't exist", name)
	} else if controller["type"] != "evpn" {
		return perlError(module, 356, "%s is not a evpn controller type", name)
	}
	if other := s.SDN.staged.find(kindZone, "vrf-vxlan", zone["vrf-vxlan"], id); other != "" {
		return perlError(module, 368, "vrf-vxlan %s is already declared in %s", zone["vrf-vxlan"], other)
	}
	if zone["mac"] == "" {
		zone["mac"] = c.RandomMAC()
	}
	return nil
}

func (s *zoneAPI) deleteZone(c *api.Call) (any, error) {
	var inUse error
	if vnet := s.SDN.staged.find(kindVNet, kindZone, c.Text(kindZone), ""); vnet != "" {
		inUse = perlError("Network/SDN/Zones/Plugin", 149, "zone %s is used by vnet %s", c.Text(kindZone), vnet)
	}
	return nil, s.SDN.remove(c, kindZone, inUse)
}
