package snapshot

import (
	"cmp"
	"context"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/cluster/rollout"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/members"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// subject is a VM as a snapshot sees it. It need not be a node of ours.
type subject struct {
	*vm.Machine
	service *node.Service
}

// facts is what a Subject's configuration said when it was last read.
type facts struct {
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
func (f facts) ClusterRef() mark.Cluster { return mark.Cluster{f.Cluster, f.ClusterID} }

// Facts asks nothing.
func (s subject) Facts() facts {
	have, mk := s.Config.Current, ptr.Deref(s.Mark, mark.Node{})
	return facts{
		At: s.At, Settings: have, Node: kubenode.Identity{Name: cmp.Or(mk.NodeName, mk.Name, have["name"]), UUID: have.UUID()},
		Cluster: mk.Cluster, ClusterID: mk.ClusterID, Built: s.Built(), ControlPlane: mk.Role == mark.ControlPlane, MeantOff: mk.Stopped, MidRoll: mk.Roll.Kind != "",
	}
}

// Try repeats a step through locks, migrations and lost replies.
func (s subject) Try(ctx context.Context, step func(proxmox.VM) error) error {
	return s.Retry(ctx, func() error { return step(s.At) })
}

// Peers completes a way to the VM's cluster with the view from Proxmox.
func (s subject) Peers(c rollout.Cluster) rollout.Cluster {
	if s.Mark == nil {
		return c
	}
	return s.service.ClusterView(spec.Node{Name: s.Mark.Name, Settings: spec.Settings{Cluster: s.Mark.Cluster, ClusterID: s.Mark.ClusterID, Role: s.Mark.Role}}, members.Access{Cluster: c})
}

// RebuiltSince tells whether the boot disk is another than when Facts gave built.
func (s subject) RebuiltSince(built string) bool {
	return cmp.Or(s.Built(), state.FirstDisk) != cmp.Or(built, state.FirstDisk)
}

// Rewind makes the mark true of the disks that a rollback brings back, since Proxmox keeps the
// description as it is. Of an unfinished roll it leaves only the step that uncordons the Node.
func (s subject) Rewind(ctx context.Context, built string) error {
	rebuilt := s.RebuiltSince(built)
	if s.Mark == nil || !rebuilt && s.Roll().Kind == "" {
		return nil
	}
	if err := s.service.CleanUpRebuild(ctx, s.Machine); err != nil {
		return err
	}
	return s.EditMark(ctx, func(mk *mark.Node) {
		if rebuilt {
			mk.Built, mk.Version = cmp.Or(built, state.FirstDisk), ""
		}
		if mk.Roll.Kind != "" {
			mk.Roll = mark.Roll{Kind: mark.Reboot, Prior: mk.Roll.Prior}
		}
	})
}

// findSubject finds any VM by id. Unlike a node's owner, its caller gets no warning of an id that was reused.
func findSubject(s *node.Service, ctx context.Context, id int, uuid string) (subject, error) {
	m, err := vm.Find(ctx, s.Inventory, vm.Identity{ID: id, UUID: uuid, Quiet: true})
	if err == nil {
		m.PinUUID()
	}
	return subject{m, s}, err
}
