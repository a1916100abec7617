package identify

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// The framework finds a resource's optional methods by its type, so each is passed on here.
var (
	_ resource.ResourceWithConfigValidators = identified{}
	_ resource.ResourceWithValidateConfig   = identified{}
	_ resource.ResourceWithModifyPlan       = identified{}
	_ resource.ResourceWithMoveState        = identified{}
	_ resource.ResourceWithUpgradeState     = identified{}
)

func (r identified) ConfigValidators(ctx context.Context) []resource.ConfigValidator {
	if inner, ok := r.Importable.(resource.ResourceWithConfigValidators); ok {
		return inner.ConfigValidators(ctx)
	}
	return nil
}

func (r identified) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if inner, ok := r.Importable.(resource.ResourceWithValidateConfig); ok {
		inner.ValidateConfig(ctx, req, resp)
	}
}

func (r identified) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if inner, ok := r.Importable.(resource.ResourceWithModifyPlan); ok {
		inner.ModifyPlan(ctx, req, resp)
	}
}

// MoveState leaves the identity to the refresh or the update that follows.
func (r identified) MoveState(ctx context.Context) []resource.StateMover {
	if inner, ok := r.Importable.(resource.ResourceWithMoveState); ok {
		return inner.MoveState(ctx)
	}
	return nil
}

func (r identified) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	if inner, ok := r.Importable.(resource.ResourceWithUpgradeState); ok {
		return inner.UpgradeState(ctx)
	}
	return nil
}
