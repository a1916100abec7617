package k8ssnapshot

import (
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/node/snapshot"
	"terraform-provider-pve/internal/provider/kit"
)

type model struct {
	Name             types.String   `tfsdk:"name"`
	VMIDs            types.Set      `tfsdk:"vm_ids"`
	EtcdSnapshotPath types.String   `tfsdk:"etcd_snapshot_path"`
	RollbackCount    types.Int64    `tfsdk:"rollback_count"`
	Drain            types.Object   `tfsdk:"drain"`
	Etcd             types.Object   `tfsdk:"etcd"`
	Kubernetes       types.Object   `tfsdk:"kubernetes"`
	Timeouts         timeouts.Value `tfsdk:"timeouts"`

	ID                   types.String `tfsdk:"id"`
	TakenAt              types.String `tfsdk:"taken_at"`
	VMUUIDs              types.Map    `tfsdk:"vm_uuids"`
	HighestRollbackCount types.Int64  `tfsdk:"highest_rollback_count"`
}

// ids returns the ids that are known, and whether that is all of them.
func (m model) ids() (ids []int, complete bool) {
	ids, unknown := kit.KnownNumbers(m.VMIDs)
	return ids, unknown == 0
}

func (m model) drains() bool { return !m.Drain.IsNull() }

func (m model) spec() snapshot.Spec {
	ids, _ := m.ids()
	return snapshot.Spec{
		Name: m.Name.ValueString(), IDs: ids, Drain: m.drains(),
		EtcdPath: m.EtcdSnapshotPath.ValueString(), Rollbacks: m.RollbackCount.ValueInt64(),
	}
}

func (m model) set() snapshot.Set {
	set := snapshot.Set{Name: m.Name.ValueString(), ID: m.ID.ValueString(), UUIDs: map[int]string{}, Rollbacks: m.HighestRollbackCount.ValueInt64()}
	set.TakenAt, _ = time.Parse(time.RFC3339, m.TakenAt.ValueString()) // We wrote it, like the ids.
	for key, element := range m.VMUUIDs.Elements() {
		id, _ := strconv.Atoi(key)
		set.UUIDs[id] = kit.StringOf(element)
	}
	return set
}

// withoutRemovedVMs returns m's set with only the VMs that planned lists, and the ids of the others.
func (m model) withoutRemovedVMs(planned model) (set snapshot.Set, removed []int) {
	set = m.set()
	kept, _ := planned.ids()
	for _, id := range set.IDs() {
		if !slices.Contains(kept, id) {
			removed = append(removed, id)
			delete(set.UUIDs, id)
		}
	}
	return set, removed
}

func (m model) with(set snapshot.Set) model {
	uuids := map[string]string{}
	for id, uuid := range set.UUIDs {
		uuids[strconv.Itoa(id)] = uuid
	}
	m.Name, m.ID, m.VMUUIDs = types.StringValue(set.Name), types.StringValue(set.ID), kit.StringMap(uuids)
	m.TakenAt, m.HighestRollbackCount = types.StringValue(set.TakenAt.UTC().Format(time.RFC3339)), types.Int64Value(set.Rollbacks)
	return m
}

func (m model) withVMs(ids []int) model {
	m.VMIDs = kit.NumberSet(ids)
	return m
}

// rollsBack tells whether going from m to planned is a rollback.
func (m model) rollsBack(planned model) bool {
	return planned.RollbackCount.ValueInt64() > m.HighestRollbackCount.ValueInt64()
}
