package token

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/provider/kit"
)

// checkVolumes refuses to take storages from the driver while volumes on them are bound. planned is nil for a destroy.
func (r *tokenResource) checkVolumes(ctx context.Context, diags *diag.Diagnostics, prior, planned *model) {
	if r.addon != addons.CSI || prior == nil || diags.HasError() {
		return
	}
	w := forecast.Withdrawal{What: "the CSI token " + prior.UserID.ValueString(), Keep: "the token (csi in the module)", User: prior.UserID.ValueString() + "!"}
	if planned != nil {
		if prior.TokenSecret.IsNull() { // An import knows no storages, which would read as all of them.
			return
		}
		had := slices.Collect(maps.Keys(prior.Storages.Elements()))
		if planned.reaches("") || len(had) > 0 && !slices.ContainsFunc(had, func(storage string) bool { return !planned.reaches(storage) }) {
			return
		}
		w.What, w.Keep = "a storage that "+w.What+" would lose", "their storage in storages (csi.storages in the module)"
	}
	w.Namespace, w.Secret = r.addon.SecretName()
	w.Needs = func(volume *corev1.CSIPersistentVolumeSource) bool {
		storage := addons.VolumeStorage(volume, prior.Region.ValueString())
		return storage != "" && prior.reaches(storage) && (planned == nil || !planned.reaches(storage))
	}
	diags.Append(kit.Diagnose("", r.Connections.HoldBack(ctx, r.Connections.Forecast().Withdraw(ctx, w)))...)
}

// reaches is true of every storage for a token that names none.
func (m *model) reaches(storage string) bool {
	storages := m.Storages.Elements()
	return len(storages) == 0 || storages[storage] != nil
}
