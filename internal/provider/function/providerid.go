package function

import (
	"context"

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
	run: func(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
		var (
			region string
			vmID   int64
		)
		if resp.Error = req.Arguments.Get(ctx, &region, &vmID); resp.Error != nil {
			return
		}
		if err := addons.CheckRegion(region); err != nil {
			resp.Error = function.NewArgumentFuncError(0, err.Error())
		} else if err := addons.CheckVMID(vmID); err != nil {
			resp.Error = function.NewArgumentFuncError(1, err.Error())
		} else {
			resp.Error = resp.Result.Set(ctx, addons.ProviderID(region, int(vmID)))
		}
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
	run: func(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
		var id string
		if resp.Error = req.Arguments.Get(ctx, &id); resp.Error != nil {
			return
		}
		region, vmID, err := addons.ParseProviderID(id)
		if err != nil {
			resp.Error = function.NewArgumentFuncError(0, err.Error())
			return
		}
		resp.Error = resp.Result.Set(ctx, struct {
			Region string `tfsdk:"region"`
			VMID   int    `tfsdk:"vm_id"`
		}{region, vmID})
	},
}
