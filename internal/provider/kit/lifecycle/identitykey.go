package lifecycle

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Key is one attribute of an identity. Plans show it, so it must be no secret.
type Key struct {
	name, description string
	number, optional  bool
	// source is the attribute in the state that gives the value.
	source string
}

// TextKey copies the string attribute of that name.
func TextKey(name, description string) Key {
	return Key{name: name, description: description, source: name}
}

// NumberKey copies the number attribute of that name.
func NumberKey(name, description string) Key {
	return Key{name: name, description: description, source: name, number: true}
}

// Optional lets an import leave the key out.
func (k Key) Optional() Key {
	k.optional = true
	return k
}

// LowestOf takes a NumberKey from a set of numbers.
func (k Key) LowestOf(set string) Key {
	k.source = set
	return k
}

func (k Key) attribute() identityschema.Attribute {
	if k.number {
		return identityschema.Int64Attribute{Description: k.description, RequiredForImport: !k.optional, OptionalForImport: k.optional}
	}
	return identityschema.StringAttribute{Description: k.description, RequiredForImport: !k.optional, OptionalForImport: k.optional}
}

// in returns nil where the state has no value, as it may not after an error.
func (k Key) in(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) (value attr.Value) {
	if diags.Append(state.GetAttribute(ctx, path.Root(k.source), &value)...); value == nil || value.IsNull() || value.IsUnknown() {
		return nil
	}
	set, isSet := value.(types.Set)
	if !isSet {
		return value
	}
	var numbers []int64
	if diags.Append(set.ElementsAs(ctx, &numbers, false)...); len(numbers) == 0 {
		return nil
	}
	return types.Int64Value(slices.Min(numbers))
}

// importID joins the keys that are given with slashes.
func importID(ctx context.Context, keys []Key, identity *tfsdk.ResourceIdentity, diags *diag.Diagnostics) string {
	var parts []string
	for _, key := range keys {
		var value attr.Value
		if diags.Append(identity.GetAttribute(ctx, path.Root(key.name), &value)...); value == nil || value.IsNull() {
			continue
		}
		switch value := value.(type) {
		case types.String:
			parts = append(parts, value.ValueString())
		case types.Int64:
			parts = append(parts, strconv.FormatInt(value.ValueInt64(), 10))
		}
	}
	return strings.Join(parts, "/")
}
