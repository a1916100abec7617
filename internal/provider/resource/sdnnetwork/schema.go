package sdnnetwork

import (
	"context"
	"math"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/pve/sdn"
)

var validController = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}[A-Za-z0-9]$`)

func (*networkResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	mtu := number(1280, 65470, "The guests' MTU in bytes, at least 50 below that of the hosts' own network. Defaults to 1450. "+
		"Changes in place; running guests keep the old one until they restart.")
	mtu.Default = int64default.StaticInt64(sdn.DefaultMTU)
	resp.Schema = schema.Schema{
		MarkdownDescription: "A private network across hosts: an EVPN zone, a VNet and a subnet with SNAT. Every change applies SDN on the " +
			"whole cluster, and is refused while anyone else's changes are pending. The [guide](../guides/sdn.md) lists what hosts need.",
		Attributes: map[string]schema.Attribute{
			"id":      schema.StringAttribute{Computed: true, MarkdownDescription: "The same as `name`."},
			"bridge":  schema.StringAttribute{Computed: true, MarkdownDescription: "The bridge to attach nodes to."},
			"gateway": schema.StringAttribute{Computed: true, MarkdownDescription: "The first address of `cidr`, on which every host answers."},
			"name": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "The name of the zone and the VNet: 2 to 8 letters and digits, a letter first, not starting with `vmbr`. " +
					"Changing it replaces the network, which no guest may use by then.",
				PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			},
			"cidr": schema.StringAttribute{
				Required:            true,
				MarkdownDescription: "An IPv4 range from /8 to /29 that overlaps no other SDN subnet. Changing it is refused, unless `name` changes too.",
			},
			"controller": schema.StringAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "The EVPN controller. Defaults to the one that the cluster has, or else to a new one named `evpn` whose " +
					"peers are all hosts. It is shared, and never changed or deleted. Proxmox allows only one, so a change is refused.",
				Validators: []validator.String{stringvalidator.RegexMatches(validController,
					"must be 2 to 64 letters, digits, '-' and '_', with a letter first and a letter or digit last")},
			},
			"asn":     number(1, math.MaxUint32-1, "The controller's BGP AS number. Defaults to that of the existing controller, or else to 65000. One that differs from the existing controller's is refused."),
			"vrf_tag": number(1, sdn.MaxTag, "The VXLAN id for the zone's routing. Defaults to the current one, at first derived from `name`. Changes in place, which interrupts traffic."),
			"tag":     number(1, sdn.MaxTag, "The VNet's VXLAN id. Defaults to the current one, at first derived from `name`. Changes in place, which interrupts traffic."),
			"hosts": schema.SetAttribute{
				Optional: true, Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The hosts that have the network. Defaults to all, also those that join later. Changes in place; " +
					"a host cannot be taken out while guests there use the network.",
				Validators: []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()},
			},
			"exit_hosts": schema.SetAttribute{
				Optional: true, Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The hosts through which traffic leaves the network. Defaults to all of `hosts`. Changes in place.",
				Validators:          []validator.Set{setvalidator.NoNullValues()},
			},
			"primary_exit_host": schema.StringAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "The exit host that carries all outgoing traffic while it is up. With `snat` it defaults to the current one, " +
					"at first the first by name; without, to none. Changes in place, which breaks open connections to the outside.",
				Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
			},
			"mtu": mtu,
			"snat": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(true),
				MarkdownDescription: "Whether outgoing traffic takes the exit host's address. Defaults to true. Changes in place.",
			},
		},
	}
}

func number(least, most int64, description string) schema.Int64Attribute {
	return schema.Int64Attribute{
		Optional: true, Computed: true, MarkdownDescription: description,
		Validators: []validator.Int64{int64validator.Between(least, most)},
	}
}
