package state

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// Change is what applying a spec would do to a node.
type Change struct {
	Outdated       bool
	OutdatedReason string
	// Hardware tells that pending_changes and instance_type may change.
	Hardware bool
	// Addresses tells that the node's MACs or addresses may change.
	Addresses bool
	// Roll tells that the node may go down and come back, and Rebuild that it is then on a new disk.
	Roll, Rebuild bool
	// Replace names the attributes whose edits need a new node.
	Replace []string
}

// PredictChange compares a node with a spec, without asking Proxmox.
func PredictChange(before Node, desired spec.Node) Change {
	was, now := before.Spec, desired.Settings.KeepingSizesOf(before.Spec.Settings)
	if before.Record.TakesAsBaseline(desired) {
		before.Record.SetBuiltFrom(desired, "")
	}
	networks := !slices.Equal(was.Networks, now.Networks)
	restart := now.NeedsRestart(was.Attributes) || was.DiskMiB != now.DiskMiB
	before.Spec = desired
	edited := restart || networks || was.Started != now.Started || !maps.Equal(was.DataDisks, now.DataDisks)
	unfinished := before.MidRoll() || before.HasUploadLeft() || before.WasUntainted()
	change := Change{
		Outdated: before.Outdated(), OutdatedReason: before.OutdatedReason(),
		Addresses: networks || now.Started && !was.Started,
		Hardware:  edited || unfinished,
		Rebuild:   before.NeededRoll() == mark.Rebuild,
	}
	reboots := restart && was.Started && desired.Rollout.Reboot
	resumes := before.MidRoll() && (desired.Rollout.Reboot || desired.Rollout.Rebuild)
	change.Roll = before.NeededRoll() != "" || now.Started && (reboots || resumes)
	return change
}

// NeededRoll returns the roll that is due and that the node's rollout allows, if any. A node that is meant to be
// off waits until it is started.
func (n *Node) NeededRoll() mark.RollKind {
	policy := n.Spec.Rollout
	switch {
	case !n.Spec.Started:
	case policy.Rebuild && n.Outdated() && !ptr.Deref(n.Spec.Protection, false):
		return mark.Rebuild
	case policy.Reboot && len(n.AwaitingRestart()) > 0:
		return mark.Reboot
	}
	return ""
}

// These entries of Pending are not the names of attributes.
const (
	// pendingRoll is there while the mark has an unfinished roll.
	pendingRoll = "rollout"
	// pendingUpload is there while the mark lists a seed that is still on a host.
	pendingUpload = "cloud_init_upload"
	// PendingUntaint is there while the mark says that the create failed although the node has registered.
	PendingUntaint = "failed_create"
	// pendingMTU is there while the VM runs with an MTU that its VNet has since changed.
	pendingMTU = "mtu"
)

// MidRoll tells that a roll of the node has not finished.
func (n *Node) MidRoll() bool { return slices.Contains(n.Pending, pendingRoll) }

// HasUploadLeft tells that an uploaded seed has yet to be erased.
func (n *Node) HasUploadLeft() bool { return slices.Contains(n.Pending, pendingUpload) }

// WasUntainted tells that a node whose create failed has registered after all. If it gets an update, the user has
// untainted it.
func (n *Node) WasUntainted() bool { return slices.Contains(n.Pending, PendingUntaint) }

// AwaitingRestart is the part of Pending that a restart of the VM would settle.
func (n *Node) AwaitingRestart() []string {
	return slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool {
		return name == pendingRoll || name == pendingUpload || name == PendingUntaint
	})
}

// PendingChanges lists what waits for a restart, by attribute where there is one. It leaves out the CSI driver's
// volumes.
func PendingChanges(config proxmox.VMConfig, id int, diskGrown bool) []string {
	csiVolumes := map[string]bool{}
	for _, drive := range slices.Concat(config.Current.Drives(), config.Next.Drives()) {
		csiVolumes[drive.Slot] = csiVolumes[drive.Slot] || drive.IsDisk() && drive.Owner() != id
	}
	pending := []string{}
	for _, key := range config.PendingKeys() {
		if name, _ := spec.AttributeOfKey(key); !csiVolumes[key] {
			pending = append(pending, name)
		}
	}
	if diskGrown {
		pending = append(pending, "disk_gib")
	}
	slices.Sort(pending)
	return slices.Compact(pending)
}
