package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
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

// member is one VM, with what it has under the snapshot's name.
type member struct {
	subject
	api  *proxmox.Client
	id   int
	name string
	// err says why the VM could not be read, and then nothing else is set.
	err       error
	snapshots []proxmox.Snapshot
	// snapshot is nil if the name is free, and mark also if it is someone else's.
	snapshot *proxmox.Snapshot
	mark     *mark.Snapshot
	// cordoned tells that this run has drained the node, and that the cordon is ours.
	cordoned bool
	// drained tells that this run has drained the node, whoever cordoned it.
	drained bool
}

// read looks at VMs. One that has no UUID in uuids may be any VM with its id.
func (s Service) read(ctx context.Context, name string, ids []int, uuids map[int]string) []*member {
	members := make([]*member, len(ids))
	for i, id := range slices.Sorted(slices.Values(ids)) {
		members[i] = &member{api: s.API, id: id, name: name}
	}
	_ = each(members, func(m *member) error { // Each keeps its own error.
		if m.subject, m.err = findSubject(s.Nodes, ctx, m.id, uuids[m.id]); m.err == nil {
			m.err = m.readSnapshots(ctx)
		}
		return nil
	})
	return members
}

func (m *member) String() string { return fmt.Sprintf("VM %d (%s)", m.id, m.Facts().Node.Name) }

func (m *member) gone() bool { return errors.Is(m.err, vm.ErrGone) }

func (m *member) inSet(set string) bool { return m.err == nil && m.mark != nil && m.mark.Set == set }

func (m *member) readSnapshots(ctx context.Context) error {
	return m.try(ctx, func(at proxmox.VM) error { return m.listSnapshots(ctx, at) })
}

func (m *member) listSnapshots(ctx context.Context, at proxmox.VM) (err error) {
	if m.snapshots, err = m.api.Snapshots(ctx, at); err != nil {
		return err
	}
	m.snapshot, m.mark = nil, nil
	if i := slices.IndexFunc(m.snapshots, func(s proxmox.Snapshot) bool { return s.Name == m.name }); i >= 0 {
		m.snapshot, m.mark = &m.snapshots[i], mark.ReadSnapshot(m.snapshots[i].Description)
	}
	return nil
}

// lockTimeout is short of most timeouts, since the lock of a task that failed never goes, and
// another user's failure may be hidden from ours. A backup gets the whole timeout.
const lockTimeout = 2 * time.Minute

// reloadWhenUnlocked reads the VM again, once no task holds it.
func (m *member) reloadWhenUnlocked(ctx context.Context) error {
	if err := m.Reload(ctx); err != nil {
		return err
	}
	if err := m.AwaitBackup(ctx); err != nil {
		return err
	}
	if err := m.awaitUnlocked(ctx); err != nil {
		return err
	}
	return m.readSnapshots(ctx)
}

func (m *member) awaitUnlocked(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return m.AwaitUnlocked(ctx)
}

// withSnapshot runs a step on a set's snapshot, having looked that it is still the set's. It tells whether it is.
func (m *member) withSnapshot(ctx context.Context, set string, step func(proxmox.VM) error) (found bool, err error) {
	err = m.try(ctx, func(at proxmox.VM) error {
		if err := m.listSnapshots(ctx, at); err != nil {
			return err
		}
		if found = m.inSet(set); !found {
			return nil
		}
		return step(at)
	})
	return found, err
}

func (m *member) editSnapshotMark(ctx context.Context, set string, change func(*mark.Snapshot)) error {
	found, err := m.withSnapshot(ctx, set, func(at proxmox.VM) error {
		change(m.mark)
		return m.api.DescribeSnapshot(ctx, at, m.name, m.mark.Description())
	})
	if err == nil && !found {
		return m.lostError()
	}
	return m.failed("marking the snapshot of", err)
}

func (m *member) deleteSnapshot(ctx context.Context, set string) error {
	err := m.reloadWhenUnlocked(ctx)
	if err == nil {
		_, err = m.withSnapshot(ctx, set, func(at proxmox.VM) error { return m.api.DeleteSnapshot(ctx, at, *m.snapshot) })
	}
	if err == nil || errors.Is(err, vm.ErrGone) {
		m.snapshot, m.mark = nil, nil
		return nil
	}
	return errors.Join(m.failed("deleting the snapshot of", err), m.lockLeftBy(ctx, err))
}

// lockLeftBy returns the way out if err is the failure of a task that has kept its lock.
func (m *member) lockLeftBy(ctx context.Context, err error) error {
	if _, failed := errors.AsType[*proxmox.TaskError](err); !failed {
		return nil
	}
	if err := m.Reload(ctx); err != nil {
		return err
	}
	return m.awaitUnlocked(ctx)
}

func (m *member) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, m, err)
}

func (m *member) lostError() error {
	return problem.At("rollback_count", fmt.Sprintf("VM %d no longer has snapshot %s", m.id, m.name),
		"The snapshot was deleted, or the VM was deleted or replaced. Set rollback_count back, or plan again with a refresh to see which VMs can still go back.")
}

// withVMsLocked runs work while no other snapshot works on the VMs.
func withVMsLocked(ctx context.Context, ids []int, work func() error) error {
	resume := wait.PauseTimeout(ctx)
	release, err := claim(ctx, ids)
	if resume(); err != nil {
		return err
	}
	defer release()
	return work()
}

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

// try repeats a step through locks, migrations and lost replies.
func (s subject) try(ctx context.Context, step func(proxmox.VM) error) error {
	return s.Retry(ctx, func() error { return step(s.At) })
}

// Peers completes a way to the VM's cluster with the view from Proxmox.
func (s subject) Peers(c rollout.Cluster) rollout.Cluster {
	if s.Mark == nil {
		return c
	}
	return s.service.ClusterView(spec.Node{Name: s.Mark.Name, Settings: spec.Settings{Cluster: s.Mark.Cluster, ClusterID: s.Mark.ClusterID, Role: s.Mark.Role}}, members.Access{Cluster: c})
}

// rebuiltSince tells whether the boot disk is another than when Facts gave built.
func (s subject) rebuiltSince(built string) bool {
	return cmp.Or(s.Built(), state.FirstDisk) != cmp.Or(built, state.FirstDisk)
}

// rewindMark makes the mark true of the disks that a rollback brings back, since Proxmox keeps the
// description as it is. Of an unfinished roll it leaves only the step that uncordons the Node.
func (s subject) rewindMark(ctx context.Context, built string) error {
	rebuilt := s.rebuiltSince(built)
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
