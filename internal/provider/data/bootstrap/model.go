package bootstrap

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/distro/bootstrap"
	"terraform-provider-pve/internal/provider/data/externalattr"
	"terraform-provider-pve/internal/provider/kit"
)

type model struct {
	Distribution          types.String            `tfsdk:"distribution"`
	Role                  types.String            `tfsdk:"role"`
	KubernetesVersion     types.String            `tfsdk:"kubernetes_version"`
	Secrets               types.String            `tfsdk:"secrets"`
	APIVIP                types.String            `tfsdk:"api_vip"`
	External              *externalattr.Model     `tfsdk:"external"`
	PodCIDR               types.String            `tfsdk:"pod_cidr"`
	ServiceCIDR           types.String            `tfsdk:"service_cidr"`
	Labels                map[string]types.String `tfsdk:"labels"`
	Taints                []types.String          `tfsdk:"taints"`
	Schedulable           types.Bool              `tfsdk:"schedulable"`
	ExternalCloudProvider types.Bool              `tfsdk:"external_cloud_provider"`
	NTP                   []types.String          `tfsdk:"ntp"`
	ImageRepository       types.String            `tfsdk:"image_repository"`
	PackageRepository     types.String            `tfsdk:"package_repository"`
	KubeVIPImage          types.String            `tfsdk:"kube_vip_image"`
	KubeadmConfig         types.String            `tfsdk:"kubeadm_config"`
	K3sConfig             types.String            `tfsdk:"k3s_config"`
	UserData              types.String            `tfsdk:"user_data"`
	VendorData            types.String            `tfsdk:"vendor_data"`
	RenderedUserData      types.String            `tfsdk:"rendered_user_data"`
	RenderedVendorData    types.String            `tfsdk:"rendered_vendor_data"`
	Revision              types.String            `tfsdk:"revision"`
	RevisionInputs        types.Map               `tfsdk:"revision_inputs"`
	K3sCriticalSettings   types.Map               `tfsdk:"k3s_critical_settings"`
}

func (m model) spec() bootstrap.Spec {
	labels := map[string]string{}
	for key, value := range m.Labels {
		if !value.IsNull() {
			labels[key] = value.ValueString()
		}
	}
	return bootstrap.Spec{
		Distribution: m.Distribution.ValueString(), Role: m.Role.ValueString(), KubernetesVersion: m.KubernetesVersion.ValueString(),
		Secrets: m.Secrets.ValueString(), External: m.External.Spec(),
		APIVIP: m.APIVIP.ValueString(), PodCIDR: m.PodCIDR.ValueString(), ServiceCIDR: m.ServiceCIDR.ValueString(),
		Labels: labels, Taints: kit.Strings(m.Taints), NTP: kit.Strings(m.NTP),
		Schedulable: m.Schedulable.ValueBool(), ExternalCloudProvider: m.ExternalCloudProvider.ValueBool(),
		ImageRepository: m.ImageRepository.ValueString(), PackageRepository: m.PackageRepository.ValueString(), KubeVIPImage: m.KubeVIPImage.ValueString(),
		KubeadmConfig: m.KubeadmConfig.ValueString(), K3sConfig: m.K3sConfig.ValueString(),
		UserData: m.UserData.ValueString(), VendorData: m.VendorData.ValueString(),
	}
}

func (m model) with(out bootstrap.Rendered) model {
	m.RenderedUserData, m.RenderedVendorData, m.Revision = kit.StringOrNull(out.UserData), kit.StringOrNull(out.VendorData), types.StringValue(out.Revision)
	m.RevisionInputs, m.K3sCriticalSettings = kit.StringMap(out.RevisionInputs), kit.StringMap(out.K3sCritical)
	return m
}
