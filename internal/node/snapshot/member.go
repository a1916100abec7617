package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/kubenode"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// member is one VM of a set, with the snapshot that it has under the set's name. It need not be a node of ours.
type member struct {
	*vm.Machine
	id int
	// name is the snapshot's.
	name string
	// err says why the VM could not be read, and then nothing else is set.
	err       error
	snapshots []proxmox.Snapshot
	// snapshot is nil if the name is free. snapshotMark is also nil if the snapshot is someone else's.
	snapshot     *proxmox.Snapshot
	snapshotMark *mark.Snapshot
	// cordoned tells that this run has drained the node, and that the cordon is ours.
	cordoned bool
	// drained tells that this run has drained the node, whoever cordoned it.
	drained bool
}

// read reads the VMs and their snapshots. One that has no UUID in uuids may be any VM with its id.
func (s Service) read(ctx context.Context, name string, ids []int, uuids map[int]string) []*member {
	members := lists.Map(slices.Sorted(slices.Values(ids)), func(id int) *member { return &member{id: id, name: name} })
	_ = each(members, func(m *member) error { // Each keeps its own error.
		if m.Machine, m.err = vm.Find(ctx, s.Nodes.Inventory, vm.Identity{ID: m.id, UUID: uuids[m.id], Quiet: true}); m.err == nil {
			m.PinUUID()
			m.err = m.readSnapshots(ctx)
		}
		return nil
	})
	return members
}

func (m *member) identity() kubenode.Identity {
	have := m.Config.Current
	return kubenode.Identity{Name: cmp.Or(m.MarkOrZero().KubernetesName(), have["name"]), UUID: have.UUID()}
}

func (m *member) String() string { return fmt.Sprintf("VM %d (%s)", m.id, m.identity().Name) }

func (m *member) gone() bool { return errors.Is(m.err, vm.ErrGone) }

func (m *member) inSet(set string) bool {
	return m.err == nil && m.snapshotMark != nil && m.snapshotMark.Set == set
}

func (m *member) readSnapshots(ctx context.Context) error {
	return m.Retry(ctx, func() error { return m.listSnapshots(ctx) })
}

func (m *member) listSnapshots(ctx context.Context) (err error) {
	if m.snapshots, err = m.API.Snapshots(ctx, m.At); err != nil {
		return err
	}
	m.snapshot, m.snapshotMark = nil, nil
	if i := slices.IndexFunc(m.snapshots, func(s proxmox.Snapshot) bool { return s.Name == m.name }); i >= 0 {
		m.snapshot, m.snapshotMark = &m.snapshots[i], mark.ReadSnapshot(m.snapshots[i].Description)
	}
	return nil
}

// lockTimeout is shorter than most timeouts, since the lock of a failed task is never lifted, and another user's
// failure may be hidden from ours. A backup gets the whole timeout.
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

// withSnapshot runs a step on the VM's snapshot if that still belongs to the set, and tells whether it does.
func (m *member) withSnapshot(ctx context.Context, set string, step func() error) (found bool, err error) {
	err = m.Retry(ctx, func() error {
		if err := m.listSnapshots(ctx); err != nil {
			return err
		}
		if found = m.inSet(set); !found {
			return nil
		}
		return step()
	})
	return found, err
}

func (m *member) editSnapshotMark(ctx context.Context, set string, change func(*mark.Snapshot)) error {
	found, err := m.withSnapshot(ctx, set, func() error {
		change(m.snapshotMark)
		return m.API.DescribeSnapshot(ctx, m.At, m.name, m.snapshotMark.Description())
	})
	if err == nil && !found {
		return m.lostError()
	}
	return m.failed("marking the snapshot of", err)
}

func (m *member) deleteSnapshot(ctx context.Context, set string) error {
	err := m.reloadWhenUnlocked(ctx)
	if err == nil {
		_, err = m.withSnapshot(ctx, set, func() error { return m.API.DeleteSnapshot(ctx, m.At, *m.snapshot) })
	}
	if err == nil || errors.Is(err, vm.ErrGone) {
		m.snapshot, m.snapshotMark = nil, nil
		return nil
	}
	return errors.Join(m.failed("deleting the snapshot of", err), m.lockLeftBy(ctx, err))
}

// lockLeftBy returns an error that says how to unlock the VM, if err is the failure of a task that kept its lock.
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
