package sdn

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

type vnetAPI struct{ SDN *State }

var (
	vnetOptions = param.Set{
		kindZone: param.String, "tag": param.Int, "vlanaware": param.Bool, "isolate-ports": param.Bool,
		"alias": param.Match(`[()-_.\w\s]*`).MaxLength(256),
	}
	vnetPlugins = map[string]sectionType{kindVNet: {required: kindZone, optional: "tag alias vlanaware isolate-ports"}}
)

func (s *vnetAPI) routes() []api.Route {
	const all, one = basePath + "/vnets", basePath + "/vnets/{vnet}"
	create := param.Set{"type": param.Enum(kindVNet), kindVNet: param.String.Required(), kindZone: param.String.Required()}
	return []api.Route{
		api.On("GET "+all, viewParams, nil, s.listVNets),
		api.On("POST "+all, vnetOptions.With(tokenParam, create), api.Needs("/sdn/zones/{zone}", "SDN.Allocate"),
			s.SDN.createHandler(kindVNet, vnetOptions, vnetPlugins, s.checkVNet)),
		api.On("GET "+one, viewParams, nil, s.SDN.onVNet(s.SDN.readHandler(kindVNet, vnetOptions), "SDN.Audit", "SDN.Allocate")),
		api.On("PUT "+one, vnetOptions.With(editParams), nil,
			s.SDN.onVNet(s.SDN.updateHandler(kindVNet, vnetOptions, vnetPlugins, s.checkVNet), "SDN.Allocate")),
		api.On("DELETE "+one, tokenParam, nil, s.SDN.onVNet(s.deleteVNet, "SDN.Allocate")),
	}
}

func (s *vnetAPI) listVNets(c *api.Call) (any, error) {
	return visibleEntries(c, s.SDN.view(c, kindVNet, vnetOptions), func(id string) string {
		if running := s.SDN.running[kindVNet][id]; running != nil && (c.Flag("pending") || c.Flag("running")) {
			return acl.ZonePath(running[kindZone]) + "/" + id
		}
		return s.SDN.BridgeACLPath(id)
	}), nil
}

func (s *vnetAPI) checkVNet(_ *api.Call, id string, vnet param.Section) error {
	staged := s.SDN.staged
	hasSubnets := staged.find(kindSubnet, kindVNet, id, "") != ""
	if hasSubnets && vnet[kindZone] != staged[kindVNet][id][kindZone] {
		return reply.BadParam(kindZone, "can't change zone if subnets exist")
	}
	if err := staged.checkTag(id, vnet); err != nil {
		return err
	}
	switch {
	case vnet.Flag("vlanaware") && staged[kindZone][vnet[kindZone]]["type"] == "evpn":
		return reply.BadParam("vlan-aware", "vlan-aware option can't be enabled with evpn")
	case vnet.Flag("vlanaware") && hasSubnets:
		return reply.BadParam("vlanaware", "vlanaware vnet is not compatible with subnets")
	}
	return nil
}

// checkTag keeps a VLAN unique in its zone, and a VXLAN id among all VNets that have one.
func (c sectionsByKind) checkTag(id string, vnet param.Section) error {
	kind, tag := c[kindZone][vnet[kindZone]]["type"], vnet["tag"]
	noun, highest := "vxlan", 1<<24
	if kind == "vlan" {
		noun, highest = "vlan", 4096
	}
	switch {
	case kind == "":
		return perlError("API2/Network/SDN/Vnets", 326, "cannot lookup undefined type!")
	case kind == "simple" && tag != "":
		return reply.BadParam("tag", "vlan tag is not allowed on simple zone")
	case kind == "simple":
		return nil
	case kind == "qinq":
		return c.checkInnerTag(id, vnet)
	case tag == "":
		return reply.BadParam("tag", "missing %s tag", noun)
	case param.Atoi(tag) > highest:
		return reply.BadParam("tag", "%s tag max value is %d", noun, highest)
	}
	for _, otherID := range param.SortedKeys(c[kindVNet]) {
		zone := c[kindVNet][otherID][kindZone]
		switch {
		case otherID == id || c[kindVNet][otherID]["tag"] != tag:
		case kind == "vlan" && zone == vnet[kindZone]:
			return reply.BadParam("tag", "tag %s already exist in vnet %s", tag, otherID)
		case kind != "vlan" && slices.Contains([]string{"vxlan", "evpn"}, c[kindZone][zone]["type"]):
			return reply.BadParam("tag", "vxlan tag %s already exist in vnet %s in zone %s ", tag, otherID, zone)
		}
	}
	return nil
}

