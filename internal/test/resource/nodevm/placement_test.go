package nodevm_test

import (
	"fmt"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const controlPlane = `role = "control-plane"`

func withGuest(id int, host string, memoryGiB int) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: host, Config: map[string]string{"name": "other", "memory": fmt.Sprint(memoryGiB * 1024)}})
	})
}

func TestControlPlanesSpreadThoughOneHostIsFarEmptier(t *testing.T) {
	sim, ws := start(t, withGuest(200, "pve1", 200), withGuest(201, "pve2", 200))
	ws.Write(group("cp", 2, shared, controlPlane, noWait)).Apply()
	// A later run learns of the first two from Proxmox alone.
	ws.Write(group("cp", 3, shared, controlPlane, noWait)).Apply().ExpectNoWarnings()
	expect.Same(t, "the hosts", hostsOf(sim, "cp-"), "pve1", "pve2", "pve3")
	ws.Write(group("cp", 4, shared, controlPlane, noWait)).Apply().ExpectWarning("cp-3 shares a host with another control plane")
}

func TestCreatesInFlightReserveMemory(t *testing.T) {
	sim, ws := start(t, testenv.WithHosts(3, 16))
	ws.Write(group("w", 4, shared, noWait, `memory_mib = 10240`)).Try("apply").
		ExpectError("fits on no host", "pve1: 16384 MiB in all, 10240 MiB committed, 6144 MiB free", "pve3:", "memory_overcommit_percent")
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve1", "pve2", "pve3")
	ws.Write(group("w", 4, shared, noWait, `memory_mib = 10240`, `memory_overcommit_percent = 25`)).Apply()
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 4)
}

func TestAReplacedNodeGetsItsOwnMemoryAndIDBack(t *testing.T) {
	sim, ws := start(t, testenv.WithHosts(1, 16))
	ws.Write(single(shared, noWait, `memory_mib = 12288`, `vm_id = 120`)).Apply()
	first := ws.Resource(one).Get("uuid").String()
	ws.Apply("-replace=" + one)
	expect.Equal(t, "keeping the UUID", sim.API.VM(120).Option("smbios1", "uuid") == first, false)
}

func TestOnlyAllowedOnlineHostsAreUsed(t *testing.T) {
	sim, ws := start(t, testenv.WithHosts(4, 64))
	sim.TakeDown("pve3")
	ws.Write(group("w", 4, shared, noWait, `hosts = ["pve2", "pve3", "pve4"]`)).Apply()
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve2", "pve2", "pve4", "pve4")
}

func TestANodeGoesWhereItsBridgeAndDeviceAre(t *testing.T) {
	sim, ws := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Hosts[1].Bridges = append(w.Hosts[1].Bridges, pvesim.Bridge{Name: "vmbr1"})
		w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve3": {"0000:01:00.0"}}}}
	}))
	bridged := group("net", 2, shared, noWait, `networks = [{ bridge = "vmbr1" }]`)
	ws.Write(bridged + group("gpu", 1, shared, noWait, `pci_mappings = ["gpu"]`)).Apply()
	expect.Same(t, "the bridged nodes' hosts", hostsOf(sim, "net-"), "pve2", "pve2")
	expect.Same(t, "the GPU node's hosts", hostsOf(sim, "gpu-"), "pve3")
	expect.Equal(t, "the device", sim.API.VMNamed("gpu-0").Config["hostpci0"], "mapping=gpu")
	ws.ExpectEmptyPlan()
	ws.Write(bridged + group("gpu", 2, shared, noWait, `pci_mappings = ["gpu"]`)).Try("apply").ExpectError("pve3: every device of the mapping gpu is taken")
}
