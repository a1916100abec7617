package token

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/token"
)

// checkVolumes refuses to take storages from the driver while volumes on them are bound. planned is nil for a destroy.
func (r *tokenResource) checkVolumes(ctx context.Context, diags *diag.Diagnostics, prior, planned *model) {
	if r.addon != token.CSI || prior == nil || diags.HasError() {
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
	w.Namespace, w.Secret = addons.SecretName(r.addon)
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

// checkNewStorages refuses only the module's. A bare token may depend on a storage that the same apply makes.
func (r *tokenResource) checkNewStorages(ctx context.Context, m, prior *model) {
	added := slices.DeleteFunc(m.spec(r.addon).Storages, func(name string) bool { return prior != nil && prior.Storages.Elements()[name] != nil })
	for _, p := range token.MissingStorages(ctx, r.API, added) {
		if r.Connections.HoldBackFor(ctx, "csi "+m.Cluster.ValueString(), p) != nil {
			problem.Warn(ctx, p)
		}
	}
}

// reachedStorages is the named ones, or else all that reader sees.
func (r *tokenResource) reachedStorages(ctx context.Context, reader *proxmox.Client, m *model) []string {
	if m.Storages.IsNull() {
		return token.DiskStorages(ctx, reader)
	}
	return m.spec(r.addon).Storages
}

func (r *tokenResource) warnOfOtherDisks(ctx context.Context, reader *proxmox.Client, m *model, storages []string) {
	if len(storages) > 0 {
		nodes, _ := r.clusterNodes(ctx, m) // Without them, the workers are named too.
		token.WarnOfOtherDisks(ctx, r.API, reader, storages, nodes)
	}
}

// warnOfHiddenDisks asks with the new token where the provider's credentials could not.
func (r *tokenResource) warnOfHiddenDisks(ctx context.Context, m *model) {
	if driver, err := r.API.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString()); err == nil {
		hidden := slices.DeleteFunc(r.reachedStorages(ctx, driver, m), func(storage string) bool { return token.SeesAllDisks(ctx, r.API, storage) })
		r.warnOfOtherDisks(ctx, driver, m, hidden)
	}
}
