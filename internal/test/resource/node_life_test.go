package resource

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// What each argument does is tested in internal/node. This shows that it gets there, and that the state settles.
func TestEveryArgumentOfANodeReachesItsVMAndTheSecondPlanIsEmpty(t *testing.T) {
	sim, ws := start(t, testenv.WithSSH(), testenv.WithHosts(4, 256), testenv.WithWorld(func(w *pvesim.World) {
		w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve3": {"0000:01:00.0"}}}}
		w.Storages[0].Volumes = []pvesim.Volume{{Name: "snippets/node.yaml", Data: []byte("#cloud-config\nruncmd: [theirs]\n")}}
	}))
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGm4dL0Yt7xjZ0l5vV0mXk9nQ2pR8sT1uW3yA6bC9dEf ops@example.test"
	ws.Write(`resource "pve_pool" "p" { name = "k8s" }` + "\n" +
		single(`template = "ubuntu-bare"`, "pool = pve_pool.p.name", "memory_mib = 3584", "cores = 4") +
		group("respelled", 1, shared, `hosts = ["pve1"]`, `tags = ["worker", "K8s", "alpha"]`, "disk_gib = 7.3", `cpu_type = "host"`, "agent = true",
			`description = "Zürich: 100% & \"more\"  \r\n\r\npve-k8s/v1 id=1&name=other\n\n"`,
			`networks = [{ bridge = "vmbr0", vlan = 20, mtu = 1400, mac_address = "bc-24-11-aa-bb-cc", address = "192.0.2.21/255.255.255.0", ipv6_address = "2001:DB8:0::21/64" }, { address = "DHCP" }]`) +
		group("linked", 3, shared, noWait, "linked_clone = true", `spread_group = "linked"`, `hosts = ["pve1", "pve2", "pve3"]`, "vm_id_range = { from = 9990, to = 10010 }") +
		group("moved", 1, "template = 9000", noWait, `storage = "ceph-vm"`, `pci_mappings = ["gpu"]`, `cluster_id = "one"`, `node_name = "moved"`,
			`data_disks = { logs = { size_gib = 5, storage = "local-lvm" } }`) +
		group("large", 1, shared, noWait, `hosts = ["pve4"]`, "memory_mib = 300000", "memory_overcommit_percent = 50") +
		group("login", 1, shared, `cloud_init = { username = "ops", ssh_keys = ["`+key+`"], user_data = base64gzip("#cloud-config\r\nruncmd: [ours]\r\n") }`,
			`networks = [{ address = "none", ipv6_address = "2001:db8::22/64", ipv6_gateway = "2001:db8::1" }, { vlan = 5, address = "192.0.2.22/24" }]`) +
		group("theirs", 1, shared, `cloud_init = { user_data_volume = "user=local:snippets/node.yaml" }`)).Apply()

	vm, state := sim.API.VMNamed("n-1"), ws.Resource(one)
	expect.Equal(t, "the pool", vm.Pool, "k8s")
	for name, want := range map[string]string{
		"uuid": vm.Option("smbios1", "uuid"), "host": vm.Host, "region": "pve-dc1", "provider_id": fmt.Sprint("proxmox://pve-dc1/", vm.ID),
		"instance_type": "4VCPU-3GB", "disk_gib": "3.5", "storage": "local-lvm", "mac_addresses.0": vm.Option("net0", "virtio"),
	} {
		expect.Equal(t, name, state.Get(name).String(), want)
	}
	respelled := sim.API.VMNamed("respelled-0")
	expect.Equal(t, "the tags and the CPU", respelled.Config["tags"]+" "+respelled.Config["cpu"], "alpha;k8s;worker host")
	expect.Contains(t, "the NIC", respelled.Config["net0"], "BC:24:11:AA:BB:CC", "tag=20", "mtu=1400")
	linked := sim.API.VMNamed("linked-0")
	expect.Same(t, "the spread group's hosts", hostsOf(sim, "linked"), "pve1", "pve2", "pve3")
	expect.Contains(t, "the linked clone", linked.Config["scsi0"]+linked.Config["description"], "ceph-vm:base-9001-disk-0/vm-", "group=linked")
	expect.Equal(t, "being in the id range", linked.ID >= 9990 && linked.ID <= 10010, true)
	moved := sim.API.VMNamed("moved-0").Config
	expect.Contains(t, "the devices", fmt.Sprint(moved), "scsi0:ceph-vm:", "mapping=gpu", "virtio1:local-lvm:", "serial=logs", "size=5G")
	expect.Contains(t, "the mark", moved["description"], "cluster-id=one", "node=moved")
	meta, user, vendor := guestOf(sim, "login-0")
	expect.Contains(t, "the first boot's data", meta+user+vendor, key, "ops", "runcmd: [ours]\n")
	state = ws.Resource("pve_k8s_node_vm.login[0]")
	expect.Equal(t, "the addresses", state.Get("ipv4_address").String()+" "+state.Get("ipv6_address").String(), "192.0.2.22 2001:db8::22")
	booted, _ := sim.Guest(state.Get("vm_id").Int())
	expect.Contains(t, "the network config", string(booted.NetworkConfig), "2001:db8::1")
	_, user, _ = guestOf(sim, "theirs-0")
	expect.Contains(t, "the user data of a snippet", user, "theirs")
	sim.API.AttachCSIVolume(respelled.ID, "ceph-vm")
	sim.API.Migrate(respelled.ID, "pve2")
	ws.ExpectEmptyPlan().ExpectNoWarnings()

	sim.API.Configure(respelled.ID, "tags=worker,alpha k8s", "agent=enabled=1,fstrim_cloned_disks=1", "cpu=cputype=host", "memory=current=2048")
	ws.ExpectEmptyPlan()
}

