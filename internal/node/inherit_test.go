package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// templateWith adds a template on pve1 with a boot disk on local-lvm and some KEY=VALUE pairs. An empty value
// removes its key, and ID stands for the template's id.
func templateWith(id int, name, pairs string) testenv.Option {
	config := map[string]string{}
	for pair := range strings.FieldsSeq("scsi0=local-lvm:base-ID-disk-0,size=1G boot=order=scsi0 scsihw=virtio-scsi-single " + pairs) {
		key, value, _ := strings.Cut(strings.ReplaceAll(pair, "ID", fmt.Sprint(id)), "=")
		if config[key] = value; value == "" {
			delete(config, key)
		}
	}
	return withTemplate(id, "pve1", name, config)
}

// withFile puts a file on one host's local storage.
func withFile(host, name string) testenv.Option {
	return testenv.WithWorld(func(w *pvesim.World) {
		w.Storages[0].Volumes = append(w.Storages[0].Volumes, pvesim.Volume{Name: name, Host: host, Data: []byte("#cloud-config\n")})
	})
}

func cores(count int) edit { return func(n *spec.Node) { n.Cores = count } }

func expectSize(t *testing.T, sim *testenv.Sim, name, want string) {
	t.Helper()
	guest, _ := sim.Guest(sim.API.VMNamed(name).ID)
	expect.Equal(t, "the CPUs and memory of "+name, fmt.Sprint(guest.Cores, guest.MemoryMiB), want)
}

const numaNodes = "sockets=2 cores=2 vcpus=2 memory=4096 numa=1 numa0=cpus=0-1,memory=2048 numa1=cpus=2-3,memory=2048"

func TestANodeHasItsSizeWhateverItsTemplateHas(t *testing.T) {
	sim, s := start(t, templateWith(9010, "numa", numaNodes), templateWith(9011, "plug", "numa=1 memory=2048 hotplug=cpu,memory freeze=1"))
	sizes := func(count, memory int) []spec.Node {
		return []spec.Node{named("a", from("numa"), cores(count), memoryMiB(memory), reboots), named("b", from("plug"), cores(count), memoryMiB(memory), reboots)}
	}
	for _, size := range [][2]int{{6, 3000}, {3, 2500}} {
		s.Apply(sizes(size[0], size[1])...)
		expectSize(t, sim, "a", fmt.Sprint(size[0], size[1]))
		expectSize(t, sim, "b", fmt.Sprint(size[0], size[1]))
		s.ExpectEmptyPlan(sizes(size[0], size[1])...)
	}
}

func TestAnExistingNodeKeepsItsOddSizeUntilItIsResized(t *testing.T) {
	sim, s := start(t)
	n := single(vm120, cores(4), memoryMiB(4096), reboots)
	s.Apply(n)
	sim.API.Configure(120, "vcpus=2", "numa=1", "numa0=cpus=0-3,memory=4096")
	sim.API.Power(120, "reboot")
	s.ExpectEmptyPlan(n).ExpectWarning("fewer CPUs than cores", "qm set 120 --delete vcpus")
	s.Apply(with(n, cores(6), memoryMiB(8192)))
	expectSize(t, sim, "n-1", "6 8192")

	sim.API.Configure(120, "hotplug=disk,memory")
	sim.API.Power(120, "reboot")
	s.Plan(with(n, cores(6))).ExpectError("memory hotplug", "qm set 120 --hotplug network,disk,usb")
	sim.API.Configure(120, "hotplug=network,disk,usb")
	s.Apply(with(n, cores(6), memoryMiB(8192)))
	s.Apply(with(n, cores(6)))
	expectSize(t, sim, "n-1", "6 4096")
}

