package k8ssnapshot

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/snapshot"
	"terraform-provider-pve/internal/provider/kit"
	"terraform-provider-pve/internal/provider/kit/kubeattr"
)

const description = "A snapshot of a set of VMs at one point, all or none, to roll back to when an upgrade goes wrong. " +
	"When more than one VM runs, all are paused before any is snapshotted, and each is resumed once it has its snapshot. Destroying it deletes the snapshots and uncordons the nodes that it cordoned.\n\n" +
	"It refuses some but not all of a cluster's control planes, a storage that cannot take snapshots, and a VM with CSI volumes attached.\n\n" +
	"~> This is no backup of persistent volumes, and it lives on the same storage as the VMs. See the [guide](../guides/snapshots.md)."

const maxVMs = 100

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{1,39}$`)

func (*snapshotResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	drain, etcd := kubeattr.DrainAttribute(), kubeattr.EtcdAttribute()
	drain.MarkdownDescription = "Drains the nodes before the snapshot, and keeps them cordoned until it is destroyed. `{}` takes the defaults. " +
		"By default nothing is drained. Adding it later drains the nodes and removing it uncordons them; the snapshot stays."
	etcd.MarkdownDescription = "How to reach etcd, for `etcd_snapshot_path`. Defaults to none. Changing it touches nothing."
	resp.Schema = schema.Schema{
		MarkdownDescription: description,
		Attributes: kit.Attributes{
			"name": kit.Required.String("The snapshot's name on each VM: 2 to 40 letters, digits, `-` and `_`, beginning with a letter. "+
				"Changing it deletes the snapshot and takes a new one.",
				stringvalidator.RegexMatches(validName, `must be 2 to 40 letters, digits, "-" and "_", beginning with a letter, such as "before-1-34"`),
				// Proxmox keeps the first two for itself, and treats the third as a backup's.
				stringvalidator.NoneOfCaseInsensitive("current", "pending", "vzdump")),
			"vm_ids": kit.Required.Set(types.Int64Type, "The VMs, 1 to 100, which any provider may manage. Removing one keeps the others' snapshots. "+
				"Adding one deletes the snapshot and takes a new one, as does the loss of a listed VM's snapshot.",
				setvalidator.SizeBetween(1, maxVMs), setvalidator.NoNullValues(),
				setvalidator.ValueInt64sAre(int64validator.Between(proxmox.MinVMID, proxmox.MaxVMID))),
			"etcd_snapshot_path": kit.Optional.String("A file on the machine that runs Terraform, to save a snapshot of etcd in just before the VMs'. It needs "+
				"`etcd`. The file is verified, replaces any earlier one in one step, has mode 0600, and is kept on destroy. It holds the cluster's Secrets. "+
				"By default none is saved. Changing it saves etcd as it is then, and leaves the VMs' snapshots alone.", stringvalidator.LengthAtLeast(1)),
			"rollback_count": kit.Optional.Int64("Raising it above `highest_rollback_count` stops all the VMs, rolls all back, then starts all. "+
				"Lowering it does nothing, and neither does its value when the snapshot is taken. Defaults to `0`.", int64validator.AtLeast(0)),
			"drain":      drain,
			"etcd":       etcd,
			"kubernetes": kubeattr.Attribute(),
			"timeouts": timeouts.Attributes(ctx, timeouts.Opts{
				Create: true, CreateDescription: "How long draining and taking the snapshot may take. Default `\"30m\"`.",
				Update: true, UpdateDescription: "How long a rollback or another change may take. Default `\"30m\"`.",
				Delete: true, DeleteDescription: "How long deleting the snapshots may take. Default `\"30m\"`.",
			}),
			"id":                     kit.Computed.String("What tells these snapshots from any others of that name. Each has it in its description."),
			"taken_at":               kit.Computed.String("When it was taken, in RFC 3339 and UTC."),
			"vm_uuids":               kit.Computed.StringMap("Each VM's SMBIOS UUID, by its id. A later VM with that id is never touched."),
			"highest_rollback_count": kit.Computed.Int64("The highest `rollback_count` that has been applied to this snapshot. Each value rolls back once."),
		},
	}
}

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
