package nodevm

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/provider/kit"
)

func (*nodeResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	ctx, report := kit.CollectWarnings(ctx, &resp.Diagnostics)
	defer report()
	var config model
	if resp.Diagnostics.Append(config.load(ctx, req.Config.Raw)...); resp.Diagnostics.HasError() {
		return
	}
	desired, specErr := config.spec()
	unknown, err := unknownAttributes(req.Config.Raw)
	for _, attribute := range problem.Blamed(specErr) { // No further check can go by these.
		parts := strings.FieldsFunc(attribute, func(r rune) bool { return r == '.' || r == '[' })
		unknown[parts[0]], unknown[strings.Join(parts[:min(len(parts), 2)], ".")] = true, true
	}
	err = errors.Join(specErr, err, desired.Validate(ctx, unknown))
	resp.Diagnostics.Append(kit.Diagnose("Invalid node configuration", err)...)
}

func unknownAttributes(config tftypes.Value) (spec.Unknown, error) {
	var attributes map[string]tftypes.Value
	err := config.As(&attributes)
	unknown := spec.Unknown{}
	for name, value := range attributes {
		if !value.IsFullyKnown() {
			unknown[name] = true
		}
		var members map[string]tftypes.Value
		if value.IsKnown() && value.Type().Is(tftypes.Object{}) && value.As(&members) == nil {
			for member, inner := range members {
				if !inner.IsFullyKnown() {
					unknown[name+"."+member] = true
				}
			}
		}
	}
	return unknown, err
}
