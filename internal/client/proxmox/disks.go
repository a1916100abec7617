package proxmox

import "slices"

// ownDisks returns the hard disks named for the VM. Any other is the CSI driver's, or a stranger's.
func ownDisks(have Settings, id int) []Drive {
	return slices.DeleteFunc(have.Drives(), func(d Drive) bool { return !d.IsDisk() || d.Owner() != id })
}

// BootDisk is the first of the VM's own disks in its boot order, or else on its buses.
func BootDisk(have Settings, id int) (Drive, bool) {
	disks := ownDisks(have, id)
	for _, slot := range have.BootOrder() {
		if i := slices.IndexFunc(disks, func(d Drive) bool { return d.Slot == slot }); i >= 0 {
			return disks[i], true
		}
	}
	if len(disks) == 0 {
		return Drive{}, false
	}
	return disks[0], true
}

// DiskBySerial finds a data disk or the seed. The guest sees it as /dev/disk/by-id/virtio-SERIAL.
func DiskBySerial(have Settings, serial string) (Drive, bool) {
	drives := have.Drives()
	i := slices.IndexFunc(drives, func(d Drive) bool { return d.Properties.Get("serial") == serial })
	if i < 0 {
		return Drive{}, false
	}
	return drives[i], true
}

// CacheMode keeps the host's cache out, since it holds writes that etcd takes for synced. On Btrfs
// direct writes cause checksum errors, so there the choice is Proxmox's, which honours flushes.
func CacheMode(storage Storage) string {
	if storage.Type == "btrfs" {
		return ""
	}
	return "none"
}

// NewDisk asks for a volume. On file storage it is qcow2, or the VM could not be snapshotted.
func NewDisk(storage Storage, size, serial string) Properties {
	disk := Properties{}.With("", storage.Name+":"+size).With("serial", serial).With("cache", CacheMode(storage))
	if storage.KeepsQcow2() {
		return disk.With("format", "qcow2")
	}
	return disk
}
