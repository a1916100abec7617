package state

import (
	"slices"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// unfinishedRoll stands in pending_changes while the mark tells of a roll.
const unfinishedRoll = "rollout"

// NeededRoll is what the node's rollout calls for now. A node that is meant to be off waits until it is started.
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

func (n *Node) MidRoll() bool { return slices.Contains(n.Pending, unfinishedRoll) }

// pendingUpload stands in pending_changes while the mark lists an upload, which makes a plan update the node.
const pendingUpload = "cloud_init_upload"

func (n *Node) HasUploadLeft() bool { return slices.Contains(n.Pending, pendingUpload) }

// PendingUntaint stands in pending_changes while the mark says that the create failed although the
// node has registered. Unless the node is still tainted, that makes a plan update it.
const PendingUntaint = "failed_create"

func (n *Node) WasUntainted() bool { return slices.Contains(n.Pending, PendingUntaint) }

// AwaitingRestart is the part of Pending that a restart of the VM would settle.
func (n *Node) AwaitingRestart() []string {
	return slices.DeleteFunc(slices.Clone(n.Pending), func(name string) bool {
		return name == unfinishedRoll || name == pendingUpload || name == PendingUntaint
	})
}

// PendingChanges names by attribute, where there is one, what waits for a restart.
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
