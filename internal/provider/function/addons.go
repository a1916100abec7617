package function

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/addons"
)

var providerID = definition{
	name: "provider_id",
	signature: function.Definition{
		Summary: "Build a Node's provider id",
		MarkdownDescription: "Returns `proxmox://REGION/VMID`: the `spec.providerID` that the Proxmox cloud controller manager " +
			"gives the Node of a VM, and the value for the kubelet's `--provider-id`.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "region", MarkdownDescription: "The region, as in the cloud controller manager's configuration."},
			function.Int64Parameter{Name: "vm_id", MarkdownDescription: "The VM's id, from 100 to 999999999."},
		},
		Return: function.StringReturn{},
	},
	run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
		var region string
		var vmID int64
		if err := arguments.Get(ctx, &region, &vmID); err != nil {
			return nil, err
		}
		if err := addons.CheckRegion(region); err != nil {
			return nil, function.NewArgumentFuncError(0, err.Error())
		}
		if err := addons.CheckVMID(vmID); err != nil {
			return nil, function.NewArgumentFuncError(1, err.Error())
		}
		return addons.ProviderID(region, int(vmID)), nil
	},
}

var parseProviderID = definition{
	name: "parse_provider_id",
	signature: function.Definition{
		Summary: "Take a Node's provider id apart",
		MarkdownDescription: "Returns the `region` and `vm_id` in `proxmox://REGION/VMID`, as the Proxmox cloud controller " +
			"manager reads them. Any other text is an error, including `proxmox://UUID`, which holds neither.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "id", MarkdownDescription: "A Node's `spec.providerID`."},
		},
		Return: function.ObjectReturn{AttributeTypes: map[string]attr.Type{"region": types.StringType, "vm_id": types.Int64Type}},
	},
	run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
		var id string
		if err := arguments.Get(ctx, &id); err != nil {
			return nil, err
		}
		region, vmID, err := addons.ParseProviderID(id)
		if err != nil {
			return nil, function.NewArgumentFuncError(0, err.Error())
		}
		return struct {
			Region string `tfsdk:"region"`
			VMID   int    `tfsdk:"vm_id"`
		}{region, vmID}, nil
	},
}

var addonConfig = definition{
	name: "addon_config",
	signature: function.Definition{
		Summary: "Join several Proxmox clusters into one add-on configuration",
		MarkdownDescription: "Returns the `config.yaml` of the Proxmox cloud controller manager or CSI driver for a Kubernetes " +
			"cluster that spans several Proxmox clusters. A region that appears twice is an error.",
		Parameters: []function.Parameter{function.ListParameter{
			Name:                "clusters",
			MarkdownDescription: "The `cluster_config` of one `pve_ccm_token`, or of one `pve_csi_token`, for each Proxmox cluster.",
			ElementType: types.ObjectType{AttrTypes: map[string]attr.Type{
				"url": types.StringType, "insecure": types.BoolType, "region": types.StringType,
				"token_id": types.StringType, "token_secret": types.StringType,
			}},
		}},
		Return: function.StringReturn{},
	},
	run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
		var entries []*struct {
			URL         types.String `tfsdk:"url"`
			Insecure    types.Bool   `tfsdk:"insecure"`
			TokenID     types.String `tfsdk:"token_id"`
			TokenSecret types.String `tfsdk:"token_secret"`
			Region      types.String `tfsdk:"region"`
		}
		if err := arguments.Get(ctx, &entries); err != nil {
			return nil, err
		}
		clusters := make([]addons.Cluster, len(entries))
		for i, e := range entries {
			if e == nil {
				return nil, function.NewArgumentFuncError(0, fmt.Sprintf("entry %d is null; give a token's cluster_config, or leave the entry out", i))
			}
			clusters[i] = addons.Cluster{
				URL: e.URL.ValueString(), Insecure: e.Insecure.ValueBool(), Region: e.Region.ValueString(),
				TokenID: e.TokenID.ValueString(), TokenSecret: e.TokenSecret.ValueString(),
			}
		}
		if err := addons.CheckClusters(clusters); err != nil {
			return nil, function.NewArgumentFuncError(0, err.Error())
		}
		return addons.Config(clusters...), nil
	},
}
