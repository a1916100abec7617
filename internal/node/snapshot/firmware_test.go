package snapshot_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestANodeWithATPMRollsBackWhereItsStorageCan(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		w := start(t, release, testenv.WithWorld(func(world *pvesim.World) {
			world.Storages = append(world.Storages, pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: []string{"images"}})
			world.VMs = append(world.VMs, pvesim.VM{ID: 9010, Host: "pve1", Config: map[string]string{
				"name": "uefi", "template": "1", "bios": "ovmf", "scsi0": "local-lvm:base-9010-disk-0,size=1G",
				"efidisk0": "local-lvm:base-9010-disk-1,efitype=4m,size=4M", "tpmstate0": "local-lvm:base-9010-disk-2,size=4M,version=v2.0",
			}})
		}))
		onCeph, onFiles := worker(), worker()
		onCeph.Template, onCeph.Storage = "uefi", "ceph-vm"
		onFiles.Template, onFiles.Storage, onFiles.Name, onFiles.ID, onFiles.Hosts = "uefi", "files", "w-1", 201, []string{"pve1"}
		w.nodes.Apply(onCeph, onFiles)
		tpm := w.API.VM(200).Config["tpmstate0"]
		w.take(200).ExpectSuccess()
		w.rollBack(1).ExpectSuccess()
		expect.Equal(t, "the TPM", w.API.VM(200).Config["tpmstate0"], tpm)
		w.destroy().ExpectSuccess()

		var version struct{ Version string }
		if w.API.Get(&version, "/version"); version.Version < "9" {
			w.take(201).ExpectError("Before Proxmox 9.1, a TPM's state cannot be a qcow2 file")
		} else {
			w.take(201).ExpectSuccess()
		}
	})
}
