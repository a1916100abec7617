package nodevm_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestALocalTemplateYieldsNodesOnEveryHost(t *testing.T) {
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		sim := testenv.Start(t, release)
		ws := sim.Workspace(t).Write(
			group("kept", 3, local, `spread_group = "kept"`) +
				group("up", 3, `template = 9000`, `storage = "ceph-vm"`, `spread_group = "up"`) +
				group("down", 3, shared, `storage = "local-lvm"`, `spread_group = "down"`) +
				group("linked", 3, shared, `linked_clone = true`, `spread_group = "linked"`))
		ws.Apply().ExpectNoWarnings()
		for label, volume := range map[string]string{"kept": "local-lvm:vm-", "up": "ceph-vm:vm-", "down": "local-lvm:vm-", "linked": "ceph-vm:base-9001-disk-0/vm-"} {
			expect.Same(t, "the hosts of "+label, hostsOf(sim, label), "pve1", "pve2", "pve3")
			for i := range 3 {
				vm := sim.API.VMNamed(fmt.Sprint(label, "-", i))
				expect.Contains(t, vm.Name+"'s disk", vm.Config["scsi0"], volume)
				expect.Equal(t, vm.Name, vm.Status, "running")
			}
		}
		ws.ExpectEmptyPlan()
		ws.Destroy()
		expect.Same(t, "leftovers", append(leftovers(sim), sim.API.VMNames()...))
	})
}

func TestAStorageThatTheTemplatesHostLacksIsReached(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages, pvesim.Storage{ID: "nvme", Type: "lvmthin", Content: []string{"images"}, Hosts: []string{"pve3"}})
	}))
	ws.Write(group("a", 1, local, `storage = "nvme"`) + group("b", 1, shared, `storage = "nvme"`)).Apply()
	for _, vm := range sim.API.VMs() {
		expect.Equal(t, vm.Name+"'s host", vm.Host, "pve3")
		expect.Contains(t, vm.Name+"'s disk", vm.Config["scsi0"], "nvme:")
	}
	expect.Same(t, "volumes on the way", leftovers(sim))
	ws.ExpectEmptyPlan()
}

func TestATemplateWithNothingButADiskWorks(t *testing.T) {
	sim, ws := start(t)
	ws.Write(`resource "pve_pool" "p" { name = "k8s" }` + "\n" + single(`template = "ubuntu-bare"`, `pool = pve_pool.p.name`, `memory_mib = 3584`, `cores = 4`))
	poolAtStart := make(chan string, 1)
	sim.Inject(pvesim.Fault{Path: "status/start$", Times: 1, Before: func() {
		var rows []struct{ Pool string }
		_ = sim.API.Try(&rows, "GET", "/cluster/resources", "type=vm")
		poolAtStart <- fmt.Sprint(rows)
	}})
	ws.Apply()
	expect.Contains(t, "the pools at the first start", <-poolAtStart, "k8s")

	vm, state := sim.API.VMNamed("n-1"), ws.Resource(one)
	for key, want := range map[string]string{
		"agent": "1", "serial0": "socket", "scsihw": "virtio-scsi-single", "cpu": "x86-64-v2-AES", "boot": "order=scsi0",
		"balloon": "0", "ipconfig0": "ip=dhcp", "onboot": "1",
	} {
		expect.Equal(t, key, vm.Config[key], want)
	}
	expect.Equal(t, "the cache", vm.Option("scsi0", "cache"), "none")
	expect.Equal(t, "the bridge", vm.Option("net0", "bridge"), "vmbr0")
	expect.Contains(t, "ide2", vm.Config["ide2"], "cloudinit")
	serial, _ := base64.StdEncoding.DecodeString(vm.Option("smbios1", "serial"))
	expect.Equal(t, "the serial", string(serial), fmt.Sprintf("h=n-1;i=%d", vm.ID))
	for name, want := range map[string]string{
		"uuid": vm.Option("smbios1", "uuid"), "host": vm.Host, "region": "pve-dc1", "provider_id": fmt.Sprint("proxmox://pve-dc1/", vm.ID),
		"instance_type": "4VCPU-3GB", "disk_gib": "3.5", "storage": "local-lvm", "mac_addresses.0": vm.Option("net0", "virtio"),
	} {
		expect.Equal(t, name, state.Get(name).String(), want)
	}
	ws.ExpectEmptyPlan()
}

