package kubeattr

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/provider/kit"
)

// DrainAttribute is a resource's `drain`. Drain applies the defaults and the schema has none, so
// that a null or partial object never shows a diff.
func DrainAttribute() schema.SingleNestedAttribute {
	return kit.Optional.Object("How pods are moved off the node before it goes. DaemonSet and mirror pods stay. Unset, it drains with the defaults below. "+
		"Changing it touches no node. A destroy uses the value last applied, so apply a change before removing the node. "+
		"Only `delete_local_volumes` counts in the same edit: for a replacement, and with `pve_k8s_removal_policy` for a removal.", kit.Attributes{
		"timeout": kit.Optional.String("How long to wait for the pods to leave, as a duration such as `90s` or `1h30m`. Defaults to `10m`.",
			positiveDuration{"must be a duration above zero"}),
		"on_timeout": kit.Optional.String("What to do about pods that are left at the timeout. "+
			"`fail`, the default, leaves the VM running and uncordons the Node. `force` deletes them, whatever their disruption budgets say.",
			stringvalidator.OneOf("fail", "force")),
		"delete_emptydir_data": kit.Optional.Bool("Whether to evict pods with `emptyDir` volumes, whose data is lost. " +
			"When `false`, such a pod fails the drain at once. Defaults to `true`."),
		"delete_local_volumes": kit.Optional.Bool("Whether a rebuild or a removal may erase bound `local` and `hostPath` PersistentVolumes. " +
			"When `false`, it is refused unless the cluster is being torn down. When `true`, the plan names the claims. Defaults to `false`."),
		"delete_unmanaged_pods": kit.Optional.Bool("Whether to evict pods that no controller would recreate. " +
			"When `false`, such a pod fails the drain at once. Defaults to `false`."),
	})
}

// Drain converts a `drain` value, with defaults for whatever is null or unknown.
func Drain(_ context.Context, object types.Object) (drain.Policy, error) {
	timeout, err := drainTimeout(kit.Field[types.String](object, "timeout"))
	return drain.Policy{
		Timeout:             timeout,
		Force:               kit.StringField(object, "on_timeout") == "force",
		DeleteEmptyDirData:  !kit.Field[types.Bool](object, "delete_emptydir_data").Equal(types.BoolValue(false)),
		DeleteUnmanagedPods: kit.Field[types.Bool](object, "delete_unmanaged_pods").ValueBool(),
		DeleteLocalVolumes:  kit.Field[types.Bool](object, "delete_local_volumes").ValueBool(),
	}, err
}

func drainTimeout(value types.String) (time.Duration, error) {
	if value.IsNull() || value.IsUnknown() {
		return drain.DefaultTimeout, nil
	}
	timeout, err := time.ParseDuration(value.ValueString())
	if err != nil || timeout <= 0 {
		return 0, problem.At("drain.timeout", "The drain's timeout is not valid",
			`%s is not a duration above zero. Give a number with its unit, such as "90s", "10m" or "1h30m".`, value)
	}
	return timeout, nil
}

type positiveDuration struct{ kit.Requirement }

func (positiveDuration) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	_, err := drainTimeout(req.ConfigValue)
	resp.Diagnostics.Append(kit.Diagnose("The drain's timeout is not valid", err)...)
}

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

// LoadDeleteLocalVolumes returns what SaveDeleteLocalVolumes was given.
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
