package boot

import (
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/task"
	"terraform-provider-pve/internal/pvesim/guest"
	"terraform-provider-pve/internal/pvesim/proxmox/vm"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

func firmwareOf(c qemuconf.Config) guest.Firmware {
	efi, tpm := qemuconf.ParseDrive("efidisk0", c["efidisk0"]), qemuconf.ParseDrive("tpmstate0", c["tpmstate0"])
	return guest.Firmware{
		Q35: strings.Contains(c["machine"], "q35"), UEFI: c["bios"] == "ovmf",
		LargeEFI: efi.Values["efitype"] == "4m", EnrolledKeys: efi.Values["pre-enrolled-keys"] == "1", TPM2: tpm.Values["version"] == "v2.0",
	}
}

// cloudInitDisk is the CD that a real guest finds in its cloud-init drive.
func (s *Service) cloudInitDisk(j *task.Job, v *vm.VM, d qemuconf.Drive) (guest.Disk, error) {
	name := filepath.Join(j.TempDir, uuid.NewString())
	disk := guest.Disk{
		Bus: qemuconf.Family(d.Key), Index: qemuconf.KeyNumber(d.Key), CD: true,
		Size: qemuconf.CloudInitSize, File: name + ".iso", Format: "raw", Overlay: name + ".qcow2",
	}
	files, _, err := s.GenerateCloudInit(j, v)
	if err != nil {
		return disk, err
	}
	return disk, files.WriteImage(disk.File)
}
