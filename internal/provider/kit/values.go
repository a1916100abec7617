package kit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
)

func StringOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func NumberOrNull[N int | int64](number N) types.Int64 {
	if number == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(int64(number))
}

// FillUnknown gives a value to what the plan left unknown, and holds to anything else.
func FillUnknown[T attr.Value](planned *T, found T) {
	if (*planned).IsUnknown() {
		*planned = found
	}
}

// KeepUnset plans the prior value for an attribute that the configuration leaves out.
func KeepUnset[T attr.Value](configured T, planned *T, prior T) {
	if configured.IsNull() {
		*planned = prior
	}
}

// StringList is a list(string), which is empty and not null for nil.
func StringList(texts []string) types.List {
	return types.ListValueMust(types.StringType, stringValues(texts))
}

// StringSet is a set(string), which is empty and not null for nil.
func StringSet(texts []string) types.Set {
	return types.SetValueMust(types.StringType, stringValues(texts))
}

// NumberSet is a set(number), which is empty and not null for nil.
func NumberSet(numbers []int) types.Set {
	values := lists.Map(numbers, func(number int) attr.Value { return types.Int64Value(int64(number)) })
	return types.SetValueMust(types.Int64Type, values)
}

// KnownNumbers returns the known elements of a set(number), and counts the others. A set that is
// unknown as a whole counts as one.
func KnownNumbers(set types.Set) (numbers []int, unknown int) {
	if set.IsUnknown() {
		return nil, 1
	}
	for _, element := range set.Elements() {
		if number, _ := element.(types.Int64); !number.IsUnknown() {
			numbers = append(numbers, int(number.ValueInt64()))
		}
	}
	return numbers, len(set.Elements()) - len(numbers)
}

// StringMap is a map(string), which is empty and not null for nil.
func StringMap(texts map[string]string) types.Map {
	values := map[string]attr.Value{}
	for key, text := range texts {
		values[key] = types.StringValue(text)
	}
	return types.MapValueMust(types.StringType, values)
}

func stringValues(texts []string) []attr.Value {
	return lists.Map(texts, func(text string) attr.Value { return types.StringValue(text) })
}

// Strings has one string for each value, so that an error can name its index. One that is null or
// unknown is empty.
func Strings[V attr.Value](values []V) (texts []string) {
	for _, value := range values {
		texts = append(texts, StringOf(value))
	}
	return texts
}

// KnownStrings is Strings without the values that are unknown.
func KnownStrings(values []attr.Value) []string {
	return Strings(slices.DeleteFunc(slices.Clone(values), attr.Value.IsUnknown))
}

// KnownStringMap leaves out the elements that are null or unknown.
func KnownStringMap(m types.Map) map[string]string {
	known := map[string]string{}
	for key, element := range m.Elements() {
		if value, ok := element.(types.String); ok && IsSet(value) {
			known[key] = value.ValueString()
		}
	}
	return known
}

// StringOf is empty for a value that is null, unknown, missing or not a string.
func StringOf(value attr.Value) string {
	text, _ := value.(types.String)
	return text.ValueString()
}

// Field returns one of an object's attributes, which is null when the object is.
func Field[T attr.Value](object types.Object, name string) T {
	value, _ := object.Attributes()[name].(T)
	return value
}

// StringField is empty for an attribute that is null or unknown.
func StringField(object types.Object, name string) string { return StringOf(object.Attributes()[name]) }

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

// GetPartial fills a model as if the unknown values were empty, and returns where they are. It leaves out
// a map's values, so that their keys are still checked: an empty value must be valid there.
func GetPartial(ctx context.Context, config tfsdk.Config, model any) (unknown problem.Unknown, diags diag.Diagnostics) {
	var err error
	config.Raw, err = tftypes.Transform(config.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if value.IsKnown() {
			return value, nil
		}
		if _, inMap := at.LastStep().(tftypes.ElementKeyString); !inMap {
			unknown = append(unknown, PathText(at))
		}
		_, inList := at.LastStep().(tftypes.ElementKeyInt)
		return emptyValue(value.Type(), inList), nil
	})
	if err != nil {
		return nil, Diagnose("Cannot read the configuration", err)
	}
	return unknown, config.Get(ctx, model)
}

// emptyValue is null, except where a model has a plain Go value, which cannot hold that.
func emptyValue(of tftypes.Type, inList bool) tftypes.Value {
	if object, isObject := of.(tftypes.Object); isObject && inList {
		attributes := map[string]tftypes.Value{}
		for name, inner := range object.AttributeTypes {
			attributes[name] = emptyValue(inner, false)
		}
		return tftypes.NewValue(of, attributes)
	}
	if of.Is(tftypes.String) {
		return tftypes.NewValue(of, "")
	}
	return tftypes.NewValue(of, nil)
}

// PathText is an attribute's path as the resources' errors write it. It ends at a set, whose elements have no names.
func PathText(at *tftypes.AttributePath) string {
	var text strings.Builder
	for _, step := range at.Steps() {
		switch step := step.(type) {
		case tftypes.AttributeName:
			text.WriteString("." + string(step))
		case tftypes.ElementKeyInt:
			fmt.Fprintf(&text, "[%d]", step)
		case tftypes.ElementKeyString:
			fmt.Fprintf(&text, "[%q]", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
