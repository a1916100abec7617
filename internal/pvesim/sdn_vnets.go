package pvesim

import (
	"cmp"

	"terraform-provider-pve/internal/pvesim/param"
)

var (
	sdnVNetOptions = param.Set{
		sdnZone: param.String, "tag": param.Int, "vlanaware": param.Bool, "isolate-ports": param.Bool,
		"alias": param.Match(`[()-_.\w\s]*`).MaxLength(256),
	}
	sdnVNetPlugins = map[string]sdnPlugin{sdnVNet: {required: sdnZone, optional: "tag alias vlanaware isolate-ports"}}
)

func sdnVNetRoutes() []route {
	const all, one = sdnPath + "/vnets", sdnPath + "/vnets/{vnet}"
	create := param.Set{"type": param.Enum(sdnVNet), sdnVNet: param.String.Required(), sdnZone: param.String.Required()}
	return []route{
		{"GET " + all, sdnViews, nil, listSDNVNets},
		{"POST " + all, sdnVNetOptions.With(sdnToken, create), needs("/sdn/zones/{zone}", "SDN.Allocate"), createSDNVNet},
		{"GET " + one, sdnViews, nil, onVNet(readingSDN(sdnVNet, sdnVNetOptions), "SDN.Audit", "SDN.Allocate")},
		{"PUT " + one, sdnVNetOptions.With(sdnEdit), nil, onVNet(updateSDNVNet, "SDN.Allocate")},
		{"DELETE " + one, sdnToken, nil, onVNet(deleteSDNVNet, "SDN.Allocate")},
	}
}

// onVNet finds the VNet's zone in the staged config, so one staged as deleted is gone in every view.
func onVNet(handle func(*call) (any, error), privileges ...string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		id := c.text(sdnVNet)
		if c.sdn.staged[sdnVNet][id] == nil {
			return nil, sdnMissing(sdnVNet, id)
		}
		if err := c.require(c.usedBridgeACLPath(id), privileges...); err != nil {
			return nil, err
		}
		return handle(c)
	}
}

// usedBridgeACLPath is where the right to plug into a bridge or a staged VNet is looked up.
func (s *Server) usedBridgeACLPath(bridge string) string {
	return zoneACLPath(cmp.Or(s.sdn.staged[sdnVNet][bridge][sdnZone], localZone)) + "/" + bridge
}

func listSDNVNets(c *call) (any, error) {
	return c.listSDN(c.sdnView(sdnVNet, sdnVNetOptions), func(id string) string {
		if running := c.sdn.running[sdnVNet][id]; running != nil && (c.flag("pending") || c.flag("running")) {
			return zoneACLPath(running[sdnZone]) + "/" + id
		}
		return c.usedBridgeACLPath(id)
	}), nil
}

func createSDNVNet(c *call) (any, error) {
	section, err := c.sdnSection(config{"type": sdnVNet}, sdnVNetOptions, sdnVNetPlugins[sdnVNet])
	if err = firstError(c.checkSDNName(sdnVNet), c.checkVXLANRange("tag"), err); err != nil {
		return nil, err
	}
	return nil, c.createSDN(sdnVNet, c.text(sdnVNet), section, c.checkSDNVNet)
}

func updateSDNVNet(c *call) (any, error) {
	if err := c.checkVXLANRange("tag"); err != nil {
		return nil, err
	}
	return nil, c.updateSDN(sdnVNet, sdnVNetOptions, sdnVNetPlugins, c.checkSDNVNet)
}

func (c *call) checkSDNVNet(id string, vnet config) error {
	staged := c.sdn.staged
	hasSubnets := staged.find(sdnSubnet, sdnVNet, id, "") != ""
	if hasSubnets && vnet[sdnZone] != staged[sdnVNet][id][sdnZone] {
		return badParam(sdnZone, "can't change zone if subnets exist")
	}
	if err := staged.checkTag(id, vnet); err != nil {
		return err
	}
	switch {
	case vnet.flag("vlanaware") && staged[sdnZone][vnet[sdnZone]]["type"] == "evpn":
		return badParam("vlan-aware", "vlan-aware option can't be enabled with evpn")
	case vnet.flag("vlanaware") && hasSubnets:
		return badParam("vlanaware", "vlanaware vnet is not compatible with subnets")
	}
	return nil
}

// checkTag keeps a VLAN unique in its zone, and a VXLAN id among all VNets that have one.
func (c sdnConfig) checkTag(id string, vnet config) error {
	kind, tag := c[sdnZone][vnet[sdnZone]]["type"], vnet["tag"]
	noun, highest := "vxlan", 1<<24
	if kind == "vlan" {
		noun, highest = "vlan", 4096
	}
	switch {
	case kind == "":
		return sdnDied("API2/Network/SDN/Vnets", 326, "cannot lookup undefined type!")
	case kind == "simple" && tag != "":
		return badParam("tag", "vlan tag is not allowed on simple zone")
	case kind == "simple":
		return nil
	case tag == "":
		return badParam("tag", "missing %s tag", noun)
	case atoi(tag) > highest:
		return badParam("tag", "%s tag max value is %d", noun, highest)
	}
	for _, otherID := range sortedKeys(c[sdnVNet]) {
		zone := c[sdnVNet][otherID][sdnZone]
		switch {
		case otherID == id || c[sdnVNet][otherID]["tag"] != tag:
		case kind == "vlan" && zone == vnet[sdnZone]:
			return badParam("tag", "tag %s already exist in vnet %s", tag, otherID)
		case kind != "vlan" && c[sdnZone][zone]["type"] != "vlan":
			return badParam("tag", "vxlan tag %s already exist in vnet %s in zone %s ", tag, otherID, zone)
		}
	}
	return nil
}

func deleteSDNVNet(c *call) (any, error) {
	var inUse error
	if c.sdn.staged.find(sdnSubnet, sdnVNet, c.text(sdnVNet), "") != "" {
		inUse = badParam(sdnVNet, "Can't delete vnet if subnets exists")
	}
	return nil, c.deleteSDN(sdnVNet, inUse)
}
