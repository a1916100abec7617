package world

import (
	"fmt"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
)

const AdminToken = "admin"

// Default is the cluster that the pvesim command serves.
func Default(release, hosts, hostMemoryGiB int) World {
	w := World{
		Release:       release,
		ClusterName:   "pve-dc1",
		StatsInterval: 10 * time.Second,
		Storages: []Storage{
			{ID: "local", Type: "dir", Path: "/var/lib/vz", Content: []string{"iso", "import", "snippets"}},
			{ID: "local-lvm", Type: "lvmthin", Content: []string{"images", "rootdir"},
				Settings: map[string]string{"vgname": "pve", "thinpool": "data"}},
			{ID: "ceph-vm", Type: "rbd", Content: []string{"images", "rootdir"}, SizeGiB: 16384,
				Settings: map[string]string{"pool": "ceph-vm", "krbd": "0"}},
		},
		VMs: []VM{
			cloudTemplate(9000, "ubuntu-cloudinit", "local-lvm"),
			cloudTemplate(9001, "ubuntu-shared", "ceph-vm"),
			{ID: 9002, Host: "pve1", Config: map[string]string{
				"name": "ubuntu-bare", "template": "1", "scsi0": "local-lvm:base-9002-disk-0,size=3584M",
			}},
		},
		Users: []User{{ID: acl.Root, Tokens: []Token{{Name: AdminToken}}}},
		Ceph:  &Ceph{FSID: "7c1d3f0a-52be-4e69-9a47-0d8b6e21c5f3", PublicNetwork: "192.0.2.11/24", Pools: []string{"ceph-vm"}},
	}
	for i := 1; i <= hosts; i++ {
		address := fmt.Sprintf("192.0.2.%d", 10+i)
		w.Hosts = append(w.Hosts, Host{
			Name: fmt.Sprintf("pve%d", i), Address: address, CPUs: 64, MemoryMiB: hostMemoryGiB * 1024,
			Bridges:      []Bridge{{Name: "vmbr0", CIDR: address + "/24", Gateway: "192.0.2.1", VLANAware: true}},
			SearchDomain: "example.test", NameServers: []string{"192.0.2.1"},
		})
	}
	return w
}

func cloudTemplate(id int, name, storage string) VM {
	return VM{ID: id, Host: "pve1", Config: map[string]string{
		"name": name, "template": "1", "ostype": "l26", "cores": "2", "memory": "2048",
		"scsihw": "virtio-scsi-single", "boot": "order=scsi0",
		"scsi0":   fmt.Sprintf("%s:base-%d-disk-0,size=3584M", storage, id),
		"ide2":    fmt.Sprintf("%s:vm-%d-cloudinit,media=cdrom", storage, id),
		"net0":    fmt.Sprintf("virtio=BC:24:11:00:%02X:%02X,bridge=vmbr0", id>>8, id&0xff),
		"smbios1": fmt.Sprintf("uuid=5f1c0e52-7b0a-4c56-9d3e-%012d", id),
		"vmgenid": fmt.Sprintf("a47d2b90-31c8-4e0f-8a65-%012d", id),
	}}
}