func TestTheHostsFollowFromWhatANodeInherits(t *testing.T) {
	sim, s := start(t, withFile("pve1", "iso/ubuntu-24.04-live-server-amd64.iso"), withFile("pve1", "iso/nocloud-amd64.iso"),
		withFile("pve2", "snippets/vendor.yaml"), withFile("pve3", "snippets/hook.sh"), withDevices,
		templateWith(9010, "leftover", "ide2=local:iso/ubuntu-24.04-live-server-amd64.iso,media=cdrom boot=order=scsi0;ide2"),
		templateWith(9011, "installer", "ide2=local:iso/nocloud-amd64.iso,media=cdrom boot=order=scsi0;ide2"),
		templateWith(9012, "vendor", "cicustom=vendor=local:snippets/vendor.yaml"), templateWith(9013, "hook", "hookscript=local:snippets/hook.sh"),
		templateWith(9014, "share", "virtiofs0=media"), templateWith(9015, "port", "serial1=/dev/ttyS0"))
	var all []spec.Node
	want := map[string]string{"leftover": "pve1 pve2 pve3", "installer": "pve1", "vendor": "pve2", "hook": "pve3", "share": "pve2", "port": "pve1"}
	for name := range want {
		all = append(all, group(name, 3, from(name), noWait, func(n *spec.Node) { n.SpreadGroup = name })...)
	}
	s.Plan(all...).ExpectWarning("template installer can run only on pve1", "pve2: the template's ide2 is local:iso/nocloud-amd64.iso").
		ExpectWarning("template vendor can run only on pve2", "pve3: lacks the template's local:snippets/vendor.yaml").
		ExpectWarning("template share can run only on pve2").ExpectWarning("pve2: the template's serial1 is a device of pve1")
	s.Apply(all...)
	for name, hosts := range want {
		expect.Equal(t, "the hosts of "+name, strings.Join(slices.Compact(hostsOf(sim, name)), " "), hosts)
	}
	s.ExpectEmptyPlan(all...)
}

func TestATemplateThatCannotMakeANodeIsRefusedAtPlan(t *testing.T) {
	cases := map[string][]string{
		"cicustom=vendor=local:snippets/gone.yaml": {"No allowed host has local:snippets/gone.yaml", "--delete cicustom"},
		"usb0=host=10c4:ea60":                      {"usb_mappings", "--delete usb0"},
		"hostpci0=mapping=lost":                    {"No allowed host has the mapping lost", "pci_mappings = []"},
		"cores=4 affinity=0-1":                     {"Set cores to 2 or fewer"},
		"affinity=100-103":                         {"The largest has 64", "affinity"},
		"cores=40 sockets=2":                       {"Set cores to 64 or fewer"},
	}
	var options []testenv.Option
	ids := map[string]int{}
	for pairs := range cases {
		ids[pairs] = 9010 + len(ids)
		options = append(options, templateWith(ids[pairs], fmt.Sprint("t", ids[pairs]), pairs))
	}
	_, s := start(t, options...)
	for pairs, phrases := range cases {
		s.Plan(single(from(fmt.Sprint(ids[pairs])))).ExpectError(phrases...)
	}
}

const uefi = "bios=ovmf machine=q35 efidisk0=local-lvm:base-ID-disk-1,efitype=4m,size=4M "

const withTPM = "tpmstate0=local-lvm:base-ID-disk-2,size=4M,version=v2.0 "

