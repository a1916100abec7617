package pvesim_test

import (
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/pvesim"
)

func worldWithEveryStorage() pvesim.World {
	w := quickWorld()
	for _, kind := range []string{"lvm", "zfspool", "nfs"} {
		w.Storages = append(w.Storages, pvesim.Storage{ID: kind, Type: kind, Content: []string{"images"}})
	}
	w.Storages = append(w.Storages, pvesim.Storage{ID: "cephfs", Type: "cephfs", Content: []string{"snippets"}})
	return w
}

func TestLinkedClonesFollowTheirStorage(t *testing.T) {
	for _, want := range []struct{ storage, clone, volume, destroyTemplate string }{
		{"local-lvm", "OK", "local-lvm:vm-100-disk-0,", "OK"},
		{"ceph-vm", "OK", "ceph-vm:base-200-disk-0/vm-100-disk-0,", "still in use by linked cloned"},
		{"zfspool", "OK", "zfspool:base-200-disk-0/vm-100-disk-0,", "still in use by linked cloned"},
		{"nfs", "OK", "nfs:200/base-200-disk-0.raw/100/vm-100-disk-0.qcow2,", "still in use by linked cloned"},
		{"lvm", "Linked clone feature is not supported for 'lvm:vm-200-disk-0'", "does not exist", "OK"},
	} {
		t.Run(want.storage, func(t *testing.T) {
			c := start(t, pvesim.Options{World: worldWithEveryStorage()})
			c.must("POST /nodes/pve1/qemu", "vmid=200", "scsi0="+want.storage+":1")
			c.must("POST /nodes/pve1/qemu/200/template")
			contains(t, c.try("POST /nodes/pve1/qemu/200/clone", "newid=100"), want.clone)
			contains(t, c.call("GET "+vm100+"/config"), want.volume)
			contains(t, c.try("DELETE /nodes/pve1/qemu/200"), want.destroyTemplate)
		})
	}
}

func TestOfflineMigrationDoesNotConvertDisks(t *testing.T) {
	c := start(t, pvesim.Options{World: worldWithEveryStorage()})
	c.must(cloneLocal, "newid=100", "full=1")
	contains(t, c.try("POST "+vm100+"/migrate", "target=pve2", "targetstorage=zfspool"), "migration aborted")
	c.must("POST "+vm100+"/migrate", "target=pve2", "targetstorage=nfs")
	contains(t, c.call("GET /nodes/pve2/qemu/100/config"), "nfs:100/vm-100-disk-0.raw,size=3584M", "nfs:100/vm-100-cloudinit.raw")
	lacks(t, c.call("GET /nodes/pve1/storage/local-lvm/content"), "vm-100")
}

func TestBlockStoragesRefuseWhatTheyCannotHold(t *testing.T) {
	c := start(t, pvesim.Options{})
	contains(t, c.try("POST /nodes/pve1/qemu", "vmid=100", "scsi0=local-lvm:1,format=qcow2"), "unsupported format 'qcow2'")
	contains(t, c.call("POST /nodes/pve1/storage/ceph-vm/content", "vmid=9999", "filename=pvc-a", "size=1G"), "should be 'vm-9999-*'")
	contains(t, c.call("PUT /storage/local-lvm", "content=images,snippets"), "does not support content type 'snippets'")
}

func TestSharedFilesAreSeenByEveryHostAndLocalOnesAreNot(t *testing.T) {
	c := start(t, pvesim.Options{World: worldWithEveryStorage()})
	for _, dir := range []string{"mnt/pve/cephfs", "var/lib/vz"} {
		if err := os.WriteFile(filepath.Join(c.HostRoot("pve2"), dir, "snippets/a.yaml"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	contains(t, c.call("GET /nodes/pve3/storage/cephfs/content"), "cephfs:snippets/a.yaml")
	lacks(t, c.call("GET /nodes/pve3/storage/local/content"), "a.yaml")
}
