// Package guest is what the simulated Proxmox tells the things that play its VMs' software.
package guest

import "net/netip"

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
}

// Observer hears of guests coming and going, in order for each VM. Its methods must not block.
type Observer interface {
	Booted(VM)
	Stopped(VM)
}
