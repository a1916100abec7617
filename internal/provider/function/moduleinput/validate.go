package moduleinput

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
	"terraform-provider-pve/internal/provider/function/hclvalue"
	"terraform-provider-pve/internal/provider/kit"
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
				found = append(found, input.Rename(b.inputs, kit.PathText(d.Attribute), d.Summary, d.Detail))
			}
		}
		faults = faults.With(slices.CompactFunc(found.Sorted(), input.Fault.RepeatsLimit))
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

// configuration puts a block's configuration together from the module's inputs. An attribute that
// none gives is unset, or unknown if it is required.
type configuration struct {
	block
	given tftypes.Value
}

func (c configuration) object(path string, attributes []*tfprotov6.SchemaAttribute, t tftypes.Type, given tftypes.Value) tftypes.Value {
	values := map[string]tftypes.Value{}
	for _, a := range attributes {
		at := strings.TrimPrefix(path+"."+a.Name, ".")
		value := c.attribute(at, a, c.source(at, member(given, a.Name)))
		if value.IsNull() && a.Required {
			value = tftypes.NewValue(a.ValueType(), tftypes.UnknownValue)
		}
		values[a.Name] = value
	}
	return tftypes.NewValue(t, values)
}

// source is the value for an attribute: its own, or else the one that the object around it has.
func (c configuration) source(path string, inherited tftypes.Value) tftypes.Value {
	if value, found := c.values[path]; found {
		return value
	}
	if from, found := c.inputs[path]; found {
		return valueAt(c.given, from)
	}
	return inherited
}

func (c configuration) attribute(path string, a *tfprotov6.SchemaAttribute, value tftypes.Value) tftypes.Value {
	t := a.ValueType()
	switch {
	case a.NestedType == nil || !value.IsKnown():
		return convert(value, t)
	case a.NestedType.Nesting == tfprotov6.SchemaObjectNestingModeList:
		var elements []tftypes.Value
		for at := path + "[0]"; c.hasValueWithin(at); at = fmt.Sprintf("%s[%d]", path, len(elements)) {
			elements = append(elements, c.object(at, a.NestedType.Attributes, t.(tftypes.List).ElementType, unset))
		}
		if elements == nil {
			return tftypes.NewValue(t, nil)
		}
		return tftypes.NewValue(t, elements)
	case a.NestedType.Nesting == tfprotov6.SchemaObjectNestingModeSingle && (!value.IsNull() || c.hasValueWithin(path)):
		return c.object(path, a.NestedType.Attributes, t, value)
	}
	return convert(value, t)
}

// hasValueWithin tells that some attribute within an object has a value.
func (c configuration) hasValueWithin(path string) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Keys(c.inputs)), maps.Keys(c.values)), func(attribute string) bool {
		return strings.HasPrefix(attribute, path+".") && !c.source(attribute, unset).IsNull()
	})
}

var (
	unset   = tftypes.NewValue(tftypes.DynamicPseudoType, nil)
	unknown = tftypes.NewValue(tftypes.DynamicPseudoType, tftypes.UnknownValue)
)

func member(object tftypes.Value, key string) tftypes.Value {
	if !object.IsKnown() {
		return unknown
	}
	if value, found := hclvalue.Members(object)[key]; found {
		return value
	}
	return unset
}

// valueAt follows a path of keys with dots between them.
func valueAt(value tftypes.Value, path string) tftypes.Value {
	for key := range strings.SplitSeq(path, ".") {
		value = member(value, key)
	}
	return value
}

// convert drops the keys that the type lacks. A value of another kind, such as the image that a template is made from, is unknown.
func convert(value tftypes.Value, t tftypes.Type) tftypes.Value {
	switch {
	case !value.IsKnown():
	case value.IsNull():
		return tftypes.NewValue(t, nil)
	case value.Type().Equal(t):
		return value
	case t.Is(tftypes.Object{}) && hclvalue.Members(value) != nil:
		converted := map[string]tftypes.Value{}
		for key, inner := range t.(tftypes.Object).AttributeTypes {
			converted[key] = convert(member(value, key), inner)
		}
		return tftypes.NewValue(t, converted)
	case t.Is(tftypes.Map{}) && hclvalue.Members(value) != nil:
		converted := map[string]tftypes.Value{}
		for key, entry := range hclvalue.Members(value) {
			converted[key] = convert(entry, t.(tftypes.Map).ElementType)
		}
		return tftypes.NewValue(t, converted)
	default:
		var elements []tftypes.Value
		if value.As(&elements) == nil && tftypes.ValidateValue(t, elements) == nil {
			return tftypes.NewValue(t, elements)
		}
	}
	return tftypes.NewValue(t, tftypes.UnknownValue)
}
