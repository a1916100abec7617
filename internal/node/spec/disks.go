package spec

import "fmt"

// SeedSerial is the serial of the cloud-init disk, and so no data disk's name.
const SeedSerial = "cidata"

// The CSI driver fills scsi1 to scsi29, so our own disks are VirtIO block devices.
const (
	FirstDataSlot = 1
	LastDataSlot  = 14
	SeedSlot      = "virtio15"
)

// MaxDataDisks is how many slots there are for data disks.
const MaxDataDisks = LastDataSlot - FirstDataSlot + 1

func DataDiskAttribute(name, field string) string {
	return fmt.Sprintf("data_disks[%q].%s", name, field)
}