// checkInnerTag lets one VNet of a QinQ zone go without a tag.
func (c sectionsByKind) checkInnerTag(id string, vnet param.Section) error {
	tag, zone := vnet["tag"], vnet[kindZone]
	if param.Atoi(tag) > 4096 {
		return reply.BadParam("tag", "VLAN tag maximal value is 4096")
	}
	for otherID, other := range c[kindVNet] {
		switch {
		case otherID == id || other[kindZone] != zone || other["tag"] != tag:
		case tag == "":
			return reply.BadParam("tag", "tag-less vnet already exists in zone %s vnet %s", zone, otherID)
		default:
			return reply.BadParam("tag", "tag %s already exist in zone %s vnet %s", tag, zone, otherID)
		}
	}
	return nil
}

func (s *vnetAPI) deleteVNet(c *api.Call) (any, error) {
	var inUse error
	if s.SDN.staged.find(kindSubnet, kindVNet, c.Text(kindVNet), "") != "" {
		inUse = reply.BadParam(kindVNet, "Can't delete vnet if subnets exists")
	}
	return nil, s.SDN.remove(c, kindVNet, inUse)
}

// subnetAPI serves the subnets of VNets, and the IPAM that lists their addresses.
type subnetAPI struct{ SDN *State }

// dhcpRanges is stored with a space between two ranges.
const dhcpRanges = "dhcp-range"

var (
	subnetOptions = param.Set{
		"gateway": param.IP, "snat": param.Bool, "dnszoneprefix": param.DNSName, dhcpRanges: param.Array, "dhcp-dns-server": param.IP,
	}
	subnetPlugins = map[string]sectionType{kindSubnet: {optional: "gateway snat dnszoneprefix dhcp-range dhcp-dns-server"}}
)

func (s *subnetAPI) routes() []api.Route {
	const all, one = basePath + "/vnets/{vnet}/subnets", basePath + "/vnets/{vnet}/subnets/{subnet}"
	create := param.Set{"type": param.Enum(kindSubnet).Required(), kindSubnet: param.CIDR.Required()}
	return []api.Route{
		api.On("GET "+all, viewParams, nil, s.SDN.onVNet(s.listSubnets, "SDN.Audit", "SDN.Allocate")),
		api.On("POST "+all, subnetOptions.With(tokenParam, create), nil, s.SDN.onVNet(s.createSubnet, "SDN.Allocate")),
		api.On("GET "+one, viewParams, nil, s.SDN.onVNet(s.readSubnet, "SDN.Audit", "SDN.Allocate")),
		api.On("PUT "+one, subnetOptions.With(editParams), nil,
			s.SDN.onVNet(s.SDN.updateHandler(kindSubnet, subnetOptions, subnetPlugins, s.checkSubnet), "SDN.Allocate")),
		api.On("DELETE "+one, tokenParam, nil, s.SDN.onVNet(s.deleteSubnet, "SDN.Allocate")),
		api.On("GET "+basePath+"/ipams", nil, nil, listIPAMs),
		api.On("GET "+basePath+"/ipams/"+builtinIPAM+"/status", nil, nil, s.listIPAMAddresses),
	}
}

// splitSubnetID reads ZONE-10.0.0.0-24.
func splitSubnetID(id string) (zone, cidr string) {
	zone, rest, _ := strings.Cut(id, "-")
	return zone, strings.Replace(rest, "-", "/", 1)
}

func parseDHCPRanges(stored string) []param.Section {
	ranges := []param.Section{}
	for text := range strings.FieldsSeq(stored) {
		ends := param.Section{}
		for part := range strings.SplitSeq(text, ",") {
			key, value, _ := strings.Cut(part, "=")
			ends[key] = value
		}
		ranges = append(ranges, ends)
	}
	return ranges
}

func (s *subnetAPI) subnetView(c *api.Call) map[string]reply.Object {
	view := s.SDN.view(c, kindSubnet, subnetOptions)
	for id, o := range view {
		zone, cidr := splitSubnetID(id)
		network, mask, _ := strings.Cut(cidr, "/")
		stored, _ := o[dhcpRanges].(string)
		o["id"], o[kindZone], o["cidr"], o["network"], o["mask"], o[dhcpRanges] = id, zone, cidr, network, mask, parseDHCPRanges(stored)
		pending, _ := o["pending"].(reply.Object)
		if staged, ok := pending[dhcpRanges].(string); ok && staged != "deleted" {
			if pending[dhcpRanges] = strings.Fields(staged); c.Release < 9 {
				pending[dhcpRanges] = strings.Join(param.SortedSet(strings.Fields(staged)), ",")
			}
		}
	}
	return view
}

