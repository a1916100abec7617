package faults

import (
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-pve/internal/provider"
)

// writeNothing are the resources that have no write to disturb, and why.
var writeNothing = map[string]string{
	"pve_k8s_secrets": "it makes keys and certificates, which live in the state alone",
	"pve_talos_gate":  "it only waits",
}

func TestEveryResourceHasAScenarioOrAReason(t *testing.T) {
	t.Parallel()
	var names []string
	for _, construct := range provider.New("test")().Resources(t.Context()) {
		var metadata resource.MetadataResponse
		construct().Metadata(t.Context(), resource.MetadataRequest{ProviderTypeName: "pve"}, &metadata)
		name := metadata.TypeName
		names = append(names, name)
		swept := slices.ContainsFunc(scenarios, func(s scenario) bool { return s.resource == name })
		if excused := writeNothing[name] != ""; swept == excused {
			t.Errorf("%s needs either a scenario or a reason; it has a scenario: %t, a reason: %t", name, swept, excused)
		}
	}
	for name := range writeNothing {
		if !slices.Contains(names, name) {
			t.Errorf("%s has a reason, but is no resource", name)
		}
	}
}
