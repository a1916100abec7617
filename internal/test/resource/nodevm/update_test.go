package nodevm_test

import (
	"fmt"
	"slices"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var updated = map[string]string{one: "update"}

func TestCSIVolumesCauseNoDiffAndSurviveEveryUpdate(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli testenv.CLI) {
		sim := testenv.Start(t)
		ws := sim.Workspace(t).Using(cli).Write(single(shared, static, `disk_gib = 40`, `vm_id = 120`))
		ws.Apply()
		slot, volume := sim.API.AttachCSIVolume(120, "ceph-vm")
		attached := sim.API.VM(120).Config[slot]
		ws.ExpectEmptyPlan()

		ws.Write(single(shared, static, `disk_gib = 60`, `vm_id = 120`, `memory_mib = 4096`, `data_disks = { logs = { size_gib = 5 } }`))
		ws.Plan().ExpectActions(updated)
		// The driver writes between our read and our write, which spends the digest.
		sim.Inject(pvesim.Fault{Path: "120/config$", Times: 1, Before: func() {
			_ = sim.API.TryTask("PUT", sim.API.VM(120).Path()+"/config", "scsi2=ceph-vm:1")
		}})
		ws.Apply(testenv.PlanFile)
		vm := sim.API.VM(120)
		expect.Equal(t, "the CSI volume", vm.Config[slot], attached)
		expect.Contains(t, "the disk attached meanwhile", vm.Config["scsi2"], "size=1G")
		expect.Equal(t, "the boot disk", vm.Option("scsi0", "size"), "60G")
		expect.Contains(t, "the data disk", vm.Config["virtio1"], "serial=logs", "size=5G")
		ws.ExpectEmptyPlan()

		ws.Destroy().ExpectWarning("data disks of n-1 will be erased", "logs")
		expect.Equal(t, "the CSI volume surviving", slices.Contains(sim.API.Volumes("pve1", "ceph-vm"), volume), true)
		expect.Same(t, "leftovers", leftovers(sim))
	})
}

func TestASecondPlanIsEmptyHoweverProxmoxRespells(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t).Write(single(shared, `tags = ["worker", "K8s", "alpha"]`, `disk_gib = 7.3`, `cpu_type = "host"`, `agent = true`,
			`description = "Zürich: 100% & \"more\"  \r\n\r\npve-k8s/v1 id=1&name=other\n\n"`,
			`networks = [{ bridge = "vmbr0", vlan = 20, mtu = 1400, mac_address = "bc-24-11-aa-bb-cc", address = "192.0.2.21/255.255.255.0", ipv6_address = "2001:DB8:0::21/64" }, { address = "DHCP" }]`))
		ws.Apply()
		vm := sim.API.VMNamed("n-1")
		expect.Equal(t, "the tags", vm.Config["tags"], "alpha;k8s;worker")
		expect.Contains(t, "the NIC", vm.Config["net0"], "BC:24:11:AA:BB:CC", "tag=20", "mtu=1400")
		ws.ExpectEmptyPlan().ExpectNoWarnings()
		sim.API.Configure(vm.ID, "tags=worker,alpha k8s", "agent=enabled=1,fstrim_cloned_disks=1", "cpu=cputype=host", "memory=current=2048")
		ws.ExpectEmptyPlan()
	})
}

func TestSettingsChangeInPlaceAndDriftIsRepaired(t *testing.T) {
	sim, ws := start(t)
	const pools = "resource \"pve_pool\" \"p\" {\ncount = 2\nname = \"p${count.index}\"\n}\n"
	ws.Write(pools + single(shared, static, `tags = ["a"]`, `description = "first"`, `pool = pve_pool.p[0].name`, `protection = true`)).Apply()
	id := sim.API.VMNamed("n-1").ID
	boot, _ := sim.Guest(id)
	ws.Try("destroy", "-target="+one).ExpectError("n-1 is protected", "protection = false")

	ws.Write(pools + single(shared, static, `tags = ["b"]`, `description = "second"`, `pool = pve_pool.p[1].name`, `start_on_boot = false`))
	check := func() {
		t.Helper()
		ws.Plan().ExpectActions(updated)
		ws.Apply(testenv.PlanFile)
		vm := sim.API.VM(id)
		expect.Equal(t, "the VM", fmt.Sprint(vm.Config["tags"], vm.Pool, vm.Config["onboot"], vm.Option("net0", "tag"), vm.Status), "bp10running")
		expect.Contains(t, "the description", vm.Config["description"], "second\n", "cluster=test")
		ws.ExpectEmptyPlan()
	}
	check()
	if now, _ := sim.Guest(id); now.BootID != boot.BootID {
		t.Error("the VM restarted")
	}
	sim.API.Configure(id, "tags=x", "description=wiped", "onboot=1", "net0="+sim.API.VM(id).Config["net0"]+",tag=9")
	sim.API.Do("PUT", "/pools", "poolid=p1", fmt.Sprint("vms=", id), "delete=1")
	sim.API.Power(id, "stop")
	check()

	ws.Write(single(shared, static, `started = false`)).Apply("-target=" + one)
	vm := sim.API.VM(id)
	expect.Equal(t, "the VM", fmt.Sprintf("%q %q %s", vm.Config["tags"], vm.Pool, vm.Status), `"" "" stopped`)
	expect.Lacks(t, "the description", vm.Config["description"], "second")
	ws.Destroy()
}

