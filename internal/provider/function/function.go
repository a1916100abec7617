// Package function holds the provider's functions, which need no connection.
package function

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// All lists the functions. cluster_layout has the server's resources validate what the module will give them.
func All(server func() tfprotov6.ProviderServer) (all []func() function.Function) {
	for _, d := range []definition{providerID, parseProviderID, addonConfig, nodeAddress, anchorAddress, clusterLayout(server), clusterAddons, inputProblems} {
		all = append(all, func() function.Function { return d })
	}
	return all
}

// definition is one function.
type definition struct {
	name      string
	signature function.Definition
	run       func(context.Context, function.RunRequest, *function.RunResponse)
}

func (d definition) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = d.name
}

func (d definition) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = d.signature
}

func (d definition) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	d.run(ctx, req, resp)
}
