package pvesim

const builtinIPAM = "pve"

func sdnIPAMRoutes() []route {
	return []route{
		{"GET " + sdnPath + "/ipams", nil, nil, listIPAMs},
		{"GET " + sdnPath + "/ipams/" + builtinIPAM + "/status", nil, nil, listIPAMAddresses},
	}
}

func listIPAMs(c *call) (any, error) {
	view := map[string]object{builtinIPAM: {"ipam": builtinIPAM, "type": builtinIPAM, "digest": digest()}}
	return c.listSDN(view, func(id string) string { return "/sdn/ipams/" + id }), nil
}

// listIPAMAddresses covers only zones with DHCP, as in Proxmox. Guests take no leases in pvesim, which leaves the gateways.
func listIPAMAddresses(c *call) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(c.sdn.staged[sdnSubnet]) {
		name, cidr := splitSubnetID(id)
		subnet, zone := c.sdn.staged[sdnSubnet][id], c.sdn.staged[sdnZone][name]
		visible := c.may(c.usedBridgeACLPath(subnet[sdnVNet]), "SDN.Audit", "SDN.Allocate")
		if visible && zone["ipam"] == builtinIPAM && zone["dhcp"] != "" && subnet["gateway"] != "" {
			list = append(list, object{sdnZone: name, sdnVNet: subnet[sdnVNet], sdnSubnet: cidr, "ip": subnet["gateway"], "gateway": 1})
		}
	}
	return list, nil
}
