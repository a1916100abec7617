package sdn

import (
	"strings"

	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

type zoneAPI struct{ SDN *State }

const anyZoneOptions = "nodes mtu dns reversedns dnszone ipam "

var (
	zoneOptions = param.Set{
		"nodes": param.Node.List(), "mtu": param.Int, "ipam": param.String, "dhcp": param.Enum("dnsmasq"),
		"dns": param.String, "reversedns": param.String, "dnszone": param.DNSName,
		"bridge": param.String, "bridge-disable-mac-learning": param.Bool,
		"tag": param.Int.Min(0), "vlan-protocol": param.Enum("802.1q", "802.1ad"),
		"peers": param.IP.List(), "vxlan-port": param.Int.Min(1).Max(65536),
		kindController: param.String, "vrf-vxlan": param.Int, "mac": param.MAC, "rt-import": param.String,
		"exitnodes": param.Node.List(), "exitnodes-primary": param.Node, "exitnodes-local-routing": param.Bool,
		"advertise-subnets": param.Bool, "disable-arp-nd-suppression": param.Bool,
	}
	zonePlugins = map[string]sectionType{
		"simple": {optional: anyZoneOptions + "dhcp"},
		"vlan":   {required: "bridge", optional: anyZoneOptions + "bridge-disable-mac-learning"},
		"qinq":   {required: "bridge tag", optional: anyZoneOptions + "bridge-disable-mac-learning vlan-protocol"},
		"vxlan":  {required: "peers", optional: anyZoneOptions + "vxlan-port"},
		"evpn": {required: "vrf-vxlan controller", optional: anyZoneOptions + "exitnodes exitnodes-primary exitnodes-local-routing " +
			"advertise-subnets disable-arp-nd-suppression bridge-disable-mac-learning rt-import vxlan-port mac"},
	}
)

func (s *zoneAPI) routes() []api.Route {
	const all, one = basePath + "/zones", basePath + "/zones/{zone}"
	types, allocate := param.Enum(param.SortedKeys(zonePlugins)...), api.Needs("/sdn/zones/{zone}", "SDN.Allocate")
	create := param.Set{"type": types.Required(), kindZone: param.String.Required()}
	return []api.Route{
		api.On("GET "+all, viewParams.With(param.Set{"type": types}), nil, s.SDN.listHandler(kindZone, zoneOptions, "/sdn/zones/")),
		api.On("POST "+all, zoneOptions.With(tokenParam, create), api.Needs("/sdn/zones", "SDN.Allocate"),
			s.SDN.createHandler(kindZone, zoneOptions, zonePlugins, s.checkZone)),
		api.On("GET "+one, viewParams, allocate, s.SDN.readHandler(kindZone, zoneOptions)),
		api.On("PUT "+one, zoneOptions.With(editParams), allocate, s.SDN.updateHandler(kindZone, zoneOptions, zonePlugins, s.checkZone)),
		api.On("DELETE "+one, tokenParam, allocate, s.deleteZone),
	}
}

func (s *zoneAPI) checkZone(c *api.Call, id string, zone param.Section) error {
	for _, key := range []string{"nodes", "exitnodes"} {
		if zone[key] != "" {
			zone[key] = strings.Join(param.SortedSet(param.Split(zone[key])), ",")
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

func (s *zoneAPI) checkEVPNZone(c *api.Call, id string, zone param.Section) error {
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

type controllerAPI struct{ SDN *State }

var (
	controllerOptions = param.Set{
		"asn": param.Int.Min(0).Max(1<<32 - 1), "peers": param.IP.List(), "node": param.Node, "loopback": param.String,
		"ebgp": param.Bool, "ebgp-multihop": param.Int, "bgp-multipath-as-path-relax": param.Bool,
	}
	controllerPlugins = map[string]sectionType{
		"evpn": {required: "asn peers"},
		"bgp":  {required: "node asn peers", optional: "ebgp ebgp-multihop loopback bgp-multipath-as-path-relax"},
	}
)

func (s *controllerAPI) routes() []api.Route {
	const all, one = basePath + "/controllers", basePath + "/controllers/{controller}"
	types, allocate := param.Enum(param.SortedKeys(controllerPlugins)...), api.Needs("/sdn/controllers", "SDN.Allocate")
	create := param.Set{"type": types.Required(), kindController: param.Match(`[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]`).MaxLength(64).Required()}
	return []api.Route{
		api.On("GET "+all, viewParams.With(param.Set{"type": types}), nil, s.SDN.listHandler(kindController, controllerOptions, "/sdn/controllers/")),
		api.On("POST "+all, controllerOptions.With(tokenParam, create), allocate,
			s.SDN.createHandler(kindController, controllerOptions, controllerPlugins, s.checkController)),
		api.On("GET "+one, viewParams, api.Needs("/sdn/controllers/{controller}", "SDN.Allocate"), s.SDN.readHandler(kindController, controllerOptions)),
		api.On("PUT "+one, controllerOptions.With(editParams), allocate,
			s.SDN.updateHandler(kindController, controllerOptions, controllerPlugins, s.checkController)),
		api.On("DELETE "+one, tokenParam, allocate, s.deleteController),
	}
}

func (s *controllerAPI) checkController(_ *api.Call, id string, controller param.Section) error {
	if controller["type"] == "evpn" && s.SDN.staged.find(kindController, "type", "evpn", id) != "" {
		return perlError("Network/SDN/Controllers/EvpnPlugin", 491, "only 1 global evpn controller can be defined")
	}
	return nil
}

func (s *controllerAPI) deleteController(c *api.Call) (any, error) {
	var inUse error
	if zone := s.SDN.staged.find(kindZone, kindController, c.Text(kindController), ""); zone != "" {
		inUse = perlError("Network/SDN/Controllers/EvpnPlugin", 476, "controller %s is used by %s", c.Text(kindController), zone)
	}
	return nil, s.SDN.remove(c, kindController, inUse)
}

type filterAPI struct{ SDN *State }

const (
	prefixListsPath = basePath + "/prefix-lists"
	routeMapsPath   = basePath + "/route-maps"
)

var (
	prefixListOptions = param.Set{"id": param.String.Required()}
	routeMapOptions   = param.Set{
		"route-map-id": param.String.Required(), "order": param.Int.Min(0).Required(), "action": param.Enum("permit", "deny").Required(),
	}
)

// routes can stage empty prefix lists and route map entries, which filter nothing.
func (s *filterAPI) routes() []api.Route {
	return []api.Route{
		api.On("GET "+prefixListsPath, viewParams, nil, s.listHandler(kindPrefixList, prefixListOptions)),
		api.On("POST "+prefixListsPath, prefixListOptions.With(tokenParam), api.Needs("/sdn/prefix-lists", "SDN.Allocate"), s.createPrefixList),
		api.On("GET "+routeMapsPath+"/entries", viewParams, nil, s.listHandler(kindRouteMap, routeMapOptions)),
		api.On("POST "+routeMapsPath+"/entries", routeMapOptions.With(tokenParam), api.Needs("/sdn/route-maps", "SDN.Allocate"), s.createRouteMapEntry),
	}
}

// IsFilterPath is true of the paths that came after the published schema of 9.1.
func IsFilterPath(path string) bool {
	return path == prefixListsPath || path == routeMapsPath+"/entries"
}

// listHandler leaves the id among the options, so that a new one's is under "pending".
func (s *filterAPI) listHandler(kind string, options param.Set) api.Handler {
	return func(c *api.Call) (any, error) {
		list := visibleEntries(c, s.SDN.view(c, kind, options), func(id string) string { return "/sdn/" + kind + "s/" + id })
		for _, o := range list {
			delete(o, kind)
		}
		return list, nil
	}
}

func (s *filterAPI) createPrefixList(c *api.Call) (any, error) {
	return nil, s.SDN.create(c, kindPrefixList, c.Text("id"), c.Given(prefixListOptions), func(*api.Call, string, param.Section) error { return nil })
}

func (s *filterAPI) createRouteMapEntry(c *api.Call) (any, error) {
	id := c.Text("route-map-id") + "_" + c.Text("order")
	return nil, s.SDN.create(c, kindRouteMap, id, c.Given(routeMapOptions), func(*api.Call, string, param.Section) error { return nil })
}
