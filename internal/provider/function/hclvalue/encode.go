package hclvalue

import (
	"context"
	"reflect"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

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
