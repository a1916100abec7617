package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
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

func (m *member) in(set string) bool { return m.err == nil && m.mark != nil && m.mark.Set == set }

func (m *member) readSnapshots(ctx context.Context) error {
	return m.Try(ctx, func(at proxmox.VM) error { return m.listSnapshots(ctx, at) })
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

// lockPatience is short of most timeouts, since the lock of a task that failed never goes, and
// another user's failure may be hidden from ours. A backup gets the whole timeout.
const lockPatience = 2 * time.Minute

// settle reads the VM again, once no task holds it.
func (m *member) settle(ctx context.Context) error {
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
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	return m.AwaitUnlocked(ctx)
}

// on runs a step on a set's snapshot, having looked that it is still the set's. It tells whether it is.
func (m *member) on(ctx context.Context, set string, step func(proxmox.VM) error) (found bool, err error) {
	err = m.Try(ctx, func(at proxmox.VM) error {
		if err := m.listSnapshots(ctx, at); err != nil {
			return err
		}
		if found = m.in(set); !found {
			return nil
		}
		return step(at)
	})
	return found, err
}

func (m *member) remark(ctx context.Context, set string, change func(*mark.Snapshot)) error {
	found, err := m.on(ctx, set, func(at proxmox.VM) error {
		change(m.mark)
		return m.api.DescribeSnapshot(ctx, at, m.name, m.mark.Description())
	})
	if err == nil && !found {
		return m.lost()
	}
	return m.failed("marking the snapshot of", err)
}

func (m *member) drop(ctx context.Context, set string) error {
	err := m.settle(ctx)
	if err == nil {
		_, err = m.on(ctx, set, func(at proxmox.VM) error { return m.api.DeleteSnapshot(ctx, at, *m.snapshot) })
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

func (m *member) lost() error {
	return problem.At("rollback_count", fmt.Sprintf("VM %d no longer has snapshot %s", m.id, m.name),
		"The snapshot was deleted, or the VM was deleted or replaced. Set rollback_count back, or plan again with a refresh to see which VMs can still go back.")
}

// claimed runs work while no other snapshot works on the VMs.
func claimed(ctx context.Context, ids []int, work func() error) error {
	resume := wait.PauseTimeout(ctx)
	release, err := claim(ctx, ids)
	if resume(); err != nil {
		return err
	}
	defer release()
	return work()
}
