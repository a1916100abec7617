package node

import (
	"cmp"
	"context"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
)

// Subject is a VM as a snapshot sees it. It need not be a node of ours.
type Subject struct{ *Machine }

// Facts is what a Subject's configuration said when it was last read.
type Facts struct {
	At       proxmox.VM
	Settings proxmox.Settings
	Node     kubenode.Identity
	// Cluster is empty, like the rest, for a VM without our mark.
	Cluster, ClusterID string
	// Built names what the boot disk was last rebuilt from.
	Built                           string
	ControlPlane, MeantOff, MidRoll bool
}

// ClusterRef is the cluster that the mark names.
func (f Facts) ClusterRef() ClusterRef { return ClusterRef{f.Cluster, f.ClusterID} }

// Facts asks nothing.
func (s Subject) Facts() Facts {
	have, mk := s.config.Current, valueOr(s.mark, mark{})
	return Facts{
		At: s.at, Settings: have, Node: kubenode.Identity{Name: cmp.Or(mk.NodeName, mk.Name, have["name"]), UUID: have.UUID()},
		Cluster: mk.Cluster, ClusterID: mk.ClusterID, Built: s.built(), ControlPlane: mk.Role == ControlPlane, MeantOff: mk.Stopped, MidRoll: mk.Roll.Kind != "",
	}
}

// Reload finds and checks the VM again. From then on it has to keep the UUID that it has.
func (s Subject) Reload(ctx context.Context) error {
	s.pinUUID()
	return s.reload(ctx)
}

// Try repeats a step through locks, migrations and lost replies.
func (s Subject) Try(ctx context.Context, step func(proxmox.VM) error) error {
	return s.try(ctx, func() error { return step(s.at) })
}

// AwaitUnlocked waits out the task that holds the VM.
func (s Subject) AwaitUnlocked(ctx context.Context) error { return s.awaitUnlocked(ctx) }

// AwaitBackup waits out a backup, and no other lock.
func (s Subject) AwaitBackup(ctx context.Context) error { return s.awaitBackup(ctx) }

// BringUp returns once the VM runs, under HA too.
func (s Subject) BringUp(ctx context.Context) error { return s.start(ctx) }

// Peers completes a way to the VM's cluster with the view from Proxmox.
func (s Subject) Peers(c rollout.Cluster) rollout.Cluster {
	if s.mark == nil {
		return c
	}
	return s.service.cluster(Spec{Name: s.mark.Name, Settings: Settings{Cluster: s.mark.Cluster, ClusterID: s.mark.ClusterID, Role: s.mark.Role}}, Reach{Cluster: c})
}

// firstDisk stands in the mark for the disk that a node was created with, once a rollback has
// brought that back. No configuration has it as its target: Record.Earlier tells what it was built from.
const firstDisk = "first"

// RebuiltSince tells whether the boot disk is another than when Facts gave built.
func (s Subject) RebuiltSince(built string) bool {
	return cmp.Or(s.built(), firstDisk) != cmp.Or(built, firstDisk)
}

// Rewind makes the mark true of the disks that a rollback brings back, since Proxmox keeps the
// description as it is. Of an unfinished roll it leaves only the step that uncordons the Node.
func (s Subject) Rewind(ctx context.Context, built string) error {
	rebuilt := s.RebuiltSince(built)
	if s.mark == nil || !rebuilt && s.roll().Kind == "" {
		return nil
	}
	if err := s.service.clearScaffolding(ctx, s.Machine); err != nil {
		return err
	}
	return s.remark(ctx, func(mk *mark) {
		if rebuilt {
			mk.Built, mk.Version = cmp.Or(built, firstDisk), ""
		}
		if mk.Roll.Kind != "" {
			mk.Roll = rollMark{Kind: reboot, Departure: mk.Roll.Departure}
		}
	})
}
