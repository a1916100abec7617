package k8ssnapshot

import (
	"context"

	"terraform-provider-pve/internal/node/snapshot"
)

func (r *snapshotResource) update(ctx context.Context, prior, m model) (snapshot.Set, error) {
	set, removed := prior.withoutRemovedVMs(m)
	s, err := r.service(ctx, m)
	if err == nil && len(removed) > 0 {
		err = s.Delete(ctx, prior.set(), removed, prior.drains())
	}
	if err == nil && m.drains() && !prior.drains() {
		err = s.SetDrained(ctx, set, true)
	}
	if err == nil && prior.savesEtcd(m) {
		err = s.SaveEtcd(ctx, set, m.EtcdSnapshotPath.ValueString())
	}
	if err == nil && prior.rollsBack(m) {
		set.Rollbacks = m.RollbackCount.ValueInt64()
		err = s.RollBack(ctx, set, set.Rollbacks)
	} else if err == nil && !m.RollbackCount.Equal(prior.RollbackCount) {
		err = s.FinishMarks(ctx, set)
	}
	// Last, so that no pod lands on a node that is about to be stopped.
	if err == nil && prior.drains() && !m.drains() {
		err = s.SetDrained(ctx, set, false)
	}
	return set, err
}

// savesEtcd tells whether going from m to planned saves a snapshot of etcd.
func (m model) savesEtcd(planned model) bool {
	return !planned.EtcdSnapshotPath.IsNull() && !planned.EtcdSnapshotPath.Equal(m.EtcdSnapshotPath)
}
