package cephclient

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/pve/ceph"
)

// checkVolumes is for a client that goes. Its successor, if it has one, serves the same pool's volumes as well.
func (r *clientResource) checkVolumes(ctx context.Context, prior, successor *model) error {
	pool := prior.Pool.Name.ValueString()
	if successor != nil && (successor.Pool.Name.IsUnknown() || successor.Pool.Name.Equal(prior.Pool.Name)) {
		return nil
	}
	return r.Connections.Forecast().Withdraw(ctx, forecast.Withdrawal{
		What: "the Ceph client " + prior.Name.ValueString() + " and its pool " + pool, Keep: "the client as it is (ceph in the module)",
		Needs:     func(v *corev1.CSIPersistentVolumeSource) bool { return ceph.InPool(v, prior.FSID.ValueString(), pool) },
		Namespace: prior.Namespace.ValueString(), Secret: ceph.SecretName, User: prior.Name.ValueString(),
	})
}
