// Package bootstrap is the data source pve_k8s_bootstrap.
package bootstrap

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"terraform-provider-pve/internal/distro/all"
	"terraform-provider-pve/internal/distro/firstboot"
	"terraform-provider-pve/internal/provider/data/externalattr"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/lifecycle"
)

const summary = "Cannot render the bootstrap"

type dataSource struct{ lifecycle.DataSource }

var _ datasource.DataSourceWithValidateConfig = (*dataSource)(nil)

func New() datasource.DataSource { return &dataSource{lifecycle.DataSource{Name: "k8s_bootstrap"}} }

// ValidateConfig checks what is known. A new cluster's secrets are not, so Read waits for the apply.
func (*dataSource) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var config types.Object
	unknown, diags := kit.GetPartial(ctx, req.Config, &config)
	if resp.Diagnostics.Append(diags...); diags.HasError() {
		return
	}
	spec, diags := readSpec(ctx, config)
	if resp.Diagnostics.Append(diags...); !diags.HasError() {
		resp.Diagnostics.Append(kit.Diagnose(summary, firstboot.Check(ctx, spec, unknown))...)
	}
}

// Read sets only the outputs, since the state starts as a copy of the configuration.
func (*dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var config types.Object
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	spec, diags := readSpec(ctx, config)
	if resp.Diagnostics.Append(diags...); diags.HasError() {
		return
	}
	out, err := firstboot.Render(spec)
	if resp.Diagnostics.Append(kit.Diagnose(summary, err)...); err != nil {
		return
	}
	for name, value := range outputs(spec.Distribution, out) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
	}
}

// model holds the arguments that all distributions share.
type model struct {
	Distribution          types.String              `tfsdk:"distribution"`
	Role                  types.String              `tfsdk:"role"`
	KubernetesVersion     types.String              `tfsdk:"kubernetes_version"`
	Secrets               types.String              `tfsdk:"secrets"`
	APIVIP                types.String              `tfsdk:"api_vip"`
	External              *externalattr.Model       `tfsdk:"external"`
	PodCIDR               types.String              `tfsdk:"pod_cidr"`
	ServiceCIDR           types.String              `tfsdk:"service_cidr"`
	IPv6                  *ipv6Model                `tfsdk:"ipv6"`
	Proxy                 *proxyModel               `tfsdk:"proxy"`
	Registries            map[string]*registryModel `tfsdk:"registries"`
	OIDC                  *oidcModel                `tfsdk:"oidc"`
	Labels                map[string]types.String   `tfsdk:"labels"`
	Taints                []types.String            `tfsdk:"taints"`
	Schedulable           types.Bool                `tfsdk:"schedulable"`
	ExternalCloudProvider types.Bool                `tfsdk:"external_cloud_provider"`
	NTP                   []types.String            `tfsdk:"ntp"`
	ImageRepository       types.String              `tfsdk:"image_repository"`
	PackageRepository     types.String              `tfsdk:"package_repository"`
	KubeVIPImage          types.String              `tfsdk:"kube_vip_image"`
	UserData              types.String              `tfsdk:"user_data"`
	VendorData            types.String              `tfsdk:"vendor_data"`
}

// readSpec takes the outputs and the distributions' own arguments out of a configuration, and the rest as a model.
func readSpec(ctx context.Context, config types.Object) (firstboot.Spec, diag.Diagnostics) {
	values, valueTypes := config.Attributes(), config.AttributeTypes(ctx)
	take := func(name string) attr.Value {
		value := values[name]
		delete(values, name)
		delete(valueTypes, name)
		return value
	}
	for name := range outputs("", firstboot.Rendered{}) {
		take(name)
	}
	configs := map[string]string{}
	for _, installer := range all.Installers() {
		name := installer.Facts().ConfigAttribute
		configs[name] = kit.StringOf(take(name))
	}
	var m model
	diags := types.ObjectValueMust(valueTypes, values).As(ctx, &m, basetypes.ObjectAsOptions{})
	return m.spec(configs), diags
}

func (m model) spec(configs map[string]string) firstboot.Spec {
	labels := map[string]string{}
	for key, value := range m.Labels {
		if !value.IsNull() {
			labels[key] = value.ValueString()
		}
	}
	return firstboot.Spec{
		Distribution: m.Distribution.ValueString(), Role: m.Role.ValueString(), KubernetesVersion: m.KubernetesVersion.ValueString(),
		Secrets: m.Secrets.ValueString(), External: m.External.Spec(),
		APIVIP: m.APIVIP.ValueString(), PodCIDR: m.PodCIDR.ValueString(), ServiceCIDR: m.ServiceCIDR.ValueString(),
		IPv6: m.IPv6.spec(), Proxy: m.Proxy.spec(), Registries: registrySpecs(m.Registries), OIDC: m.OIDC.spec(),
		Labels: labels, Taints: kit.Strings(m.Taints), NTP: kit.Strings(m.NTP),
		Schedulable: m.Schedulable.ValueBool(), ExternalCloudProvider: m.ExternalCloudProvider.ValueBool(),
		ImageRepository: m.ImageRepository.ValueString(), PackageRepository: m.PackageRepository.ValueString(), KubeVIPImage: m.KubeVIPImage.ValueString(),
		UserData: m.UserData.ValueString(), VendorData: m.VendorData.ValueString(), Configs: configs,
	}
}

// outputs are the computed attributes, by name.
func outputs(distribution string, out firstboot.Rendered) map[string]attr.Value {
	values := map[string]attr.Value{
		"rendered_user_data": kit.StringOrNull(out.UserData), "rendered_vendor_data": kit.StringOrNull(out.VendorData),
		"revision": types.StringValue(out.Revision), "revision_inputs": kit.StringMap(out.RevisionInputs),
		"oidc_kubeconfig": kit.StringOrNull(out.OIDCKubeconfig),
	}
	for _, installer := range all.Installers() {
		switch facts := installer.Facts(); {
		case facts.CriticalSettingsAttribute == "":
		case facts.Name == distribution:
			values[facts.CriticalSettingsAttribute] = kit.StringMap(out.CriticalSettings)
		default:
			values[facts.CriticalSettingsAttribute] = kit.StringMap(nil)
		}
	}
	return values
}
