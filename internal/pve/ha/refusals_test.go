package ha_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
)

// uneven has a bridge, a snippet and a PCI device that pve3 lacks.
var uneven = testenv.WithWorld(func(w *pvesim.World) {
	for i, host := range []string{"pve1", "pve2"} {
		w.Hosts[i].Bridges = append(w.Hosts[i].Bridges, pvesim.Bridge{Name: "vmbr1"})
		w.Storages[0].Volumes = append(w.Storages[0].Volumes, pvesim.Volume{Name: "snippets/a.yaml", Host: host, Data: []byte("#cloud-config")})
	}
	w.PCIMappings = []pvesim.PCIMapping{{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve1": {"0000:01:00.0"}, "pve2": {"0000:01:00.0"}}}}
})

func TestAVMThatCouldNotStartElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	sim, s := start(t, uneven,
		withVM(201, "pve1", "scsi1=local-lvm:vm-201-disk-1,size=1G"), withVM(202, "pve1", "cicustom=user=local:snippets/a.yaml"),
		withVM(203, "pve1", "net1=virtio=BC:24:11:00:00:02,bridge=vmbr1"), withVM(204, "pve1", "hostpci0=mapping=gpu"))
	s.plan(group(201, 202, 203, 204, 9001)).
		ExpectError("VM 201 could not start on pve2, pve3", "scsi1", "local-lvm", "shared storage").
		ExpectError("VM 202 could not start on pve3", "local:snippets/a.yaml", "set hosts").
		ExpectError("VM 203 could not start on pve3", "vmbr1").
		ExpectError("VM 204 could not start on pve3", "gpu").
		ExpectError("VM 9001 is a template")
	s.apply(onHosts(group(202, 203, 204), "pve1", "pve2")).ExpectNoWarnings()
	s.plan(group(202, 203, 204)).ExpectError("VM 203 could not start on pve3")
	s.plan(onHosts(group(103, 202), "pve1", "pve2")).ExpectError("VM 103 is on a host that is not allowed")

	sim.API.Configure(202, "scsi1=local-lvm:1")
	s.expectEmptyPlan().ExpectWarning("VM 202 could not start on pve2", "scsi1")
	s.destroy()
}

func TestAVMOnAVNetIsKeptToTheHostsOfItsZone(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	sim.API.Do("POST", "/cluster/sdn/zones", "zone=k8s", "type=simple", "nodes=pve1,pve2")
	sim.API.Do("POST", "/cluster/sdn/vnets", "vnet=k8s", "zone=k8s")
	sim.API.Do("PUT", "/cluster/sdn")
	sim.API.Configure(101, "net1=virtio,bridge=k8s")
	s.plan(group(101)).ExpectError("VM 101 could not start on pve3", "VNet k8s", "set hosts")
	s.plan(onHosts(group(101), "pve1", "pve2")).ExpectSuccess().ExpectNoWarnings()
}

func TestAHostOrVMThatIsNotThereIsNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	sim, s := start(t)
	s.plan(onHosts(group(101, 102, 103), "pve9")).ExpectError("Unknown host pve9", "pve1, pve2, pve3")
	sim.TakeDown("pve3")
	s.tryApply(group(101, 103, 555)).ExpectError("VM 555 is not there").ExpectError("VM 103", "pve3 is down")
	wantNames(t, services(sim))
}

func TestTheDocumentedPrivilegesSuffice(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		roles := testenv.WithWorld(func(w *pvesim.World) {
			w.Roles = map[string][]string{"HA": {"Sys.Audit", "Sys.Console", "VM.Audit"}}
		})
		sim, s := start(t, release, uneven, roles, withVM(202, "pve1", "cicustom=user=local:snippets/a.yaml"),
			testenv.WithToken("least", testenv.Grant{Path: "/", Role: "HA"}), testenv.WithToken("auditor", testenv.Grant{Path: "/", Role: "PVEAuditor"}))
		least := inprocess.ClientAs(t, sim, sim.TokenOf("least"))
		s.api = least
		s.apply(group(101, 202)).ExpectWarning("VM 101 may be unable to start", "Datastore.Audit", "SDN.Audit")
		wantNames(t, services(sim), "vm:101", "vm:202")
		s.api = inprocess.ClientAs(t, sim, sim.TokenOf("auditor"))
		s.expectEmptyPlan().ExpectNoWarnings()
		s.api = least
		s.destroy()
		wantNames(t, services(sim))
	})
}

func TestAJumboNICKeepsAVMOffABridgeThatLacksItsMTU(t *testing.T) {
	t.Parallel()
	_, s := start(t, withVM(104, "pve1", "net0=virtio=BC:24:11:00:00:01,bridge=vmbr0,mtu=9000"),
		testenv.WithWorld(func(w *pvesim.World) { w.Hosts[0].Bridges[0].MTU, w.Hosts[1].Bridges[0].PortMTU = 9000, 9000 }))
	s.plan(group(104)).ExpectError("could not start on pve3", "MTU of 9000")
	s.apply(onHosts(group(104), "pve1", "pve2"))
}
