package nodevm

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
)

func firewallAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true,
		MarkdownDescription: "Proxmox's firewall on every NIC: deny in, allow out, with ICMP, DHCP and neighbour discovery allowed. " +
			"A source is an address, a CIDR or a range `FROM-TO`, of either family. Each source of each port is one rule, and there may be 256. " +
			"Default: the VM's firewall is left alone. Changes in place, and removing it switches the VM's firewall off.",
		Attributes: map[string]schema.Attribute{
			"cluster_cidrs": schema.SetAttribute{
				Required: true, ElementType: types.StringType,
				Validators:          []validator.Set{setvalidator.SizeAtLeast(1), fewSources, setvalidator.NoNullValues()},
				MarkdownDescription: "The sources that may reach every port: the cluster's nodes and VIPs, and its pods where they are routed without a tunnel.",
			},
			"presets": schema.MapAttribute{
				Optional: true, ElementType: types.ListType{ElemType: types.StringType},
				Validators: []validator.Map{mapvalidator.ValueListsAre(fewSources, listvalidator.NoNullValues())},
				MarkdownDescription: "The allowed sources of `kubernetes_api` (tcp/6443), `talos_api` (50000), `etcd` (2379), `http` (80) and `https` (443). " +
					"With an empty list or null, `http` and `https` are open to all and the others only to the cluster. Default: none.",
			},
			"rules": schema.MapNestedAttribute{
				Optional: true,
				Validators: []validator.Map{
					fewRules, mapvalidator.NoNullValues(),
					mapvalidator.KeysAre(kit.Matching(`^[\w.-]{1,64}$`, "must be up to 64 letters, digits, dots, hyphens and underscores")),
				},
				MarkdownDescription: "More ports to open, by a name that goes into each rule's comment. Default: none.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"protocol": optionalText("`tcp` (the default), `udp` or `sctp`.", stringvalidator.OneOf("tcp", "udp", "sctp")),
					"port":     schema.StringAttribute{Required: true, MarkdownDescription: "A port or a range, as in `\"22\"` or `\"30000-32767\"`."},
					"sources": schema.ListAttribute{
						Optional: true, ElementType: types.StringType,
						Validators:          []validator.List{listvalidator.SizeAtLeast(1), fewSources, listvalidator.NoNullValues()},
						MarkdownDescription: "The allowed sources. Default: anywhere. An empty list is refused, so that it cannot open the port by accident.",
					},
				}},
			},
		},
	}
}
