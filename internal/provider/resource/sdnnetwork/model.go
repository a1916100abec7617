package sdnnetwork

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/sdn"
)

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
