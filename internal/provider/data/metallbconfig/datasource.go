// Package metallbconfig is the data source pve_metallb_config.
package metallbconfig

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/metallb"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "metallb_config"}} }

type model struct {
	Addresses           []types.String `tfsdk:"addresses"`
	Name                types.String   `tfsdk:"name"`
	Namespace           types.String   `tfsdk:"namespace"`
	Interfaces          []types.String `tfsdk:"interfaces"`
	AutoAssign          types.Bool     `tfsdk:"auto_assign"`
	NodeAddresses       []types.String `tfsdk:"node_addresses"`
	Gateway             types.String   `tfsdk:"gateway"`
	APIVIP              types.String   `tfsdk:"api_vip"`
	DHCPRange           types.String   `tfsdk:"dhcp_range"`
	Manifest            types.String   `tfsdk:"manifest"`
	NormalizedAddresses []string       `tfsdk:"normalized_addresses"`
}

func (m model) pool() metallb.Pool {
	return metallb.Pool{
		Name: cmp.Or(m.Name.ValueString(), "ingress"), Namespace: cmp.Or(m.Namespace.ValueString(), "metallb-system"),
		Addresses: kit.Strings(m.Addresses), Interfaces: kit.Strings(m.Interfaces), AutoAssign: m.AutoAssign.IsNull() || m.AutoAssign.ValueBool(),
		Taken: metallb.Taken{
			NodeAddresses: kit.Strings(m.NodeAddresses), Gateway: m.Gateway.ValueString(), APIVIP: m.APIVIP.ValueString(), DHCPRange: m.DHCPRange.ValueString(),
		},
	}
}

func (*source) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Renders MetalLB's IPAddressPool and L2Advertisement, and refuses a pool that holds addresses which are in use. " +
			"It contacts nothing, so it knows only of the addresses that you give it.",
		Attributes: map[string]schema.Attribute{
			"addresses": kit.Required.StringList(
				fmt.Sprintf(
					"Up to %d ranges (`192.0.2.200-192.0.2.220`), CIDRs or single addresses, IPv4 or IPv6. Those that end in `.0` or `.255` "+
						"are never handed out. A Service whose address leaves the pool gets another.", metallb.MaxEntries)),
			"name":                 kit.Optional.String("The name of both objects. Default `ingress`. After a change, delete the old objects first: MetalLB refuses two pools that overlap."),
			"namespace":            kit.Optional.String("The namespace that MetalLB runs in. Default `metallb-system`."),
			"interfaces":           kit.Optional.StringList("The nodes' interfaces on which the addresses are announced, such as `eth1`. Default: all."),
			"auto_assign":          kit.Optional.Bool("Whether a Service gets an address without asking for this pool. Default `true`."),
			"node_addresses":       kit.Optional.StringList("The nodes' addresses, with or without a prefix length, which the pool must not hold. Nulls are skipped. Default: none."),
			"gateway":              kit.Optional.String("The network's gateway, which the pool must not hold. Default: none."),
			"api_vip":              kit.Optional.String("The API server's virtual address, which the pool must not hold. Default: none."),
			"dhcp_range":           kit.Optional.String("The range or CIDR that a DHCP server leases from, which the pool must not overlap. Default: none."),
			"manifest":             kit.Computed.String("Both objects as YAML, for `manifests` of `pve_k8s_cluster`. They need MetalLB's CRDs and its running controller."),
			"normalized_addresses": kit.Computed.StringList("`addresses` as the manifest spells them: a CIDR where one fits exactly, and otherwise a range."),
		},
	}
}

func (*source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	config, err := m.pool().Render()
	if resp.Diagnostics.Append(kit.Diagnose("Cannot render MetalLB's configuration", err)...); err == nil {
		m.Manifest, m.NormalizedAddresses = types.StringValue(config.Manifest), config.Addresses
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}
