package function

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/cluster/addons"
)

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
	run: func(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
		var entries []*struct {
			URL         types.String `tfsdk:"url"`
			Insecure    types.Bool   `tfsdk:"insecure"`
			TokenID     types.String `tfsdk:"token_id"`
			TokenSecret types.String `tfsdk:"token_secret"`
			Region      types.String `tfsdk:"region"`
		}
		if resp.Error = req.Arguments.Get(ctx, &entries); resp.Error != nil {
			return
		}
		clusters := make([]addons.Cluster, len(entries))
		for i, e := range entries {
			if e == nil {
				resp.Error = function.NewArgumentFuncError(0, fmt.Sprintf("entry %d is null; give a token's cluster_config, or leave the entry out", i))
				return
			}
			clusters[i] = addons.Cluster{
				URL: e.URL.ValueString(), Insecure: e.Insecure.ValueBool(), Region: e.Region.ValueString(),
				TokenID: e.TokenID.ValueString(), TokenSecret: e.TokenSecret.ValueString(),
			}
		}
		if err := addons.CheckClusters(clusters); err != nil {
			resp.Error = function.NewArgumentFuncError(0, err.Error())
			return
		}
		resp.Error = resp.Result.Set(ctx, addons.Config(clusters...))
	},
}
