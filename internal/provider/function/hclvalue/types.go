// Package hclvalue converts between Terraform's values and Go structs. Unlike Terraform's own
// conversion to a type, it refuses a key that the struct lacks.
//
// A field's hcl tag names its key, and may add ",required". Its aka tag lists the names that other
// tools give it, for the suggestion. A field that may be unset or unknown is an input.Value.
package hclvalue

import (
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/input"
)

// Field is a key of an object.
type Field struct {
	Key      string
	Required bool
	Type     reflect.Type
	aka      []string
	index    []int
}

// Fields lists the keys of a struct, and of those that it embeds.
func Fields(t reflect.Type) (fields []Field) {
	for _, f := range reflect.VisibleFields(t) {
		if key, option, _ := strings.Cut(f.Tag.Get("hcl"), ","); key != "" {
			fields = append(fields, Field{key, option == "required", f.Type, strings.Fields(f.Tag.Get("aka")), f.Index})
		}
	}
	return fields
}

var setType = reflect.TypeFor[input.Set]()

func isOptional(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == setType.PkgPath()
}

// Inner is T for an input.Value[T], and otherwise t.
func Inner(t reflect.Type) reflect.Type {
	if isOptional(t) {
		return t.Field(0).Type
	}
	return t
}

// TypeOf is the type that Encode gives a value of t.
func TypeOf(t reflect.Type) attr.Type {
	switch t = Inner(t); t.Kind() {
	case reflect.Bool:
		return types.BoolType
	case reflect.Int, reflect.Float64:
		return types.NumberType
	case reflect.Map:
		return types.MapType{ElemType: TypeOf(t.Elem())}
	case reflect.Slice:
		if t == setType {
			return types.SetType{ElemType: types.StringType}
		}
		return types.ListType{ElemType: TypeOf(t.Elem())}
	case reflect.Struct:
		attributes := map[string]attr.Type{}
		for _, f := range Fields(t) {
			attributes[f.Key] = TypeOf(f.Type)
		}
		return types.ObjectType{AttrTypes: attributes}
	default:
		return types.StringType
	}
}
