package layout

import "terraform-provider-pve/internal/base/input"

// HANetwork is an element of the attribute networks of pve_hosts.
type HANetwork struct {
	Bridge Text   `hcl:"bridge"`
	VLAN   Number `hcl:"vlan"`
	MTU    Number `hcl:"mtu"`
}

// haNetworks returns the control planes' NICs that some host may be unable to carry. It leaves out what is not
// known, which would put off the reading of the hosts, and with it the decision on HA, until apply.
func (b *builder) haNetworks() input.Value[[]HANetwork] {
	networks := []HANetwork{}
	if names := b.controlPlanes().nodes; len(names) > 0 {
		for _, nic := range b.Nodes[names[0]].Networks {
			everywhere := nic.Bridge.V == "vmbr0" && !nic.MTU.Set && !nic.VLAN.Set // Asking costs each plan a request to each host.
			if nic.Bridge.Known() && !nic.VLAN.Unknown && !nic.MTU.Unknown && !everywhere {
				networks = append(networks, HANetwork{nic.Bridge, nic.VLAN, nic.MTU})
			}
		}
	}
	return input.Of(networks)
}
