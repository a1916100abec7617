package functions

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"

	"terraform-provider-pve/internal/base/addressing"
)

type anchorAddress struct{}

// NewAnchorAddress returns the function anchor_address.
func NewAnchorAddress() function.Function { return anchorAddress{} }

func (anchorAddress) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "anchor_address"
}

func (anchorAddress) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "Work out the link-local address of a node's external NIC",
		MarkdownDescription: "Returns a link-local IPv4 address with `/32`, from a hash of the two names. The same arguments give the same address in every release. " +
			"It is never in the first or last /24 of 169.254.0.0/16, nor 169.254.1.1, 169.254.20.10, 169.254.116.108 or 169.254.169.254. " +
			"Two names can get the same address: `modules/cluster` checks for that. See the [external network guide](../guides/external-network.md).",
		Parameters: []function.Parameter{
			function.StringParameter{
				Name: "cidr", AllowNullValue: true,
				MarkdownDescription: "A network of /16 to /28 within 169.254.0.0/16. `null` means `" + addressing.DefaultAnchorNetwork + "`. OpenTofu fails to pass a `null` here, so write that network out.",
			},
			function.StringParameter{Name: "cluster", MarkdownDescription: "The cluster's name."},
			function.StringParameter{Name: "name", MarkdownDescription: "The node's name."},
		},
		Return: function.StringReturn{},
	}
}

func (anchorAddress) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var (
		cidr          *string
		cluster, name string
	)
	if resp.Error = req.Arguments.Get(ctx, &cidr, &cluster, &name); resp.Error != nil {
		return
	}
	if cidr == nil {
		cidr = new(addressing.DefaultAnchorNetwork)
	}
	network, err := addressing.ParseAnchorNetwork(*cidr)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	anchor, err := addressing.Anchor(network, cluster, name)
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, anchor.String())
}