func TestSettingsChangeInPlaceAndDriftIsRepaired(t *testing.T) {
	sim, ws := start(t)
	const pools = "resource \"pve_pool\" \"p\" {\ncount = 2\nname = \"p${count.index}\"\n}\n"
	ws.Write(pools + single(shared, static, `tags = ["a"]`, `description = "first"`, `pool = pve_pool.p[0].name`, `protection = true`, `hosts = ["pve1"]`,
		`data_disks = { a = { size_gib = 1 }, b = { size_gib = 2, storage = "local-lvm" } }`)).Apply()
	id := sim.API.VMNamed("n-1").ID
	boot, _ := sim.Guest(id)
	ws.Try("destroy", "-target="+one).ExpectError("n-1 is protected", "protection = false")

	ws.Write(pools + single(shared, static, `tags = ["b"]`, `description = "second"`, `pool = pve_pool.p[1].name`, `start_on_boot = false`,
		`cluster_id = "one"`, `data_disks = { b = { size_gib = 3, storage = "local-lvm" }, c = { size_gib = 1 } }`, walled(`presets = { http = [] }`)))
	check := func() *testenv.Result {
		t.Helper()
		result := ws.Apply()
		expect.Equal(t, "the actions", fmt.Sprint(result.Actions), fmt.Sprint(updated))
		vm := sim.API.VM(id)
		expect.Equal(t, "the VM", fmt.Sprint(vm.Config["tags"], vm.Pool, vm.Config["onboot"], vm.Option("net0", "tag"), vm.Status), "bp10running")
		expect.Contains(t, "the description", vm.Config["description"], "second\n", "cluster=test", "cluster-id=one")
		expect.Contains(t, "the data disks", fmt.Sprint(vm.Config), "serial=b,size=3G", "serial=c,size=1G")
		expect.Equal(t, "the firewall's switch and the NIC's flag", firewallSwitch(sim, id)+vm.Option("net0", "firewall"), "11")
		ws.ExpectEmptyPlan()
		return result
	}
	check().ExpectWarning("The disk a of n-1 will be detached")
	if now, _ := sim.Guest(id); now.BootID != boot.BootID {
		t.Error("the VM restarted")
	}
	sim.API.Configure(id, "tags=x", "description=wiped", "onboot=1", "net0="+sim.API.VM(id).Config["net0"]+",tag=9")
	sim.API.Do("PUT", "/pools", "poolid=p1", fmt.Sprint("vms=", id), "delete=1")
	sim.API.Do("PUT", sim.API.VM(id).Path()+"/firewall/options", "enable=0")
	sim.API.Power(id, "stop")
	sim.API.Migrate(id, "pve2")
	check()
	expect.Equal(t, "the host", ws.Resource(one).Get("host").String(), "pve2")

	ws.Write(single(shared, static, `started = false`)).Apply("-target=" + one)
	vm := sim.API.VM(id)
	expect.Equal(t, "the VM", fmt.Sprintf("%q %q %s", vm.Config["tags"], vm.Pool, vm.Status), `"" "" stopped`)
	expect.Lacks(t, "the description", vm.Config["description"], "second")
	expect.Equal(t, "the firewall's switch", firewallSwitch(sim, id), "0")
	ws.Destroy()
}

