package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// dataDiskSettings adds the disks that are missing and detaches those that were dropped. A
// detached disk keeps its data, as an unused disk of the VM.
func dataDiskSettings(m *vm.Machine, listing *proxmox.Listing, before, after map[string]spec.DataDisk) (proxmox.Settings, error) {
	have, want := m.Config.Next, proxmox.Settings{}
	for name := range before {
		if _, kept := after[name]; !kept {
			if disk, ok := m.DataDisk(name); ok {
				want[disk.Slot] = ""
			}
		}
	}
	slot := spec.FirstDataSlot
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if _, ok := m.DataDisk(name); ok {
			continue
		}
		for have["virtio"+strconv.Itoa(slot)] != "" || m.Config.Current["virtio"+strconv.Itoa(slot)] != "" {
			slot++
		}
		if slot > spec.LastDataSlot {
			return want, problem.At("data_disks", "No free slot for the disk "+name,
				"VM %d uses virtio%d to virtio%d. Detach a disk first.", m.At.ID, spec.FirstDataSlot, spec.LastDataSlot)
		}
		storage := proxmox.Storage{Name: cmp.Or(after[name].Storage, m.BootDisk().Storage())}
		if listed, ok := listing.Storage(storage.Name, ""); ok {
			storage = listed
		}
		size := strconv.FormatFloat(spec.GiB(after[name].SizeMiB), 'f', -1, 64)
		want["virtio"+strconv.Itoa(slot)] = proxmox.NewDisk(storage, size, name).With("discard", "on").With("iothread", "1").String()
		slot++
	}
	return want, nil
}

// currentGrowth returns the growth in the VM's mark, unless the VM has stopped or restarted since.
func currentGrowth(ctx context.Context, m *vm.Machine) (mark.Growth, error) {
	noted := m.MarkOrZero().Growth
	if noted.PID == 0 {
		return mark.Growth{}, nil
	}
	power, err := m.Power(ctx)
	if err != nil || !power.Running || int64(power.PID) != noted.PID {
		return mark.Growth{}, err
	}
	return noted, nil
}

// growBootDisk grows the boot disk, and tells whether it has grown since the VM started, in this apply or an
// earlier one.
func growBootDisk(ctx context.Context, m *vm.Machine, sizeMiB int64) (bool, error) {
	noted, err := currentGrowth(ctx, m)
	if err != nil {
		return false, err
	}
	disk, found := proxmox.BootDisk(m.Config.Next, m.At.ID)
	grows := found && disk.SizeMiB() < sizeMiB
	if grows && noted.PID == 0 {
		power, err := m.Power(ctx)
		if err != nil {
			return false, err
		}
		if power.Running {
			noted = mark.Growth{PID: int64(power.PID), FromMiB: disk.SizeMiB()}
		}
	}
	if noted != m.MarkOrZero().Growth {
		if err := m.EditMark(ctx, func(mk *mark.Node) { mk.Growth = noted }); err != nil {
			return false, err
		}
	}
	return grows || noted.PID != 0 && disk.SizeMiB() > noted.FromMiB, m.SizeBootDisk(ctx, sizeMiB)
}

func (u update) growDisks(ctx context.Context) error {
	m, desired := u.machine, u.node.Spec
	for _, name := range slices.Sorted(maps.Keys(desired.DataDisks)) {
		if size := desired.DataDisks[name].SizeMiB; size != u.before.DataDisks[name].SizeMiB {
			if err := m.Reload(ctx); err != nil {
				return err
			}
			if err := m.GrowDisk(ctx, size, func() (proxmox.Drive, bool) { return m.DataDisk(name) }); err != nil {
				return err
			}
		}
	}
	grown, err := growBootDisk(ctx, m, desired.DiskMiB)
	if err != nil || !grown {
		return err
	}
	// The guest grows its file system only at boot, so this waits for a restart.
	power, err := m.Power(ctx)
	if power.Running {
		u.node.Record.GrownIn = &state.Process{Host: m.At.Host, PID: power.PID}
	}
	return err
}
