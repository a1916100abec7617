package node_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestALocalTemplateYieldsNodesOnEveryHost(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		spread := func(label string, edits ...edit) []spec.Node {
			return group(label, 3, append(edits, func(n *spec.Node) { n.SpreadGroup = label })...)
		}
		all := slices.Concat(spread("kept", from(localTemplate)), spread("up", from("9000"), storage("ceph-vm")), spread("down", storage("local-lvm")), spread("linked", linked))
		s.Apply(all...).ExpectNoWarnings()
		for label, volume := range map[string]string{"kept": "local-lvm:vm-", "up": "ceph-vm:vm-", "down": "local-lvm:vm-", "linked": "ceph-vm:base-9001-disk-0/vm-"} {
			expect.Same(t, "the hosts of "+label, hostsOf(sim, label), "pve1", "pve2", "pve3")
			for i := range 3 {
				vm := sim.API.VMNamed(fmt.Sprint(label, "-", i))
				expect.Contains(t, vm.Name+"'s disk", vm.Config["scsi0"], volume)
				expect.Equal(t, vm.Name, vm.Status, "running")
			}
		}
		s.ExpectEmptyPlan(all...)
		s.Destroy()
		expect.Same(t, "leftovers", append(leftovers(sim), sim.API.VMNames()...))
	})
}

func TestAStorageThatTheTemplatesHostLacksIsReached(t *testing.T) {
	sim, s := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages, pvesim.Storage{ID: "nvme", Type: "lvmthin", Content: []string{"images"}, Hosts: []string{"pve3"}})
	}))
	both := []spec.Node{named("a", from(localTemplate), storage("nvme")), named("b", storage("nvme"))}
	s.Apply(both...)
	for _, vm := range sim.API.VMs() {
		expect.Equal(t, vm.Name+"'s host", vm.Host, "pve3")
		expect.Contains(t, vm.Name+"'s disk", vm.Config["scsi0"], "nvme:")
	}
	expect.Same(t, "volumes on the way", leftovers(sim))
	s.ExpectEmptyPlan(both...)
}

func TestAStorageThatNoMigrationReachesIsRefusedAtPlan(t *testing.T) {
	sim, s := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages,
			pvesim.Storage{ID: "tank", Type: "zfspool", Content: []string{"images"}, Hosts: []string{"pve3"}},
			pvesim.Storage{ID: "nvme", Type: "lvmthin", Content: []string{"images"}, Hosts: []string{"pve3"}},
			pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: []string{"images"}})
	}), withTemplate(9010, "pve1", "file", map[string]string{"scsi0": "files:9010/base-9010-disk-0.qcow2,size=1G"}),
		withTemplate(9011, "pve3", "near", map[string]string{"scsi0": "local-lvm:base-9011-disk-0,size=1G"}))
	s.Plan(named("a", from(localTemplate), storage("tank")), named("b", from("file"), storage("nvme"))).
		ExpectError("from lvmthin storage to zfspool", "a copy of the template on pve3").ExpectError("from dir storage to lvmthin")
	s.Apply(named("a", noWait, storage("tank")), named("b", from("near"), noWait, storage("tank")))
	for _, name := range []string{"a", "b"} {
		expect.Contains(t, name+"'s disk", sim.API.VMNamed(name).Config["scsi0"], "tank:")
	}
}

func TestATemplateWithNothingButADiskWorks(t *testing.T) {
	sim, s := start(t)
	sim.API.Do(http.MethodPost, "/pools", "poolid=k8s")
	n := single(from("ubuntu-bare"), inPool("k8s"), memoryMiB(3584), func(n *spec.Node) { n.Cores = 4 })
	poolAtStart := make(chan string, 1)
	sim.Inject(pvesim.Fault{Path: "status/start$", Times: 1, Before: func() {
		var rows []struct{ Pool string }
		_ = sim.API.Try(&rows, "GET", "/cluster/resources", "type=vm")
		poolAtStart <- fmt.Sprint(rows)
	}})
	s.Apply(n)
	expect.Contains(t, "the pools at the first start", <-poolAtStart, "k8s")

	vm, state := sim.API.VMNamed("n-1"), s.Node("n-1")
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
	expect.Same(t, "the UUID, the host and the MAC address", []string{state.UUID, state.Host, state.MACs[0]}, vm.Option("smbios1", "uuid"), vm.Host, vm.Option("net0", "virtio"))
	expect.Equal(t, "the sizes and the storage", fmt.Sprintln(state.InstanceType, spec.GiB(state.Spec.DiskMiB), state.Spec.Storage), "4VCPU-3GB 3.5 local-lvm\n")
	s.ExpectEmptyPlan(n)
}

