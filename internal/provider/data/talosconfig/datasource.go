// Package talosconfig is the data source pve_talos_config.
package talosconfig

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/talos"
	"terraform-provider-pve/internal/provider/data/externalattr"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

type source struct{ lifecycle.DataSource }

func New() datasource.DataSource { return &source{lifecycle.DataSource{Name: "talos_config"}} }

// ValidateConfig checks what is known. A new cluster's base is not, so Read waits for the apply.
func (*source) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	var m model
	unknown, diags := kit.GetPartial(ctx, req.Config, &m)
	if resp.Diagnostics.Append(diags...); !diags.HasError() {
		resp.Diagnostics.Append(kit.Diagnose("Invalid Talos setting", talos.Check(m.Base, m.node(), unknown))...)
	}
}

func (*source) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	rendered, err := talos.Render(m.Base, m.node())
	if resp.Diagnostics.Append(kit.Diagnose("Cannot render the Talos configuration of "+m.Hostname, err)...); err == nil {
		resp.Diagnostics.Append(resp.State.Set(ctx, m.with(rendered))...)
	}
}

type model struct {
	Base                  string                  `tfsdk:"base"`
	Hostname              string                  `tfsdk:"hostname"`
	Networks              []networkModel          `tfsdk:"networks"`
	External              *externalattr.Model     `tfsdk:"external"`
	RoutingImage          types.String            `tfsdk:"routing_image"`
	DNS                   *dnsModel               `tfsdk:"dns"`
	NTP                   []types.String          `tfsdk:"ntp"`
	Endpoint              types.String            `tfsdk:"endpoint"`
	Issuer                types.String            `tfsdk:"service_account_issuer"`
	PodCIDR               types.String            `tfsdk:"pod_cidr"`
	ServiceCIDR           types.String            `tfsdk:"service_cidr"`
	ProviderID            types.String            `tfsdk:"provider_id"`
	InstallDisk           types.String            `tfsdk:"install_disk"`
	Labels                map[string]types.String `tfsdk:"labels"`
	Taints                []types.String          `tfsdk:"taints"`
	ExternalCloudProvider types.Bool              `tfsdk:"external_cloud_provider"`
	Schedulable           types.Bool              `tfsdk:"schedulable"`

	Patches []string     `tfsdk:"patches"`
	Config  types.String `tfsdk:"machine_configuration"`
	Etcd    *etcdModel   `tfsdk:"etcd"`
}

type networkModel struct {
	Address types.String `tfsdk:"address"`
	Gateway types.String `tfsdk:"gateway"`
	MTU     types.Int64  `tfsdk:"mtu"`
	VIP     types.String `tfsdk:"vip"`
	Routes  []routeModel `tfsdk:"routes"`
}

type routeModel struct {
	To  string       `tfsdk:"to"`
	Via types.String `tfsdk:"via"`
}

type dnsModel struct {
	Servers []types.String `tfsdk:"servers"`
	Search  []types.String `tfsdk:"search"`
}

type etcdModel struct {
	CACertificate     string `tfsdk:"ca_certificate"`
	ClientCertificate string `tfsdk:"client_certificate"`
	ClientKey         string `tfsdk:"client_key"`
}

func (m model) node() talos.Node {
	n := talos.Node{
		Hostname: m.Hostname, NTP: kit.Strings(m.NTP), Taints: kit.Strings(m.Taints), Labels: map[string]string{},
		Endpoint: m.Endpoint.ValueString(), Issuer: m.Issuer.ValueString(), ProviderID: m.ProviderID.ValueString(),
		PodCIDR: m.PodCIDR.ValueString(), ServiceCIDR: m.ServiceCIDR.ValueString(), InstallDisk: m.InstallDisk.ValueString(),
		ExternalCloudProvider: m.ExternalCloudProvider.ValueBool(), Schedulable: m.Schedulable.ValueBool(),
		External: m.External.Spec(), RoutingImage: m.RoutingImage.ValueString(),
	}
	if m.DNS != nil {
		n.DNSServers, n.DNSSearch = kit.Strings(m.DNS.Servers), kit.Strings(m.DNS.Search)
	}
	for key, value := range m.Labels {
		n.Labels[key] = value.ValueString()
	}
	for _, nic := range m.Networks {
		network := talos.Network{Address: nic.Address.ValueString(), Gateway: nic.Gateway.ValueString(), MTU: int(nic.MTU.ValueInt64()), VIP: nic.VIP.ValueString()}
		for _, route := range nic.Routes {
			network.Routes = append(network.Routes, talos.Route{To: route.To, Via: route.Via.ValueString()})
		}
		n.Networks = append(n.Networks, network)
	}
	return n
}

func (m model) with(rendered talos.Rendered) model {
	m.Patches, m.Config = rendered.Patches, types.StringValue(rendered.Config)
	if rendered.EtcdKey != "" {
		m.Etcd = &etcdModel{rendered.EtcdCertificate, rendered.EtcdCertificate, rendered.EtcdKey}
	}
	return m
}
