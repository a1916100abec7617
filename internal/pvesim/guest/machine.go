package guest

import (
	"context"
	"encoding/json"
)

// Hardware is what a VM has at a cold start.
type Hardware struct {
	ID               int
	Name             string
	UUID, Serial     string // from smbios1
	Cores, MemoryMiB int
	Agent            bool
	Disks            []Disk
	NICs             []NIC
}

// Disk is one drive. Its writes go to Overlay, a qcow2 file that the hypervisor makes on top of File.
type Disk struct {
	Bus          string // scsi, virtio, sata or ide
	Index        int
	Size         int64
	File, Format string // File is "" for a blank disk, and is never written
	Overlay      string
	// BootOrder counts from 1. Zero is a disk that the firmware does not try.
	BootOrder int
}

// NIC is one network card.
type NIC struct {
	Index       int
	MAC, Bridge string
}

// Hypervisor runs guests for real.
type Hypervisor interface {
	Start(Hardware) (Machine, error)
}

// Machine is a real guest, from a cold start to its stop.
type Machine interface {
	// Agent sends a command such as guest-ping to the guest agent. arguments may be nil.
	Agent(ctx context.Context, command string, arguments any) (json.RawMessage, error)
	// Shutdown asks the guest to power off, and does not wait for it.
	Shutdown(ctx context.Context) error
	// Stop cuts the power. When it returns, the overlays hold all that the guest wrote.
	Stop()
	Exited() <-chan struct{}
}