func TestARebuildFitsTheVMToItsNewDisk(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		n := single(vm120, from("lsi"), on("pve3"), pci("gpu"), rebuilds, func(n *spec.Node) { n.DataDisks = map[string]spec.DataDisk{"logs": {SizeMiB: 1024}} })
		s.Apply(n)
		data := sim.API.VM(120).Config["virtio1"]
		s.Apply(with(n, from(localTemplate)))
		expect.Equal(t, "the controller", sim.API.VM(120).Config["scsihw"], "virtio-scsi-single")

		n = with(n, from("q35"))
		s.KillApplyAt(pvesim.Fault{Method: "POST", Path: "/qemu/120/config$"}, n)
		s.Apply(n)
		vm := sim.API.VM(120)
		for key, want := range map[string]string{"machine": "q35", "boot": "order=virtio0", "scsi0": "", "ide2": "", "unused0": "", "virtio1": data, "hostpci0": "mapping=gpu,pcie=1"} {
			expect.Equal(t, key, vm.Config[key], want)
		}
		expect.Contains(t, "the boot disk", vm.Config["virtio0"], "local-lvm:vm-120-", "cache=none")
		expect.Contains(t, "the cloud-init drive", vm.Config["scsi30"], "cloudinit")
		s.ExpectEmptyPlan(n)
		s.Plan(with(n, from("uefi"))).ExpectError("The template has UEFI and the node a BIOS", "-replace")
		s.Destroy()
		expect.Same(t, "leftovers", append(leftovers(sim), sim.API.VMNames()...), "local:iso/debian-netinst.iso")
	}, withDevices, withFile("pve1", "iso/debian-netinst.iso"), templateWith(9010, "lsi", "scsihw=lsi"), templateWith(9012, "uefi", uefi),
		templateWith(9011, "q35", "machine=q35 scsi0= virtio0=local-lvm:base-ID-disk-0,size=1G boot=order=virtio0 "+
			"scsi1=local-lvm:vm-ID-cloudinit,media=cdrom ide0=local:iso/debian-netinst.iso,media=cdrom usb0=mapping=stick"))
}

func TestFirmwareVolumesFollowANodeThroughItsLife(t *testing.T) {
	onEachRelease(t, func(t *testing.T, sim *testenv.Sim, s *nodes.State) {
		all := []spec.Node{
			named("a", from("plain"), on("pve1"), storage("files"), rebuilds), named("b", from("secure"), on("pve2"), storage("ceph-vm"), rebuilds),
			named("c", from("secure"), on("pve1"), linked, rebuilds),
		}
		s.Apply(all...)
		b := sim.API.VMNamed("b")
		expect.Contains(t, "the EFI disk", b.Config["efidisk0"], "ceph-vm:vm-", "pre-enrolled-keys=1")
		// The copy was disk-2.
		expect.Contains(t, "the TPM", b.Config["tpmstate0"], fmt.Sprintf("ceph-vm:vm-%d-disk-3", b.ID), "v2.0")
		sim.API.Do("POST", b.Path()+"/snapshot", "snapname=before")
		sim.API.Do("DELETE", b.Path()+"/snapshot/before")

		all[0].Template, all[1].Template, all[2].Template = "secure", "plain", "plain"
		s.Apply(all...)
		for name, keys := range map[string]string{"a": "1", "b": "0", "c": "0"} {
			vm := sim.API.VMNamed(name)
			expect.Equal(t, name+"'s Secure Boot keys", vm.Option("efidisk0", "pre-enrolled-keys"), keys)
			expect.Equal(t, name+"'s TPM and unused disk", vm.Option("tpmstate0", "version")+vm.Config["unused0"], "v2.0")
		}
		expect.Equal(t, "the TPM that was there", sim.API.VMNamed("b").Config["tpmstate0"], b.Config["tpmstate0"])
		s.ExpectEmptyPlan(all...)
		s.Destroy()
		expect.Same(t, "leftovers", slices.Concat(leftovers(sim), sim.API.Volumes("pve1", "files"), sim.API.VMNames()))
	}, templateWith(9010, "plain", uefi), templateWith(9011, "secure", uefi+withTPM+"efidisk0=local-lvm:base-ID-disk-1,efitype=4m,pre-enrolled-keys=1,size=4M"),
		testenv.WithWorld(func(w *pvesim.World) {
			w.Storages = append(w.Storages, pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: []string{"images"}})
		}))
}

func TestMoreMemoryLeavesTheTemplatesSocketsAlone(t *testing.T) {
	sim, s := start(t, withSettings(map[string]string{"sockets": "2", "cores": "4"}))
	n := single(memoryMiB(4096), func(n *spec.Node) { n.Cores = 0 })
	s.Apply(n)
	s.Apply(with(n, memoryMiB(8192), reboots))
	config := sim.API.VMNamed("n-1").Config
	expect.Same(t, "sockets, cores and memory", []string{config["sockets"], config["cores"], config["memory"]}, "2", "4", "8192")
}
