package origin

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// The framework finds a resource's optional methods by its type, so each is passed on here.
var (
	_ resource.ResourceWithConfigValidators = (*Tracked)(nil)
	_ resource.ResourceWithValidateConfig   = (*Tracked)(nil)
	_ resource.ResourceWithModifyPlan       = (*Tracked)(nil)
	_ resource.ResourceWithMoveState        = (*Tracked)(nil)
	_ resource.ResourceWithUpgradeState     = (*Tracked)(nil)
)

func (r *Tracked) ConfigValidators(ctx context.Context) []resource.ConfigValidator {
	if inner, ok := r.Resource.(resource.ResourceWithConfigValidators); ok {
		return inner.ConfigValidators(ctx)
	}
	return nil
}

func (r *Tracked) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if inner, ok := r.Resource.(resource.ResourceWithValidateConfig); ok {
		inner.ValidateConfig(ctx, req, resp)
	}
}

func (r *Tracked) MoveState(ctx context.Context) []resource.StateMover {
	if inner, ok := r.Resource.(resource.ResourceWithMoveState); ok {
		return inner.MoveState(ctx)
	}
	return nil
}

func (r *Tracked) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	if inner, ok := r.Resource.(resource.ResourceWithUpgradeState); ok {
		return inner.UpgradeState(ctx)
	}
	return nil
}
