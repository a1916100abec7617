// Package guest is what the simulated Proxmox tells the things that play its VMs' software.
package guest

import (
	"context"
	"encoding/json"
	"net/netip"
)

// VM is one boot of a virtual machine.
type VM struct {
	ID   int
	Host string
	UUID string // from smbios1
	// BootID is new at every start.
	BootID string
	// InstallID is new when the VM starts from a boot disk that has never run.
	InstallID string
	// Hostname is what cloud-init set at first boot, else the VM's name.
	Hostname  string
	Addresses []netip.Addr
	Cores     int
	MemoryMiB int
	// The NoCloud files that this boot found, by whichever delivery.
	MetaData, UserData, VendorData, NetworkConfig []byte
	// System is what commands have made of the boot disk.
	System System
	// KubeletRestarts counts those since this boot.
	KubeletRestarts int
}

// Observer hears of guests coming and going, in order for each VM. Its methods must not block.
type Observer interface {
	Booted(VM)
	Stopped(VM)
	// KubeletRestarted follows an upgrade in place, or one that was undone.
	KubeletRestarted(VM)
}

// Hardware is what a VM has at a cold start.
type Hardware struct {
	ID               int
	Name             string
	UUID, Serial     string // from smbios1
	Cores, MemoryMiB int
	Agent            bool
	Firmware         Firmware
	Disks            []Disk
	NICs             []NIC
}

// Firmware is the VM's machine and bios, and the options of its EFI disk and its TPM, which are among its disks.
type Firmware struct {
	Q35, UEFI bool
	// LargeEFI is efitype=4m, and EnrolledKeys is pre-enrolled-keys.
	LargeEFI, EnrolledKeys bool
	TPM2                   bool
}

// Disk is one drive. Its writes go to Overlay, a qcow2 file that the hypervisor makes on top of File.
type Disk struct {
	Bus          string // scsi, virtio, sata, ide, efidisk or tpmstate
	CD           bool
	Index        int
	Size         int64
	File, Format string // File is "" for a blank disk, and is never written
	Overlay      string
	// BootOrder counts from 1. Zero is a disk that the firmware does not try.
	BootOrder int
}

type NIC struct {
	Index       int
	MAC, Bridge string
}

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