func TestWhatTheTemplateSetsIsInherited(t *testing.T) {
	sim, ws := start(t, withTemplate(9010, "pve2", "odd", map[string]string{
		"virtio0": "ceph-vm:base-9010-disk-0,cache=writeback,discard=on,size=4G", "ide0": "ceph-vm:vm-9010-cloudinit,media=cdrom",
		"efidisk0": "ceph-vm:base-9010-disk-1,size=1M", "bios": "ovmf", "boot": "c", "bootdisk": "virtio0", "scsihw": "lsi",
		"ciuser": "ops", "cpu": "host", "balloon": "512", "protection": "1", "tags": "golden", "sockets": "2", "cores": "3",
		"net0": "e1000=BC:24:11:00:00:07,bridge=vmbr0,tag=7", "smbios1": "uuid=5f1c0e52-7b0a-4c56-9d3e-000000009010,sku=big.metal",
	}))
	ws.Write(single(`template = "odd"`, `memory_mib = 4096`, `disk_gib = 10`)).Apply().ExpectWarning("VirtIO SCSI", "qm set 9010")
	vm := sim.API.VMNamed("n-1")
	for key, want := range map[string]string{"boot": "c", "ciuser": "ops", "cpu": "host", "balloon": "0", "tags": "golden", "ide2": "", "protection": "", "sockets": "2"} {
		expect.Equal(t, key, vm.Config[key], want)
	}
	expect.Contains(t, "the boot disk", vm.Config["virtio0"], "size=10G", "cache=none", "discard=on")
	expect.Contains(t, "the NIC", vm.Config["net0"], "e1000=", "tag=7")
	expect.Equal(t, "the instance type", ws.Resource(one).Get("instance_type").String(), "big.metal")
	ws.ExpectEmptyPlan()
	ws.Destroy()
}

func TestEachHostUsesItsOwnCopyOfATemplate(t *testing.T) {
	copyOn := func(id int, host, name string) testenv.Option {
		return withTemplate(id, host, name, map[string]string{"scsi0": fmt.Sprintf("local-lvm:base-%d-disk-0,size=1G", id)})
	}
	sim, ws := start(t, copyOn(9011, "pve1", "base"), copyOn(9012, "pve2", "base"), copyOn(9013, "pve3", "base"), copyOn(9014, "pve1", "ubuntu-bare"))
	for _, write := range sim.WritesDuring(func() { ws.Write(group("w", 3, `template = "base"`, `linked_clone = true`)).Apply() }) {
		expect.Lacks(t, "a request", write.Path, "migrate")
	}
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve1", "pve2", "pve3")
	ws.Write(single(`template = "ubuntu-bare"`)).Try("plan").ExpectError("Several templates", "9002 on pve1", "9014 on pve1")
}

func TestCreatesFromTwoWorkspacesNeverCollide(t *testing.T) {
	sim, first := start(t, testenv.WithTaskTime(100*time.Millisecond))
	second := sim.Workspace(t).Using(testenv.Terraform)
	const ids = `vm_id_range = { from = 9990, to = 10010 }`
	a := first.Write(group("a", 8, shared, noWait, ids)).Start("apply")
	b := second.Write(group("b", 8, local, noWait, ids)).Start("apply")
	a.Wait().ExpectSuccess()
	b.Wait().ExpectSuccess()
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 16)
	for _, ws := range []*testenv.Workspace{first, second} {
		for address, instance := range ws.State() {
			vm := sim.API.VM(instance.Get("vm_id").Int())
			expect.Equal(t, address+"'s VM", vm.Name, instance.Get("name").String())
			expect.Equal(t, "being the CSI driver's id", vm.ID == 9999, false)
		}
	}
}

func TestLockTimeoutsAreRetriedAndWarningsShown(t *testing.T) {
	sim, ws := start(t)
	sim.Inject(pvesim.Fault{Path: "clone$", Times: 2, FailTask: "clone failed: cfs-lock 'storage-ceph-vm' error: got lock request timeout"})
	sim.Inject(pvesim.Fault{Method: "PUT", Path: "config$", Times: 2, Status: 500, Message: "can't lock file '/var/lock/qemu-server/lock-1.conf' - got timeout"})
	sim.Inject(pvesim.Fault{Path: "status/start$", Times: 1, TaskWarnings: []string{"the EFI disk is old"}})
	ws.Write(group("w", 6, shared, noWait)).Apply().ExpectWarning("the EFI disk is old")
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 6)
}

func TestRequestsStayWithinTheirBudget(t *testing.T) {
	sim, ws := start(t)
	const nodes = 20
	ws.Write(group("w", nodes, shared, `disk_gib = 20`, `cores = 4`, `cloud_init = { user_data = "#cloud-config\npackages: [jq]\n" }`,
		`dns = { servers = ["192.0.2.1"] }`, `networks = [{ bridge = "vmbr0", address = "192.0.2.${20 + count.index}/24" }]`))
	ws.Plan()
	// A task that has not ended at the first poll is asked again; that depends on this machine's load.
	seen, count := map[string]bool{}, 0
	for _, request := range sim.RequestsDuring(func() { ws.Apply(testenv.PlanFile) }) {
		if poll := strings.Contains(request.Path, "/tasks/"); !poll || !seen[request.Path] {
			count++
		}
		seen[request.Path] = true
	}
	if count > 12*nodes+15 {
		t.Errorf("creating took %d requests", count)
	}
	refresh := len(sim.RequestsDuring(func() { ws.ExpectEmptyPlan() }))
	if refresh > nodes+10 {
		t.Errorf("refreshing took %d requests", refresh)
	}
	t.Logf("%d nodes: %d requests to create, %d to refresh", nodes, count, refresh)
}
