package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// withSiteStorage adds the storage "site", and on it the template "site" with a disk of this name.
func withSiteStorage(storage pvesim.Storage, disk string) []testenv.Option {
	storage.ID, storage.Content = "site", append(storage.Content, "images")
	return []testenv.Option{
		testenv.WithWorld(func(w *pvesim.World) { w.Storages = append(w.Storages, storage) }),
		withTemplate(9100, "pve1", "site", map[string]string{"scsi0": "site:" + disk + ",size=2G", "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0"}),
	}
}

func TestANodeLivesOnEveryKindOfStorage(t *testing.T) {
	t.Parallel()
	for disk, storage := range map[string]pvesim.Storage{
		"pm-0a1b2c3d_9100":            {Type: "drbd"},
		"img0a1b2c3d70s":              {Type: "custom", Shared: true},
		"img1a1b2c3d70s":              {Type: "custom"},
		"base-9100-disk-0":            {Type: "zfs"},
		"9100/base-9100-disk-0.raw":   {Type: "btrfs", Path: "/mnt/btrfs"},
		"9100/base-9100-disk-0.qcow2": {Type: "cifs"},
		"vm-9100-disk-0.qcow2":        {Type: "lvm", Shared: true, Settings: map[string]string{"snapshot-as-volume-chain": "1"}},
	} {
		t.Run(storage.Type, func(t *testing.T) {
			sim, s := start(t, withSiteStorage(storage, disk)...)
			n := single(from("site"), on("pve2"), diskGiB(4), dataDisk("data", 1, ""), userData("#cloud-config\nlocale: C"), reboots, rebuilds)
			s.Apply(n)
			s.ExpectEmptyPlan(n)
			first := sim.API.VMNamed("n-1")
			_, csi := sim.API.AttachCSIVolume(first.ID, map[bool]string{true: "ceph-vm", false: "site"}[storage.Type == "btrfs" || storage.Type == "cifs"])

			n = with(n, diskGiB(5), dataDisk("data", 2, ""), userData("#cloud-config\nlocale: POSIX"))
			s.Apply(n)
			s.ExpectEmptyPlan(n)
			rebuilt := sim.API.VM(first.ID)
			expect.Equal(t, "the boot disk's size", rebuilt.Option("scsi0", "size"), "5G")
			oldBoot, _, _ := strings.Cut(first.Config["scsi0"], ",")
			expect.Lacks(t, "the storage after a rebuild", fmt.Sprint(sim.API.Volumes("pve2", "site")), oldBoot)
			expect.Equal(t, "unused disks", rebuilt.Config["unused0"], "")

			s.Destroy()
			left := slices.DeleteFunc(append(sim.API.Volumes("pve2", "site"), sim.API.Volumes("pve2", "ceph-vm")...), func(v string) bool {
				return v == "site:"+disk || strings.Contains(v, "-9001-")
			})
			expect.Same(t, "what is left", left, csi)
		})
	}
}

func TestAnISCSITargetHoldsNoNewDisk(t *testing.T) {
	sim, s := start(t, withSiteStorage(pvesim.Storage{Type: "iscsi"}, "0.0.1.scsi-3600a")...)
	s.Plan(single(from("site"))).ExpectError("storage", "No iscsi storage can", "ceph-vm")
	s.Apply(single(from("site"), storage("ceph-vm")))
	expect.Contains(t, "the boot disk", sim.API.VMNamed("n-1").Config["scsi0"], "ceph-vm:")
}

func TestEveryStepWaitsForAVolumeThatAnotherHostMade(t *testing.T) {
	t.Parallel()
	for disk, storage := range map[string]pvesim.Storage{
		"9100/base-9100-disk-0.qcow2": {Type: "nfs"}, "base-9100-disk-0": {Type: "rbd"}, "vm-9100-disk-0": {Type: "lvm", Shared: true},
	} {
		t.Run(storage.Type, func(t *testing.T) {
			sim, s := start(t, withSiteStorage(storage, disk)...)
			sim.DelayVolumes("site", 6)
			n := single(from("site"), on("pve2"), diskGiB(4), userData("#cloud-config\nlocale: C"), rebuilds)
			s.Apply(n)
			first := sim.API.VMNamed("n-1")
			s.Apply(with(n, userData("#cloud-config\nlocale: POSIX")))
			rebuilt := sim.API.VM(first.ID)
			expect.Equal(t, "the status", rebuilt.Status, "running")
			expect.Equal(t, "whether the disk is new", rebuilt.Config["scsi0"] != first.Config["scsi0"], true)
			expect.Equal(t, "the volumes, of the template, the node and its seed", len(sim.API.Volumes("pve2", "site")), 3)
		})
	}
}

func TestAMissingVolumeIsRetriedAsAReplyAndAsATask(t *testing.T) {
	sim, s := start(t)
	const missing = "volume 'ceph-vm:vm-120-disk-0' does not exist"
	for _, path := range []string{"/clone$", "/120/config$", "/resize$", "/status/start$"} {
		sim.Inject(pvesim.Fault{Path: path, Times: 2, Status: 500, Message: missing})
		sim.Inject(pvesim.Fault{Path: path, Times: 2, FailTask: missing})
	}
	s.Apply(single(vm120, diskGiB(8)))
	expect.Equal(t, "the size", sim.API.VM(120).Option("scsi0", "size"), "8G")
}

func TestACreateThatGaveUpOnAVolumeIsFinishedByTheNextApply(t *testing.T) {
	sim, s := start(t)
	n := single(on("pve2"), diskGiB(8))
	sim.Inject(pvesim.Fault{Path: "/resize$", Times: 1, FailTask: "volume 'ceph-vm:x' does not exist", After: func() { s.Stop(errors.New("time is up")) }})
	s.TryApply(n).ExpectError("time is up")
	sim.DelayVolumes("ceph-vm", 3)
	s.Apply(n)
	s.ExpectEmptyPlan(n)
	expect.Same(t, "the nodes' hosts", hostsOf(sim, "n-1"), "pve2")
}

func TestAReplicatedNodeTakesItsCopiesWithIt(t *testing.T) {
	sim, s := start(t, append(withSiteStorage(pvesim.Storage{Type: "zfspool"}, "base-9100-disk-0"), testenv.WithTimeScale(0.002))...)
	n := single(vm120, from("site"), on("pve1"), userData("#cloud-config\nlocale: C"), reboots, rebuilds)
	s.Apply(n)
	sim.API.Do("POST", "/cluster/replication", "id=120-0", "type=local", "target=pve2")
	elsewhere := func(n *spec.Node) {
		n.DataDisks = map[string]spec.DataDisk{"data": {SizeMiB: 1024, Storage: "local-lvm"}}
	}
	s.Plan(with(n, elsewhere)).ExpectError("local-lvm cannot be replicated", "120-0")
	s.Apply(with(n, diskGiB(4), dataDisk("data", 1, ""), userData("#cloud-config\nlocale: POSIX")))
	await.For(t, "the three disks' copies", func() bool { return len(sim.API.Volumes("pve2", "site")) == 3 })
	s.Destroy()
	expect.Same(t, "the copies", sim.API.Volumes("pve2", "site"))
}
