package template

import (
	"context"
	"fmt"
	"strconv"

	"terraform-provider-pve/internal/client/proxmox"
)

const efiSlot, tpmSlot = "efidisk0", "tpmstate0"

// Firmware is how a template's clones boot. The zero value is Proxmox's default: SeaBIOS on i440fx.
type Firmware struct {
	UEFI, Q35, SecureBoot, TPM bool
}

// digestLines is empty for the zero value, which keeps the ref of a template that sets none.
func (f Firmware) digestLines() string {
	if f == (Firmware{}) {
		return ""
	}
	return fmt.Sprintf("uefi=%t\nq35=%t\nsecure_boot=%t\ntpm=%t\n", f.UEFI, f.Q35, f.SecureBoot, f.TPM)
}

func (f Firmware) addSettings(settings proxmox.Settings) {
	if f.UEFI {
		settings["bios"] = "ovmf"
	}
	if f.Q35 {
		settings["machine"] = "q35"
	}
}

// cloudInitSlot avoids IDE under UEFI and on q35, where some cloud kernels see no such drive.
// The CSI driver takes the SCSI slots up to 29.
func (f Firmware) cloudInitSlot() string {
	if f.UEFI || f.Q35 {
		return "scsi30"
	}
	return "ide2"
}

// drives returns the options of the EFI disk and the TPM's state, by slot.
func (f Firmware) drives() map[string]string {
	drives := map[string]string{}
	if f.UEFI {
		drives[efiSlot] = "efitype=4m,pre-enrolled-keys=0"
	}
	if f.SecureBoot {
		drives[efiSlot] = "efitype=4m,pre-enrolled-keys=1"
	}
	if f.TPM {
		drives[tpmSlot] = "version=v2.0"
	}
	return drives
}

// firmwareDrives returns the settings that allocate them. They take the boot disk's format, since one raw volume
// among qcow2 files keeps a VM from snapshots, and one qcow2 volume on local LVM keeps it from migrating.
func (b *build) firmwareDrives(ctx context.Context, c replica, f Firmware) (proxmox.Settings, error) {
	settings, drives := proxmox.Settings{}, f.drives()
	if len(drives) == 0 {
		return settings, nil
	}
	if err := c.reload(ctx); err != nil {
		return nil, err
	}
	format := "raw"
	if c.drive(bootSlot).IsQcow2() {
		format = "qcow2"
	}
	for slot, options := range drives {
		drive := proxmox.ParseProperties(b.spec.Storage + ":1," + options) // Proxmox ignores the size.
		if slot == tpmSlot {
			version, err := b.api.Version(ctx)
			if err != nil {
				return nil, err
			}
			if !tpmHasFormat(version) {
				settings[slot] = drive.String()
				continue
			}
		}
		settings[slot] = drive.With("format", format).String()
	}
	return settings, nil
}

// tpmHasFormat is false before Proxmox 9.1, which refuses the option and keeps a TPM's state raw.
func tpmHasFormat(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return major > 9 || major == 9 && minor >= 1
}

// addUnbuiltDrives stands in for what firmwareDrives will allocate, for the checks of nodes at plan.
func (f Firmware) addUnbuiltDrives(settings proxmox.Settings, volumePrefix string) {
	drives := f.drives()
	for i, slot := range []string{efiSlot, tpmSlot} {
		if options, wanted := drives[slot]; wanted {
			settings[slot] = volumePrefix + strconv.Itoa(i+1) + "," + options
		}
	}
}
