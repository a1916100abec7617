// Package provider is the provider that Terraform and OpenTofu load.
package provider

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider/connection"
	"terraform-provider-pve/internal/provider/data/bootstrap"
	"terraform-provider-pve/internal/provider/data/hosts"
	"terraform-provider-pve/internal/provider/data/k8snodes"
	"terraform-provider-pve/internal/provider/data/metallbconfig"
	"terraform-provider-pve/internal/provider/data/privilegereport"
	"terraform-provider-pve/internal/provider/data/removalpolicy"
	"terraform-provider-pve/internal/provider/data/talosconfig"
	functions "terraform-provider-pve/internal/provider/function"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/resource/cephclient"
	"terraform-provider-pve/internal/provider/resource/hagroup"
	"terraform-provider-pve/internal/provider/resource/k8scluster"
	"terraform-provider-pve/internal/provider/resource/k8ssnapshot"
	"terraform-provider-pve/internal/provider/resource/nodecleanup"
	"terraform-provider-pve/internal/provider/resource/nodevm"
	"terraform-provider-pve/internal/provider/resource/pool"
	"terraform-provider-pve/internal/provider/resource/sdnnetwork"
	"terraform-provider-pve/internal/provider/resource/secrets"
	"terraform-provider-pve/internal/provider/resource/talosgate"
	"terraform-provider-pve/internal/provider/resource/teardown"
	"terraform-provider-pve/internal/provider/resource/template"
	"terraform-provider-pve/internal/provider/resource/token"
)

// Address is the provider's source address in both CLIs.
const Address = "terraform.local/pve-k8s/pve"

type pve struct {
	version string
}

var (
	_ provider.ProviderWithValidateConfig = (*pve)(nil)
	_ provider.ProviderWithFunctions      = (*pve)(nil)
)

func New(version string) func() provider.Provider {
	return func() provider.Provider { return &pve{version: version} }
}

func (p *pve) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "pve", p.version
}

func (*pve) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = connection.Schema()
}

func (*pve) ValidateConfig(ctx context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	var m connection.Model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(kit.Diagnose("Invalid provider configuration", connection.Validate(ctx, m))...)
}

func (p *pve) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var m connection.Model
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	set, err := connection.New(ctx, m, os.Getenv, "terraform-provider-pve/"+p.version)
	resp.Diagnostics.Append(kit.Diagnose("Invalid provider configuration", err)...)
	resp.ResourceData, resp.DataSourceData = set, set
}

func (*pve) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		cephclient.New,
		hagroup.New,
		k8scluster.New,
		k8ssnapshot.New,
		nodecleanup.New,
		nodevm.New,
		pool.New,
		sdnnetwork.New,
		secrets.New,
		talosgate.New,
		teardown.New,
		template.New,
		token.NewCCM,
		token.NewCSI,
	}
}

func (*pve) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		bootstrap.New, hosts.New, k8snodes.New, privilegereport.New, removalpolicy.New, metallbconfig.New, talosconfig.New,
	}
}

func (p *pve) Functions(context.Context) []func() function.Function {
	return functions.All(providerserver.NewProtocol6(p))
}
