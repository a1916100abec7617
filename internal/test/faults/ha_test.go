package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

// withRunningVMs adds VMs on shared storage that no resource manages, one a host.
func withRunningVMs(ids ...int) func(*testing.T) []testenv.Option {
	add := func(w *pvesim.World) {
		for i, id := range ids {
			w.VMs = append(w.VMs, pvesim.VM{ID: id, Host: fmt.Sprint("pve", i+1), Running: true, Config: map[string]string{
				"name": fmt.Sprint("vm", id), "scsi0": fmt.Sprintf("ceph-vm:vm-%d-disk-0,size=4G", id),
				"smbios1": fmt.Sprintf("uuid=00000000-0000-4000-8000-%012d", id),
			}})
		}
	}
	return func(*testing.T) []testenv.Option { return []testenv.Option{testenv.WithWorld(add)} }
}

func haScenario(release int, settings string) scenario {
	group := func(more string) string {
		return fmt.Sprintf("resource \"pve_ha_group\" \"one\" {\nname = \"cp\"\n%s\n%s\n}\n", settings, more)
	}
	return scenario{
		name: fmt.Sprint("ha", release), resource: "pve_ha_group", release: release, world: withRunningVMs(301, 302, 303),
		noise: []*regexp.Regexp{regexp.MustCompile(`(claim=)\w+`), regexp.MustCompile(`( order=")\d+`)}, // A rule's place in the file.
		// With the manager running, no write is repeated while it starts.
		arrange: func(r *rig) {
			r.sim.API.Do(http.MethodPost, "/cluster/ha/resources", "sid=vm:7000")
			for range 20 {
				r.sim.StepHA()
			}
		},
		steps: []step{
			{name: "create", config: group("vm_ids = [301, 302]")},
			{name: "update", config: group("vm_ids = [302, 303]\nmax_restart = 3")},
			{name: "delete"},
		},
	}
}

// replicatedHAScenario has a VM on local ZFS, whose replication jobs the group makes.
func replicatedHAScenario() scenario {
	s := haScenario(9, "")
	s.name, s.steps = "ha-zfs", []step{{name: "create", config: "resource \"pve_ha_group\" \"one\" {\nname = \"cp\"\nreplicate = true\nvm_ids = [301]\n}\n"}}
	s.world = func(t *testing.T) []testenv.Option {
		return append(withRunningVMs(301)(t), testenv.WithWorld(func(w *pvesim.World) {
			w.Storages = append(w.Storages, pvesim.Storage{ID: "tank", Type: "zfspool"})
			w.VMs[len(w.VMs)-1].Config["scsi0"] = "tank:vm-301-disk-0,size=4G"
		}))
	}
	return s
}

var _ = register(haScenario(8, ""), haScenario(9, "anti_affinity = true"), replicatedHAScenario())
