package node

import (
	"context"
	"errors"
	"maps"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/cluster/drain"
)

// PlannedErasure is what a rebuild from a spec would erase of a node.
func (s *Service) PlannedErasure(before Node, spec Spec) drain.Erasure {
	// A disk that this same edit adds is empty, and one that it drops is detached.
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(before.Spec.DataDisks)), func(name string) bool {
		_, stays := spec.DataDisks[name]
		return !stays
	})
	return drain.Erasure{Rebuild: true, Kept: kept, Resumed: before.midRoll(), Mounts: func(ctx context.Context) ([]drain.Mount, error) {
		m, err := s.find(ctx, before.Identity)
		if err != nil {
			return nil, err
		}
		return m.mounts(ctx)
	}}
}

// departKeepingVolumes looks again after the drain, since a claim can bind until the cordon holds.
func (r rolling) departKeepingVolumes(ctx context.Context) (down rollMark, err error) {
	earlier := r.machine.roll()
	erasure := drain.Erasure{
		Rebuild: true, Kept: slices.Sorted(maps.Keys(r.node.Spec.DataDisks)), Mounts: r.machine.mounts, Resumed: earlier.Kind == rebuild && earlier.Down,
	}
	if err := r.turn.CheckVolumes(ctx, erasure); err != nil {
		return down, err
	}
	if down, err = r.depart(ctx, rebuild); err != nil {
		return down, err
	}
	return down, r.turn.CheckVolumes(ctx, erasure)
}

// mounts is the only proof of where a path lies: the provider attaches data disks, and the guest mounts them.
func (m *Machine) mounts(ctx context.Context) ([]drain.Mount, error) {
	found, err := m.service.api.GuestFileSystems(ctx, m.at)
	if proxmox.IsForbidden(err) {
		return nil, errors.New("the credentials lack VM.GuestAgent.Audit on the VM, or VM.Monitor on Proxmox 8")
	}
	mounts := make([]drain.Mount, len(found))
	for i, fs := range found {
		mounts[i].Path = fs.Mountpoint
		for _, disk := range fs.Disks {
			mounts[i].Serials = append(mounts[i].Serials, string(disk.Serial))
		}
	}
	return mounts, err
}
