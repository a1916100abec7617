package node

import (
	"context"
	"maps"
	"slices"

	"terraform-provider-pve/internal/client/proxmox"
)

// growth is the part of the mark that tells of a boot disk grown under a running guest, which has to
// restart to use the space. It is written first, since the state that says so may never be saved.
type growth struct {
	PID, FromMiB int64
}

// currentGrowth is the mark's, unless the run that it names has ended.
func (m *Machine) currentGrowth(ctx context.Context) (growth, error) {
	noted := valueOr(m.mark, mark{}).Growth
	if noted.PID == 0 {
		return growth{}, nil
	}
	power, err := m.power(ctx)
	if err != nil || !power.Running || int64(power.PID) != noted.PID {
		return growth{}, err
	}
	return noted, nil
}

// growBootDisk tells whether the disk has grown in this run of the VM, now or in an earlier apply.
func (m *Machine) growBootDisk(ctx context.Context, sizeMiB int64) (bool, error) {
	noted, err := m.currentGrowth(ctx)
	if err != nil {
		return false, err
	}
	disk, found := bootDisk(m.config.Next, m.at.ID)
	grows := found && disk.SizeMiB() < sizeMiB
	if grows && noted.PID == 0 {
		power, err := m.power(ctx)
		if err != nil {
			return false, err
		}
		if power.Running {
			noted = growth{int64(power.PID), disk.SizeMiB()}
		}
	}
	if noted != valueOr(m.mark, mark{}).Growth {
		if err := m.remark(ctx, func(mk *mark) { mk.Growth = noted }); err != nil {
			return false, err
		}
	}
	return grows || noted.PID != 0 && disk.SizeMiB() > noted.FromMiB, m.sizeBootDisk(ctx, sizeMiB)
}

func (u update) growDisks(ctx context.Context) error {
	m, spec := u.machine, u.node.Spec
	for _, name := range slices.Sorted(maps.Keys(spec.DataDisks)) {
		if size := spec.DataDisks[name].SizeMiB; size != u.before.DataDisks[name].SizeMiB {
			if err := m.reload(ctx); err != nil {
				return err
			}
			if _, err := m.grow(ctx, size, func() (proxmox.Drive, bool) { return m.dataDisk(name) }); err != nil {
				return err
			}
		}
	}
	grown, err := m.growBootDisk(ctx, spec.DiskMiB)
	if err != nil || !grown {
		return err
	}
	// The guest grows its file system at boot, so the space is not yet the node's.
	power, err := m.power(ctx)
	if power.Running {
		u.node.Record.GrownIn = &Run{m.at.Host, power.PID}
	}
	return err
}
