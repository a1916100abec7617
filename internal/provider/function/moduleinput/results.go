// Package moduleinput takes the inputs of the cluster module to the results of its functions. The results have
// the faults as data: a function's error would stop a destroy too, and a failed condition does not.
package moduleinput

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/cluster/layout"
	"terraform-provider-pve/internal/provider/function/hclvalue"
)

// LayoutResult is that of cluster_layout.
type LayoutResult struct {
	layout.Layout
	Problems string `hcl:"problems"`
	// InputNames has each resource's inputs by attribute, so that the errors of its plan can name them.
	InputNames map[string]map[string]string `hcl:"input_names"`
}

// Layout decodes and checks the inputs, and has the server's resources validate what they will be given.
func Layout(ctx context.Context, server func() tfprotov6.ProviderServer, inputs tftypes.Value) (LayoutResult, error) {
	in, faults := hclvalue.Decode[layout.Inputs](inputs)
	whole, more := layout.Build(in)
	if len(faults) > 0 {
		// What could not be decoded reads as unknown.
		more = slices.DeleteFunc(more, func(fault input.Fault) bool { return fault.Text == layout.NotKnown })
	}
	m := module{ctx, in, hclvalue.Encode(ctx, in), whole}
	blocks := m.blocks()
	refused, err := validate(ctx, server, m.given, blocks)
	if faults = append(faults, more...).With(refused); len(faults) > 0 {
		return LayoutResult{Layout: whole.WithoutResources(), Problems: faults.String()}, err
	}
	names := map[string]map[string]string{"cluster " + in.Name.V: manifestInputs()}
	for _, b := range blocks {
		if b.name != "" {
			names[b.name] = b.inputs
		}
	}
	return LayoutResult{Layout: whole, InputNames: names}, err
}

// manifestInputs names the input of each entry that the module gives its pve_k8s_cluster.
func manifestInputs() map[string]string {
	inputs := map[string]string{"manifests": "manifests"}
	for _, name := range layout.AddonNames {
		inputs[`manifests["addon/`+name+`"]`] = "addons." + name
	}
	return inputs
}

// AddonsResult is that of cluster_addons.
type AddonsResult struct {
	layout.Addons
	// The two have a condition each, since the CNI and the CCM must not wait for manifests that wait for the nodes.
	AddonProblems    string `hcl:"addon_problems"`
	ManifestProblems string `hcl:"manifest_problems"`
}

// Addons decodes and checks the inputs. One with a fault counts as empty, for a destroy that goes on past its condition.
func Addons(inputs tftypes.Value) AddonsResult {
	in, faults := hclvalue.Decode[layout.AddonInputs](inputs)
	var ofAddons, others input.Faults
	for _, fault := range append(faults, in.Check()...) {
		if strings.HasPrefix(fault.Path, "addons") {
			ofAddons, in.Addons = append(ofAddons, fault), input.Value[map[string]layout.Addon]{}
		} else {
			others, in.Manifests = append(others, fault), input.Value[map[string]layout.Manifest]{}
		}
	}
	return AddonsResult{layout.BuildAddons(in), ofAddons.String(), others.String()}
}
