package kit

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/problem"
)

// GetPartial fills a model as if the unknown values were empty, and returns where they are. It leaves out
// a map's values, so that their keys are still checked: an empty value must be valid there.
func GetPartial(ctx context.Context, config tfsdk.Config, model any) (unknown problem.Unknown, diags diag.Diagnostics) {
	var err error
	config.Raw, err = tftypes.Transform(config.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if value.IsKnown() {
			return value, nil
		}
		if _, inMap := at.LastStep().(tftypes.ElementKeyString); !inMap {
			unknown = append(unknown, pathText(at))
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

func pathText(at *tftypes.AttributePath) string {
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
