package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-pve/internal/ownership"
	"terraform-provider-pve/internal/problem"
	"terraform-provider-pve/internal/proxmox"
	"terraform-provider-pve/internal/snapshot/snapmark"
)

// stepLimit bounds each step that neither Ctrl-C nor the timeout may cut short.
const stepLimit = 5 * time.Minute

func regardless(ctx context.Context, members []*member, step func(context.Context, *member) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepLimit)
	defer cancel()
	return each(members, func(m *member) error { return step(ctx, m) })
}

// Take snapshots all of the VMs, or leaves them and their nodes as they were.
func (s Service) Take(ctx context.Context, spec Spec) (set Set, err error) {
	members := s.read(ctx, spec.Name, spec.IDs, nil)
	if err := each(members, (*member).unreadable); err != nil {
		return set, err
	}
	var planes []int
	err = claimed(ctx, spec.IDs, func() error {
		if err := s.sweep(ctx, members); err != nil {
			return err
		}
		// One import brings the whole set, and Terraform takes only one.
		if taken := where(members, func(m *member) bool { return m.mark != nil }); len(taken) > 0 {
			return taken[0].taken()
		}
		planes, err = s.checkWhole(ctx, members)
		return errors.Join(err, each(members, func(m *member) error { return m.ready(ctx, spec.Drain) }))
	})
	if err != nil {
		return set, err
	}
	if spec.Drain {
		defer func() {
			if err != nil {
				err = errors.Join(err, s.uncordon(ctx, where(members, func(m *member) bool { return m.cordoned })))
			}
		}()
		if err := s.drain(ctx, members); err != nil {
			return set, err
		}
	}
	keepEtcd, discardEtcd, err := s.downloadEtcd(ctx, members, spec.EtcdPath)
	if err != nil {
		return set, err
	}
	defer discardEtcd()

	set = Set{Name: spec.Name, ID: ownership.NewClaim(), UUIDs: map[int]string{}, Rollbacks: spec.Rollbacks}
	for _, m := range members {
		set.UUIDs[m.id] = m.Facts().Node.UUID
	}
	err = claimed(ctx, spec.IDs, func() error {
		if err := each(members, func(m *member) error { return m.ready(ctx, false) }); err != nil {
			return err
		}
		set.TakenAt = time.Now().Truncate(time.Second)
		err := capture(ctx, members, snapmark.Mark{Set: set.ID, VMs: set.IDs(), ControlPlanes: planes, TakenAt: set.TakenAt.Unix(), Rollbacks: set.Rollbacks})
		if err == nil {
			err = each(members, func(m *member) error { return m.finish(ctx, set.ID) })
		}
		if err == nil {
			err = keepEtcd()
		}
		if err != nil {
			return errors.Join(err, regardless(ctx, members, func(ctx context.Context, m *member) error { return m.drop(ctx, set.ID) }))
		}
		return nil
	})
	return set, err
}

// ready makes the checks of the plan on the VM as it is now, and those that only an apply may fail on.
func (m *member) ready(ctx context.Context, beforeDrain bool) error {
	switch err := m.settle(ctx); {
	case err != nil:
		return err
	case m.mark != nil:
		return m.taken()
	case m.Facts().MidRoll:
		return problem.At("vm_ids", m.String()+" is in the middle of a roll", "Apply its node until pending_changes no longer lists rollout, then take the snapshot.")
	}
	return m.checkTake(ctx, beforeDrain)
}

func (m *member) taken() error {
	return problem.At("name", m.String()+" already has a snapshot named "+m.name,
		"Another pve_k8s_snapshot took it, or a run whose state was not saved. If it is not yours, choose another name. %s",
		problem.ImportHint("pve_k8s_snapshot", fmt.Sprint(m.name, "/", m.id)))
}

// capture takes the snapshots while no VM runs. Otherwise one member could be saved knowing of a
// write that another, saved a moment earlier, has yet to confirm, and raft does not survive a member
// that forgets. Paused, they are saved as after a power cut, which etcd is built for. A lone VM is
// not paused, so that its guest agent can answer and freeze the file systems.
func capture(ctx context.Context, members []*member, common snapmark.Mark) (err error) {
	var running []*member
	marks := map[int]snapmark.Mark{}
	for _, m := range members {
		on, err := m.Running(ctx)
		if err != nil {
			return err
		}
		own := common
		own.Built, own.Off, own.Cordoned = m.Facts().Built, !on, m.cordoned
		if marks[m.id] = own; on {
			running = append(running, m)
		}
	}
	// Nothing below is tried twice or abandoned: the cluster is standing still, and Proxmox resumes
	// no VM before its snapshot's task has ended.
	if len(running) > 1 {
		tflog.Info(ctx, "Pausing the VMs")
		defer func() { err = errors.Join(err, regardless(ctx, running, resume)) }()
		err = regardless(ctx, running, func(ctx context.Context, m *member) error { return m.failed("pausing", m.api.Pause(ctx, m.Facts().At)) })
	}
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	tflog.Info(ctx, "Taking the snapshots")
	err = regardless(ctx, members, func(ctx context.Context, m *member) error {
		return m.failed("taking the snapshot of", m.api.TakeSnapshot(ctx, m.Facts().At, m.name, marks[m.id].Description()))
	})
	if err != nil || len(running) < 2 {
		return err
	}
	return regardless(ctx, running, stillPaused)
}

func stillPaused(ctx context.Context, m *member) error {
	if paused, err := m.api.Paused(ctx, m.Facts().At); paused || err != nil {
		return m.failed("checking", err)
	}
	return problem.New(m.String()+" did not stay paused", "Something else resumed or restarted it, so the snapshots were not of one moment and are deleted. Apply again.")
}

func resume(ctx context.Context, m *member) error {
	if err := m.Try(ctx, func(vm proxmox.VM) error { return m.api.Resume(ctx, vm) }); err != nil {
		return problem.New(m.String()+" may still be paused", "%w\n\nApply again, or run on %s: qm resume %d", err, m.Facts().At.Host, m.id)
	}
	return nil
}

// finish looks at what was really saved, since a volume may have been attached after the last check.
func (m *member) finish(ctx context.Context, set string) error {
	saved, err := m.saved(ctx)
	if err != nil {
		return err
	}
	if foreign := m.foreignDisks(saved); len(foreign) > 0 {
		return m.volumesAttached(foreign)
	}
	return m.remark(ctx, set, func(mk *snapmark.Mark) { mk.Finished = true })
}

func (m *member) saved(ctx context.Context) (settings proxmox.Settings, err error) {
	err = m.Try(ctx, func(vm proxmox.VM) error {
		settings, err = m.api.SnapshotSettings(ctx, vm, m.name)
		return err
	})
	return settings, m.failed("reading the snapshot of", err)
}
