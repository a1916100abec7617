// Package textvalue converts between Go strings and Terraform's values.
package textvalue

import (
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
		text, _ := attr.Value(value).(types.String)
		texts = append(texts, text.ValueString())
	}
	return texts
}

// IsSet reports whether a value is neither null nor unknown.
func IsSet(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }
