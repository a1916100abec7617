package nodevm

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
)

func firewallAttribute() schema.Attribute {
	return kit.Optional.Object("Proxmox's firewall on every NIC: deny in, allow out, with ICMP, DHCP and neighbour discovery allowed. A source is an address, a "+
		"CIDR or a range `FROM-TO`, of either family. Each source of each port is one rule, and there may be 256. Default: the VM's firewall is left alone. "+
		"Changes in place, and removing it switches the VM's firewall off.", kit.Attributes{
		"cluster_cidrs": kit.Required.StringSet("The sources that may reach every port: the cluster's nodes and VIPs, "+
			"and its pods where they are routed without a tunnel.", setvalidator.SizeAtLeast(1), fewSources, setvalidator.NoNullValues()),
		"presets": kit.Optional.Map(types.ListType{ElemType: types.StringType}, "The allowed sources of `kubernetes_api` (tcp/6443), `talos_api` (50000), "+
			"`etcd` (2379), `http` (80) and `https` (443). "+
			"With an empty list or null, `http` and `https` are open to all and the others only to the cluster. Default: none.",
			mapvalidator.ValueListsAre(fewSources, listvalidator.NoNullValues())),
		"rules": kit.Optional.ObjectMap("More ports to open, by a name that goes into each rule's comment. Default: none.", kit.Attributes{
			"protocol": kit.Optional.String("`tcp` (the default), `udp` or `sctp`.", stringvalidator.OneOf("tcp", "udp", "sctp")),
			"port":     kit.Required.String("A port or a range, as in `\"22\"` or `\"30000-32767\"`."),
			"sources": kit.Optional.StringList("The allowed sources. Default: anywhere. "+
				"An empty list is refused, so that it cannot open the port by accident.",
				listvalidator.SizeAtLeast(1), fewSources, listvalidator.NoNullValues()),
		}, fewRules, mapvalidator.NoNullValues(),
			mapvalidator.KeysAre(kit.Matching(`^[\w.-]{1,64}$`, "must be up to 64 letters, digits, dots, hyphens and underscores"))),
	})
}
