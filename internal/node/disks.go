package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// SeedSerial is the serial of the cloud-init disk, and so no data disk's name.
const SeedSerial = "cidata"

// The CSI driver fills scsi1 to scsi29, so our own disks are VirtIO block devices.
const (
	firstDataSlot = 1
	lastDataSlot  = 14
	seedSlot      = "virtio15"
)

// MaxDataDisks is how many slots there are for data disks.
const MaxDataDisks = lastDataSlot - firstDataSlot + 1

// ownDisks returns the hard disks named for the VM. Any other is the CSI driver's, or a stranger's.
func ownDisks(have proxmox.Settings, id int) []proxmox.Drive {
	return slices.DeleteFunc(have.Drives(), func(d proxmox.Drive) bool { return !d.IsDisk() || d.Owner() != id })
}

// bootDisk is the first of the VM's own disks in its boot order, or else on its buses.
func bootDisk(have proxmox.Settings, id int) (proxmox.Drive, bool) {
	disks := ownDisks(have, id)
	for _, slot := range have.BootOrder() {
		if i := slices.IndexFunc(disks, func(d proxmox.Drive) bool { return d.Slot == slot }); i >= 0 {
			return disks[i], true
		}
	}
	if len(disks) == 0 {
		return proxmox.Drive{}, false
	}
	return disks[0], true
}

// diskBySerial finds a data disk or the seed. The guest sees it as /dev/disk/by-id/virtio-SERIAL.
func diskBySerial(have proxmox.Settings, serial string) (proxmox.Drive, bool) {
	drives := have.Drives()
	i := slices.IndexFunc(drives, func(d proxmox.Drive) bool { return d.Properties.Get("serial") == serial })
	if i < 0 {
		return proxmox.Drive{}, false
	}
	return drives[i], true
}

func (m *Machine) dataDisk(name string) (proxmox.Drive, bool) {
	disk, ok := diskBySerial(m.config.Next, name)
	// Owner 0 is a disk that we have just asked for and not read back.
	return disk, ok && (disk.Owner() == m.at.ID || disk.Owner() == 0)
}

// cacheMode keeps the host's cache out, since it holds writes that etcd takes for synced. On Btrfs
// direct writes cause checksum errors, so there the choice is Proxmox's, which honours flushes.
func cacheMode(storage proxmox.Storage) string {
	if storage.Type == "btrfs" {
		return ""
	}
	return "none"
}

// newDisk asks for a volume. On file storage it is qcow2, or the VM could not be snapshotted.
func newDisk(storage proxmox.Storage, size, serial string) proxmox.Properties {
	disk := proxmox.Properties{}.With("", storage.Name+":"+size).With("serial", serial).With("cache", cacheMode(storage))
	if storage.KeepsQcow2() {
		return disk.With("format", "qcow2")
	}
	return disk
}

// importFormat is for a disk that is imported beside the VM's boot disk, or in its place.
func (m *Machine) importFormat(storage proxmox.Storage) string {
	if boot, _ := bootDisk(m.config.Next, m.at.ID); storage.BlocksOfflineMigration(boot) {
		return "qcow2" // It cannot migrate anyway, so it may as well have snapshots.
	}
	return storage.CopyFormat()
}

// dataDiskSettings adds the disks that are missing and detaches those that were dropped. A
// detached disk keeps its data, as an unused disk of the VM.
func (m *Machine) dataDiskSettings(listing *proxmox.Listing, before, after map[string]DataDisk) (proxmox.Settings, error) {
	have, want := m.config.Next, proxmox.Settings{}
	for name := range before {
		if _, kept := after[name]; !kept {
			if disk, ok := m.dataDisk(name); ok {
				want[disk.Slot] = ""
			}
		}
	}
	boot, _ := bootDisk(have, m.at.ID)
	slot := firstDataSlot
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if _, ok := m.dataDisk(name); ok {
			continue
		}
		for have["virtio"+strconv.Itoa(slot)] != "" || m.config.Current["virtio"+strconv.Itoa(slot)] != "" {
			slot++
		}
		if slot > lastDataSlot {
			return want, problem.At("data_disks", "No free slot for the disk "+name,
				"VM %d uses virtio%d to virtio%d. Detach a disk first.", m.at.ID, firstDataSlot, lastDataSlot)
		}
		storage := proxmox.Storage{Name: cmp.Or(after[name].Storage, boot.Storage())}
		if listed, ok := listing.Storage(storage.Name, ""); ok {
			storage = listed
		}
		size := strconv.FormatFloat(GiB(after[name].SizeMiB), 'f', -1, 64)
		want["virtio"+strconv.Itoa(slot)] = newDisk(storage, size, name).With("discard", "on").With("iothread", "1").String()
		slot++
	}
	return want, nil
}

// sizeBootDisk is for a disk that has yet to boot.
func (m *Machine) sizeBootDisk(ctx context.Context, sizeMiB int64) error {
	_, err := m.grow(ctx, sizeMiB, func() (proxmox.Drive, bool) { return bootDisk(m.config.Next, m.at.ID) })
	return err
}

// grow brings a disk up to a size, and tells whether it had to.
func (m *Machine) grow(ctx context.Context, sizeMiB int64, find func() (proxmox.Drive, bool)) (grown bool, err error) {
	err = m.try(ctx, func() error {
		disk, ok := find()
		if !ok || disk.SizeMiB() >= sizeMiB {
			return nil
		}
		grown = true
		if err := m.service.api.Resize(ctx, m.at, disk.Slot, sizeMiB, m.config.Digest); err != nil {
			return fmt.Errorf("growing %s of VM %d: %w", disk.Slot, m.at.ID, err)
		}
		m.assume(proxmox.Settings{disk.Slot: disk.Properties.With("size", strconv.FormatInt(sizeMiB, 10)+"M").String()})
		return nil
	})
	return grown, err
}

// freeUnused deletes those of our own volumes that have been detached.
func (m *Machine) freeUnused(ctx context.Context, volumes []string) error {
	if len(volumes) == 0 {
		return nil
	}
	if err := m.reload(ctx); err != nil {
		return err
	}
	err := m.edit(ctx, func() (proxmox.Settings, error) {
		want := proxmox.Settings{}
		for _, key := range m.config.Next.Numbered("unused") {
			if drive := (proxmox.Drive{Properties: m.config.Next.Properties(key)}); slices.Contains(volumes, drive.Volume()) && drive.Owner() == m.at.ID {
				want[key] = ""
			}
		}
		return want, nil
	})
	if err != nil {
		return err
	}
	return m.reload(ctx)
}
