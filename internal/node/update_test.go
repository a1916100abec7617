package node_test

import (
	"maps"
	"slices"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func dataDisk(name string, sizeGiB float64, storage string) edit {
	return func(n *spec.Node) {
		disks := map[string]spec.DataDisk{name: {SizeMiB: spec.MiB(sizeGiB), Storage: storage}}
		maps.Copy(disks, n.DataDisks)
		n.DataDisks = disks
	}
}

func TestCSIVolumesCauseNoDiffAndSurviveEveryUpdate(t *testing.T) {
	sim, s := start(t)
	n := single(static, vm120, diskGiB(40))
	s.Apply(n)
	slot, volume := sim.API.AttachCSIVolume(120, "ceph-vm")
	attached := sim.API.VM(120).Config[slot]
	s.ExpectEmptyPlan(n)

	n = with(n, diskGiB(60), memoryMiB(4096), dataDisk("logs", 5, ""))
	// The driver writes between our read and our write, which spends the digest.
	path := sim.API.VM(120).Path()
	sim.Inject(pvesim.Fault{Method: "POST", Path: "120/config$", Times: 1, Before: func() { _ = sim.API.TryTask("PUT", path+"/config", "scsi2=ceph-vm:1") }})
	s.Apply(n)
	expect.Equal(t, "the action", s.Actions["n-1"], "update")
	vm := sim.API.VM(120)
	expect.Equal(t, "the CSI volume", vm.Config[slot], attached)
	expect.Contains(t, "the disk attached meanwhile", vm.Config["scsi2"], "size=1G")
	expect.Equal(t, "the boot disk", vm.Option("scsi0", "size"), "60G")
	expect.Contains(t, "the data disk", vm.Config["virtio1"], "serial=logs", "size=5G")
	s.ExpectEmptyPlan(n)

	s.Destroy().ExpectWarning("data disks of n-1 will be erased", "logs")
	expect.Equal(t, "the CSI volume surviving", slices.Contains(sim.API.Volumes("pve1", "ceph-vm"), volume), true)
	expect.Same(t, "leftovers", leftovers(sim))
}

func TestARefreshFindsNoDriftHoweverProxmoxRespells(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		n := single(diskGiB(7.3), nics(
			spec.Network{Bridge: "vmbr0", VLAN: 20, MTU: 1400, MAC: "bc-24-11-aa-bb-cc", Address: "192.0.2.21/255.255.255.0", IPv6Address: "2001:DB8:0::21/64"},
			spec.Network{Address: "DHCP"}))
		n.Tags, n.CPUType, n.Agent = []string{"worker", "K8s", "alpha"}, "host", new(true)
		n.Description = new("Zürich: 100% & \"more\"  \r\n\r\npve-k8s/v1 id=1&name=other\n\n")
		s.Apply(n)
		vm := sim.API.VMNamed("n-1")
		expect.Equal(t, "the tags", vm.Config["tags"], "alpha;k8s;worker")
		expect.Contains(t, "the NIC", vm.Config["net0"], "BC:24:11:AA:BB:CC", "tag=20", "mtu=1400")
		s.ExpectEmptyPlan(n).ExpectNoWarnings()
		sim.API.Configure(vm.ID, "tags=worker,alpha k8s", "agent=enabled=1,fstrim_cloned_disks=1", "cpu=cputype=host", "memory=current=2048")
		s.ExpectEmptyPlan(n)
	})
}

func TestADiskCannotShrinkAndOneChangedByHandBlocksNoPlan(t *testing.T) {
	sim, s := start(t)
	n := single(static, vm120, diskGiB(10), storage("ceph-vm"))
	s.Apply(n)
	s.Plan(with(n, diskGiB(8))).ExpectError("The disk of n-1 cannot shrink", "VM 120 has 10 GiB")
	path := sim.API.VM(120).Path()
	sim.API.Do("PUT", path+"/resize", "disk=scsi0", "size=30G")
	sim.API.Do("POST", path+"/move_disk", "disk=scsi0", "storage=local-lvm", "delete=1")
	s.ExpectEmptyPlan(n).ExpectWarning("Set disk_gib to 30").ExpectWarning(`Set storage to "local-lvm"`)
	n = with(n, diskGiB(30), storage("local-lvm"))
	s.Apply(n)
	s.ExpectEmptyPlan(n).ExpectNoWarnings()
}

