package sdn

import (
	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// vnetAPI serves /cluster/sdn/vnets.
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
		api.On("POST "+all, vnetOptions.With(tokenParam, create), api.Needs("/sdn/zones/{zone}", "SDN.Allocate"), s.createVNet),
		api.On("GET "+one, viewParams, nil, s.SDN.onVNet(s.SDN.readHandler(kindVNet, vnetOptions), "SDN.Audit", "SDN.Allocate")),
		api.On("PUT "+one, vnetOptions.With(editParams), nil, s.SDN.onVNet(s.updateVNet, "SDN.Allocate")),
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

func (s *vnetAPI) createVNet(c *api.Call) (any, error) {
	section, err := editSection(c, conf.Section{"type": kindVNet}, vnetOptions, vnetPlugins[kindVNet])
	if err = reply.FirstError(checkName(c, kindVNet), checkVXLANRange(c, "tag"), err); err != nil {
		return nil, err
	}
	return nil, s.SDN.create(c, kindVNet, c.Text(kindVNet), section, s.checkVNet)
}

func (s *vnetAPI) updateVNet(c *api.Call) (any, error) {
	if err := checkVXLANRange(c, "tag"); err != nil {
		return nil, err
	}
	return nil, s.SDN.update(c, kindVNet, vnetOptions, vnetPlugins, s.checkVNet)
}

func (s *vnetAPI) checkVNet(_ *api.Call, id string, vnet conf.Section) error {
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
func (c sectionsByKind) checkTag(id string, vnet conf.Section) error {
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
	case tag == "":
		return reply.BadParam("tag", "missing %s tag", noun)
	case conf.Atoi(tag) > highest:
		return reply.BadParam("tag", "%s tag max value is %d", noun, highest)
	}
	for _, otherID := range conf.SortedKeys(c[kindVNet]) {
		zone := c[kindVNet][otherID][kindZone]
		switch {
		case otherID == id || c[kindVNet][otherID]["tag"] != tag:
		case kind == "vlan" && zone == vnet[kindZone]:
			return reply.BadParam("tag", "tag %s already exist in vnet %s", tag, otherID)
		case kind != "vlan" && c[kindZone][zone]["type"] != "vlan":
			return reply.BadParam("tag", "vxlan tag %s already exist in vnet %s in zone %s ", tag, otherID, zone)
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
