package state

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
)

// Change is what applying a spec would do to a node.
type Change struct {
	Outdated       bool
	OutdatedReason string
	// Hardware tells that what is pending, and the instance type, may change.
	Hardware bool
	// Addresses tells that the node's MACs or addresses may change.
	Addresses bool
	// Roll tells that the node may go down and come back, and Rebuild that it is then on a new disk.
	Roll, Rebuild bool
	// Replace names the attributes whose edits make it another node.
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
	change := Change{
		Outdated: before.Outdated(), OutdatedReason: before.OutdatedReason(),
		Addresses: networks || now.Started && !was.Started,
		Hardware:  restart || networks || was.Started != now.Started || !maps.Equal(was.DataDisks, now.DataDisks) || before.MidRoll() || before.HasUploadLeft() || before.WasUntainted(),
		Rebuild:   before.NeededRoll() == mark.Rebuild,
	}
	rolls := desired.Rollout.Reboot || desired.Rollout.Rebuild
	change.Roll = before.NeededRoll() != "" || now.Started && (restart && was.Started && desired.Rollout.Reboot || rolls && before.MidRoll())
	return change
}
