// Package function holds the provider's functions, which need no connection.
package function

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
	"terraform-provider-pve/internal/provider/function/moduleinput"
)

// All lists the functions. cluster_layout has the server's resources validate what the module will give them.
func All(server func() tfprotov6.ProviderServer) (all []func() function.Function) {
	for _, d := range []definition{providerID, parseProviderID, addonConfig, nodeAddress, anchorAddress, clusterLayout(server), clusterAddons, inputProblems} {
		all = append(all, func() function.Function { return d })
	}
	return all
}

type definition struct {
	name      string
	signature function.Definition
	// run returns what the signature's Return can be set from.
	run func(context.Context, function.ArgumentsData) (any, *function.FuncError)
}

func (d definition) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = d.name
}

func (d definition) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = d.signature
}

func (d definition) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var result any
	if result, resp.Error = d.run(ctx, req.Arguments); resp.Error == nil {
		resp.Error = resp.Result.Set(ctx, result)
	}
}

func clusterLayout(server func() tfprotov6.ProviderServer) definition {
	return forModules("cluster_layout", "Work out a cluster from the module's inputs",
		"Decodes the inputs of the [cluster module](../guides/module.md), and returns every node, address and range. "+
			"`problems` says all that is wrong with them, for a condition to raise, and the layout then has no nodes.",
		func(ctx context.Context, inputs tftypes.Value) (moduleinput.LayoutResult, error) {
			return moduleinput.Layout(ctx, server, inputs)
		})
}

var clusterAddons = forModules("cluster_addons", "Work out a cluster's add-ons",
	"Returns which add-ons the [cluster module](../guides/module.md) installs and what they tolerate, and all that is wrong with `addons` and `manifests`. "+
		"Those may be made from the module's own outputs, so they cannot go to `cluster_layout`, on which the nodes depend. `cluster` takes that function's `summary`.",
	func(_ context.Context, inputs tftypes.Value) (moduleinput.AddonsResult, error) {
		return moduleinput.Addons(inputs), nil
	})

var inputProblems = forModules("input_problems", "Check the inputs of the Talos module",
	"Returns all that is wrong with `gate` and `reach` of [`modules/talos`](../guides/talos.md), or an empty text.",
	func(_ context.Context, inputs tftypes.Value) (string, error) {
		_, faults := hclvalue.Decode[layout.TalosInputs](inputs)
		return faults.String(), nil
	})

// forModules makes a function that takes a module's variables as one object, and returns a string or a struct.
func forModules[Result any](name, summary, description string, evaluate func(context.Context, tftypes.Value) (Result, error)) definition {
	resultType := hclvalue.TypeOf(reflect.TypeFor[Result]())
	var returns function.Return = function.StringReturn{}
	if object, ok := resultType.(types.ObjectType); ok {
		returns = function.ObjectReturn{AttributeTypes: object.AttrTypes}
	}
	call := func(ctx context.Context, argument types.Dynamic) (attr.Value, error) {
		inputs, err := argument.ToTerraformValue(ctx)
		if err != nil {
			return nil, err
		}
		// No input is known in `validate`, which checks every resource once, whether or not the layout has it.
		if !slices.ContainsFunc(slices.Collect(maps.Values(hclvalue.Members(inputs))), tftypes.Value.IsKnown) {
			return resultType.ValueFromTerraform(ctx, tftypes.NewValue(resultType.TerraformType(ctx), tftypes.UnknownValue))
		}
		result, err := evaluate(ctx, inputs)
		if err != nil {
			return nil, err
		}
		return resultType.ValueFromTerraform(ctx, hclvalue.Encode(ctx, result))
	}
	return definition{
		name: name,
		signature: function.Definition{
			Summary: summary, MarkdownDescription: description + " This is for the provider's own modules, and changes with them.", Return: returns,
			Parameters: []function.Parameter{function.DynamicParameter{
				Name: "inputs", AllowNullValue: true, AllowUnknownValues: true, MarkdownDescription: "The module's variables by name. Any may be unknown.",
			}},
		},
		run: func(ctx context.Context, arguments function.ArgumentsData) (any, *function.FuncError) {
			var argument types.Dynamic
			if err := arguments.Get(ctx, &argument); err != nil {
				return nil, err
			}
			result, err := call(ctx, argument)
			if err != nil {
				return nil, function.NewFuncError(err.Error())
			}
			return result, nil
		},
	}
}
