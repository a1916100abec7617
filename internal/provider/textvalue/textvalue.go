// Package textvalue turns Go strings into Terraform collections. A nil slice gives an empty one, never null.
package textvalue

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// List is a list(string).
func List(texts []string) types.List { return types.ListValueMust(types.StringType, elements(texts)) }

// Set is a set(string).
func Set(texts []string) types.Set { return types.SetValueMust(types.StringType, elements(texts)) }

func elements(texts []string) []attr.Value {
	values := make([]attr.Value, len(texts))
	for i, text := range texts {
		values[i] = types.StringValue(text)
	}
	return values
}
