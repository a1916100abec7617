package snapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/inventory"
)

// CheckRollBack refuses at plan what RollBack would, and says what will be lost.
func (s Service) CheckRollBack(ctx context.Context, set Set, count int64) error {
	members := s.read(ctx, set.Name, set.IDs(), set.UUIDs)
	err := each(members, func(m *member) error { return m.checkHasSnapshot(set) })
	loss := fmt.Sprintf("VMs %s will be stopped without a drain, rolled back and started. All that they have written to their disks since %s will be lost.",
		joinIDs(set.IDs()), set.TakenAt.UTC().Format(time.RFC3339))
	summary := "Rolling back to " + set.Name + " loses everything since"
	switch {
	case errors.Is(err, inventory.ErrUnreachable):
		problem.Warn(ctx, problem.At("rollback_count", summary, "%s\n\nThe apply stops none of them while this lasts: %w", loss, err))
		return nil
	case err != nil:
		return err
	case reverted(members, count):
		problem.Warn(ctx, problem.At("rollback_count", "The rollback to "+set.Name+" will be finished", "The VMs have been rolled back, and are only started."))
		return nil
	}
	if err := s.checkRollBack(ctx, members); err != nil {
		return err
	}
	if slices.ContainsFunc(members, func(m *member) bool { return slices.Contains(m.snapshotMark.ControlPlanes, m.id) }) {
		loss += " That includes etcd, and so every change to a Kubernetes object: Secrets, volume claims and Nodes too."
	}
	loss += " Persistent volumes do not go back."
	for _, m := range members {
		saved, err := m.savedSettings(ctx)
		if err != nil {
			return err
		}
		loss += m.changesSince(saved)
	}
	problem.Warn(ctx, problem.At("rollback_count", summary, "%s", loss))
	return nil
}

// changesSince names what else of the VM goes back.
func (m *member) changesSince(saved proxmox.Settings) (text string) {
	now := m.Config.Current
	keys := maps.Clone(now)
	maps.Copy(keys, saved)
	maps.DeleteFunc(keys, func(key, _ string) bool {
		kept := []string{"description", "digest", "lock", "parent", "snaptime", "vmgenid"}
		return now[key] == saved[key] || slices.Contains(kept, key) || strings.HasPrefix(key, "unused")
	})
	if len(keys) > 0 {
		text = fmt.Sprintf("\n\nThese settings of %s go back too, until its own resource is applied again: %s.", m, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	}
	if added := disksNotIn(now, saved); len(added) > 0 {
		text += " These disks are newer than the snapshot, and become unused:\n" + bullets(added)
	}
	if m.rebuiltSince(m.snapshotMark.Built) {
		text += fmt.Sprintf("\n\n%s has been rebuilt since, and gets its old disk back. In the next apply, name the template and cloud-init of that disk again "+
			"or turn rollout.rebuild off, or it is rebuilt once more.", m)
	}
	return text
}

func disksNotIn(settings, other proxmox.Settings) []proxmox.Drive {
	return slices.DeleteFunc(disks(settings), func(d proxmox.Drive) bool {
		return slices.ContainsFunc(disks(other), func(o proxmox.Drive) bool { return o.Volume() == d.Volume() })
	})
}

// checkRollBack finds, while all still run, what Proxmox would find with half of them rolled back.
func (s Service) checkRollBack(ctx context.Context, members []*member) error {
	_, err := s.checkAllControlPlanes(ctx, members)
	return errors.Join(err, checkQuorum(ctx, members), each(members, func(m *member) error {
		return errors.Join(m.checkDetached(), m.checkNewest(ctx), m.CheckRestartable(ctx))
	}))
}

func (m *member) checkDetached() error {
	foreign := m.foreignDisks(m.Config.Current)
	if len(foreign) == 0 {
		return nil
	}
	return problem.At("rollback_count", m.String()+" has CSI volumes attached",
		"A rollback would take these from it behind the driver's back:\n%s\n\nRun `kubectl drain %s` first. If the cluster is down, detach each on %s, "+
			"which keeps its data: qm set %d --delete %s", bullets(foreign), m.identity().Name, m.At.Host, m.id, foreign[0].Slot)
}

func (m *member) checkNewest(ctx context.Context) error {
	var later []string
	for _, other := range m.snapshots {
		if other.Parent == m.name || other.Time > m.snapshot.Time {
			later = append(later, other.Name)
		}
	}
	if len(later) == 0 {
		return nil
	}
	saved, err := m.savedSettings(ctx)
	if err != nil {
		return err
	}
	branching, err := m.API.BranchingStorages(ctx)
	if err != nil {
		return err
	}
	slices.Sort(later)
	for _, d := range disks(saved) {
		if able, visible := branching[d.Storage()]; !able {
			why := "goes back only to its newest snapshot"
			if !visible {
				why = "may go back only to its newest snapshot, which takes Datastore.Audit on it to tell"
			}
			return problem.At("rollback_count", m.String()+" has snapshots later than "+m.name,
				"Storage %s %s. Delete these first: %s.", d.Storage(), why, strings.Join(later, ", "))
		}
	}
	return nil
}
