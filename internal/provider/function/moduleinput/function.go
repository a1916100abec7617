// Package moduleinput has the two functions through which the modules hand their inputs to the provider.
package moduleinput

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

const forTheModules = "This is for the provider's own modules, and changes with them."

var inputsParameter = function.DynamicParameter{
	Name: "inputs", AllowNullValue: true, AllowUnknownValues: true,
	MarkdownDescription: "The module's variables by name. Any may be unknown.",
}

func argument(ctx context.Context, req function.RunRequest) (tftypes.Value, *function.FuncError) {
	var inputs types.Dynamic
	if err := req.Arguments.Get(ctx, &inputs); err != nil {
		return tftypes.Value{}, err
	}
	value, err := inputs.ToTerraformValue(ctx)
	if err != nil {
		return value, function.NewArgumentFuncError(0, err.Error())
	}
	return value, nil
}

// result has the faults as data: a function's error would stop a destroy too, and a failed condition does not.
type result struct {
	layout.Layout
	Problems   string                       `hcl:"problems"`
	InputNames map[string]map[string]string `hcl:"input_names"`
}

var resultType = hclvalue.TypeOf(reflect.TypeFor[result]()).(types.ObjectType)

type clusterLayout struct {
	server func() tfprotov6.ProviderServer
}

// NewClusterLayout returns the function cluster_layout. It has the server's resources validate what they will be given.
func NewClusterLayout(server func() tfprotov6.ProviderServer) func() function.Function {
	return func() function.Function { return clusterLayout{server} }
}

func (clusterLayout) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "cluster_layout"
}

func (clusterLayout) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "Work out a cluster from the module's inputs",
		MarkdownDescription: "Decodes the inputs of the [cluster module](../guides/module.md), and returns every node, address and range. " +
			"`problems` says all that is wrong with them, for a condition to raise, and the layout then has no nodes. " + forTheModules,
		Parameters: []function.Parameter{inputsParameter},
		Return:     function.ObjectReturn{AttributeTypes: resultType.AttrTypes},
	}
}

func (f clusterLayout) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var inputs tftypes.Value
	if inputs, resp.Error = argument(ctx, req); resp.Error != nil {
		return
	}
	// No input is known in `validate`, which checks every resource once, whether or not the layout has it.
	if given := members(inputs); !slices.ContainsFunc(slices.Collect(maps.Values(given)), tftypes.Value.IsKnown) {
		resp.Result = function.NewResultData(types.ObjectUnknown(resultType.AttrTypes))
		return
	}
	laidOut, err := f.layOut(ctx, inputs)
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	value, err := resultType.ValueFromTerraform(ctx, hclvalue.Encode(ctx, laidOut))
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Result = function.NewResultData(value)
}

func (f clusterLayout) layOut(ctx context.Context, inputs tftypes.Value) (result, error) {
	in, faults := hclvalue.Decode[layout.Inputs](inputs)
	whole, more := layout.Build(in)
	if len(faults) > 0 {
		// What could not be decoded reads as unknown.
		more = slices.DeleteFunc(more, func(fault input.Fault) bool { return fault.Text == layout.NotKnown })
	}
	faults = append(faults, more...)
	subjects := subjectsOf(ctx, in, whole)
	refused, err := validate(ctx, f.server, hclvalue.Encode(ctx, in), subjects)
	if faults = faults.With(refused); len(faults) > 0 {
		return result{Layout: whole.Bare(), Problems: faults.String()}, err
	}
	names := map[string]map[string]string{"cluster " + in.Name.V: manifestInputs()}
	for _, s := range subjects {
		if s.name != "" {
			names[s.name] = s.inputs
		}
	}
	return result{Layout: whole, InputNames: names}, err
}

// manifestInputs names the input of each entry that the module gives its pve_k8s_cluster.
func manifestInputs() map[string]string {
	inputs := map[string]string{"manifests": "manifests"}
	for _, name := range layout.AddonNames {
		inputs[`manifests["addon/`+name+`"]`] = "addons." + name
	}
	return inputs
}

type inputProblems struct{}

// NewInputProblems returns the function input_problems.
func NewInputProblems() function.Function { return inputProblems{} }

func (inputProblems) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "input_problems"
}

func (inputProblems) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "Check the inputs that may be made from a module's own outputs",
		MarkdownDescription: "Returns all that is wrong with inputs such as `manifests`, or an empty text. " +
			"They cannot go to `cluster_layout`, on which the nodes depend. " + forTheModules,
		Parameters: []function.Parameter{inputsParameter},
		Return:     function.StringReturn{},
	}
}

func (inputProblems) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var inputs tftypes.Value
	if inputs, resp.Error = argument(ctx, req); resp.Error == nil {
		in, faults := hclvalue.Decode[layout.LateInputs](inputs)
		resp.Error = resp.Result.Set(ctx, append(faults, in.Check()...).String())
	}
}
