package token

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/token"
)

// warnOfUnseenNodes does not fail, since the same apply may be about to move them into the pool.
func (r *tokenResource) warnOfUnseenNodes(ctx context.Context, m *model) {
	unseen, err := r.unseenNodes(ctx, m)
	if err != nil {
		problem.Warn(ctx, problem.New("Cannot tell whether "+m.title()+" sees every node", "%w", err))
	} else if len(unseen) > 0 {
		problem.Warn(ctx, problem.At("pool", "Some nodes are hidden from "+m.title(),
			"It does not see %s. The cloud controller manager deletes the Node of a VM that it cannot see, and the CSI driver "+
				"cannot attach volumes to it. Put those VMs in the pool before the add-on gets this token.", strings.Join(unseen, ", ")))
	}
}

func (r *tokenResource) unseenNodes(ctx context.Context, m *model) ([]string, error) {
	nodes, err := r.clusterNodes(ctx, m)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	if r.addon == token.CSI { // It is meant not to see every node, and a new one is granted only after its clone.
		if m.Pool.IsNull() || m.Replication.ValueBool() {
			return nil, nil
		}
		return token.NodesOutsidePool(ctx, r.API, m.Pool.ValueString(), nodes)
	}
	addon, err := r.API.WithToken(m.TokenID.ValueString(), m.TokenSecret.ValueString())
	if err != nil {
		return nil, err
	}
	return token.HiddenNodes(ctx, addon, nodes)
}

// narrowsToPool tells whether an update may hide VMs. With replication the token sees them all, and
// an earlier pool stays granted while it holds nodes.
func (m *model) narrowsToPool(prior *model) bool {
	return !m.Pool.IsNull() && !m.Replication.ValueBool() && (prior.Pool.IsNull() || prior.Replication.ValueBool())
}

// warnOfNodesOutsidePool does not fail, since the same plan may be about to move them into the pool.
func (r *tokenResource) warnOfNodesOutsidePool(ctx context.Context, m *model) {
	var outside []string
	nodes, err := r.clusterNodes(ctx, m)
	if err == nil {
		outside, err = token.NodesOutsidePool(ctx, r.API, m.Pool.ValueString(), nodes)
	}
	if err != nil {
		problem.Warn(ctx, problem.At("pool", "Cannot tell whether "+m.title()+" will see every node",
			"%w. The change takes effect at once on the secret in use, so check that every node's VM is in the pool.", err))
		return
	}
	if len(outside) == 0 {
		return
	}
	finding := "The pool " + m.Pool.ValueString() + " does not hold "
	if m.Pool.IsUnknown() {
		finding = "The pool is not known until the apply, and may not hold "
	}
	problem.Warn(ctx, problem.At("pool", "This change may hide nodes from "+m.title(),
		"%s%s. The change takes effect at once on the secret in use. The cloud controller manager deletes the Node of a VM "+
			"that it cannot see, and the CSI driver cannot attach volumes to it. Put those VMs in the pool first; "+
			"if this plan moves them, make the token wait for them with depends_on.", finding, strings.Join(outside, ", ")))
}

func (r *tokenResource) clusterNodes(ctx context.Context, m *model) (nodes []token.NodeVM, err error) {
	members, _, err := r.Nodes.Members.List(ctx, mark.Cluster{Name: cmp.Or(m.NodeCluster.ValueString(), m.Cluster.ValueString())})
	for _, member := range members {
		nodes = append(nodes, token.NodeVM{ID: member.ID, Name: member.Name, ControlPlane: member.Role == mark.ControlPlane})
	}
	return nodes, err
}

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
