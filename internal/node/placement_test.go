package node_test

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func controlPlane(n *spec.Node) { n.Role = mark.ControlPlane }

func TestControlPlanesSpreadThoughOneHostIsFarEmptier(t *testing.T) {
	sim, s := start(t, withGuest(200, "pve1", 200), withGuest(201, "pve2", 200))
	s.Apply(group("cp", 2, controlPlane, noWait)...)
	// A later run learns of the first two from Proxmox alone.
	s.Apply(group("cp", 3, controlPlane, noWait)...).ExpectNoWarnings()
	expect.Same(t, "the hosts", hostsOf(sim, "cp-"), "pve1", "pve2", "pve3")
	s.Apply(group("cp", 4, controlPlane, noWait)...).ExpectWarning("cp-3 shares a host with another control plane")
}

func TestCreatesInFlightReserveMemory(t *testing.T) {
	sim, s := start(t, testenv.WithHosts(3, 16))
	s.TryApply(group("w", 4, noWait, memoryMiB(10240))...).
		ExpectError("fits on no host", "pve1: 16384 MiB in all, 10240 MiB committed, 6144 MiB free", "pve3:", "memory_overcommit_percent")
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve1", "pve2", "pve3")
	s.Apply(group("w", 4, noWait, memoryMiB(10240), func(n *spec.Node) { n.OvercommitPercent = 25 })...)
	expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 4)
}

func TestAReplacedNodeGetsItsOwnMemoryAndIDBack(t *testing.T) {
	sim, s := start(t, testenv.WithHosts(1, 16))
	n := single(noWait, memoryMiB(12288), vm120)
	s.Apply(n)
	first := s.Node("n-1").UUID
	s.Taint("n-1")
	s.Apply(n)
	expect.Equal(t, "keeping the UUID", sim.API.VM(120).Option("smbios1", "uuid") == first, false)
}

func TestOnlyAllowedOnlineHostsAreUsed(t *testing.T) {
	sim, s := start(t, testenv.WithHosts(4, 64))
	sim.TakeDown("pve3")
	s.Apply(group("w", 4, noWait, on("pve2", "pve3", "pve4"))...)
	expect.Same(t, "the hosts", hostsOf(sim, "w-"), "pve2", "pve2", "pve4", "pve4")
}

func TestANodeGoesWhereItsBridgeAndDeviceAre(t *testing.T) {
	sim, s := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Hosts[1].Bridges = append(w.Hosts[1].Bridges, pvesim.Bridge{Name: "vmbr1"})
		w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve3": {"0000:01:00.0"}}}}
	}))
	withGPUs := func(count int) []spec.Node {
		return slices.Concat(group("net", 2, noWait, nics(spec.Network{Bridge: "vmbr1"})),
			group("gpu", count, noWait, func(n *spec.Node) { n.PCIMappings = []string{"gpu"} }))
	}
	s.Apply(withGPUs(1)...)
	expect.Same(t, "the bridged nodes' hosts", hostsOf(sim, "net-"), "pve2", "pve2")
	expect.Same(t, "the GPU node's hosts", hostsOf(sim, "gpu-"), "pve3")
	expect.Equal(t, "the device", sim.API.VMNamed("gpu-0").Config["hostpci0"], "mapping=gpu")
	s.ExpectEmptyPlan(withGPUs(1)...)
	s.TryApply(withGPUs(2)...).ExpectError("pve3: every device of the mapping gpu is taken")
}
