package kubeattr

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/provider/kit"
)

const deleteLocalVolumesKey = "delete_local_volumes"

// SaveDeleteLocalVolumes hands Delete, which sees only the state, the delete_local_volumes that the
// configuration has now. With nil the one last applied stands.
func SaveDeleteLocalVolumes(ctx context.Context, planned kit.PrivateState, allowed *bool, diags *diag.Diagnostics) {
	if allowed == nil {
		diags.Append(planned.SetKey(ctx, deleteLocalVolumesKey, nil)...)
	} else {
		kit.SavePrivate(ctx, planned, deleteLocalVolumesKey, allowed, diags)
	}
}

// LoadDeleteLocalVolumes returns what PlanPermission was given.
func LoadDeleteLocalVolumes(ctx context.Context, planned kit.PrivateState, diags *diag.Diagnostics) *bool {
	return kit.LoadPrivate[*bool](ctx, planned, deleteLocalVolumesKey, diags)
}

// WithDeleteLocalVolumes returns the policy with such a permission in place of its own.
func WithDeleteLocalVolumes(policy drain.Policy, allowed *bool) drain.Policy {
	if allowed != nil {
		policy.DeleteLocalVolumes = *allowed
	}
	return policy
}
