package sdnnetwork

import (
	"context"
	"math"
	"regexp"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/sdn"
)

var validController = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,62}[A-Za-z0-9]$`)

func (*networkResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A private network across hosts: an EVPN zone, a VNet and a subnet with SNAT. Every change applies SDN on the " +
			"whole cluster, and is refused while anyone else's changes are pending. The [guide](../guides/sdn.md) lists what hosts need.",
		Attributes: kit.Attributes{
			"id":      kit.Computed.String("The same as `name`."),
			"bridge":  kit.Computed.String("The bridge to attach nodes to."),
			"gateway": kit.Computed.String("The first address of `cidr`, on which every host answers."),
			"name": kit.StringThatReplaces("The name of the zone and the VNet: 2 to 8 letters and digits, a letter first, not starting with `vmbr`. " +
				"Changing it replaces the network, which no guest may use by then."),
			"cidr": kit.Required.String("An IPv4 range from /8 to /29 that overlaps no other SDN subnet. Changing it is refused, unless `name` changes too."),
			"controller": kit.OptionalComputed.String("The EVPN controller. Defaults to the one that the cluster has, or else to a new one named `evpn` whose "+
				"peers are all hosts. It is shared, and never changed or deleted. Proxmox allows only one, so a change is refused.",
				stringvalidator.RegexMatches(validController,
					"must be 2 to 64 letters, digits, '-' and '_', with a letter first and a letter or digit last")),
			"asn": kit.OptionalComputed.Int64("The controller's BGP AS number. Defaults to that of the existing controller, or else to 65000. "+
				"One that differs from the existing controller's is refused.", int64validator.Between(1, math.MaxUint32-1)),
			"vrf_tag": kit.OptionalComputed.Int64("The VXLAN id for the zone's routing. Defaults to the current one, at first derived from `name`. "+
				"Changes in place, which interrupts traffic.", int64validator.Between(1, sdn.MaxTag)),
			"tag": kit.OptionalComputed.Int64("The VNet's VXLAN id. Defaults to the current one, at first derived from `name`. "+
				"Changes in place, which interrupts traffic.", int64validator.Between(1, sdn.MaxTag)),
			"hosts": kit.OptionalComputed.StringSet("The hosts that have the network. Defaults to all, also those that join later. "+
				"Changes in place; a host cannot be taken out while guests there use the network.", setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()),
			"exit_hosts": kit.OptionalComputed.StringSet("The hosts through which traffic leaves the network. Defaults to all of `hosts`. Changes in place.",
				setvalidator.NoNullValues()),
			"primary_exit_host": kit.OptionalComputed.String("The exit host that carries all outgoing traffic while it is up. With `snat` it defaults to the "+
				"current one, at first the first by name; without, to none. Changes in place, which breaks open connections to the outside.",
				stringvalidator.LengthAtLeast(1)),
			"mtu": kit.Int64WithDefault(sdn.DefaultMTU, "The guests' MTU in bytes, at least 50 below that of the hosts' own network. Defaults to 1450. "+
				"Changes in place; running guests keep the old one until they restart.", int64validator.Between(1280, 65470)),
			"snat": kit.BoolWithDefault(true, "Whether outgoing traffic takes the exit host's address. Defaults to true. Changes in place."),
		},
	}
}

type model struct {
	ID              types.String `tfsdk:"id"`
	Name            types.String `tfsdk:"name"`
	CIDR            types.String `tfsdk:"cidr"`
	Controller      types.String `tfsdk:"controller"`
	ASN             types.Int64  `tfsdk:"asn"`
	VRFTag          types.Int64  `tfsdk:"vrf_tag"`
	Tag             types.Int64  `tfsdk:"tag"`
	Hosts           types.Set    `tfsdk:"hosts"`
	ExitHosts       types.Set    `tfsdk:"exit_hosts"`
	PrimaryExitHost types.String `tfsdk:"primary_exit_host"`
	MTU             types.Int64  `tfsdk:"mtu"`
	SNAT            types.Bool   `tfsdk:"snat"`
	Bridge          types.String `tfsdk:"bridge"`
	Gateway         types.String `tfsdk:"gateway"`
}

// network leaves what is null or unknown to its default.
func (m model) network() sdn.Network {
	cidr, _ := sdn.ParseCIDR(m.CIDR.ValueString()) // ValidateConfig has refused a bad one.
	return sdn.Network{
		Name: m.Name.ValueString(), CIDR: cidr, Controller: m.Controller.ValueString(),
		ASN: m.ASN.ValueInt64(), VRFTag: m.VRFTag.ValueInt64(), Tag: m.Tag.ValueInt64(),
		Hosts: sortedNames(m.Hosts), ExitHosts: sortedNames(m.ExitHosts), PrimaryExitHost: m.PrimaryExitHost.ValueString(),
		MTU: m.MTU.ValueInt64(), SNAT: m.SNAT.IsNull() || m.SNAT.ValueBool(),
	}
}

// with makes what Proxmox lacks null, so that the next plan restores it.
func (m model) with(n sdn.Network) model {
	if n.CIDR.IsValid() {
		m.CIDR = kit.StringOrNull(n.CIDR.String())
	}
	m.ID, m.Name, m.Bridge, m.Gateway = kit.StringOrNull(n.Name), kit.StringOrNull(n.Name), kit.StringOrNull(n.Name), kit.StringOrNull(n.Gateway)
	m.Controller, m.ASN, m.VRFTag, m.Tag = kit.StringOrNull(n.Controller), kit.NumberOrNull(n.ASN), kit.NumberOrNull(n.VRFTag), kit.NumberOrNull(n.Tag)
	m.Hosts, m.ExitHosts, m.PrimaryExitHost = kit.StringSet(n.Hosts), kit.StringSet(n.ExitHosts), kit.StringOrNull(n.PrimaryExitHost)
	m.MTU, m.SNAT = kit.NumberOrNull(n.MTU), types.BoolValue(n.SNAT)
	return m
}

// sortedNames is nil unless the whole set is known.
func sortedNames(set types.Set) []string {
	if !kit.IsSet(set) || slices.ContainsFunc(set.Elements(), attr.Value.IsUnknown) {
		return nil
	}
	names := append([]string{}, kit.Strings(set.Elements())...)
	slices.Sort(names)
	return names
}
