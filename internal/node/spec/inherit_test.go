package spec

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pvesim/proxmox/vm/qemuconf"
)

// config reads KEY=VALUE pairs. A plus stands for a space.
func config(text string) settings {
	s := settings{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		s[key] = strings.ReplaceAll(value, "+", " ")
	}
	return s
}

func expectSettings(t *testing.T, name string, got settings, want string) {
	t.Helper()
	for key, value := range config(want) {
		if got[key] != value {
			t.Errorf("%s: %s is %q, want %q", name, key, got[key], value)
		}
	}
}

// publishedKeys returns the keys in Proxmox's own schemas, where the folder that holds them is named.
func publishedKeys(t *testing.T) (keys []string) {
	dir := os.Getenv("PVE_CONFORMANCE_DIR")
	if dir == "" {
		return nil
	}
	files, _ := filepath.Glob(filepath.Join(dir, "schema", "*.json"))
	for _, file := range files {
		var operations map[string]struct {
			Returns struct{ Properties map[string]any }
		}
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &operations)
		}
		if err != nil {
			t.Fatal(err)
		}
		for key := range operations["GET /nodes/{node}/qemu/{vmid}/config"].Returns.Properties {
			keys = append(keys, strings.Replace(key, "[n]", "0", 1))
		}
	}
	if len(keys) == 0 {
		t.Fatalf("%s has no schema of a VM's configuration", dir)
	}
	return keys
}

func TestEveryKeyOfAVMHasOneDecision(t *testing.T) {
	t.Parallel()
	keys := publishedKeys(t)
	for key := range qemuconf.Options {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if ruleFor(key).decision == "" {
			t.Errorf("nothing decides whether a node inherits %s", key)
		}
	}
	listed := 0
	for _, r := range inheritance {
		listed += len(strings.Fields(r.keys))
		if r.decision == refused && r.refuse == nil || r.decision == kept && r.refuse != nil {
			t.Errorf("the code for %s does not do what its decision says", r.keys)
		}
	}
	if listed != len(rulesByKey) {
		t.Error("a key is in two rules")
	}
}

