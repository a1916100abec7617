package vm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"terraform-provider-pve/internal/client/proxmox"
)

// DataDisk returns the VM's own disk whose serial is name.
func (m *Machine) DataDisk(name string) (proxmox.Drive, bool) {
	disk, ok := proxmox.DiskBySerial(m.Config.Next, name)
	// Owner 0 is a disk that we have just asked for and not read back.
	return disk, ok && (disk.Owner() == m.At.ID || disk.Owner() == 0)
}

// BootDisk returns the disk that the VM will boot from next, which is zero if it has none.
func (m *Machine) BootDisk() proxmox.Drive {
	disk, _ := proxmox.BootDisk(m.Config.Next, m.At.ID)
	return disk
}

// SnapshotSettings returns the configuration that a snapshot has saved, with the owners of the volumes that the VM still has.
func (m *Machine) SnapshotSettings(ctx context.Context, name string) (proxmox.Settings, error) {
	settings, err := m.API.SnapshotSettings(ctx, m.At, name)
	return settings.WithOwners(m.owners), err
}

// ImportFormat returns the format for a disk that is imported beside the VM's boot disk, or in its place.
func (m *Machine) ImportFormat(storage proxmox.Storage) string {
	if storage.BlocksOfflineMigration(m.BootDisk()) {
		return "qcow2" // It cannot migrate anyway, so it may as well have snapshots.
	}
	return storage.CopyFormat()
}

// SizeBootDisk grows the boot disk to a size, if it is smaller.
func (m *Machine) SizeBootDisk(ctx context.Context, sizeMiB int64) error {
	return m.GrowDisk(ctx, sizeMiB, func() (proxmox.Drive, bool) { return proxmox.BootDisk(m.Config.Next, m.At.ID) })
}

// GrowDisk grows the disk that find returns to a size, if it is smaller.
func (m *Machine) GrowDisk(ctx context.Context, sizeMiB int64, find func() (proxmox.Drive, bool)) error {
	return m.Retry(ctx, func() error {
		disk, ok := find()
		if !ok || disk.SizeMiB() >= sizeMiB {
			return nil
		}
		if err := m.API.Resize(ctx, m.At, disk.Slot, sizeMiB, m.Config.Digest); err != nil {
			return fmt.Errorf("growing %s of VM %d: %w", disk.Slot, m.At.ID, err)
		}
		m.noteWritten(proxmox.Settings{disk.Slot: disk.Properties.With("size", strconv.FormatInt(sizeMiB, 10)+"M").String()})
		return nil
	})
}

// FreeUnused deletes those of our own volumes that have been detached.
func (m *Machine) FreeUnused(ctx context.Context, volumes []string) error {
	if len(volumes) == 0 {
		return nil
	}
	if err := m.Reload(ctx); err != nil {
		return err
	}
	err := m.Edit(ctx, func() (proxmox.Settings, error) {
		want := proxmox.Settings{}
		for _, key := range m.Config.Next.Numbered("unused") {
			if drive := m.Config.Next.Drive(key); slices.Contains(volumes, drive.Volume()) && drive.Owner() == m.At.ID {
				want[key] = ""
			}
		}
		return want, nil
	})
	if err != nil {
		return err
	}
	return m.Reload(ctx)
}

// Migrate brings a stopped VM to a host. With a storage, its local disks go onto that.
func (m *Machine) Migrate(ctx context.Context, host, storage string) error {
	err := m.Retry(ctx, func() error {
		if m.At.Host == host {
			return nil
		}
		// Someone may have put the leftover of an interrupted create under HA.
		if power, err := m.API.Power(ctx, m.At); err != nil {
			return err
		} else if power.HA.Managed() {
			return underHA{m}.migrate(ctx, host)
		}
		if err := m.API.Migrate(ctx, m.At, host, storage); err != nil {
			return err
		}
		m.At.Host = host
		return m.Reload(ctx)
	})
	if err == nil && m.At.Host != host {
		err = errors.New("its task ended, but it is on " + m.At.Host + "; apply again")
	}
	if err != nil {
		return fmt.Errorf("migrating VM %d to %s: %w", m.At.ID, host, err)
	}
	return nil
}

// MoveDisks moves disks onto a storage. misplaced runs again if the VM has changed.
func (m *Machine) MoveDisks(ctx context.Context, storage proxmox.Storage, misplaced func() []proxmox.Drive) error {
	return m.Retry(ctx, func() error {
		for _, drive := range misplaced() {
			format := ""
			if !drive.IsCloudInit() {
				format = storage.CopyFormat()
			}
			if err := m.API.MoveDisk(ctx, m.At, drive.Slot, storage.Name, format, m.Config.Digest); err != nil {
				return fmt.Errorf("moving %s of VM %d: %w", drive.Slot, m.At.ID, err)
			}
			if err := m.Reload(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
