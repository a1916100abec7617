package sdn

import (
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

const builtinIPAM = "pve"

func (s *subnetAPI) ipamRoutes() []api.Route {
	return []api.Route{
		api.On("GET "+basePath+"/ipams", nil, nil, listIPAMs),
		api.On("GET "+basePath+"/ipams/"+builtinIPAM+"/status", nil, nil, s.listIPAMAddresses),
	}
}

func listIPAMs(c *api.Call) (any, error) {
	view := map[string]reply.Object{builtinIPAM: {"ipam": builtinIPAM, "type": builtinIPAM, "digest": conf.Digest()}}
	return visibleEntries(c, view, func(id string) string { return "/sdn/ipams/" + id }), nil
}

// listIPAMAddresses covers only zones with DHCP, as in Proxmox. Guests take no leases in pvesim, which leaves the gateways.
func (s *subnetAPI) listIPAMAddresses(c *api.Call) (any, error) {
	list := []reply.Object{}
	for _, id := range conf.SortedKeys(s.SDN.staged[kindSubnet]) {
		name, cidr := splitSubnetID(id)
		subnet, zone := s.SDN.staged[kindSubnet][id], s.SDN.staged[kindZone][name]
		visible := c.May(s.SDN.BridgeACLPath(subnet[kindVNet]), "SDN.Audit", "SDN.Allocate")
		if visible && zone["ipam"] == builtinIPAM && zone["dhcp"] != "" && subnet["gateway"] != "" {
			list = append(list, reply.Object{kindZone: name, kindVNet: subnet[kindVNet], kindSubnet: cidr, "ip": subnet["gateway"], "gateway": 1})
		}
	}
	return list, nil
}