func (s *subnetAPI) listSubnets(c *api.Call) (any, error) {
	view, list := s.subnetView(c), []reply.Object{}
	for _, id := range param.SortedKeys(view) {
		if view[id][kindVNet] == c.Text(kindVNet) {
			list = append(list, view[id])
		}
	}
	return list, nil
}

func (s *subnetAPI) readSubnet(c *api.Call) (any, error) {
	o, ok := s.subnetView(c)[c.Text(kindSubnet)]
	switch {
	case !ok:
		return nil, missingError(kindSubnet, c.Text(kindSubnet))
	case o[kindVNet] != c.Text(kindVNet):
		return nil, reply.BadParam(kindVNet, "wrong vnet")
	}
	return o, nil
}

func (s *subnetAPI) createSubnet(c *api.Call) (any, error) {
	section, err := editSection(c, param.Section{"type": kindSubnet}, subnetOptions, subnetPlugins[kindSubnet])
	if err != nil {
		return nil, err
	}
	id := s.SDN.staged[kindVNet][c.Text(kindVNet)][kindZone] + "-" + strings.Replace(c.Text(kindSubnet), "/", "-", 1)
	return nil, s.SDN.create(c, kindSubnet, id, section, s.checkSubnet)
}

// checkSubnet lets subnets overlap, as Proxmox does.
func (s *subnetAPI) checkSubnet(c *api.Call, id string, subnet param.Section) error {
	if subnet[kindVNet] = c.Text(kindVNet); c.Has(dhcpRanges) {
		subnet[dhcpRanges] = strings.Join(c.Params[dhcpRanges], " ")
	}
	if s.SDN.staged[kindVNet][subnet[kindVNet]].Flag("vlanaware") {
		return reply.BadParam(kindVNet, "you can't add a subnet on a vlanaware vnet")
	}
	_, cidr := splitSubnetID(id)
	prefix, _ := netip.ParsePrefix(cidr)
	address, _ := netip.ParseAddr(subnet["gateway"])
	pointToPoint := prefix.Addr().Is4() && prefix.IsSingleIP()
	if gateway := subnet["gateway"]; gateway != "" && !prefix.Contains(address) && !pointToPoint {
		return reply.BadParam("gateway", "%s is not in subnet %s", gateway, cidr)
	}
	return checkDHCPRanges(parseDHCPRanges(subnet[dhcpRanges]), prefix)
}

func checkDHCPRanges(ranges []param.Section, subnet netip.Prefix) error {
	var taken [][2]netip.Addr
	for _, ends := range ranges {
		first, _ := netip.ParseAddr(ends["start-address"])
		last, _ := netip.ParseAddr(ends["end-address"])
		switch {
		case last.IsValid() && last.Less(first):
			return reply.BadParam(dhcpRanges, "start-address %s must be smaller than end-address %s", first, last)
		case !subnet.Contains(first):
			return reply.BadParam(dhcpRanges, "start-address %s is not in subnet %s", ends["start-address"], subnet)
		case !subnet.Contains(last):
			return reply.BadParam(dhcpRanges, "end-address %s is not in subnet %s", ends["end-address"], subnet)
		case slices.ContainsFunc(taken, func(other [2]netip.Addr) bool { return !last.Less(other[0]) && !other[1].Less(first) }):
			return reply.BadParam(dhcpRanges, "dhcp ranges must not overlap")
		}
		taken = append(taken, [2]netip.Addr{first, last})
	}
	return nil
}

func (s *subnetAPI) deleteSubnet(c *api.Call) (any, error) {
	return nil, s.SDN.remove(c, kindSubnet, nil)
}

const builtinIPAM = "pve"

func listIPAMs(c *api.Call) (any, error) {
	view := map[string]reply.Object{builtinIPAM: {"ipam": builtinIPAM, "type": builtinIPAM, "digest": param.Digest()}}
	return visibleEntries(c, view, func(id string) string { return "/sdn/ipams/" + id }), nil
}

// listIPAMAddresses covers only zones with DHCP, as in Proxmox. Guests take no leases in pvesim, which leaves the gateways.
func (s *subnetAPI) listIPAMAddresses(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, id := range param.SortedKeys(s.SDN.staged[kindSubnet]) {
		name, cidr := splitSubnetID(id)
		subnet, zone := s.SDN.staged[kindSubnet][id], s.SDN.staged[kindZone][name]
		visible := c.May(s.SDN.BridgeACLPath(subnet[kindVNet]), "SDN.Audit", "SDN.Allocate")
		if visible && zone["ipam"] == builtinIPAM && zone["dhcp"] != "" && subnet["gateway"] != "" {
			list = append(list, reply.Object{kindZone: name, kindVNet: subnet[kindVNet], kindSubnet: cidr, "ip": subnet["gateway"], "gateway": 1})
		}
	}
	return list, nil
}
