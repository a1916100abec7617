package node_test

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var withDevices = testenv.WithWorld(func(w *pvesim.World) {
	w.PCIMappings = []pvesim.PCIMapping{
		{ID: "gpu", DeviceID: "10de:2236", Devices: map[string][]string{"pve3": {"0000:01:00.0"}}},
		{ID: "vgpu", DeviceID: "10de:1eb8", Devices: map[string][]string{"pve2": {"0000:02:00.0", "0000:03:00.0"}}, Types: map[string]int{"nvidia-63": 2, "nvidia-64": 1}},
	}
	w.USBMappings = []pvesim.USBMapping{{ID: "stick", DeviceID: "10c4:ea60", Hosts: []string{"pve1", "pve2"}}}
	w.DirMappings = []pvesim.DirMapping{{ID: "media", Path: "/srv/media", Hosts: []string{"pve2"}}}
})

func pci(items ...string) edit {
	return func(n *spec.Node) { n.PCIMappings = append([]string{}, items...) }
}
func usb(names ...string) edit {
	return func(n *spec.Node) { n.USBMappings = append([]string{}, names...) }
}

func TestAMediatedTypeServesAsManyNodesAsItHasInstances(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		shares := func(count int) []spec.Node { return group("v", count, noWait, pci("vgpu,mdev=nvidia-63")) }
		s.Plan(shares(5)...).ExpectError("need at least 5, and there are 4 on pve2")
		s.Plan(group("whole", 3, pci("vgpu"))...).ExpectError("need at least 3, and there are 2", "vgpu,mdev=TYPE")
		s.Plan(single(pci("vgpu,mdev=nvidia-1"))).ExpectError("pci_mappings[0]", "offers: nvidia-63, nvidia-64")
		s.Plan(single(pci("gpu,mdev=nvidia-63"))).ExpectError("gpu has no mediated types")

		// The first card is then full, which is all that Proxmox says if it is asked about the mapping.
		s.Apply(shares(2)...)
		s.Apply(shares(4)...).ExpectNoWarnings()
		expect.Equal(t, "the device", sim.API.VMNamed("v-3").Config["hostpci0"], "mapping=vgpu,mdev=nvidia-63")
		s.ExpectEmptyPlan(shares(4)...)
		s.TryApply(shares(5)...).ExpectWarning("other VMs have 4 of the 4").ExpectError("pve2: every instance of vgpu,mdev=nvidia-63 is taken")
		s.TryApply(append(shares(4), single(pci("vgpu")))...).ExpectError(`pve2: the mapping vgpu is in use as "vgpu,mdev=nvidia-63"`)
		expect.Equal(t, "the number of VMs", len(sim.API.VMs()), 4)
	}, withDevices)
}

func TestAUSBDeviceBelongsToOneNode(t *testing.T) {
	sim, s := start(t, withDevices)
	s.Plan(group("u", 3, usb("stick"))...).ExpectError("usb_mappings", "need at least 3, and there are 2 on pve1, pve2")
	holders, other := group("u", 2, noWait, usb("stick")), single(noWait, on("pve1"))
	all := append(slices.Clone(holders), other)
	s.Apply(all...)
	expect.Same(t, "the hosts", hostsOf(sim, "u-"), "pve1", "pve2")
	s.Plan(append(holders, with(other, usb("stick")))...).ExpectError("no stick left for n-1")

	id := sim.API.VMNamed("u-0").ID
	sim.API.Configure(id, "delete=usb0")
	s.Apply(all...)
	expect.Equal(t, "the repaired device", sim.API.VM(id).Config["usb0"], "mapping=stick")
	s.ExpectEmptyPlan(all...)
}

func TestATemplatesMappingPlacesTheNodeUnlessItIsReplaced(t *testing.T) {
	sim, s := start(t, withDevices, templateWith(9010, "cuda", "machine=pc-q35-9.0 hostpci0=mapping=gpu,pcie=1"))
	s.Plan(group("g", 2, from("cuda"))...).ExpectError("template", "need at least 2", "inherit it")
	all := []spec.Node{named("kept", from("cuda")), named("none", from("cuda"), pci(), on("pve2")), named("other", from("cuda"), pci("vgpu"))}
	s.Apply(all...).ExpectWarning("template cuda can run only on pve3")
	for name, want := range map[string]string{"kept": "pve3 mapping=gpu,pcie=1", "none": "pve2 ", "other": "pve2 mapping=vgpu,pcie=1"} {
		vm := sim.API.VMNamed(name)
		expect.Equal(t, name, vm.Host+" "+vm.Config["hostpci0"], want)
	}
	s.ExpectEmptyPlan(all...)
}

func TestThePlanNamesThePrivilegesForWhatIsInherited(t *testing.T) {
	needed := grants{
		"/pool/k8s":          {"VM.Config.CDROM", "VM.Config.CPU", "VM.Migrate"},
		"/mapping/usb/stick": {"Mapping.Use"}, "/mapping/dir/media": {"Mapping.Use"}, "/mapping/pci/vgpu": {"Mapping.Use"}, "/mapping/hwrng": {"Mapping.Use"},
	}
	all := grants{"/vms/9010": {"VM.Audit", "VM.Clone"}, "/sdn/zones/localnetwork/vmbr0": {"SDN.Use"}, "/storage/local-lvm": {"Datastore.Audit", "Datastore.AllocateSpace"}}
	for path, privileges := range needed {
		all[path] = privileges
	}
	all["/pool/k8s"] = slices.Concat(needed["/pool/k8s"], []string{
		"Pool.Audit", "VM.Audit", "VM.Allocate", "VM.PowerMgmt", "VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Options", "VM.Config.Network",
	})
	sim, s := start(t, all.option(), withDevices, withFile("pve1", "iso/left.iso"), withFile("pve2", "snippets/hook.sh"),
		templateWith(9010, "odd", numaNodes+" cpu=host usb0=mapping=stick virtiofs0=media rng0=/dev/hwrng hookscript=local:snippets/hook.sh "+
			"ide0=local:iso/left.iso,media=cdrom ide2=local-lvm:vm-ID-cloudinit,media=cdrom"))
	s.Token = sim.Token("tf@pve!ci")
	n := single(from("9010"), inPool("k8s"), noWait, memoryMiB(2048), pci("vgpu,mdev=nvidia-63"))
	expectEachNeeded(sim, s, all, needed, n)
	s.Apply(n).ExpectWarning("cannot be counted", "Sys.Audit").ExpectWarning("hook.sh cannot be looked for", "Datastore.Allocate on /storage/local")
	expect.Equal(t, "the host", sim.API.VMNamed("n-1").Host, "pve2")
}
