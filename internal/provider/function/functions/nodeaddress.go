package functions

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"

	"terraform-provider-pve/internal/base/addressing"
)

type nodeAddress struct{}

// NewNodeAddress returns the function node_address.
func NewNodeAddress() function.Function { return nodeAddress{} }

func (nodeAddress) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "node_address"
}

func (nodeAddress) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "Work out a node's static address",
		MarkdownDescription: "Returns a node's IPv4 address, with no prefix length. A network is cut into blocks of 50 addresses, one for each pool: " +
			"in a /24, block 0 is .11 to .60 and block 1 is .61 to .110. The first ten are left for the gateway and virtual addresses. " +
			"An address that the network does not hold is an error, as is its broadcast address.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "cidr", MarkdownDescription: "The network, as in `192.0.2.0/24`."},
			function.Int64Parameter{Name: "block", MarkdownDescription: "The pool's block, from 0."},
			function.Int64Parameter{Name: "index", MarkdownDescription: "The node's place in its block, from 0 to 49."},
		},
		Return: function.StringReturn{},
	}
}

func (nodeAddress) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var (
		cidr         string
		block, index int64
	)
	if resp.Error = req.Arguments.Get(ctx, &cidr, &block, &index); resp.Error != nil {
		return
	}
	network, err := addressing.ParseNetwork(cidr)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	address, err := addressing.NodeAddress(network, block, index)
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, address.String())
}
