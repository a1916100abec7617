// Package textvalue converts between Go strings and Terraform's values.
package textvalue

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// OrNull is null for the empty string.
func OrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

// List is a list(string), which is empty and not null for nil.
func List(texts []string) types.List { return types.ListValueMust(types.StringType, elements(texts)) }

// Set is a set(string), which is empty and not null for nil.
func Set(texts []string) types.Set { return types.SetValueMust(types.StringType, elements(texts)) }

// Map is a map(string), which is empty and not null for nil.
func Map(texts map[string]string) types.Map {
	values := map[string]attr.Value{}
	for key, text := range texts {
		values[key] = types.StringValue(text)
	}
	return types.MapValueMust(types.StringType, values)
}

func elements(texts []string) []attr.Value {
	values := make([]attr.Value, len(texts))
	for i, text := range texts {
		values[i] = types.StringValue(text)
	}
	return values
}

// Strings has one string for each value, so that an error can name its index. One that is null or
// unknown is empty.
func Strings[V attr.Value](values []V) (texts []string) {
	for _, value := range values {
		texts = append(texts, Of(value))
	}
	return texts
}

// Known is Strings without the values that are unknown.
func Known(values []attr.Value) []string {
	return Strings(slices.DeleteFunc(slices.Clone(values), attr.Value.IsUnknown))
}

// Of is empty for a value that is null, unknown, missing or not a string.
func Of(value attr.Value) string {
	text, _ := value.(types.String)
	return text.ValueString()
}

// IsSet reports whether a value is neither null nor unknown.
func IsSet(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }

// FullyKnown reports whether the values, and all that they hold, are known.
func FullyKnown(ctx context.Context, values ...attr.Value) bool {
	for _, value := range values {
		if value.IsNull() {
			continue
		}
		if raw, err := value.ToTerraformValue(ctx); err != nil || !raw.IsFullyKnown() {
			return false
		}
	}
	return true
}