func TestAResizeWaitsForARealRestartWithoutADiff(t *testing.T) {
	sim, ws := start(t)
	ws.Using(testenv.Terraform).Write(single(shared, `vm_id = 120`, `disk_gib = 10`, `storage = "ceph-vm"`, `wait_for = "address"`)).Apply()
	address := ws.Resource(one).Get("ipv4_address").String()
	expect.Equal(t, "having a lease", address != "", true)
	slot, volume := sim.API.AttachCSIVolume(120, "ceph-vm")
	plan := ws.Write(single(shared, `vm_id = 120`, `disk_gib = 20`, `storage = "ceph-vm"`, `cores = 4`, `memory_mib = 8192`)).Plan().ExpectActions(updated)
	expect.Equal(t, "the planned lease", plan.Change(one).After.Get("ipv4_address").String(), address)
	ws.Apply(testenv.PlanFile)
	expect.Equal(t, "the CSI volume", sim.API.VM(120).Option(slot, ""), volume)
	state := ws.Resource(one)
	expect.Equal(t, "what is pending", state.Get("pending_changes").String(), `["cores","disk_gib","memory_mib"]`)
	expect.Equal(t, "the instance type", state.Get("instance_type").String(), "2VCPU-2GB")
	ws.ExpectEmptyPlan().ExpectWarning("n-1 waits for a restart", "cores, disk_gib, memory_mib")

	sim.API.Power(120, "stop")
	sim.API.Power(120, "start")
	ws.Apply().ExpectNoWarnings()
	state = ws.Resource(one)
	expect.Equal(t, "the node", state.Get("pending_changes").String()+state.Get("instance_type").String(), "[]4VCPU-8GB")
	ws.Write(single(shared, `vm_id = 120`, `disk_gib = 15`)).Try("plan").ExpectError("The disk of n-1 cannot shrink", "VM 120 has 20 GiB")

	// A disk that was grown and moved by hand is no difference either.
	path := sim.API.VM(120).Path()
	sim.API.Do("PUT", path+"/resize", "disk=scsi0", "size=30G")
	sim.API.Do("POST", path+"/move_disk", "disk=scsi0", "storage=local-lvm", "delete=1")
	ws.Write(single(shared, `vm_id = 120`, `disk_gib = 20`, `storage = "ceph-vm"`)).ExpectEmptyPlan().
		ExpectWarning("Set disk_gib to 30").ExpectWarning(`Set storage to "local-lvm"`)
}

