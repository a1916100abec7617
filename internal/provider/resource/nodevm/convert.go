package nodevm

import (
	"context"
	"reflect"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The framework's Get and Set compile a regular expression for each field at each call, which is
// a fifth of a large plan's CPU time. What runs for every node of a plan uses load and store.

var (
	modelFields    = reflect.VisibleFields(reflect.TypeFor[model]())
	attributeTypes = sync.OnceValue(func() map[string]attr.Type {
		var resp resource.SchemaResponse
		new(nodeResource).Schema(context.Background(), resource.SchemaRequest{}, &resp)
		return resp.Schema.Type().(types.ObjectType).AttrTypes
	})
)

// load is Get for a configuration, plan or state that is not null.
func (m *model) load(ctx context.Context, raw tftypes.Value) (diags diag.Diagnostics) {
	var attributes map[string]tftypes.Value
	if err := raw.As(&attributes); err != nil {
		diags.AddError("Cannot read the node's attributes", err.Error())
		return diags
	}
	for _, field := range modelFields {
		name := field.Tag.Get("tfsdk")
		if name == "" {
			continue
		}
		value, err := attributeTypes()[name].ValueFromTerraform(ctx, attributes[name])
		if err != nil {
			diags.AddError("Cannot read the node's "+name, err.Error())
			return diags
		}
		reflect.ValueOf(m).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(value))
	}
	return nil
}

// store is Set for a plan or state that holds the model loaded already.
func (m model) store(ctx context.Context, loaded model, set func(context.Context, any) diag.Diagnostics) diag.Diagnostics {
	now, was := reflect.ValueOf(m), reflect.ValueOf(loaded)
	for _, field := range modelFields {
		if field.Anonymous {
			continue
		}
		if !now.FieldByIndex(field.Index).Interface().(attr.Value).Equal(was.FieldByIndex(field.Index).Interface().(attr.Value)) {
			return set(ctx, m)
		}
	}
	return nil
}
