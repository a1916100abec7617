package preflight

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/vm"
)

// nicsWaitForRebuild tells that an edit of the NICs only outdates the node. On Proxmox's own drive it would
// make the next start a first boot.
func nicsWaitForRebuild(m *vm.Machine, before state.Node, desired spec.Node) bool {
	have, applied := m.Config.Next, before.Record.Applied.Networks
	for i := len(applied); i < len(desired.Networks); i++ {
		if found, want := spec.FoundNetwork(have.NIC(i)), desired.Networks[i]; found.MAC != "" && (found.Bridge != want.Bridge || found.VLAN != want.VLAN) {
			return false // The guest may be using the NIC in that place: someone else's, or one that waits to be removed.
		}
	}
	_, hasSeedDisk := proxmox.DiskBySerial(have, spec.SeedSerial)
	return (hasSeedDisk || before.Record.Snippets != nil) && !before.Record.Imported && spec.RebuildFollows(applied, desired.Networks)
}

// checkMountedDisks keeps a disk from being detached under the guest, whose container runtime would then not start.
func checkMountedDisks(ctx context.Context, before state.Node, desired spec.Node, unknown spec.Unknown) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(before.Spec.DataDisks)) {
		path, was := before.Record.MountOf(name), before.Spec.DataDisks[name]
		switch now, kept := desired.DataDisks[name]; {
		case path == "" || unknown["data_disks"]:
		case !kept:
			errs = append(errs, problem.Refuse("data_disks", "The disk "+name+" of "+desired.Name+" is still mounted",
				"The guest has it at %s, and does not start Kubernetes without it. First remove only its mount_path and have the node rebuilt, then drop the disk.", path))
		case now.MountPath != "" && now.FSType != was.FSType && (now.FSType == "xfs" || was.FSType == "xfs"):
			problem.Warn(ctx, problem.At(spec.DataDiskAttribute(name, "fstype"), "The disk "+name+" of "+desired.Name+" keeps its file system",
				"A disk is never formatted twice, so only new nodes get the new fstype."))
		}
	}
	return errors.Join(errs...)
}

// identity is a Unique within one cluster.
type identity struct {
	cluster, kind string
	digest        [32]byte
}

type identityHolder struct {
	name, source string
	// boots tells that this plan gives the node a first boot.
	boots bool
}

// checkIdentities refuses a first boot whose data gives the node what another has. Running nodes that share
// something go on doing so.
func (c *clusterChanges) checkIdentities(p NodePlan) error {
	if p.Spec == nil {
		return nil
	}
	desired := *p.Spec
	uniques := desired.Seed().Uniques()
	boots := p.Before == nil || len(uniques) > 0 && state.PredictChange(*p.Before, desired).Rebuild
	if c.identities == nil {
		c.identities = map[identity][]identityHolder{}
	}
	var refusal error
	for _, unique := range append(uniques, cloudinit.HostName(desired.Name, "")...) {
		key, next := identity{desired.Cluster, unique.Kind, unique.Digest}, identityHolder{desired.Name, unique.Source, boots}
		for _, other := range c.identities[key] {
			if refusal == nil && other.name != next.name && (other.boots || next.boots) && other.source+next.source != "" {
				refusal = refuseIdentity(unique.Kind, other, next)
			}
		}
		c.identities[key] = append(c.identities[key], next)
	}
	return refusal
}

func refuseIdentity(kind string, a, b identityHolder) error {
	source := max(a.source, b.source)
	return problem.Refuse("cloud_init", "Two nodes would have the same "+kind,
		"%s and %s get it from %s in their user, vendor or network data. Take it out of the data, and each has its own. Or give each node other data.",
		min(a.name, b.name), max(a.name, b.name), source)
}
