package pvesim

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/param"
)

// dhcpRanges is stored with a space between two ranges.
const dhcpRanges = "dhcp-range"

var (
	sdnSubnetOptions = param.Set{
		"gateway": param.IP, "snat": param.Bool, "dnszoneprefix": param.DNSName, dhcpRanges: param.Array, "dhcp-dns-server": param.IP,
	}
	sdnSubnetPlugins = map[string]sdnPlugin{sdnSubnet: {optional: "gateway snat dnszoneprefix dhcp-range dhcp-dns-server"}}
)

func sdnSubnetRoutes() []route {
	const all, one = sdnPath + "/vnets/{vnet}/subnets", sdnPath + "/vnets/{vnet}/subnets/{subnet}"
	create := param.Set{"type": param.Enum(sdnSubnet).Required(), sdnSubnet: param.CIDR.Required()}
	return []route{
		{"GET " + all, sdnViews, nil, onVNet(listSDNSubnets, "SDN.Audit", "SDN.Allocate")},
		{"POST " + all, sdnSubnetOptions.With(sdnToken, create), nil, onVNet(createSDNSubnet, "SDN.Allocate")},
		{"GET " + one, sdnViews, nil, onVNet(readSDNSubnet, "SDN.Audit", "SDN.Allocate")},
		{"PUT " + one, sdnSubnetOptions.With(sdnEdit), nil, onVNet(updateSDNSubnet, "SDN.Allocate")},
		{"DELETE " + one, sdnToken, nil, onVNet(deleteSDNSubnet, "SDN.Allocate")},
	}
}

// splitSubnetID reads ZONE-10.0.0.0-24.
func splitSubnetID(id string) (zone, cidr string) {
	zone, rest, _ := strings.Cut(id, "-")
	return zone, strings.Replace(rest, "-", "/", 1)
}

func parseDHCPRanges(stored string) []config {
	ranges := []config{}
	for text := range strings.FieldsSeq(stored) {
		ends := config{}
		for part := range strings.SplitSeq(text, ",") {
			key, value, _ := strings.Cut(part, "=")
			ends[key] = value
		}
		ranges = append(ranges, ends)
	}
	return ranges
}

func (c *call) subnetView() map[string]object {
	view := c.sdnView(sdnSubnet, sdnSubnetOptions)
	for id, o := range view {
		zone, cidr := splitSubnetID(id)
		network, mask, _ := strings.Cut(cidr, "/")
		stored, _ := o[dhcpRanges].(string)
		o["id"], o[sdnZone], o["cidr"], o["network"], o["mask"], o[dhcpRanges] = id, zone, cidr, network, mask, parseDHCPRanges(stored)
		pending, _ := o["pending"].(object)
		if staged, ok := pending[dhcpRanges].(string); ok && staged != "deleted" {
			if pending[dhcpRanges] = strings.Fields(staged); c.release < 9 {
				pending[dhcpRanges] = strings.Join(sortedSet(strings.Fields(staged)), ",")
			}
		}
	}
	return view
}

func listSDNSubnets(c *call) (any, error) {
	view, list := c.subnetView(), []object{}
	for _, id := range sortedKeys(view) {
		if view[id][sdnVNet] == c.text(sdnVNet) {
			list = append(list, view[id])
		}
	}
	return list, nil
}

func readSDNSubnet(c *call) (any, error) {
	o, ok := c.subnetView()[c.text(sdnSubnet)]
	switch {
	case !ok:
		return nil, sdnMissing(sdnSubnet, c.text(sdnSubnet))
	case o[sdnVNet] != c.text(sdnVNet):
		return nil, badParam(sdnVNet, "wrong vnet")
	}
	return o, nil
}

func createSDNSubnet(c *call) (any, error) {
	section, err := c.sdnSection(config{"type": sdnSubnet}, sdnSubnetOptions, sdnSubnetPlugins[sdnSubnet])
	if err != nil {
		return nil, err
	}
	id := c.sdn.staged[sdnVNet][c.text(sdnVNet)][sdnZone] + "-" + strings.Replace(c.text(sdnSubnet), "/", "-", 1)
	return nil, c.createSDN(sdnSubnet, id, section, c.checkSDNSubnet)
}

func updateSDNSubnet(c *call) (any, error) {
	return nil, c.updateSDN(sdnSubnet, sdnSubnetOptions, sdnSubnetPlugins, c.checkSDNSubnet)
}

// checkSDNSubnet lets subnets overlap, as Proxmox does.
func (c *call) checkSDNSubnet(id string, subnet config) error {
	if subnet[sdnVNet] = c.text(sdnVNet); c.has(dhcpRanges) {
		subnet[dhcpRanges] = strings.Join(c.params[dhcpRanges], " ")
	}
	if c.sdn.staged[sdnVNet][subnet[sdnVNet]].flag("vlanaware") {
		return badParam(sdnVNet, "you can't add a subnet on a vlanaware vnet")
	}
	_, cidr := splitSubnetID(id)
	prefix, _ := netip.ParsePrefix(cidr)
	address, _ := netip.ParseAddr(subnet["gateway"])
	pointToPoint := prefix.Addr().Is4() && prefix.IsSingleIP()
	if gateway := subnet["gateway"]; gateway != "" && !prefix.Contains(address) && !pointToPoint {
		return badParam("gateway", "%s is not in subnet %s", gateway, cidr)
	}
	return checkDHCPRanges(parseDHCPRanges(subnet[dhcpRanges]), prefix)
}

func checkDHCPRanges(ranges []config, subnet netip.Prefix) error {
	var taken [][2]netip.Addr
	for _, ends := range ranges {
		first, _ := netip.ParseAddr(ends["start-address"])
		last, _ := netip.ParseAddr(ends["end-address"])
		switch {
		case last.IsValid() && last.Less(first):
			return badParam(dhcpRanges, "start-address %s must be smaller than end-address %s", first, last)
		case !subnet.Contains(first):
			return badParam(dhcpRanges, "start-address %s is not in subnet %s", ends["start-address"], subnet)
		case !subnet.Contains(last):
			return badParam(dhcpRanges, "end-address %s is not in subnet %s", ends["end-address"], subnet)
		case slices.ContainsFunc(taken, func(other [2]netip.Addr) bool { return !last.Less(other[0]) && !other[1].Less(first) }):
			return badParam(dhcpRanges, "dhcp ranges must not overlap")
		}
		taken = append(taken, [2]netip.Addr{first, last})
	}
	return nil
}

func deleteSDNSubnet(c *call) (any, error) { return nil, c.deleteSDN(sdnSubnet, nil) }
