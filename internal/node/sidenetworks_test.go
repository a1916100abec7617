package node_test

import (
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func sideNIC(bridge string, vlan int, address string) edit {
	return nics(spec.Network{Bridge: "vmbr0"}, spec.Network{Bridge: bridge, VLAN: vlan, Address: address, NoDefaultRoute: true})
}

func TestANICThatARunningNodeGainsIsCheckedBeforeTheRebuild(t *testing.T) {
	sim, s := start(t, siteBridges)
	n := single(seeded, revision("1"), nics(spec.Network{Bridge: "vmbr0"}), on("pve2"), rebuilds)
	s.Apply(n)
	disk := sim.API.VMNamed("n-1").Config["scsi0"]
	s.TryApply(with(n, sideNIC("vmbr7", 0, "10.10.0.21/24"))).ExpectError("networks[1].bridge", "runs on pve2")
	s.TryApply(with(n, sideNIC("vmbr1", 0, "10.10.0.12/24"))).ExpectError("networks[1].address", "address of the host pve2")
	config := sim.API.VMNamed("n-1").Config
	expect.Same(t, "its disk and second NIC", []string{config["scsi0"], config["net1"]}, disk, "")
}

func TestANICThatWaitsToBeRemovedIsNotMovedToAnotherNetwork(t *testing.T) {
	sim, s := start(t, siteBridges)
	n := single(seeded, revision("1"), on("pve3"))
	s.Apply(with(n, sideNIC("vmbr1", 0, "")))
	s.Apply(with(n, nics(spec.Network{Bridge: "vmbr0"})))
	s.TryApply(with(n, sideNIC("vmbr3", 10, ""))).ExpectError("replace")
	expect.Contains(t, "the NIC", sim.API.VMNamed("n-1").Config["net1"], "bridge=vmbr1")
	s.Apply(with(n, sideNIC("vmbr1", 0, "")))
}
