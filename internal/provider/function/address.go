package function

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"

	"terraform-provider-pve/internal/base/addressing"
)

var nodeAddress = definition{
	name: "node_address",
	signature: function.Definition{
		Summary: "Work out a node's static address",
		MarkdownDescription: "Returns a node's IPv4 address, with no prefix length. A network is cut into blocks of 50 addresses, one for each pool: " +
			"in a /24, block 0 is .11 to .60 and block 1 is .61 to .110. The first ten are left for the gateway and virtual addresses. " +
			"A /26, /27 or /28 has [smaller blocks](../guides/module.md#static-addresses), which may run into each other. " +
			"An address that the network does not hold is an error, as is its broadcast address.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "cidr", MarkdownDescription: "The network, as in `192.0.2.0/24`."},
			function.Int64Parameter{Name: "block", MarkdownDescription: "The pool's block, from 0."},
			function.Int64Parameter{Name: "index", MarkdownDescription: "The node's place in its block, from 0 to 49."},
		},
		Return: function.StringReturn{},
	},
	run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
		var cidr string
		var block, index int64
		if err := arguments.Get(ctx, &cidr, &block, &index); err != nil {
			return nil, err
		}
		network, err := addressing.ParseNetwork(cidr)
		if err != nil {
			return nil, function.NewArgumentFuncError(0, err.Error())
		}
		address, err := addressing.NodeAddress(network, block, index)
		if err != nil {
			return nil, function.NewFuncError(err.Error())
		}
		return address.String(), nil
	},
}

var anchorAddress = definition{
	name: "anchor_address",
	signature: function.Definition{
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
	},
	run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
		var cidr *string
		var cluster, name string
		if err := arguments.Get(ctx, &cidr, &cluster, &name); err != nil {
			return nil, err
		}
		if cidr == nil {
			cidr = new(addressing.DefaultAnchorNetwork)
		}
		network, err := addressing.ParseAnchorNetwork(*cidr)
		if err != nil {
			return nil, function.NewArgumentFuncError(0, err.Error())
		}
		anchor, err := addressing.Anchor(network, cluster, name)
		if err != nil {
			return nil, function.NewFuncError(err.Error())
		}
		return anchor.String(), nil
	},
}
