package conformance

import (
	"fmt"

	"terraform-provider-pve/internal/pvesim"
)

// lab is the cluster on which the recordings were made.
func lab(release int) pvesim.World {
	w := pvesim.World{
		Release: release, ClusterName: "lab", TimeScale: 0.05, UnscaledExpiry: true,
		Guests: pvesim.GuestBehaviour{NeverBoots: true},
		Users:  []pvesim.User{{ID: "root@pam", Password: "lab-root-password"}},
		Storages: []pvesim.Storage{
			{ID: "local", Type: "dir", Path: "/var/lib/vz", Content: []string{"iso", "vztmpl", "snippets", "import", "images"}},
			{ID: "shared", Type: "dir", Path: "/mnt/shared", Shared: true, Content: []string{"images", "iso", "snippets", "import"},
				Volumes: []pvesim.Volume{
					{Name: "import/cloud.qcow2", Data: emptyQcow2()},
					{Name: "snippets/user.yaml", Data: []byte("#cloud-config\nhostname: from-snippet\n")},
				}},
		},
	}
	for i := 1; i <= 3; i++ {
		address := fmt.Sprintf("192.0.2.%d", 10+i)
		w.Hosts = append(w.Hosts, pvesim.Host{
			Name: fmt.Sprintf("pve%d", i), Address: address, CPUs: 2, MemoryMiB: 24 << 10, NoKVM: true,
			SearchDomain: "example.test", Bridges: []pvesim.Bridge{{Name: "vmbr0", CIDR: address + "/24", HostOnly: true}},
		})
	}
	return w
}

// storageRecordings is the folder of those that were made on storageLab.
const storageRecordings = "recorded-storage"

// storageLab is lab with RBD and LVM-thin.
func storageLab(release int) pvesim.World {
	w := lab(release)
	w.Storages = []pvesim.Storage{
		{ID: "local", Type: "dir", Path: "/var/lib/vz", Content: []string{"iso", "vztmpl", "backup", "import"}},
		{ID: "local-lvm", Type: "lvmthin", Content: []string{"images", "rootdir"}, Settings: map[string]string{"vgname": "pve", "thinpool": "data"}},
		{ID: "ceph-vm", Type: "rbd", Content: []string{"images", "rootdir"}, Settings: map[string]string{"pool": "ceph-vm"}},
	}
	return w
}