func TestOutdatedFollowsTheTemplateWriteOnlyDataAndItsRevision(t *testing.T) {
	sim, ws := start(t)
	config := func(data, template string) string {
		return single(shared, static, `cloud_init = { user_data_wo = "#cloud-config\nruncmd: [`+data+`]\n" }`) +
			group("revised", 1, shared, noWait, `cloud_init = { user_data_wo = "#cloud-config\nruncmd: [`+data+`]\n", revision = "1" }`) +
			group("bumped", 1, shared, noWait, `cloud_init = { revision = "`+data+`" }`) +
			group("retemplated", 1, template, noWait)
	}
	ws.Write(config("a", shared) + group("respelled", 1, shared, noWait, `cloud_init = { user_data = "#cloud-config\nruncmd: [a]\n" }`)).Apply()
	edited := config("b", local) + group("respelled", 1, "template = 9001", noWait, `cloud_init = { user_data_wo = "#cloud-config\r\nruncmd: [a]\r\n" }`)
	writes := sim.WritesDuring(func() { ws.Write(edited).Apply() })
	expect.Equal(t, "the number of writes", len(writes), 0)
	for address, want := range map[string]bool{
		one: true, "pve_k8s_node_vm.bumped[0]": true, "pve_k8s_node_vm.retemplated[0]": true,
		"pve_k8s_node_vm.revised[0]": false, "pve_k8s_node_vm.respelled[0]": false,
	} {
		expect.Equal(t, "whether "+address+" is outdated", ws.Resource(address).Get("outdated").Bool(), want)
	}
	sim.API.DeleteVM(9000)
	sim.API.DeleteVM(9001)
	ws.ExpectEmptyPlan()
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

func TestNodesFollowTheHostsAndMTUOfANetworkInTheSamePlan(t *testing.T) {
	sim, ws := start(t)
	config := func(mtu int, more ...string) string {
		on := func(host int) string {
			return fmt.Sprintf(`networks = [{ bridge = pve_sdn_network.k8s.bridge, address = "10.20.0.%d/24", gateway = pve_sdn_network.k8s.gateway }]`, host)
		}
		return fmt.Sprintf("resource \"pve_sdn_network\" \"k8s\" {\nname = \"k8s\"\ncidr = \"10.20.0.0/24\"\nhosts = [\"pve3\"]\nmtu = %d\n}\n", mtu) +
			group("waits", 1, append(more, shared, resolver, on(11))...) + group("rolls", 1, shared, resolver, on(12), `rollout = { reboot = true, rebuild = true }`)
	}
	const waits, rolls = "pve_k8s_node_vm.waits[0]", "pve_k8s_node_vm.rolls[0]"
	ws.Write(config(1450, `hosts = ["pve1"]`)).Try("plan").ExpectError("No allowed host is in the network", "pve3")
	ws.Write(config(1450)).Apply()
	expect.Same(t, "the hosts", append(hostsOf(sim, "waits"), hostsOf(sim, "rolls")...), "pve3", "pve3")
	waiting, rolling := sim.API.VMNamed("waits-0"), sim.API.VMNamed("rolls-0")
	expect.Equal(t, "the NIC's MTU", waiting.Option("net0", "mtu"), "1")

	writes := sim.WritesDuring(func() { ws.Write(config(1400)).Apply().ExpectWarning("waits-0 waits for a restart", "mtu") })
	expect.Equal(t, "what is pending without a rollout", pendingOf(ws, waits), "mtu")
	expect.Equal(t, "what is pending with one", pendingOf(ws, rolls), "")
	expect.Equal(t, "outdated", ws.Resource(waits).Get("outdated").Bool(), false)
	expect.Equal(t, "the writes to the waiting VM", countUnder(writes, waiting.Path()), 0)
	expect.Equal(t, "the restarts", countUnder(writes, rolling.Path()+"/status/reboot"), 1)
	if after := sim.API.VM(rolling.ID).Config; !maps.Equal(after, rolling.Config) {
		t.Errorf("the restarted VM has %v, and had %v", after, rolling.Config)
	}
	ws.ExpectEmptyPlan()

	ws.Write(config(1450)).Apply()
	expect.Equal(t, "what is pending once the MTU is as it was", pendingOf(ws, waits), "")
}

func countUnder(requests []pvesim.Request, path string) (count int) {
	for _, request := range requests {
		if strings.HasPrefix(request.Path, path) {
			count++
		}
	}
	return count
}

func TestANodesRequestsStayWithinTheirBudget(t *testing.T) {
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

func TestCopiesPerStorageBoundsTheClonesInFlight(t *testing.T) {
	sim, ws := start(t, testenv.WithTaskTime(100*time.Millisecond))
	sim.Inject(pvesim.Fault{Path: "/clone$", Before: func() {
		var tasks []struct{ Type, EndTime testenv.Text }
		err := sim.API.Try(&tasks, "GET", "/cluster/tasks")
		for _, task := range tasks {
			if task.Type == "qmclone" && task.EndTime == "" {
				err = errors.New("a clone was asked for while another ran")
			}
		}
		if err != nil {
			t.Error(err)
		}
	}})
	ws.Write("provider \"pve\" {\ncopies_per_storage = 1\n}\n" + group("w", 3, shared, noWait)).Apply()
}
