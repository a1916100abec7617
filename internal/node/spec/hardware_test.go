package spec

import (
	"maps"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
)

func TestDisksBypassTheHostsCacheExceptOnBtrfs(t *testing.T) {
	for kind, want := range map[string]string{"dir": "none", "btrfs": ""} {
		storage := proxmox.Storage{Name: "disks", Type: kind}
		listing := &proxmox.Listing{Storages: []proxmox.Storage{storage}}
		first := Node{}.FirstHardware(listing, proxmox.Settings{"scsi0": "disks:120/vm-120-disk-0.raw,cache=unsafe"}, 120)
		for what, disk := range map[string]proxmox.Properties{"cloned": first.Properties("scsi0"), "new": proxmox.NewDisk(storage, "1", "data")} {
			if got := disk.Get("cache"); got != want || len(disk) == 0 {
				t.Errorf("a %s disk on %s is %q, want the cache mode %q", what, kind, disk, want)
			}
		}
	}
}

func TestFirstHardwarePrefersTheSpecThenTheTemplateThenTheFallback(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		attributes     Attributes
		template, want settings
	}{
		"fallbacks": {Attributes{}, settings{}, settings{
			"cpu": "x86-64-v2-AES", "agent": "1", "onboot": "1", "scsihw": "virtio-scsi-single", "serial0": "socket", "boot": "order=scsi0",
		}},
		"the template's": {
			Attributes{}, settings{"cpu": "host", "agent": "0", "onboot": "0", "scsihw": "lsi"}, settings{"cpu": "host", "agent": "0", "onboot": "1", "scsihw": "lsi"},
		},
		"the spec's":     {Attributes{CPUType: "max", Agent: new(false)}, settings{"cpu": "host"}, settings{"cpu": "max", "agent": "0"}},
		"no ballooning":  {Attributes{}, settings{"balloon": "1024"}, settings{"balloon": "0"}},
		"cores in total": {Attributes{Cores: 4}, settings{"sockets": "2", "cores": "2"}, settings{"sockets": "1", "cores": "4"}},
	} {
		vm := maps.Clone(c.template)
		vm["scsi0"], vm["boot"] = "disks:vm-120-disk-0", "order=net0"
		maps.Copy(vm, Node{Settings: Settings{Attributes: c.attributes}}.FirstHardware(&proxmox.Listing{}, vm, 120))
		for key, want := range c.want {
			if vm[key] != want {
				t.Errorf("%s: %s is %q, want %q", name, key, vm[key], want)
			}
		}
	}
}

func TestTheSerialNamesTheNodeAndKeepsTheUUID(t *testing.T) {
	t.Parallel()
	got := Node{Name: "w-1"}.FirstHardware(&proxmox.Listing{}, settings{"smbios1": "uuid=abc"}, 120)
	if serial := smbiosField(got, "serial"); serial != "h=w-1;i=120" || got.UUID() != "abc" {
		t.Errorf("the serial is %q and the UUID %q", serial, got.UUID())
	}
}