func TestDataDisksGrowAndAreNeverErasedByAnEdit(t *testing.T) {
	sim, s := start(t)
	s.Apply(single(static, dataDisk("a", 1, ""), dataDisk("b", 2, "local-lvm")))
	dropped := sim.API.VMNamed("n-1").Option("virtio1", "")
	n := single(static, dataDisk("b", 3, "local-lvm"))
	s.Apply(n).ExpectWarning("The disk a of n-1 will be detached")
	vm := sim.API.VMNamed("n-1")
	expect.Equal(t, "the detached disk", vm.Config["unused0"], dropped)
	expect.Contains(t, "the grown disk", vm.Config["virtio2"], "local-lvm:", "serial=b", "size=3G")
	s.ExpectEmptyPlan(n)
}

func TestAMigratedVMIsNoDiff(t *testing.T) {
	sim, s := start(t)
	n := single(static, vm120, on("pve1"))
	s.Apply(n)
	sim.API.Migrate(120, "pve2")
	s.ExpectEmptyPlan(n)

	// It moves again between our read and our write.
	sim.Inject(pvesim.Fault{Method: "PUT", Path: "120/config$", Times: 1, Before: func() {
		_ = sim.API.TryTask("POST", "/nodes/pve2/qemu/120/migrate", "target=pve3", "online=1")
	}})
	n.MemoryMiB = 4096
	s.Apply(n)
	expect.Equal(t, "the action", s.Actions["n-1"], "update")
	expect.Equal(t, "the memory", sim.API.VM(120).Config["memory"], "4096")
	s.ExpectEmptyPlan(n)
	expect.Equal(t, "the host", s.Node("n-1").Host, "pve3")
	s.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestANewTemplateOrCloudInitOnlyMarksNodesOutdated(t *testing.T) {
	sim, s := start(t)
	apply := func(wantOutdated bool, edits ...edit) {
		t.Helper()
		writes := sim.WritesDuring(func() { s.Apply(with(single(static), edits...)) })
		expect.Equal(t, "outdated in the plan", s.Changes["n-1"].Outdated, wantOutdated)
		expect.Equal(t, "outdated", s.Node("n-1").Outdated(), wantOutdated)
		expect.Equal(t, "the number of writes", len(writes), 0)
	}
	writeOnly := func(text string) edit {
		return func(n *spec.Node) {
			n.CloudInit.UserData = spec.Document{Attribute: "cloud_init.user_data_wo", Text: text}
		}
	}
	revision := func(text string) edit { return func(n *spec.Node) { n.CloudInit.Revision = text } }
	first, second := userData("#cloud-config\nruncmd: [a]\n"), writeOnly("#cloud-config\nruncmd: [b]\n")
	s.Apply(single(static, first))
	apply(false, from("9001"), writeOnly("#cloud-config\r\nruncmd: [a]\r\n"))
	apply(true, from("9001"), second)
	apply(false, first, revision("1"))
	apply(false, second, revision("1"))
	apply(true, from(localTemplate), second, revision("1"))
	sim.API.DeleteVM(9000)
	sim.API.DeleteVM(9001)
	s.ExpectEmptyPlan(single(static, from(localTemplate), second, revision("1")))
	apply(false, second, revision("1"))
	apply(true, second, revision("2"))
}

func TestAMarkGainsTheClustersIDWithOneWriteAndNoRestart(t *testing.T) {
	sim, s := start(t)
	n := single(static, vm120, reboots, rebuilds)
	s.Apply(n)
	n.ClusterID = "one"
	expect.Equal(t, "the number of writes", len(sim.WritesDuring(func() { s.Apply(n) })), 1)
	expect.Contains(t, "the mark", sim.API.VM(120).Config["description"], "cluster-id=one")
	s.ExpectEmptyPlan(n)
}
