package moduleinput

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
)

// validate has each resource check what it will be given. Left to Terraform, that would come one step
// of the graph at a time, once for each node, under the resource's names, and in a destroy too.
func validate(ctx context.Context, newServer func() tfprotov6.ProviderServer, inputs tftypes.Value, blocks []block) (faults input.Faults, err error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	server := newServer()
	schemas, err := server.GetProviderSchema(ctx, &tfprotov6.GetProviderSchemaRequest{})
	if err != nil {
		return nil, err
	}
	for _, b := range blocks {
		diagnostics, err := b.validate(ctx, server, schemas, inputs)
		if err != nil {
			return nil, fmt.Errorf("checking the inputs of %s: %w", b.resourceType, err)
		}
		var found input.Faults
		for _, d := range diagnostics {
			if d.Severity == tfprotov6.DiagnosticSeverityError {
				found = append(found, input.Rename(b.inputs, attributeName(d.Attribute), d.Summary, d.Detail))
			}
		}
		faults = faults.With(found.Sorted())
	}
	return faults, nil
}

func (b block) validate(ctx context.Context, server tfprotov6.ProviderServer, schemas *tfprotov6.GetProviderSchemaResponse, inputs tftypes.Value) ([]*tfprotov6.Diagnostic, error) {
	schema, isResource := schemas.ResourceSchemas[b.resourceType]
	if !isResource {
		schema = schemas.DataSourceSchemas[b.resourceType]
	}
	value := configuration{b, inputs}.object("", schema.Block.Attributes, schema.ValueType(), unset)
	config, err := tfprotov6.NewDynamicValue(schema.ValueType(), value)
	if err != nil {
		return nil, err
	}
	if isResource {
		resp, err := server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{TypeName: b.resourceType, Config: &config})
		return resp.Diagnostics, err
	}
	resp, err := server.ValidateDataResourceConfig(ctx, &tfprotov6.ValidateDataResourceConfigRequest{TypeName: b.resourceType, Config: &config})
	return resp.Diagnostics, err
}

// attributeName is an attribute's path as the resources' errors write it. It ends at a set, whose elements have no names.
func attributeName(path *tftypes.AttributePath) string {
	var text strings.Builder
	for _, step := range path.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			text.WriteString("." + string(step))
		case tftypes.ElementKeyString:
			fmt.Fprintf(&text, "[%q]", step)
		case tftypes.ElementKeyInt:
			fmt.Fprintf(&text, "[%d]", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