func TestAResizeWaitsForARealRestartWithoutADiff(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 10`)).Apply()
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 20`, `cores = 4`, `memory_mib = 8192`)).Apply()
	state := ws.Resource(one)
	expect.Equal(t, "what is pending", state.Get("pending_changes").String(), `["cores","disk_gib","memory_mib"]`)
	expect.Equal(t, "the instance type", state.Get("instance_type").String(), "2VCPU-2GB")
	ws.ExpectEmptyPlan().ExpectWarning("n-1 waits for a restart", "cores, disk_gib, memory_mib")

	sim.API.Power(120, "stop")
	sim.API.Power(120, "start")
	ws.Apply().ExpectNoWarnings()
	state = ws.Resource(one)
	expect.Equal(t, "the node", state.Get("pending_changes").String()+state.Get("instance_type").String(), "[]4VCPU-8GB")
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 15`)).Try("plan").ExpectError("The disk of n-1 cannot shrink", "VM 120 has 20 GiB")
}

func TestADiskChangedByHandBlocksNoPlan(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 10`, `storage = "ceph-vm"`)).Apply()
	path := sim.API.VM(120).Path()
	sim.API.Do("PUT", path+"/resize", "disk=scsi0", "size=30G")
	sim.API.Do("POST", path+"/move_disk", "disk=scsi0", "storage=local-lvm", "delete=1")
	ws.ExpectEmptyPlan().ExpectWarning("Set disk_gib to 30").ExpectWarning(`Set storage to "local-lvm"`)
	ws.Write(single(shared, static, `vm_id = 120`, `disk_gib = 30`, `storage = "local-lvm"`)).Apply()
	ws.ExpectEmptyPlan().ExpectNoWarnings()
}

func TestDataDisksGrowAndAreNeverErasedByAnEdit(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `data_disks = { a = { size_gib = 1 }, b = { size_gib = 2, storage = "local-lvm" } }`)).Apply()
	dropped := sim.API.VMNamed("n-1").Option("virtio1", "")
	ws.Write(single(shared, static, `data_disks = { b = { size_gib = 3, storage = "local-lvm" } }`)).Apply().ExpectWarning("The disk a of n-1 will be detached")
	vm := sim.API.VMNamed("n-1")
	expect.Equal(t, "the detached disk", vm.Config["unused0"], dropped)
	expect.Contains(t, "the grown disk", vm.Config["virtio2"], "local-lvm:", "serial=b", "size=3G")
	ws.ExpectEmptyPlan()
}

func TestAMigratedVMIsNoDiff(t *testing.T) {
	sim, ws := start(t)
	ws.Write(single(shared, static, `vm_id = 120`, `hosts = ["pve1"]`)).Apply()
	sim.API.Migrate(120, "pve2")
	ws.ExpectEmptyPlan()

	ws.Write(single(shared, static, `vm_id = 120`, `hosts = ["pve1"]`, `memory_mib = 4096`)).Plan().ExpectActions(updated)
	// It moves again between our read and our write.
	sim.Inject(pvesim.Fault{Method: "PUT", Path: "120/config$", Times: 1, Before: func() {
		_ = sim.API.TryTask("POST", "/nodes/pve2/qemu/120/migrate", "target=pve3", "online=1")
	}})
	ws.Apply(testenv.PlanFile)
	expect.Equal(t, "the memory", sim.API.VM(120).Config["memory"], "4096")
	ws.Apply()
	expect.Equal(t, "the host", ws.Resource(one).Get("host").String(), "pve3")
	ws.Destroy()
	expect.Same(t, "the VMs", sim.API.VMNames())
}

func TestANewTemplateOrCloudInitOnlyMarksNodesOutdated(t *testing.T) {
	sim, ws := start(t)
	apply := func(wantOutdated bool, template, cloudInit string) {
		t.Helper()
		writes := sim.WritesDuring(func() { ws.Write(single(template, static, "cloud_init = {"+cloudInit+"}")).Apply() })
		expect.Equal(t, "outdated", ws.Resource(one).Get("outdated").Bool(), wantOutdated)
		expect.Equal(t, "the number of writes", len(writes), 0)
	}
	const first, second = `user_data = "#cloud-config\nruncmd: [a]\n"`, `user_data_wo = "#cloud-config\nruncmd: [b]\n"`
	ws.Write(single(shared, static, "cloud_init = {"+first+"}")).Apply()
	apply(false, `template = 9001`, `user_data_wo = "#cloud-config\r\nruncmd: [a]\r\n"`)
	apply(true, `template = 9001`, second)
	apply(false, shared, first+`, revision = "1"`)
	apply(false, shared, second+`, revision = "1"`)
	apply(true, local, second+`, revision = "1"`)
	sim.API.DeleteVM(9000)
	sim.API.DeleteVM(9001)
	ws.ExpectEmptyPlan()
	apply(false, shared, second+`, revision = "1"`)
	apply(true, shared, second+`, revision = "2"`)
}

func TestNodesFollowARenamedPool(t *testing.T) {
	sim, ws := start(t)
	config := func(name, lifecycle string) string {
		return fmt.Sprintf("resource \"pve_pool\" \"p\" {\nname = %q\n%s\n}\n", name, lifecycle) + single(shared, static, `pool = pve_pool.p.name`)
	}
	ws.Write(config("old", "")).Apply()
	sim.API.Configure(sim.API.VMNamed("n-1").ID, "balloon=512")
	ws.Write(config("new", "")).Plan().ExpectWarning("create_before_destroy").ExpectWarning("Ballooning is on for n-1", "--balloon 0")
	ws.Write(config("new", "lifecycle { create_before_destroy = true }")).Apply()
	expect.Equal(t, "the pool", sim.API.VMNamed("n-1").Pool, "new")
}