func TestWhatTheTemplateSetsIsInherited(t *testing.T) {
	sim, s := start(t, withTemplate(9010, "pve2", "odd", map[string]string{
		"virtio0": "ceph-vm:base-9010-disk-0,cache=writeback,discard=on,size=4G", "ide0": "ceph-vm:vm-9010-cloudinit,media=cdrom",
		"efidisk0": "ceph-vm:base-9010-disk-1,size=1M", "bios": "ovmf", "boot": "c", "bootdisk": "virtio0", "scsihw": "lsi",
		"ciuser": "ops", "cpu": "host", "balloon": "512", "protection": "1", "tags": "golden", "sockets": "2", "cores": "3",
		"net0": "e1000=BC:24:11:00:00:07,bridge=vmbr0,tag=7", "smbios1": "uuid=5f1c0e52-7b0a-4c56-9d3e-000000009010,sku=big.metal",
	}))
	n := single(from("odd"), memoryMiB(4096), diskGiB(10))
	s.Apply(n).ExpectWarning("VirtIO SCSI", "qm set 9010")
	vm := sim.API.VMNamed("n-1")
	for key, want := range map[string]string{"boot": "c", "ciuser": "ops", "cpu": "host", "balloon": "0", "tags": "golden", "ide2": "", "protection": "", "sockets": "2"} {
		expect.Equal(t, key, vm.Config[key], want)
	}
	expect.Contains(t, "the boot disk", vm.Config["virtio0"], "size=10G", "cache=none", "discard=on")
	expect.Contains(t, "the NIC", vm.Config["net0"], "e1000=", "tag=7")
	expect.Equal(t, "the instance type", s.Node("n-1").InstanceType, "big.metal")
	s.ExpectEmptyPlan(n)
	s.Destroy()
}

func TestEachHostUsesItsOwnCopyOfATemplate(t *testing.T) {
	copyOn := func(id int, host, name string) testenv.Option {
		return withTemplate(id, host, name, map[string]string{"scsi0": fmt.Sprintf("local-lvm:base-%d-disk-0,size=1G", id)})
	}
	sim, s := start(t, copyOn(9011, "pve1", "base"), copyOn(9012, "pve2", "base"), copyOn(9013, "pve3", "base"), copyOn(9014, "pve1", "ubuntu-bare"))
	for _, write := range sim.WritesDuring(func() { s.Apply(group("w", 3, from("base"), linked)...) }) {
		expect.Lacks(t, "a request", write.Path, "migrate")
	}
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve1", "pve2", "pve3")
	s.Plan(single(from("ubuntu-bare"))).ExpectError("Several templates", "9002 on pve1", "9014 on pve1")
}

// onceCloned runs f before VM 120 leaves its template's host.
func onceCloned(sim *testenv.Sim, f func()) {
	sim.Inject(pvesim.Fault{Method: http.MethodGet, Path: "/qemu/120/(config|pending)", Times: 1, Before: f})
}

func TestACloneUnderHAReachesItsHostAndStorage(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		onceCloned(sim, func() { sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:120", "state=stopped") })
		n := single(from(localTemplate), noWait, vm120, on("pve2"), storage("ceph-vm"))
		s.Apply(n)
		vm := sim.API.VM(120)
		expect.Equal(t, "the VM", vm.Host+" "+vm.Status, "pve2 running")
		expect.Contains(t, "its disk", vm.Config["scsi0"], "ceph-vm:")
		var entry struct{ State string }
		sim.API.Get(&entry, "/cluster/ha/resources/vm:120")
		expect.Equal(t, "its HA entry", entry.State, "started")
		s.ExpectEmptyPlan(n)
	})
}

func TestAMoveThatAnHARuleForbidsIsAnError(t *testing.T) {
	sim, s := start(t, testenv.WithRelease(9))
	sim.API.Clone(9001, 130, "theirs")
	sim.API.Migrate(130, "pve2")
	sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:130")
	await.For(t, "HA to start it", func() bool { return sim.API.VM(130).Status == "running" })
	onceCloned(sim, func() {
		sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:120", "state=stopped")
		sim.API.Do(http.MethodPost, "/cluster/ha/rules", "type=resource-affinity", "affinity=negative", "rule=apart", "resources=vm:120,vm:130")
	})
	n := single(from(localTemplate), noWait, vm120, on("pve2"))
	s.TryApply(n).ExpectError("HA did not move VM 120 to pve2", "ha-manager remove vm:120")

	sim.API.Do(http.MethodDelete, "/cluster/ha/resources/vm:120")
	s.Apply(n)
	expect.Equal(t, "its host", sim.API.VM(120).Host, "pve2")
}
