package privileges

import (
	"context"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/vm"
)

func (n *needs) onDevices(devices []proxmox.Device) {
	for _, device := range devices {
		n.on(permission.UseMapping, "", device.ACLPath())
	}
}

// onCloned adds what Proxmox asks of whoever clones a template, for what that names beside its disks and NICs.
func (n *needs) onCloned(template proxmox.Settings) {
	n.onDevices(template.Devices())
	if template.Properties("rng0").Get("", "source") == "/dev/hwrng" {
		n.on(permission.UseMapping, "/mapping/", "hwrng")
	}
	n.on(permission.AllocateDisks, "/storage/", template["vmstatestorage"])
}

// onHardwareKey adds what writing a key that has no attribute takes, beyond what every create has.
func (n *needs) onHardwareKey(have proxmox.Settings, key string) {
	switch strings.TrimRight(key, "0123456789") {
	case "sockets", "vcpus", "cpulimit", "numa":
		n.onVM(permission.SetCPU)
	case "freeze":
		n.onVM(permission.PowerVM)
	case "citype":
		n.onVM(permission.SetCloudInit)
	case "ide", "sata", "scsi":
		drive := have.Drive(key)
		n.onVMIf(drive.IsCloudInit(), permission.SwapSeedDrive)
		n.onVMIf(!drive.IsCloudInit() && !drive.IsDisk(), permission.EjectISO)
	}
}

// resizeNeeds adds what goes with a new size, which depends on what the VM has inherited.
func (n *needs) resizeNeeds(ctx context.Context, before state.Node, desired spec.Node) {
	if m, err := vm.Find(ctx, n.inventory, before.Identity); err == nil { // The plan's own check reports a failure.
		want := desired.Changes(m.Config.Next)
		n.onKeys(m.Config.Next, want)
		n.onVMIf(want["hotplug"] != "", permission.SetDevices)
	}
}

// refitNeeds adds what it takes to fit a VM to another template's disk.
func (n *needs) refitNeeds(have, want proxmox.Settings) {
	n.onKeys(have, want)
	n.onVMIf(want["scsihw"]+want["machine"] != "", permission.SetDevices)
	n.onDevices(want.Devices())
}