func TestTheGuideHasEachRule(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../../templates/guides/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	_, section, _ := strings.Cut(string(guide), "## What a node inherits")
	section, _, _ = strings.Cut(section, "\n#")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, " | "); strings.HasPrefix(line, "| `") {
			got = append(got, strings.ReplaceAll(cells[0][2:], "`", "")+": "+cells[1])
		}
	}
	for _, r := range inheritance {
		want = append(want, r.keys+": "+string(r.decision))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the guide has\n%s\n\nand the code\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const twoNUMANodes = "sockets=2 cores=2 memory=4096 numa=1 numa0=cpus=0-1,memory=2048 numa1=cpus=2-3,memory=2048"

func sized(cores, memoryMiB int) Node {
	return Node{Settings: Settings{Attributes: Attributes{Cores: cores, MemoryMiB: memoryMiB}}}
}

func resultOf(n Node, template string) settings {
	return n.Result(&proxmox.Listing{}, config("scsi0=disks:vm-120-disk-0 boot=order=scsi0 "+template), 120)
}

func TestWhatANodeMakesOfItsTemplate(t *testing.T) {
	t.Parallel()
	k3s := Node{Settings: Settings{Bootstrap: Bootstrap{Distribution: "k3s"}}}
	withData := Node{CloudInit: CloudInit{UserData: Document{Text: "#cloud-config\n"}, Delivery: BySnippet}}
	const iso, ejected = "ide2=local:iso/system.iso,media=cdrom", "ide2=none,media=cdrom"
	for name, c := range map[string]struct {
		node           Node
		template, want string
	}{
		"vcpus":                      {sized(6, 0), "cores=2 vcpus=2", "cores=6 vcpus="},
		"vcpus under the same cores": {sized(6, 0), "cores=6 vcpus=2", "cores=6 vcpus="},
		"sockets by their old name":  {sized(2, 0), "cores=2 smp=2", "cores=2 sockets=1"},
		"a lower CPU limit":          {sized(6, 0), "cpulimit=1.5", "cpulimit="},
		"a higher CPU limit":         {sized(2, 0), "cpulimit=4", "cpulimit=4"},
		"no size":                    {Node{}, twoNUMANodes + " vcpus=3", twoNUMANodes + " vcpus=3"},
		"NUMA nodes, other memory":   {sized(0, 8192), twoNUMANodes, "memory=8192 sockets=2 numa=1 numa0= numa1="},
		"NUMA nodes, other CPUs":     {sized(2, 4096), twoNUMANodes, "cores=2 sockets=1 numa0= numa1="},
		"memory as a property":       {sized(0, 4096), "memory=current=2048", "memory=4096"},
		"huge pages":                 {Node{}, "hugepages=2", "hugepages=2 numa=1"},
		"hotplug of everything":      {Node{}, "hotplug=cpu,memory,network,disk", "hotplug=network,disk"},
		"no hotplug":                 {Node{}, "hotplug=0", "hotplug=disk"},
		"the default hotplug":        {Node{}, "", "hotplug="},
		"odd ways to run":            {Node{}, "onboot=0 freeze=1 reboot=0 acpi=0 localtime=1 startdate=2020-01-01", "onboot=1 freeze= reboot= acpi= localtime= startdate="},
		"asked to stay off":          {Node{Settings: Settings{Attributes: Attributes{StartOnBoot: new(false)}}}, "onboot=0", "onboot=0"},
		"an agent for the bootstrap": {k3s, "agent=enabled=0,type=isa,fstrim_cloned_disks=1", "agent=1,fstrim_cloned_disks=1"},
		"a disk's flags":             {Node{}, "scsi1=disks:vm-120-disk-1,wwn=0x5000c50015ea71ac,snapshot=1,shared=1,serial=a", "scsi1=disks:vm-120-disk-1,serial=a,cache=none"},
		"an ISO that is not booted":  {Node{}, iso, ejected},
		"an ISO with a bootstrap":    {k3s, iso + " boot=order=ide2;scsi0", ejected + " boot=order=scsi0"},
		"an ISO with cloud-init":     {withData, iso + " boot=order=scsi0;ide2", ejected},
		"a stock installer":          {Node{}, "ide2=local:iso/debian-13.1.0-amd64-netinst.iso,media=cdrom boot=order=scsi0;ide2", ejected},
		"an ISO that may install":    {Node{}, iso + " boot=order=ide2", iso + " boot=order=scsi0;ide2"},
		"the same, by letters":       {Node{}, iso + " boot=cdn bootdisk=scsi0", iso + " boot=cdn"},
		"the ISO of a built one":     {k3s, "ide0=local:iso/pve-k8s-template_a_1.iso,media=cdrom", "ide0=local:iso/pve-k8s-template_a_1.iso,media=cdrom"},
		"PXE first":                  {Node{}, "boot=ncd bootdisk=scsi0", "boot=order=scsi0"},
		"an unplugged NIC":           {Node{}, "net0=e1000=BC:24:11:00:00:01,bridge=vmbr0,link_down=1", "net0=e1000=BC:24:11:00:00:01,bridge=vmbr0"},
		"another cloud-init format":  {withData, "citype=configdrive2", "citype=nocloud"},
	} {
		expectSettings(t, name, resultOf(c.node, c.template), c.want)
	}
}

func TestOnlyAResizeMendsTheSizeOfAnExistingVM(t *testing.T) {
	t.Parallel()
	have := config(twoNUMANodes + " vcpus=1 hotplug=cpu,disk")
	if got := sized(2, 4096).Changes(have); len(got) > 0 {
		t.Errorf("an update with the same size writes %v", got)
	}
	expectSettings(t, "more cores", have.With(sized(6, 0).Changes(have)), "cores=6 sockets=1 vcpus= numa0= numa1= hotplug=disk")
	expectSettings(t, "more memory", have.With(sized(0, 8192).Changes(have)), "cores=2 sockets=2 memory=8192 numa0= numa1=")
}

func TestAMediatedTypeGoesOnlyWhenTheConfigurationDropsIt(t *testing.T) {
	t.Parallel()
	have := config("hostpci0=mapping=gpu,mdev=nvidia-63")
	items := func(item string) Settings { return Settings{Attributes: Attributes{PCIMappings: []string{item}}} }
	for _, c := range []struct{ before, now, want string }{
		{"gpu", "gpu", "mapping=gpu,mdev=nvidia-63"},
		{"gpu,mdev=nvidia-63", "gpu", "mapping=gpu"},
		{"gpu", "gpu,mdev=nvidia-64", "mapping=gpu,mdev=nvidia-64"},
	} {
		expectSettings(t, c.before+" to "+c.now, have.With(items(c.now).ResettingRemoved(items(c.before)).Changes(have)), "hostpci1= hostpci0="+c.want)
	}
	refreshed := items("gpu")
	if refreshed.Refresh(have); refreshed.PCIMappings[0] != "gpu" {
		t.Errorf("a type that was added by hand shows as the difference %v", refreshed.PCIMappings)
	}
}

func TestWhichSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for template, want := range map[string]string{
		"hostpci0=0000:01:00,pcie=1 usb0=host=1-2":                          "hostpci0 usb0",
		"hostpci0=mapping=gpu usb0=spice usb1=mapping=stick":                "",
		"scsi1=/dev/disk/by-id/ata-1 ide2=cdrom,media=cdrom":                "ide2 scsi1",
		"affinity=0-1,1 hugepages=1024":                                     "affinity hugepages",
		"affinity=0-2,8 hugepages=any":                                      "",
		"args=-no-reboot":                                                   "args",
		"args=-cpu+host+-smp+2":                                             "args",
		"args=-smbios+'type=1,serial=ds=nocloud'":                           "args",
		"args=-machine+hpet=off+-smbios+type=11,value=a+-mem-x":             "",
		"usb0=spice usb1=spice usb2=spice usb3=spice usb4=spice usb5=spice": "usb5",
	} {
		var keys []string
		for _, o := range Objections(resultOf(sized(4, 2560), template)) {
			keys = append(keys, o.Key)
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: refuses %q, want %q", template, got, want)
		}
	}
}

func TestACPUSetReadsBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var parts []string
		var want []int
		for next := random.IntN(4); len(parts) < 4; next += 1 + random.IntN(3) {
			part := fmt.Sprint(next)
			want = append(want, next)
			for first, more := next, random.IntN(3); more > 0; more-- {
				next++
				want, part = append(want, next), fmt.Sprint(first, "-", next)
			}
			parts = append(parts, part)
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		if text := strings.Join(parts, []string{",", ";"}[random.IntN(2)]); !slices.Equal(CPUSet(text), want) {
			t.Fatalf("%s reads as %v, want %v", text, CPUSet(text), want)
		}
	}
}

func TestWhichDisksAVMCannotBeFittedTo(t *testing.T) {
	t.Parallel()
	const secure = "bios=ovmf efidisk0=disks:vm-120-disk-1,pre-enrolled-keys=1"
	for _, c := range []struct{ vm, template, want string }{
		{"", "bios=ovmf", "has UEFI and the node a BIOS"},
		{"", "arch=aarch64", "aarch64"},
		{"scsi0=disks:vm-120-disk-0", "virtio0=disks:base-9-disk-0 virtio1=disks:base-9-disk-1", "its disk virtio1"},
		{secure, "bios=ovmf", "Secure Boot"},
		{"", "ide2=local:iso/nocloud-amd64.iso,media=cdrom boot=order=scsi0;ide2", "boots an ISO"},
		{secure, "bios=ovmf machine=q35 efidisk0=disks:base-9-disk-1 scsihw=lsi", ""},
	} {
		if got := (Node{}).WhyNotBootable(config(c.vm), config(c.template), 9); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q from %q: got %q, want %q", c.vm, c.template, got, c.want)
		}
	}
}
