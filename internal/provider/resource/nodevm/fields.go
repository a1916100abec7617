package nodevm

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/provider/kit"
)

// fields are a nested object's attributes. They are nil, and all unset, for a null or unknown one.
type fields map[string]attr.Value

func fieldsOf(value attr.Value) fields {
	if object, ok := value.(types.Object); ok && kit.IsSet(object) {
		return object.Attributes()
	}
	return nil
}

func (f fields) text(name string) string { return kit.StringOf(f[name]) }

func (f fields) number(name string) int {
	value, _ := f[name].(types.Int64)
	return int(value.ValueInt64())
}

func (f fields) flag(name string) bool {
	value, _ := f[name].(types.Bool)
	return value.ValueBool()
}

func (f fields) texts(name string) []string {
	value, _ := f[name].(types.List)
	return texts(value)
}

// textsByName leaves out what is null or unknown.
func (f fields) textsByName(name string) map[string]string {
	value, _ := f[name].(types.Map)
	return kit.KnownStringMap(value)
}

type collection interface {
	attr.Value
	Elements() []attr.Value
}

// texts is nil for a null or unknown collection, and empty for an empty one.
func texts(c collection) []string {
	if !kit.IsSet(c) {
		return nil
	}
	return append([]string{}, kit.Strings(c.Elements())...)
}

func flag(value types.Bool) *bool {
	if value.IsUnknown() {
		return nil
	}
	return value.ValueBoolPointer()
}
