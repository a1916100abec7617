// Package hclvalue converts between Terraform's values and Go structs. Unlike Terraform's own
// conversion to a type, it refuses a key that the struct lacks.
//
// A field's hcl tag names its key, and may add ",required". Its aka tag lists the names that other
// tools give it, for the suggestion, and its example tag shows the form of a text that users take for an object.
// A field that may be unset or unknown is an input.Value.
package hclvalue

import (
	"context"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
)

// Field is a key of an object.
type Field struct {
	Key      string
	Required bool
	Type     reflect.Type
	aka      []string
	example  string
	index    []int
}

// Fields lists the keys of a struct, and of those that it embeds.
func Fields(t reflect.Type) (fields []Field) {
	for _, f := range reflect.VisibleFields(t) {
		if key, option, _ := strings.Cut(f.Tag.Get("hcl"), ","); key != "" {
			fields = append(fields, Field{key, option == "required", f.Type, strings.Fields(f.Tag.Get("aka")), f.Tag.Get("example"), f.Index})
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

// Encode returns a Go value as Terraform's. A nil list or map is an empty one.
func Encode[T any](ctx context.Context, value T) tftypes.Value {
	return encode(reflect.ValueOf(value), TypeOf(reflect.TypeFor[T]()).TerraformType(ctx))
}

func encode(v reflect.Value, t tftypes.Type) tftypes.Value {
	if isOptional(v.Type()) {
		switch {
		case v.FieldByName("Unknown").Bool():
			return tftypes.NewValue(t, tftypes.UnknownValue)
		case !v.FieldByName("Set").Bool():
			return tftypes.NewValue(t, nil)
		}
		v = v.Field(0)
	}
	switch t := t.(type) {
	case tftypes.Object:
		attributes := map[string]tftypes.Value{}
		for _, f := range Fields(v.Type()) {
			attributes[f.Key] = encode(v.FieldByIndex(f.index), t.AttributeTypes[f.Key])
		}
		return tftypes.NewValue(t, attributes)
	case tftypes.Map:
		entries := map[string]tftypes.Value{}
		for key, entry := range v.Seq2() {
			entries[key.String()] = encode(entry, t.ElementType)
		}
		return tftypes.NewValue(t, entries)
	case tftypes.List:
		return tftypes.NewValue(t, encodeEach(v, t.ElementType))
	case tftypes.Set:
		return tftypes.NewValue(t, encodeEach(v, t.ElementType))
	}
	if v.Kind() == reflect.String {
		return tftypes.NewValue(t, v.String())
	}
	return tftypes.NewValue(t, v.Interface())
}

func encodeEach(list reflect.Value, t tftypes.Type) []tftypes.Value {
	elements := make([]tftypes.Value, list.Len())
	for i := range elements {
		elements[i] = encode(list.Index(i), t)
	}
	return elements
}
